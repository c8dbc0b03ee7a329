"""The commands that show the tracking and reject parts of it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import hmstore as hm
from hmstore.cli import arguments
from hmstore.cli.keeping import refresh_aloud
from hmstore.phrases import counted

_review_folder = arguments.output(help="Write the page as a folder instead. It will show faces.")


@click.command()
@arguments.stack(arguments.store, _review_folder, arguments.sessions, arguments.version)
@click.option("--worst", type=click.IntRange(min=1), metavar="N", help="Only the N that most need a look.")
@click.option("--reviewer", metavar="NAME", help="Whose the marks are. [default: your login name]")
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    metavar="N",
    help="On this machine only. [default: the same each time]",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@arguments.workers
def review(
    store: str,
    output: Path | None,
    version: str | None,
    reviewer: str | None,
    port: int | None,
    no_browser: bool,
    **chosen: Any,
) -> None:
    """Watch the tracking in a browser, and mark what is wrong."""
    if output and (reviewer is not None or port is not None):
        raise click.UsageError("--reviewer and --port are for a served review. Leave them out, or -o.")
    opened = hm.open(store, version=version)
    if output:
        page = hm.review.write_review(opened, output, **chosen)
        click.echo(f"Open {page}. This folder shows faces: keep it as you keep the videos.")
        return
    server = hm.review.serve(opened, reviewer=reviewer, port=port, browser=not no_browser, **chosen)
    server.wait()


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
    click.echo(f"{outcome.summary} Exclusions in force: {len(opened.exclusions):,}.")
    refresh_aloud(opened)
    if outcome.refused:
        raise click.ClickException(
            f"{counted(len(outcome.refused), 'change')} of {file.name} had no effect: see above."
        )


COMMANDS = [review, exclude]
