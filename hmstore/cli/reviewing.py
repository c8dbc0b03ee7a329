"""The commands that show the tracking and reject parts of it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import hmstore as hm
from hmstore.cli import arguments
from hmstore.cli.keeping import refresh_aloud

_review_folder = arguments.output(required=True, help="The folder to write. It will show faces.")


@click.command()
@arguments.stack(arguments.store, _review_folder, arguments.sessions)
@click.option(
    "--worst", type=click.IntRange(min=1), metavar="N", help="Only the N sessions that are tracked worst."
)
@arguments.workers
def review(store: str, output: Path, **options: Any) -> None:
    """Write a page to watch the tracking and reject bad parts."""
    page = hm.report.write_review(hm.open(store), output, **options)
    click.echo(f"Open {page}. This folder shows faces: keep it as you keep the videos.")


@click.command()
@arguments.stack(arguments.store, click.argument("file", type=click.Path(path_type=Path)))
@click.option("--undo", is_flag=True, help="Take back what FILE lists.")
@arguments.workers
def exclude(store: str, file: Path, undo: bool) -> None:
    """Mask the intervals that FILE lists, or apply a review page's download. Nothing is erased."""
    opened = hm.open(store)
    outcome = opened.mark(hm.catalogs.read_exclusions(file), undo=undo)
    for refusal in outcome.refused:
        click.echo(refusal, err=True)
    click.echo(f"{outcome.summary} Exclusions in force: {len(opened.exclusions)}.")
    refresh_aloud(opened)


COMMANDS = [review, exclude]
