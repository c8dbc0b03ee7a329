"""Datavyu: its exports by cell and by frame, the long tables that scripts write, and its .opf files."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hmstore import phrases, tabular
from hmstore.catalogs.coding import additions
from hmstore.catalogs.coding.grid import Grid, column_of
from hmstore.catalogs.coding.tiers import (
    Annotations,
    Medium,
    Observation,
    Tier,
    groups,
    numbered,
    observations,
    repeated,
)
from hmstore.catalogs.sheet import MAX_BYTES
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.tabular import Table, cells

KNOWN = ["column", "ordinal", "onset", "offset"]

_OWN = ("ordinal", "onset", "offset")
_SPEAKER = "speaker"
_STAMP = re.compile(r"(\d+):(\d\d):(\d\d):(\d{3})")
_COLUMN = re.compile(r"(.+) \((?:MATRIX|TEXT|NOMINAL)(?:,[^)]*)?\)(?:-(.*))?", re.IGNORECASE)
_CELL = re.compile(r"(\d+:\d\d:\d\d:\d{3}),(\d+:\d\d:\d\d:\d{3}),(.*)", re.DOTALL)
_VALUE = re.compile(r"((?:\\.|[^\\,])*),", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_LINE = re.compile(r"(?:\\.|[^\\\n])+", re.DOTALL)
_VIEWER = re.compile(r"\bfeed: (.+?)\n\s+plugin:.*?settingsId: '?(\w+)", re.DOTALL)

#: A cell's onset and offset in milliseconds, and the values of its codes.
_Cell = tuple[float, float, Sequence[str]]


def header_names(line: str) -> list[str]:
    """Those names in a line of an export that start with a column's own, as `tabular.read` knows them."""
    return [cells.key(name) for name in re.findall(r'[^,;\t"\n]+[._]o(?:nset|ffset)\b', line, re.IGNORECASE)]


def fits(table: Table) -> bool:
    if "onset" not in table or "offset" not in table:
        return bool(_prefixes(table))
    has_stamps = any(_STAMP.fullmatch(cell) for row in table.sample(1) for cell in row)
    return "column" in table or "ordinal" in table or has_stamps or bool(_prefixes(table))


def _prefixes(table: Table) -> list[str]:
    """The `trial.` of each pair such as `trial.onset` and `trial.offset`."""
    onsets = [re.fullmatch(r"(.+[._])onset", name, re.IGNORECASE) for name in table.names]
    return [onset[1] for onset in onsets if onset and f"{onset[1]}offset" in table]


def read(table: Table, grid: Grid) -> list[Observation]:
    if "nframe" in table and 0 < len(grid.columns) < len(table.names):
        # Datavyu names a column that has no cells in the header, and leaves it out of the rows.
        raise grid.fault(0, "it has fewer cells than the header. Export by cell, or give the .opf.")
    prefixes = _prefixes(table) or [""]
    # Scripts that export many files put what tells them apart before the first cell's columns.
    first = min(place for key in _OWN for prefix in prefixes for place in table.places(prefix + key))
    if prefixes == [""]:
        found = _long(table, grid, first)
    else:
        files = additions.sources(grid, table.names, leading=first)
        found = observations(
            tier
            for prefix in prefixes
            for tier in _tiers(table, grid, prefix, _codes(table, prefix), files, _span(table, grid, prefix))
        )
    for observation in found:
        observation.may_be_seconds = not any(f"{prefix}ordinal" in table for prefix in prefixes)
    return found


def _long(table: Table, grid: Grid, first: int) -> list[Observation]:
    """A table whose headers name no column of Datavyu's, so that some may be the user's."""
    span, codes = _span(table, grid, ""), _codes(table, "")
    files = additions.sources(grid, table.names, leading=first, starts=span[0])
    doubtful = {n: code for n, code in codes.items() if code.casefold() != _SPEAKER}
    seconds = Annotations(grid.texts(None), span[0] / 1000, span[1] / 1000)
    added = additions.among(grid, doubtful, files, seconds, first=first)
    own = {n: code for n, code in codes.items() if n not in (*added.surely, *added.probably)}
    asides = (
        (file, Tier(codes[n], replace(seconds, texts=texts)[rows[texts[rows] != ""]]))
        for n, texts in ((n, grid.names(n)) for n in added.probably)
        for (file,), rows in groups(files)
    )
    return observations(_tiers(table, grid, "", own, files, span), asides)


