"""The arguments and options that several commands take."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import hmstore as hm
from hmstore import parallel
from hmstore.errors import InputError
from hmstore.phrases import suggestion

Command = Callable[..., Any]


def stack(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def split_names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    return [name.strip() for name in text.split(",")] if text else None


store = click.argument("store")


group = click.option(
    "--group",
    default="group",
    help='The column that names the couple or family; "session" if all are independent.',
)


def check_group(store: hm.Store, name: str) -> None:
    """A study may lack the usual column, but one that was asked for by name must be there."""
    columns = list(store.table())
    if name not in ("group", "session", *columns):
        raise InputError(
            f'--group: the sessions have no column "{name}".{suggestion(name, columns)} '
            f"They have: {', '.join(columns)}."
        )


version = click.option(
    "--version", metavar="TAG", help="Read an earlier state: a tag, or a version from `history`."
)


sessions = click.option("--sessions", callback=split_names, metavar="A,B", help="Only these sessions.")


output = functools.partial(click.option, "-o", "--output", type=click.Path(path_type=Path))


report_file = output(default="report.html", show_default=True, help="The report.")


def workers(command: Command) -> Command:
    """Give a command the options that say where its work runs."""
    cores = "Local workers; 1 runs in this process. [default: all cores]"

    @click.option("--workers", type=click.IntRange(min=1), help=cores)
    @click.option("--scheduler", metavar="ADDRESS", help="Run on this dask scheduler instead.")
    @functools.wraps(command)
    def on_workers(workers: int | None, scheduler: str | None, **options: Any) -> None:
        with parallel.using(workers=workers, scheduler=scheduler):
            command(**options)

    return on_workers
