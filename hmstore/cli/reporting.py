"""The command that analyses a store and writes its report."""

from __future__ import annotations

from pathlib import Path

import click

import hmstore as hm
from hmstore.cli import arguments


def write_report(store: hm.Store, output: Path, group: str) -> None:
    notes = hm.derive(store) if store.writable else []
    results, skipped = hm.analyses.run_all(store, group=group)
    hm.report.write_report(store, output, results=results, skipped=skipped, group=group)
    for result in results:
        click.echo("\n  ".join([click.style(result.title, bold=True), *result.findings()]))
    for line in [*notes, *(f"Skipped: {name}. {reason}" for name, reason in skipped.items())]:
        click.echo(line)
    click.echo(f"Wrote {output}")


@click.command()
@arguments.stack(
    arguments.store, arguments.report_file, arguments.group, arguments.version, arguments.workers
)
def report(store: str, output: Path, group: str, version: str | None) -> None:
    """Analyse a store and write its report.

    It first adds any of `spectrum`, `cluster` and `rms` that the store lacks.
    """
    write_report(hm.open(store, version=version), output, group)


COMMANDS = [report]
