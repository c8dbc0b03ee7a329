"""The command line: arguments and messages. Each command imports what it needs, so that help is quick."""

from __future__ import annotations

import gc
import sys
import warnings
from typing import Any

import click

import hmstore as hm
from hmstore.cli import filling, keeping, reporting, reviewing, sharing
from hmstore.cli.filling import SOME_FAILED
from hmstore.errors import HmstoreError

__all__ = ["SOME_FAILED", "main"]

#: At Python's own 700, a fifth of a command's start goes on looking for garbage among imported modules.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Commands(click.Group):
    """Shows errors and warnings as plain lines."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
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


@click.group(
    cls=_Commands,
    commands=[
        *filling.COMMANDS,
        *reporting.COMMANDS,
        *reviewing.COMMANDS,
        *sharing.COMMANDS,
        *keeping.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(hm.__version__, prog_name="hmstore")
def main() -> None:
    """Track head and face movement in video, store it as labelled arrays, and analyse it."""
