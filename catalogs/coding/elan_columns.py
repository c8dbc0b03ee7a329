"""ELAN's export under a header: its own, with a column per tier, or a user's, with a row per annotation."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hmstore.catalogs.coding import additions, elan_rows, plain
from hmstore.catalogs.coding.grid import Grid, column_of
from hmstore.catalogs.coding.tiers import Annotations, Observation, Tier, groups, observations, tiers_of
from hmstore.errors import InputError
from hmstore.schema import Array

#: The header, as `tabular.read` knows it.
KNOWN = [f"begin_time_{form}" for form in ("hh_mm_ss_ms", "ss_msec", "msec")]

_FORMAT = re.compile(r" - (ss\.msec|msec|hh:mm:ss\.ms|pal(?:50)?|ntsc)(?!\w)", re.IGNORECASE)
_TIME_HEADER = re.compile(f"(.+){_FORMAT.pattern}.*", re.IGNORECASE)
#: The formats' units per second, best first: a spreadsheet rounds a clock time when it saves one.
_UNITS = {"ss.msec": 1, "msec": 1000, "hh:mm:ss.ms": 1}


def has_header(text: str) -> bool:
    """Whether a text names ELAN's columns of times. Only their formats are the same in every language."""
    return len(_FORMAT.findall(text)) > 1


def read(grid: Grid, names: list[str], files: Array) -> list[Observation]:
    """ELAN writes the times first, so what stands before them is the user's."""
    first = next((column for column, name in enumerate(names) if _TIME_HEADER.fullmatch(name)), 0)
    others = {n: name for n, name in enumerate(names) if name and not _TIME_HEADER.fullmatch(name)}
    spans = Annotations(grid.texts(None), *_times(grid, names))
    tier, person, label = (column_of(names, each) for each in (plain.TIERS, plain.PEOPLE, plain.LABELS))
    if not any(files) and tier is None:
        files = additions.sources(grid, names, leading=first, starts=spans.starts)
    elif not any(files):
        files = additions.sources(grid, names)
    others = {n: name for n, name in others.items() if tier is None or n not in (tier, person)}
    added = additions.among(grid, others, files, spans, first=first)
    coded = [n for n in others if n not in (*added.surely, *added.probably)]
    if tier is not None:
        after = [n for n in (*coded, *added.probably) if n > first]
        annotations = replace(spans, texts=grid.texts(next(iter(after), None) if label is None else label))
        return observations(tiers_of(files, grid.texts(tier), grid.names(person), annotations))
    asides = [n for n in added.probably if not _has_own_row(grid, n, coded)]
    tiers = {n: Tier(others[n], replace(spans, texts=grid.texts(n))) for n in others if n not in added.surely}
    rows = list(groups(files))
    return observations(
        (each for n, whole in tiers.items() if n not in asides for each in _by_file(whole, rows)),
        (each for n in asides for each in _by_file(tiers[n], rows)),
    )


def _has_own_row(grid: Grid, column: int, coded: list[int]) -> bool:
    """ELAN writes a row only for some tier's annotation, so a column that is alone in one is a tier."""
    is_alone = grid.texts(column) != ""
    for other in coded:
        is_alone &= grid.texts(other) == ""
    return bool(is_alone.any())


def _by_file(tier: Tier, rows: list[tuple[list[str], Array]]) -> Iterator[tuple[str, Tier]]:
    is_coded = tier.annotations.texts != ""
    for (file,), own in rows:
        yield file, Tier(tier.name, _once(tier.annotations[own[is_coded[own]]]))


def _once(annotations: Annotations) -> Annotations:
    """ELAN repeats a text in the rows of the annotations that it spans. Nothing else overlaps on a tier."""
    is_repeat = np.zeros(len(annotations), bool)
    order = np.lexsort((-annotations.ends, annotations.starts))
    starts, ends = annotations.starts[order], annotations.ends[order]
    reach = np.maximum.accumulate(ends)
    spanning = order[np.searchsorted(reach, reach)]
    is_inside = (ends[1:] <= reach[:-1]) & (starts[1:] < reach[:-1])
    is_repeat[order[1:]] = is_inside & (annotations.texts[order[1:]] == annotations.texts[spanning[:-1]])
    return annotations[~is_repeat]


def _times(grid: Grid, names: list[str]) -> list[Array]:
    columns: dict[str, dict[str, int]] = {}
    for column, name in enumerate(names):
        if timed := _TIME_HEADER.fullmatch(name):
            columns.setdefault(timed[1].casefold(), {})[timed[2].lower()] = column
    columns.pop("duration", None)
    # In another language than English, their order says which is which.
    edges = [columns[name] for name in sorted(columns, key=lambda name: name != "begin time")[:2]]
    form = next((form for form in _UNITS if all(form in edge for edge in edges)), None)
    if form is None or len(edges) < 2:
        raise InputError(f"{grid.name} lacks a begin or an end in seconds or milliseconds. {elan_rows.AGAIN}")
    return [grid.times(edge[form]) / _UNITS[form] for edge in edges]