def _codes(table: Table, prefix: str) -> dict[int, str]:
    """The places and names of a column's codes."""
    longer = tuple(other for other in _prefixes(table) if other != prefix and other.startswith(prefix))
    own = [name for name in table.names if name.startswith(prefix) and not name.startswith(longer)]
    others = _OWN if prefix else (*_OWN, *additions.SOURCES, "column", "duration")
    codes = [name for name in own if cells.key(name.removeprefix(prefix)) not in ("", *others)]
    return {table.index(code): code.removeprefix(prefix) for code in codes}


def _span(table: Table, grid: Grid, prefix: str) -> tuple[Array, Array]:
    return _times(table, grid, prefix, "onset"), _times(table, grid, prefix, "offset")


def _tiers(
    table: Table, grid: Grid, prefix: str, codes: dict[int, str], files: Array, span: tuple[Array, Array]
) -> Iterator[tuple[str, Tier]]:
    """The column whose names have this prefix or, in a long table, all columns."""
    values, (onsets, offsets) = {code: grid.names(n) for n, code in codes.items()}, span
    columns = grid.texts(column_of(table.names, ["column"]))
    if "column" in table:
        grid.require(columns != "", "its column is not named. Fill that in, or delete the row.")
    has_time = ~(np.isnan(onsets) & np.isnan(offsets))
    for (file, column), rows in groups(files, columns):
        rows = rows[has_time[rows]]
        # An export by frame, or of nested columns, repeats a cell in many rows.
        if not (np.diff(onsets[rows]) > 0).all():
            cell_of = numbered(*(each[rows] for each in (onsets, offsets, *values.values())))
            rows = rows[np.unique(cell_of, return_index=True)[1]]
        own = {code: each[rows] for code, each in values.items()}
        for tier in _by_speaker(prefix[:-1] or column, onsets[rows], np.nan_to_num(offsets[rows]), own):
            yield file, tier


def _times(table: Table, grid: Grid, prefix: str, name: str) -> Array:
    times = grid.times(table.index(prefix + name), parse=_milliseconds, required=prefix + name == "onset")
    if (times % 1 > 0).any():
        raise InputError(
            f"{table.name} has onsets and offsets as Datavyu's, but not in whole milliseconds. If they are "
            "seconds, name the columns `start` and `end`."
        )
    return times


def _milliseconds(text: str, mark: str) -> float:
    if stamp := _STAMP.fullmatch(text):
        hours, minutes, seconds, rest = map(int, stamp.groups())
        return float(((hours * 60 + minutes) * 60 + seconds) * 1000 + rest)
    return cells.number(text, mark)


def _by_speaker(name: str, onsets: Array, offsets: Array, values: Mapping[str, Array]) -> list[Tier]:
    """A column as a tier or, if one of its codes says who speaks, as a tier for each of them."""
    codes = {code: texts for code, texts in values.items() if code.casefold() != _SPEAKER}
    speakers = [texts for code, texts in values.items() if code not in codes]
    unset = np.flatnonzero((offsets == 0) & (onsets > 0))
    note = ""
    if len(unset) and (offsets > onsets).any():
        note = (
            f'"{name}" has {phrases.counted(len(unset), "cell")} with no offset, the first at '
            f"{onsets[unset[0]] / 1000:g} s. Such a cell is read as an instant. If it lasts, set its offset."
        )
    tiers = []
    for (speaker,), own in groups(speakers[0] if speakers else repeated("", len(onsets))):
        annotations = _annotations(onsets[own], offsets[own], {c: texts[own] for c, texts in codes.items()})
        tiers.append(Tier(name, annotations, "" if speaker == f"<{_SPEAKER}>" else speaker, note=note))
    return tiers or [Tier(name, Annotations.of([]))]


