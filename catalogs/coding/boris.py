"""BORIS: its tabular and aggregated exports, and its project file."""

import itertools
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hmstore import tabular
from hmstore.catalogs.coding.grid import Grid, column_of, ungrouped_seconds
from hmstore.catalogs.coding.tiers import Annotations, Medium, Observation, Tier, groups, repeated
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.tabular import Table, cells

KNOWN = ["subject", "behavior", "behavior_type", "status", "time", "start_s", "stop_s", "observation_id"]

#: What a key press does. A project does not say whether it starts or stops a state: they alternate.
_START, _STOP, _POINT, _EITHER = range(4)
_STATUSES = {"START": _START, "STOP": _STOP, "POINT": _POINT}
_NOBODY = "no focal subject"
_LENGTH = re.compile(r"\d+(?:\.\d+)?")
_FIRST_PLAYER = re.compile(r"player #1: ?([^|]+)", re.IGNORECASE)


class _Kind(NamedTuple):
    """What BORIS pairs presses by."""

    subject: str
    behavior: str
    label: str

    @property
    def tier(self) -> tuple[str, str]:
        """A subject has a tier, and so has a behaviour without one, so that a catalog can give it one."""
        return self.subject or self.behavior, self.subject

    @classmethod
    def of(cls, subject: str, behavior: str, *modifiers: str) -> "_Kind":
        """A modifier that was not chosen is None."""
        chosen = [
            text for text in map(cells.clean, "|".join(modifiers).split("|")) if text not in ("", "None")
        ]
        subject, behavior = cells.clean(subject), cells.clean(behavior)
        return cls("" if subject.lower() == _NOBODY else subject, behavior, ":".join([behavior, *chosen]))


#: The starts and ends of each kind of event.
_Events = list[tuple[_Kind, Array, Array]]


def fits(table: Table) -> bool:
    is_tabular = "time" in table and ("status" in table or "behavior_type" in table)
    return "behavior" in table and (is_tabular or ("start_s" in table and "stop_s" in table))


def read(table: Table, grid: Grid) -> list[Observation]:
    behaviors = grid.texts(table.places("behavior")[-1])
    grid.require(behaviors != "", "the behavior is empty. Fill it in, or delete the row.")
    modifiers = [
        grid.names(n) for n, key in enumerate(table.keys) if re.fullmatch(r"modifiers?(_?\d+)?", key)
    ]
    keys = [grid.names(column_of(table.names, ["subject"])), behaviors, *modifiers]
    above = {cells.key(row[0]): cells.clean(row[1]) for row in table.preamble if len(row) > 1}
    if is_aggregated := "start_s" in table:
        columns = _times(table, grid, "start_s"), _times(table, grid, "stop_s")
    else:
        columns = _times(table, grid, "time"), _statuses(table, grid)
    found = []
    for (name,), rows in groups(grid.texts(column_of(table.names, ["observation_id"]))):
        kinds = groups(*(key[rows] for key in keys))
        events = [(_Kind.of(*key), columns[0][rows[own]], columns[1][rows[own]]) for key, own in kinds]
        tiers = _tiers(events) if is_aggregated else _paired(table.name, events)
        media = _exported_media(table, grid.take(rows[:1]), above)
        found.append(Observation(name or above.get("observation_id", ""), tiers, media))
    return found or [Observation("", [])]


def _times(table: Table, grid: Grid, name: str) -> Array:
    return grid.times(table.places(name)[-1], parse=ungrouped_seconds)


def _statuses(table: Table, grid: Grid) -> Array:
    words, codes = grid.coded(column_of(table.names, ["behavior_type", "status"]))
    statuses = np.array([_STATUSES.get(word.strip().upper(), _EITHER) for word in words]).take(codes)
    grid.require(statuses != _EITHER, "its type is not START, STOP or POINT. Export it again.")
    return statuses


