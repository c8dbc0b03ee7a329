"""The commands that look after a store and its history."""

from __future__ import annotations

import click

import hmstore as hm
from hmstore.cli import arguments

# A plan reads the whole history, as the deed does. So with --yes, the outcome is shown in its place.
_yes = click.option("--yes", is_flag=True, help="Do not ask first.")


def _ask() -> None:
    click.confirm("This cannot be undone. Go on?", abort=True)


def refresh_aloud(store: hm.Store) -> None:
    click.echo(f"Computed again: {', '.join(hm.refresh(store)) or 'nothing'}.")


@click.command()
@arguments.stack(arguments.store, arguments.version)
def info(store: str, version: str | None) -> None:
    """Show what a store holds."""
    opened = hm.open(store, version=version)
    click.echo("\n".join([repr(opened), opened.amendment]).rstrip())


@click.command()
@arguments.stack(arguments.store, arguments.workers)
@click.option("--refit", is_flag=True, help="Also fit the automatic motion types again; the labels change.")
def refresh(store: str, refit: bool) -> None:
    """Compute the derived variables that are out of date."""
    opened = hm.open(store)
    refresh_aloud(opened)
    if refit:
        click.echo("\n".join(hm.derive(opened, refit=True)) or "The motion types are up to date.")


@click.command()
@arguments.store
def history(store: str) -> None:
    """List a store's commits, the latest first."""
    for entry in hm.open(store).history().itertuples():
        tags = f"  [{entry.tags}]" if entry.tags else ""
        click.echo(f"{entry.version}  {entry.time:%Y-%m-%d %H:%M} UTC  {entry.message}{tags}")


@click.command()
@arguments.stack(arguments.store, click.argument("name"), arguments.workers)
def tag(store: str, name: str) -> None:
    """Name a store's present state, to go with a paper.

    Results that are out of date are computed again first.
    """
    hm.open(store).tag(name)
    click.echo(f"Reopen this state with --version {name}")


@click.command()
@arguments.stack(arguments.store, click.argument("sessions", metavar="SESSION...", nargs=-1, required=True))
@_yes
def remove(store: str, sessions: list[str], yes: bool) -> None:
    """Remove sessions for good, from the tags and the history too."""
    opened = hm.open(store)
    click.echo(repr(opened.remove(*sessions, confirm=yes)))
    if not yes:
        _ask()
        opened.remove(*sessions, confirm=True)
    click.echo(
        "Removed. Also take them out of the catalog, and delete earlier exports, reports and review folders."
    )


@click.command()
@arguments.stack(arguments.store, _yes)
@click.option("--discard-marks", is_flag=True, help="Also if withdrawn sessions' marks are lost by that.")
def compact(store: str, yes: bool, discard_marks: bool) -> None:
    """Free the space of earlier versions. Tags stay."""
    opened = hm.open(store)
    compaction = opened.compact(confirm=yes, discard_marks=discard_marks)
    click.echo(repr(compaction))
    if not discard_marks:
        compaction.check_marks()
    if compaction and not yes:
        _ask()
        compaction = opened.compact(confirm=True, discard_marks=discard_marks)
    if compaction:
        click.echo(f"Freed {compaction.freed}.")


COMMANDS = [info, refresh, history, tag, remove, compact]