def _annotations(onsets: Array, offsets: Array, values: Mapping[str, Array]) -> Annotations:
    """An annotation for each code that has a value. Where there are several codes, it names its own."""
    # An offset that was never set is 0. A cell with no times at all holds facts of the session.
    starts, ends = onsets / 1000, np.where(offsets == 0, onsets, offsets) / 1000
    is_timed = (onsets != 0) | (offsets != 0)
    parts, is_bare = [], is_timed.copy()
    for code, texts in values.items():
        is_coded = is_timed & (texts != "") & (texts != f"<{code}>")
        parts.append(Annotations(f"{code}:" + texts if len(values) > 1 else texts, starts, ends)[is_coded])
        is_bare &= ~is_coded
    return Annotations.joined([*parts, Annotations(repeated("", len(starts)), starts, ends)[is_bare]])


def is_database(text: str) -> bool:
    """Whether a text is what an .opf holds, which Datavyu also saves under the name .csv."""
    return re.match(r"#\d\s*\n" + _COLUMN.pattern, text, re.IGNORECASE) is not None


def read_database(name: str, text: str) -> list[Observation]:
    columns: list[tuple[str, list[str], list[_Cell]]] = []
    for line in _LINE.findall(text)[1:]:
        if (cell := _CELL.fullmatch(line.strip())) and columns:
            _, codes, listed = columns[-1]
            values = _values(cell[3][1:-1]) if codes else [_unescaped(cell[3])]
            listed.append((_milliseconds(cell[1], "."), _milliseconds(cell[2], "."), values))
        elif column := _COLUMN.fullmatch(line.strip()):
            codes = [code.rpartition("|")[0] for code in _values(column[2])] if column[2] else []
            columns.append((_unescaped(column[1]), codes, []))
        elif line.strip():
            raise InputError(
                f'{name} has a line that is no cell of Datavyu\'s: "{line[:40]}". Save it again.'
            )
    return observations(("", tier) for column in columns for tier in _listed(*column))


def _listed(name: str, codes: list[str], listed: list[_Cell]) -> list[Tier]:
    onsets, offsets = (np.array([cell[n] for cell in listed], float) for n in (0, 1))
    values = {
        code: np.array(["".join(texts[n : n + 1]) for _, _, texts in listed], object)
        for n, code in enumerate(codes or [""])
    }
    return _by_speaker(name, onsets, offsets, values)


def _values(text: str) -> list[str]:
    return [_unescaped(value) for value in _VALUE.findall(text + ",")]


def _unescaped(text: str) -> str:
    return cells.clean(_ESCAPE.sub(r"\1", text) if "\\" in text else text)


def read_project(path: Path) -> list[Observation]:
    try:
        with zipfile.ZipFile(path) as archive:
            tabular.refuse_beyond(path, sum(part.file_size for part in archive.infolist()), MAX_BYTES)
            (observation,) = read_database(path.name, archive.read("db").decode())
            observation.media = _media(archive)
    except (zipfile.BadZipFile, zlib.error, KeyError, UnicodeDecodeError, OSError) as error:
        raise InputError(
            f"{path.name} cannot be read as a Datavyu file ({error}). Export it by cell."
        ) from error
    return [observation]


def _media(archive: zipfile.ZipFile) -> list[Medium]:
    """The project names each video's settings, which say how far along the timeline it was moved."""
    names, media = archive.namelist(), []
    project = archive.read("project").decode(errors="replace") if "project" in names else ""
    for feed, settings in _VIEWER.findall(project):
        offset = re.search(rb"(?m)^offset=(-?\d+)", archive.read(settings) if settings in names else b"")
        media.append(Medium(cells.clean(feed).strip("'\""), -int(offset[1]) / 1000 if offset else 0.0))
    return media