def _exported_media(table: Table, row: Grid, above: Mapping[str, str]) -> list[Medium]:
    """Those of the first player. BORIS adds an observation's time offset to every time."""
    source = _FIRST_PLAYER.match(row.texts(column_of(table.names, ["source"]))[0])
    stated = row.names(column_of(table.names, ["time_offset_s"]))[0] or above.get("time_offset_s") or "0"
    try:
        offset = ungrouped_seconds(stated)
    except ValueError as error:
        raise InputError(f'{table.name}: the time offset "{stated}" {error}') from None
    files = source[1].split(";") if source else [above.get("player_1", "")]
    lengths = row.texts(column_of(table.names, ["media_duration_s"]))[0].partition("|")[0].split(";")
    known = map(float, itertools.takewhile(_LENGTH.fullmatch, lengths))
    return _played(files, known, offset)


def _played(files: list[str], lengths: Iterable[float], start: float) -> list[Medium]:
    """A player's files, as far as their lengths are known. The clock counts on through them."""
    starts = zip(files, itertools.accumulate(lengths, initial=start), strict=False)
    return [Medium(file, -begin, is_sequel=n > 0) for n, (file, begin) in enumerate(starts)]


def _paired(file: str, presses: _Events) -> list[Tier]:
    """Events from the times and statuses of key presses. One that is missing turns later ones inside out."""
    events: _Events = []
    faults = {}
    for kind, times, statuses in presses:
        is_point = statuses == _POINT
        order = np.flatnonzero(~is_point)[np.argsort(times[~is_point], kind="stable")]
        edges = times[order]
        misplaced = np.flatnonzero(statuses[order] == np.where(np.arange(len(order)) % 2, _START, _STOP))
        if len(misplaced) or len(edges) % 2:
            time = edges[misplaced[0] // 2 * 2 if len(misplaced) else -1]
            faults[kind.tier] = (
                f'{file} has a START or STOP of "{kind.label}" at {time:g} s that lacks its other half, so '
                'that behaviour is left out. Mend it in BORIS, with "Fix unpaired events".'
            )
            edges = edges[:0]
        events += [(kind, edges[::2], edges[1::2]), (kind, times[is_point], times[is_point])]
    return [replace(tier, fault=faults.get((tier.name, tier.participant), "")) for tier in _tiers(events)]


def _tiers(events: _Events) -> list[Tier]:
    tiers: dict[tuple[str, str], list[Annotations]] = {}
    for kind, starts, ends in events:
        own = tiers.setdefault(kind.tier, [])
        own.append(Annotations(repeated(kind.label, len(starts)), starts, ends))
    joined = {key: Annotations.joined(parts) for key, parts in tiers.items()}
    return [
        Tier(name, own[np.argsort(own.starts, kind="stable")], subject, is_behavior=not subject)
        for (name, subject), own in joined.items()
    ]


def read_project(path: Path) -> list[Observation]:
    text = tabular.read_text(path)
    try:
        project = json.loads(text)
        behaviors = project["behaviors_conf"].values()
        states = {each["code"] for each in behaviors if "state" in each["type"].lower()}
        found = []
        for name, each in project["observations"].items():
            if each["type"] != "IMAGES":
                tiers = _paired(path.name, _presses(each["events"], states))
                found.append(Observation(cells.clean(name), tiers, _media(each)))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path.name} cannot be read as a BORIS project ({error}). Export its aggregated events."
        ) from error
    return found or [Observation("", [])]


def _presses(events: list[list[Any]], states: set[str]) -> _Events:
    """An event is a time, a subject, a behaviour, its modifiers and more."""
    times = np.array([event[0] for event in events], float)
    keys = (np.array([event[n] for event in events], object) for n in (1, 2, 3))
    return [
        (_Kind.of(*key), times[own], np.full(len(own), _EITHER if key[1] in states else _POINT))
        for key, own in groups(*keys)
    ]


def _media(observation: Mapping[str, Any]) -> list[Medium]:
    """The files of each player, which starts as much later as its offset says."""
    offset = float(observation.get("time offset") or 0)
    facts, media = observation.get("media_info", {}), []
    delays = facts.get("offset") or {"2": observation.get("time offset second player", 0)}
    for player, files in sorted((observation.get("file") or {}).items()):
        lengths = itertools.takewhile(bool, map(facts.get("length", {}).get, files))
        media += _played(files, map(float, lengths), offset + float(delays.get(player, 0)))
    return media or [Medium("", -offset)]
