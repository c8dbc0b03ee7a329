"""The commands that start a study and fill its store."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

import hmstore as hm
from hmstore.cli import arguments
from hmstore.cli.reporting import write_report
from hmstore.errors import HmstoreError
from hmstore.phrases import counted
from hmstore.tracking import DEFAULT_TRACKER, TRACKERS

#: The exit status when some sessions were stored and others failed.
SOME_FAILED = 3


_tracker = click.option("--tracker", type=click.Choice(list(TRACKERS)), help=f"[default: {DEFAULT_TRACKER}]")


_source = arguments.stack(
    click.argument("source"),
    arguments.store,
    click.option(
        "--people",
        callback=arguments.split_names,
        metavar="A,B,C",
        help="The people's roles in reading order: rows from the top, then left to right. See `faces`.",
    ),
    _tracker,
    click.option("--fps", type=float, help="A new store's frame rate, and that of tables without a clock."),
    click.option(
        "--fov",
        type=float,
        metavar="DEGREES",
        help="The videos' horizontal field of view, where the catalog's rows give none; 0 is far away.",
    ),
    click.option(
        "--same-groups", is_flag=True, help="Another lab's groups are the same people as ours of their names."
    ),
)


def _ingest(source: str | Path, store: str | Path, **options: Any) -> hm.Store:
    opened = hm.ingest(source, store, **options)
    click.echo(f"{store} holds {counted(len(opened.sessions), 'session')}.")
    return opened


def _exit(store: hm.Store) -> None:
    if store.failures:
        click.echo(f"Failed: {', '.join(store.failures)}. See the warnings, then run this again.", err=True)
        sys.exit(SOME_FAILED)


@click.command()
@click.argument("folder", metavar="[DIR]", default="demo", type=click.Path(file_okay=False, path_type=Path))
@arguments.workers
def demo(folder: Path) -> None:
    """Take a simulated study from video to a store and a report."""
    click.echo("Rendering and tracking a simulated study.")
    tracker = None
    try:
        hm.tracking.check_runtime()
    except HmstoreError as error:
        tracker = "corners"
        click.echo(f"{error}\nThe demo goes on with `corners`, so it has no pose or landmarks.", err=True)
    store = _ingest(hm.catalogs.render_demo(folder / "catalog"), folder / "study.hm", tracker=tracker)
    write_report(store, folder / "report.html", "group")
    _exit(store)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--template",
    type=click.Choice(["couples", "infants", "conversations"]),
    default="couples",
    show_default=True,
)
def init(folder: Path, template: str) -> None:
    """Start a catalog: the tables that describe a study."""
    hm.catalogs.init(folder, template=template)
    click.echo(f"Fill in the tables in {folder}, then: hmstore run {folder} study.hm")


@click.command()
@arguments.stack(_source, arguments.report_file, arguments.group, arguments.workers)
def run(source: str, store: str, output: Path, group: str, **options: Any) -> None:
    """Ingest, derive, analyse and report.

    SOURCE is a video, a tracker's table, a folder of those, a catalog or an export.
    """
    opened = _ingest(source, store, **options)
    is_catalog = hm.catalogs.lists_recordings(Path(source))
    write_report(opened, output, group, catalog=source if is_catalog else "CATALOG")
    _exit(opened)


@click.command()
@arguments.stack(_source, arguments.workers)
def ingest(source: str, store: str, **options: Any) -> None:
    """Add recordings to a store, skipping those that it has.

    SOURCE is a video, a tracker's table, a folder of those, a catalog or an export.
    """
    opened = _ingest(source, store, **options)
    hm.refresh(opened)
    _exit(opened)


@click.command()
@click.argument("video", type=click.Path(path_type=Path))
@arguments.stack(arguments.output(default="faces.png", show_default=True, help="The picture."), _tracker)
def faces(video: Path, output: Path, tracker: str | None) -> None:
    """Show who is in a video, numbered in reading order.

    That is the order of --people, and the numbers serve as `position` in recordings.csv.
    """
    with hm.tracking.video.showing_progress():
        seats = hm.tracking.draw_faces(video, output, tracker=tracker or DEFAULT_TRACKER)
    for number, seat in enumerate(seats, start=1):
        click.echo(f"{number}: {seat}")
    click.echo(f"Open {output}. It shows faces: keep it as you keep the video.")


COMMANDS = [demo, init, faces, run, ingest]
