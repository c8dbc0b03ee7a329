"""The commands that look after a store and its history."""

from __future__ import annotations

import click

import hmstore as hm
from hmstore.cli import arguments


def refresh_aloud(store: hm.Store) -> None:
    click.echo(f"Computed again: {', '.join(hm.refresh(store)) or 'nothing'}.")


@click.command()
@arguments.stack(arguments.store, arguments.version)
def info(store: str, version: str | None) -> None:
    """Show what a store holds."""
    click.echo(hm.open(store, version=version))


@click.command()
@arguments.stack(arguments.store, arguments.workers)
def refresh(store: str) -> None:
    """Compute the derived variables that are out of date."""
    refresh_aloud(hm.open(store))


@click.command()
@arguments.store
def history(store: str) -> None:
    """List a store's commits, the latest first."""
    for entry in hm.open(store).history().itertuples():
        tags = f"  [{entry.tags}]" if entry.tags else ""
        click.echo(f"{entry.version}  {entry.time:%Y-%m-%d %H:%M} UTC  {entry.message}{tags}")


@click.command()
@arguments.stack(arguments.store, click.argument("name"))
def tag(store: str, name: str) -> None:
    """Name a store's present state, to go with a paper."""
    hm.open(store).tag(name)
    click.echo(f"Reopen this state with --version {name}")


@click.command()
@arguments.stack(arguments.store, click.argument("sessions", metavar="SESSION...", nargs=-1, required=True))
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


COMMANDS = [info, refresh, history, tag, remove]
