"""The command line: arguments and messages. Each command imports what it needs, so that help is quick."""

from __future__ import annotations

import functools
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import hmstore as hm
from hmstore import parallel
from hmstore.errors import HmstoreError
from hmstore.phrases import counted
from hmstore.tracking import DEFAULT_TRACKER, TRACKERS

#: The exit status when some sessions were stored and others failed.
SOME_FAILED = 3

Command = Callable[..., Any]


class _Commands(click.Group):
    """Shows errors and warnings as plain lines."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
            try:
                return super().invoke(ctx)
            except (HmstoreError, OSError) as error:
                if isinstance(error, BrokenPipeError):
                    raise
                raise click.ClickException(str(error)) from error
            except KeyboardInterrupt:
                message = "\nInterrupted. What was finished is kept: run the same command to go on."
                click.echo(message, err=True)
                sys.exit(130)


def _options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    return [name.strip() for name in text.split(",")] if text else None


_store = click.argument("store")
_group = click.option(
    "--group",
    default="group",
    help='The column that names the couple or family; "session" if all are independent.',
)
_version = click.option(
    "--version", metavar="TAG", help="Read an earlier state: a tag, or a version from `history`."
)
_sessions = click.option("--sessions", callback=_names, metavar="A,B", help="Only these sessions.")
_output = functools.partial(click.option, "-o", "--output", type=click.Path(path_type=Path))
_report_file = _output(default="report.html", show_default=True, help="The report.")
_review_folder = _output(required=True, help="The folder to write. It will show faces.")
_source = _options(
    click.argument("source"),
    _store,
    click.option("--people", callback=_names, metavar="A,B", help="The people's roles, from left to right."),
    click.option("--tracker", type=click.Choice(list(TRACKERS)), help=f"[default: {DEFAULT_TRACKER}]"),
    click.option("--fps", type=float, help="A new store's frame rate, and that of tables without a clock."),
    click.option(
        "--fov",
        type=float,
        metavar="DEGREES",
        help="The videos' horizontal field of view, where the catalog's rows give none; 0 is far away.",
    ),
)


def _workers(command: Command) -> Command:
    """Give a command the options that say where its work runs."""
    cores = "Local workers; 1 runs in this process. [default: all cores]"

    @click.option("--workers", type=click.IntRange(min=1), help=cores)
    @click.option("--scheduler", metavar="ADDRESS", help="Run on this dask scheduler instead.")
    @functools.wraps(command)
    def on_workers(workers: int | None, scheduler: str | None, **options: Any) -> None:
        with parallel.using(workers=workers, scheduler=scheduler):
            command(**options)

    return on_workers


def _report(store: hm.Store, output: Path, group: str) -> None:
    notes = hm.derive(store) if store.writable else []
    results, skipped = hm.analyses.run_all(store, group=group)
    hm.report.write_report(store, output, results=results, skipped=skipped, group=group)
    for result in results:
        click.echo("\n  ".join([click.style(result.title, bold=True), *result.findings()]))
    for line in [*notes, *(f"Skipped: {name}. {reason}" for name, reason in skipped.items())]:
        click.echo(line)
    click.echo(f"Wrote {output}")


def _ingest(source: str | Path, store: str | Path, **options: Any) -> hm.Store:
    opened = hm.ingest(source, store, **options)
    click.echo(f"{store} holds {counted(len(opened.sessions), 'session')}.")
    return opened


def _refresh(store: hm.Store) -> None:
    click.echo(f"Computed again: {', '.join(hm.refresh(store)) or 'nothing'}.")


def _exit(store: hm.Store) -> None:
    if store.failures:
        click.echo(f"Failed: {', '.join(store.failures)}. See the warnings, then run this again.", err=True)
        sys.exit(SOME_FAILED)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(hm.__version__, prog_name="hmstore")
def main() -> None:
    """Track head and face movement in video, store it as labelled arrays, and analyse it."""


@main.command()
@click.argument("folder", metavar="[DIR]", default="demo", type=click.Path(file_okay=False, path_type=Path))
@_workers
def demo(folder: Path) -> None:
    """Take a simulated study from video to a store and a report."""
    click.echo("Rendering and tracking a simulated study.")
    store = _ingest(hm.catalogs.render_demo(folder / "catalog"), folder / "study.hm")
    _report(store, folder / "report.html", "group")
    _exit(store)


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--template", type=click.Choice(["couples", "infants"]), required=True)
def init(folder: Path, template: str) -> None:
    """Start a catalog: the tables that describe a study."""
    hm.catalogs.init(folder, template=template)
    click.echo(f"Fill in the tables in {folder}, then: hmstore run {folder} study.hm")


@main.command()
@_options(_source, _report_file, _group, _workers)
def run(source: str, store: str, output: Path, group: str, **options: Any) -> None:
    """Ingest, derive, analyse and report.

    SOURCE is a video, a tracker's table, a folder of those, a catalog or an export.
    """
    opened = _ingest(source, store, **options)
    _report(opened, output, group)
    _exit(opened)


@main.command()
@_options(_source, _workers)
def ingest(source: str, store: str, **options: Any) -> None:
    """Add recordings to a store, skipping those that it has.

    SOURCE is a video, a tracker's table, a folder of those, a catalog or an export.
    """
    opened = _ingest(source, store, **options)
    hm.refresh(opened)
    _exit(opened)


@main.command()
@_options(_store, _version)
def info(store: str, version: str | None) -> None:
    """Show what a store holds."""
    click.echo(hm.open(store, version=version))


@main.command()
@_options(_store, _report_file, _group, _version, _workers)
def report(store: str, output: Path, group: str, version: str | None) -> None:
    """Analyse a store and write its report.

    It first adds any of `spectrum`, `cluster` and `rms` that the store lacks.
    """
    _report(hm.open(store, version=version), output, group)


@main.command()
@_options(_store, _review_folder, _sessions)
@click.option(
    "--worst", type=click.IntRange(min=1), metavar="N", help="Only the N sessions that are tracked worst."
)
@_workers
def review(store: str, output: Path, **options: Any) -> None:
    """Write a page to watch the tracking and reject bad parts."""
    page = hm.report.write_review(hm.open(store), output, **options)
    click.echo(f"Open {page}. This folder shows faces: keep it as you keep the videos.")


@main.command()
@_options(_store, click.argument("file", type=click.Path(path_type=Path)))
@click.option("--undo", is_flag=True, help="Lift the exclusions that FILE lists.")
@_workers
def exclude(store: str, file: Path, undo: bool) -> None:
    """Mask the intervals that FILE lists. Nothing is erased."""
    opened = hm.open(store).exclude(hm.catalogs.read_exclusions(file), undo=undo)
    click.echo(f"Exclusions in force: {len(opened.exclusions)}.")
    _refresh(opened)


@main.command()
@_options(_store, _workers)
def refresh(store: str) -> None:
    """Compute the derived variables that are out of date."""
    _refresh(hm.open(store))


@main.command()
@_options(_store, click.argument("output", metavar="OUT"), _sessions)
@click.option(
    "--where",
    multiple=True,
    metavar="NAME=VALUE",
    help="Select by a column, spouse or event. May be repeated.",
)
@click.option(
    "--min-coverage", type=click.FloatRange(0, 1), help="Only people tracked in this share of frames."
)
@click.option("--variables", callback=_names, metavar="A,B", help="Only these variables.")
@click.option("--landmarks", is_flag=True, help="Include the face's shape, which may identify a person.")
@_version
def export(
    store: str,
    output: str,
    sessions: list[str] | None,
    where: list[str],
    min_coverage: float | None,
    version: str | None,
    **options: Any,
) -> None:
    """Write a store, or a part of it, as .zarr, .zip, .csv or .parquet."""
    criteria: dict[str, Any] = {"session": sessions} if sessions else {}
    for name, _, value in (text.partition("=") for text in where):
        criteria.setdefault(name, []).append(value)
    if min_coverage is not None:
        criteria["min_coverage"] = min_coverage
    chosen = hm.open(store, version=version).select(**criteria)
    chosen.export(output, **options)
    for note in hm.analyses.confounds.version_notes(chosen):
        warnings.warn(note, stacklevel=1)
    click.echo(f"Wrote {len(chosen.sessions)} of the store's sessions to {output}")


@main.command()
@_options(click.argument("path"), _version)
def verify(path: str, version: str | None) -> None:
    """Check every chunk of a store or an export."""
    problems = hm.open(path, version=version).verify()
    click.echo("\n".join(problems) or f"{path} is whole.")
    sys.exit(1 if problems else 0)


@main.command()
@_store
def history(store: str) -> None:
    """List a store's commits, the latest first."""
    for entry in hm.open(store).history().itertuples():
        tags = f"  [{entry.tags}]" if entry.tags else ""
        click.echo(f"{entry.version}  {entry.time:%Y-%m-%d %H:%M} UTC  {entry.message}{tags}")


@main.command()
@_options(_store, click.argument("name"))
def tag(store: str, name: str) -> None:
    """Name a store's present state, to go with a paper."""
    hm.open(store).tag(name)
    click.echo(f"Reopen this state with --version {name}")


@main.command()
@_options(_store, click.argument("sessions", metavar="SESSION...", nargs=-1, required=True))
@click.option("--yes", is_flag=True, help="Do not ask first.")
def remove(store: str, sessions: list[str], yes: bool) -> None:
    """Remove sessions for good, history included."""
    opened = hm.open(store)
    click.echo(opened.remove(*sessions))
    if not yes:
        click.confirm("This cannot be undone. Go on?", abort=True)
    opened.remove(*sessions, confirm=True)
    click.echo(
        "Removed. Also take them out of the catalog, and delete earlier exports, reports and review folders."
    )
