"""The command that analyses a store and writes its report."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

import click

import hmstore as hm
from hmstore.cli import arguments
from hmstore.errors import StoreError


def write_report(store: hm.Store, output: Path, group: str, *, catalog: str = "CATALOG") -> None:
    """Derive, analyse, write the page and print its findings. The printed commands name the `catalog`."""
    arguments.check_group(store, group)
    notes = _derive(store)
    whole = store.select()
    # Where nobody can renew them, outdated results must not keep an analysis from running.
    pinned = whole if store.writable else whole.without_outdated()
    pinned.failures = store.failures
    results, skipped = hm.analyses.run_all(pinned, group=group)
    if unused := [name for name in whole.variables if name not in pinned]:
        skipped[f"The stored {', '.join(unused)}"] = (
            "Out of date in this version. The analyses computed what they need from the measured data."
        )
    hm.report.write_report(pinned, output, results=results, skipped=skipped, group=group)
    notes += _keep_codebooks(store, results)
    for result in results:
        lines = [click.style(result.title, bold=True), *result.findings(), *result.cautions]
        click.echo("\n  ".join(lines))
    for name, reason in skipped.items():
        notes.append(f"Skipped: {name}. {_runnable(reason, CATALOG=catalog, STORE=store.location)}")
    for line in notes:
        click.echo(line)
    click.echo(f"Wrote {output}")


def _runnable(advice: str, **paths: str) -> str:
    """Fill in the commands that the page, which holds no paths, shows with placeholders."""
    placeholder = r"\bCATALOG(?= STORE)|\bSTORE(?= --|$)"
    return re.sub(placeholder, lambda found: shlex.quote(paths[found[0]]), advice, flags=re.MULTILINE)


def _derive(store: hm.Store) -> list[str]:
    try:
        return hm.derive(store) if store.writable else []
    except StoreError as error:  # Only an attempt shows whether S3 credentials may write.
        return [f"The store was reported as it is, with nothing added. {error}"]


def _keep_codebooks(store: hm.Store, results: list[hm.analyses.Result]) -> list[str]:
    """An analysis stores the codebooks that it has fitted, but cannot in a pinned version."""
    fitted = {name: book.dataset for each in results for name, book in getattr(each, "codebooks", {}).items()}
    try:
        if fitted and store.writable:
            store.save_models(fitted)
    except StoreError as error:
        return [f"The analyses' codebooks were not stored. {error}"]
    return []


@click.command()
@arguments.stack(
    arguments.store, arguments.report_file, arguments.group, arguments.version, arguments.workers
)
def report(store: str, output: Path, group: str, version: str | None) -> None:
    """Analyse a store and write its report.

    It first adds any of `spectrum`, `cluster`, `rms`, `gestures` and `blinks` that the store lacks, if it can
    be written to. Motion types that the store has keep their numbers.
    """
    write_report(hm.open(store, version=version), output, group)


COMMANDS = [report]
