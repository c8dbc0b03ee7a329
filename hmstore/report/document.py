"""The report: one HTML file that holds all that it shows."""

import datetime
import importlib.metadata
import json
import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import hmstore
from hmstore import markup, phrases
from hmstore.analyses import Result
from hmstore.errors import InputError
from hmstore.privacy import holds_path, shown_name
from hmstore.report import exhibits
from hmstore.report.movement import MovementSection
from hmstore.report.quality import QualitySection
from hmstore.report.saving import save
from hmstore.store import Store

_LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "scikit-learn", "statsmodels")
#: Notes with these words are repeated among the findings.
_CAUTIONS = (" is confounded with ", " versions are mixed", " is superseded")


def write_report(
    store: Store,
    path: str | os.PathLike[str],
    *,
    results: Sequence[Result] = (),
    skipped: Mapping[str, str] | None = None,
    group: str = "group",
) -> Path:
    """Write a report of the store's quality and movement, and of the `results` of analyses.

    `skipped` gives the reason for each analysis that did not run. The file shows no face and no file path.
    """
    path, store = Path(path), store.select()
    quality = QualitySection.of(store, group)
    described = [quality, MovementSection.of(store, quality.people), *results]
    sections = [_section(number, result) for number, result in enumerate(described, start=1)]
    page = markup.render(
        "hmstore.report",
        title=shown_name(store.attrs) or "Head movement",
        simulated=store.attrs.get("simulated", False),
        facts=_facts(store),
        sections=sections,
        analyses=sections[2:],
        skipped=skipped or {},
        provenance=_provenance(store),
        derived=_derived(store),
    )
    try:
        save(page, path)
    except OSError as error:
        raise InputError(
            f'The report cannot be written to "{path}": {error.strerror}. Choose another file.'
        ) from error
    return path


def _section(number: int, result: Result) -> dict[str, Any]:
    tables = result.tables().items()
    return {
        "id": f"section-{number}",
        "title": result.title,
        "findings": result.findings(),
        "notes": result.notes,
        "cautions": [note for note in result.notes if any(words in note for words in _CAUTIONS)],
        "methods": result.methods,
        "figures": [(figure.caption, exhibits.svg(figure)) for figure in result.figures() if figure.panels],
        "tables": [exhibits.ShownTable.of(caption, frame) for caption, frame in tables if len(frame)],
    }


def _facts(store: Store) -> list[tuple[str, str]]:
    """The study's size, as numbers with their labels."""
    table = store.table()
    groups = table["group"][table["group"] != ""].nunique() if "group" in table else 0
    counts = {"session": len(table), "group": groups}
    facts = [(f"{count:,}", phrases.plural(count, noun)) for noun, count in counts.items() if count]
    facts.append((phrases.duration(table["n_frames"].sum() / store.fps), "recorded"))
    return [*facts, (", ".join(store.spouses), phrases.plural(len(store.spouses), "role"))]


def _provenance(store: Store) -> dict[str, str]:
    """Commit messages are left out, since they may name files and withdrawn sessions."""
    table, history = store.table().reindex(columns=["source", "source_fps"]), store.history()
    sources = table["source"].astype(object).fillna("").replace("", "not recorded").value_counts()
    rates = sorted({f"{rate:.3g}" for rate in table["source_fps"].agg(["min", "max"]).dropna()}, key=float)
    software = {"hmstore": hmstore.__version__, "Python": platform.python_version()}
    software |= {name: importlib.metadata.version(name) for name in _LIBRARIES}
    state = "an export, which has no history"
    if len(history):
        last = history.iloc[0]
        tagged = f", tagged {last['tags']}" if last["tags"] else ""
        state = f"{last['version']}, of {last['time']:%Y-%m-%d %H:%M} UTC{tagged}"
        if store.amendment:
            state += f". {store.amendment}"
    at_source = f"; {' to '.join(rates)} fps at the source" if rates else ""
    return {
        "Report made": f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d %H:%M} UTC",
        "Store version": state,
        "Sources (sessions)": ", ".join(f"{source} ({count})" for source, count in sources.items()),
        "Frame rate": f"{store.fps:g} fps in the store{at_source}",
        "Exclusions": f"{len(store.exclusions)}",
        "Software": ", ".join(f"{name} {version}" for name, version in software.items()),
    }


def _derived(store: Store) -> exhibits.ShownTable:
    made = store.provenance()
    table = {
        "variable": made["variable"],
        "operator": made["operator"],
        "inputs": made["inputs"].map(", ".join),
        "parameters": made["parameters"].map(_parameters),
        "hmstore": made["version"],
        "sessions out of date": made["outdated"],
    }
    if made["superseded"].any():
        table["superseded"] = made["superseded"]
    return exhibits.ShownTable.of("Derived variables in the store", pd.DataFrame(table))


def _parameters(given: Mapping[str, Any]) -> str:
    texts = {name: json.dumps(value, ensure_ascii=False) for name, value in given.items()}
    return ", ".join(
        f"{name} (left out: a file path)" if holds_path(str(given[name])) else f"{name}={text}"
        for name, text in texts.items()
    )
