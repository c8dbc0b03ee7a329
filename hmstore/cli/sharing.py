"""The commands that hand a store to others, and check one."""

from __future__ import annotations

import sys
import warnings
from typing import Any

import click

import hmstore as hm
from hmstore.cli import arguments


@click.command()
@arguments.stack(arguments.store, click.argument("output", metavar="OUT"), arguments.sessions)
@click.option(
    "--where",
    multiple=True,
    metavar="NAME=VALUE",
    help="Select by a column, spouse or event. May be repeated.",
)
@click.option(
    "--min-coverage", type=click.FloatRange(0, 1), help="Only people tracked in this share of frames."
)
@click.option("--variables", callback=arguments.split_names, metavar="A,B", help="Only these variables.")
@click.option("--landmarks", is_flag=True, help="Include the face's shape, which may identify a person.")
@arguments.version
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


@click.command()
@arguments.stack(click.argument("path"), arguments.version)
def verify(path: str, version: str | None) -> None:
    """Check every chunk of a store or an export."""
    problems = hm.open(path, version=version).verify()
    click.echo("\n".join(problems) or f"{path} is whole.")
    sys.exit(1 if problems else 0)


COMMANDS = [export, verify]
