"""The report: one HTML file that holds all that it shows."""

import datetime
import importlib.metadata
import itertools
import json
import os
import platform
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import hmstore
from hmstore import markup, phrases, schema
from hmstore.analyses import Cohort, Result, stored_codebook, wording
from hmstore.analyses.cohort import ANGLES_FIRST
from hmstore.analyses.sources import recording_facts
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.privacy import holds_path, pathless, shown_name
from hmstore.report import downloads, omissions
from hmstore.report.drawing import ShownFigure
from hmstore.report.motion_types import MotionTypesSection
from hmstore.report.movement import MovementSection
from hmstore.report.quality import QualitySection
from hmstore.report.tables import ShownTable
from hmstore.store import Store, staging

_LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "scikit-learn", "statsmodels")


@public
def write_report(
    store: Store,
    path: str | os.PathLike[str],
    *,
    results: Result | Sequence[Result] = (),
    skipped: Mapping[str, str] | None = None,
    group: str = "group",
    workers: int | None = None,
) -> Path:
    """Write a report of the store's quality and movement, and of the `results` of analyses.

    `skipped` gives the reason for each analysis that did not run. The file shows no face and no file path.
    If anything fails, a report that was there stays as it was.
    """
    failures, store = store.failures, store.select()
    # A session that failed to be tracked again is still there as it was.
    failed = sorted(set(failures).difference(store.sessions))
    cohorts = {
        "spectra": Cohort.of(store, group=group),
        "RMS": Cohort.of(store, prefer=ANGLES_FIRST, group=group),
    }
    quality = QualitySection.of(cohorts.values())
    described: list[Result] = [quality, MovementSection.of(cohorts, quality.people)]
    if (codebook := stored_codebook(store)) is not None:
        described.append(MotionTypesSection.of(store, codebook))
    first_analysis = len(described)
    described += [results] if isinstance(results, Result) else results
    sections = [_section(number, result) for number, result in enumerate(described, start=1)]
    page = markup.render(
        "hmstore.report",
        title=shown_name(store.attrs) or wording.capitalised(wording.signal_name(cohorts["spectra"].signal)),
        simulated=store.attrs.get("simulated", False),
        facts=_facts(cohorts["spectra"]),
        group=_group_in_words(cohorts["spectra"]),
        failed=failed,
        has_gestures=schema.GESTURES.name in store.detected,
        own_tracker=recording_facts(store)["tracker"].notna().any(),
        sections=sections,
        analyses=sections[first_analysis:],
        skipped={name: _paragraphs(str(reason)) for name, reason in (skipped or {}).items()},
        left_out=ShownTable.of("Who was left out of what, and why", omissions.table(described, failed)),
        provenance=_provenance(store),
        derived=_derived(store),
        file_name=downloads.Names(),
    )
    return _written(page, Path(path))


def _written(page: str, path: Path) -> Path:
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_text(page, encoding="utf-8")
            return path
        with staging(path.resolve()) as staged:
            staged.write_text(page, encoding="utf-8")
            if path.exists():
                shutil.copymode(path, staged)
    except OSError as error:
        raise InputError(
            f'The report cannot be written to "{path}": {error.strerror}. Choose another file.'
        ) from error
    return path


def _section(number: int, result: Result) -> dict[str, Any]:
    answer, key_figure = result.answer(), result.key_figure()
    return {
        "id": f"section-{number}",
        "title": result.title,
        "answer": answer,
        "key_figure": key_figure and ShownFigure.of(key_figure, small=True),
        "cautions": result.cautions,
        "left_out": len(result.left_out),
        "findings": [finding for finding in result.findings() if finding != answer],
        "terms": result.terms,
        "unvalidated": result.unvalidated,
        "notes": result.notes,
        "methods": result.methods,
        "figures": [ShownFigure.of(figure) for figure in result.figures() if figure.panels],
        "tables": [ShownTable.of(caption, frame) for caption, frame in result.tables().items() if len(frame)],
    }


def _paragraphs(reason: str) -> list[tuple[bool, str]]:
    """A reason in parts, and whether each is a block of indented lines to copy."""
    parts = itertools.groupby(reason.splitlines(), lambda line: line.startswith(" "))
    return [(block, pathless(textwrap.dedent("\n".join(lines)))) for block, lines in parts]


def _facts(cohort: Cohort) -> list[tuple[str, str]]:
    """The study's size, as numbers with their labels."""
    store, groups = cohort.store, cohort.known_groups()
    table, facts = store.table(), []
    if groups is not None:
        people = len({(groups[session], spouse) for session, spouse in cohort.everyone.index})
        facts.append((f"{people:,}", "person" if people == 1 else "people"))
    counts = {"group": 0 if groups is None or cohort.group == "session" else groups.nunique()}
    counts["session"] = len(table)
    facts += [(f"{count:,}", phrases.plural(count, noun)) for noun, count in counts.items() if count]
    facts.append((phrases.duration(table["n_frames"].sum() / store.fps), "recorded"))
    return [*facts, (", ".join(store.spouses), phrases.plural(len(store.spouses), "role"))]


def _group_in_words(cohort: Cohort) -> str:
    if cohort.group == "session":
        return "Each session is a group of its own here: it was declared that no two share a person."
    meaning = "A group is a couple or family, with all of its sessions"
    if cohort.known_groups() is None:
        return f"{meaning}. Not every session has a `{cohort.group}` here, and tests need that."
    return f"{meaning} (the column `{cohort.group}`). Tests treat only different groups as independent."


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
        "Exclusions": f"{len(store.exclusions)}"
        if len(history)
        else "applied, and not recorded in an export",
        "Software": ", ".join(f"{name} {version}" for name, version in software.items()),
    }


def _derived(store: Store) -> ShownTable:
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
    return ShownTable.of("Derived variables in the store", pd.DataFrame(table))


def _parameters(given: Mapping[str, Any]) -> str:
    texts = {name: json.dumps(value, ensure_ascii=False) for name, value in given.items()}
    return ", ".join(
        f"{name} (left out: a file path)" if holds_path(str(given[name])) else f"{name}={text}"
        for name, text in texts.items()
    )
