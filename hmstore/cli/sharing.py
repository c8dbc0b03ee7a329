"""The commands that hand a store to others, and check one."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

import click

import hmstore as hm
from hmstore.cli import arguments


def _split_columns(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    """An empty list asks for no columns, which is not the same as giving none."""
    return [] if text == "" else arguments.split_names(context, option, text)


def _split_criteria(
    _context: click.Context, _option: click.Parameter, texts: list[str]
) -> dict[str, list[str]]:
    criteria: dict[str, list[str]] = {}
    for name, equals, value in (text.partition("=") for text in texts):
        if not equals:
            raise click.BadParameter(f"give a name and a value, as in {name}=VALUE.")
        criteria.setdefault(name, []).append(value)
    return criteria


@click.command()
@arguments.stack(arguments.store, click.argument("output", metavar="OUT"), arguments.sessions)
@click.option(
    "--where",
    multiple=True,
    callback=_split_criteria,
    metavar="NAME=VALUE",
    help="Select by a column, spouse or event, and say whose event with `by`. May be repeated.",
)
@click.option(
    "--min-coverage", type=click.FloatRange(0, 1), help="Only people tracked in this share of frames."
)
@click.option("--variables", callback=arguments.split_names, metavar="A,B", help="Only these variables.")
@click.option(
    "--columns",
    callback=_split_columns,
    metavar="A,B",
    help="Only these columns, whatever they hold. [default: all without paths or free text]",
)
@click.option("--landmarks", is_flag=True, help="Include the face's shape, which may identify a person.")
@click.option("--media", is_flag=True, help="Link the videos in ELAN files, by their paths.")
@click.option("--intervals", is_flag=True, help="A table with a row per coded or detected event.")
@click.option("--measures", is_flag=True, help="A table with a row per person: dynamics, synchrony, scores.")
@arguments.stack(arguments.group, arguments.version, arguments.workers)
def export(
    store: str,
    output: str,
    sessions: list[str] | None,
    where: dict[str, Any],
    min_coverage: float | None,
    measures: bool,
    group: str,
    version: str | None,
    **options: Any,
) -> None:
    """Write a store, a part of it, or a table of its measures.

    OUT ends in .zarr, .zip, .csv or .parquet, or in .eaf for the events. With no ending it becomes a folder
    with an ELAN file for each session.
    """
    if sessions:
        where["session"] = [*sessions, *where.get("session", [])]
    if measures and any(options[name] for name in ("variables", "landmarks", "media", "intervals")):
        raise click.UsageError(
            "--measures has its own variables. Leave out --variables, --landmarks, --media and --intervals."
        )
    chosen = hm.open(store, version=version).select(**where)
    if measures:
        arguments.check_group(chosen, group)
        needed = hm.analyses.MIN_COVERAGE if min_coverage is None else min_coverage
        table = partial(hm.analyses.measures, chosen, group=group, min_coverage=needed)
    if min_coverage is not None:
        chosen = chosen.select(
            min_coverage=dict.fromkeys(options["variables"] or [], min_coverage) or min_coverage
        )
    if measures:
        chosen.export_table(table, output, columns=options["columns"])
    else:
        chosen.export(output, **options)
    # A selection by role keeps the sessions that lack the role, and an export does not.
    what = "the selected roles" if "spouse" in where else f"{len(chosen.sessions)} of the store's sessions"
    click.echo(f"Wrote {what} to {output}")


@click.command()
@arguments.stack(click.argument("path"), arguments.version, arguments.workers)
def verify(path: str, version: str | None) -> None:
    """Check every chunk of a store or an export."""
    problems = hm.open(path, version=version).verify()
    click.echo("\n".join(problems) or f"{path} is whole.")
    sys.exit(1 if problems else 0)


COMMANDS = [export, verify]
