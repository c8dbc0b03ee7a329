"""BORIS: its tabular and aggregated exports, and its project file."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hmstore import tabular
from hmstore.catalogs.coding.grid import Grid, column_of
from hmstore.catalogs.coding.tiers import Annotation, Medium, Observation, Tier
from hmstore.errors import InputError
from hmstore.tabular import Table, cells

KNOWN = ["subject", "behavior", "behavior_type", "status", "time", "start_s", "stop_s", "observation_id"]

_START, _STOP, _POINT = "START", "STOP", "POINT"
_NOBODY = "no focal subject"
_FIRST_MEDIUM = re.compile(r"player #1: ?([^;|]+)", re.IGNORECASE)


class _Mark(NamedTuple):
    """A key press: the start or the stop of a state, or a point."""

    subject: str
    label: str
    time: float
    status: str


def fits(table: Table) -> bool:
    is_tabular = "time" in table and ("status" in table or "behavior_type" in table)
    return "behavior" in table and (is_tabular or ("start_s" in table and "stop_s" in table))


def read(table: Table) -> list[Observation]:
    grid = Grid.of(table)
    subjects, labels = grid.names(column_of(table, ["subject"])), _labels(table, grid)
    if "start_s" in table:
        spans = zip(
            labels, grid.times(table.index("start_s")), grid.times(table.index("stop_s")), strict=True
        )
        events = list(zip(subjects, spans, strict=True))
    else:
        times, statuses = grid.times(table.index("time")), _statuses(table, grid)
        marks = list(map(_Mark, subjects, labels, times, statuses))
    above = {cells.key(row[0]): cells.clean(row[1]) for row in table.preamble if len(row) > 1}
    rows: dict[str, list[int]] = {}
    for place, name in enumerate(grid.texts(column_of(table, ["observation_id"]))):
        rows.setdefault(name or above.get("observation_id", ""), []).append(place)
    found = []
    for name, places in rows.items():
        media = [_medium(table, grid, places[0], above)]
        if "start_s" in table:
            found.append(Observation(name, _tiers(events[place] for place in places), media))
        else:
            found.append(_paired(table.name, name, [marks[place] for place in places], media))
    return found or [Observation("", [])]


def _labels(table: Table, grid: Grid) -> list[str]:
    columns = [n for n, key in enumerate(table.keys) if re.fullmatch(r"modifiers?(_?\d+)?", key)]
    behaviors = grid.texts(table.index("behavior"))
    if "" in behaviors:
        raise grid.fault(behaviors.index(""), "the behavior is empty. Fill it in, or delete the row.")
    rows = list(zip(behaviors, *map(grid.names, columns), strict=True))
    labels = {row: _label(row[0], "|".join(row[1:])) for row in set(rows)}
    return [labels[row] for row in rows]


def _label(behavior: str, modifiers: str) -> str:
    """BORIS tells states apart by their modifiers, and writes None for one that was not chosen."""
    chosen = [text for text in map(cells.clean, modifiers.split("|")) if text not in ("", "None")]
    return ":".join([cells.clean(behavior), *chosen])


def _statuses(table: Table, grid: Grid) -> list[str]:
    statuses = [text.upper() for text in grid.texts(column_of(table, ["behavior_type", "status"]))]
    for place, status in enumerate(statuses):
        if status not in (_START, _STOP, _POINT):
            raise grid.fault(place, f'"{status}" is not START, STOP or POINT. Export it again.')
    return statuses


def _medium(table: Table, grid: Grid, place: int, above: Mapping[str, str]) -> Medium:
    """BORIS adds an observation's time offset to every time, and counts on through a player's files."""
    row = Grid(grid.name, grid.rows[place : place + 1], grid.separator)
    source = _FIRST_MEDIUM.match(row.texts(column_of(table, ["source"]))[0])
    stated = row.names(column_of(table, ["time_offset_s"]))[0] or above.get("time_offset_s") or "0"
    try:
        offset = cells.seconds(stated, "," if "," in stated else ".")
    except ValueError as error:
        raise InputError(f'{table.name}: the time offset "{stated}" {error}') from None
    return Medium(source[1] if source else above.get("player_1", ""), -offset)


def _paired(file: str, name: str, marks: list[_Mark], media: list[Medium]) -> Observation:
    """States from their starts and stops. One that is missing turns all the later ones inside out."""
    events: list[tuple[str, Annotation]] = []
    running: dict[tuple[str, str], _Mark] = {}
    for mark in sorted(marks, key=lambda mark: mark.time):
        key = mark.subject, mark.label
        if mark.status == _POINT:
            events.append((mark.subject, (mark.label, mark.time, mark.time)))
        elif (mark.status == _STOP) != (key in running):
            return Observation(name, [], fault=_unpaired(file, running.get(key, mark)))
        elif mark.status == _STOP:
            events.append((mark.subject, (mark.label, running.pop(key).time, mark.time)))
        else:
            running[key] = mark
    fault = _unpaired(file, next(iter(running.values()))) if running else ""
    return Observation(name, _tiers(events), media, fault)


def _unpaired(file: str, mark: _Mark) -> str:
    return (
        f'{file} has a {mark.status} of "{mark.label}" at {mark.time:g} s with no '
        f'{_STOP if mark.status == _START else _START}. Mend it in BORIS, with "Fix unpaired events".'
    )


def _tiers(events: Iterable[tuple[str, Annotation]]) -> list[Tier]:
    """A tier for each subject, and for each behaviour that has none, so that a catalog can give it one."""
    tiers: dict[tuple[str, bool], list[Annotation]] = {}
    for subject, annotation in events:
        is_behavior = subject.lower() in ("", _NOBODY)
        name = annotation[0].partition(":")[0] if is_behavior else subject
        tiers.setdefault((name, is_behavior), []).append(annotation)
    return [
        Tier(name, own, "" if is_behavior else name, is_behavior=is_behavior)
        for (name, is_behavior), own in tiers.items()
    ]


def read_project(path: Path) -> list[Observation]:
    text = tabular.read_text(path)
    try:
        project = json.loads(text)
        states = {
            each["code"] for each in project["behaviors_conf"].values() if "state" in each["type"].lower()
        }
        found = [
            _paired(path.name, cells.clean(name), list(_marks(each["events"], states)), _media(each))
            for name, each in project["observations"].items()
            if each["type"] != "IMAGES"
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path.name} cannot be read as a BORIS project ({error}). Export its aggregated events."
        ) from error
    return found or [Observation("", [])]


def _marks(events: list[list[Any]], states: set[str]) -> Iterator[_Mark]:
    """A project does not say which press starts a state: they alternate."""
    running: set[tuple[str, str]] = set()
    labels = {key: _label(*key) for key in {(event[2], event[3]) for event in events}}
    subjects = {subject: cells.clean(subject) for subject in {event[1] for event in events}}
    for time, subject, behavior, modifiers, *_ in sorted(events, key=lambda event: float(event[0])):
        key, status = (subjects[subject], labels[behavior, modifiers]), _POINT
        if behavior in states:
            running ^= {key}
            status = _START if key in running else _STOP
        yield _Mark(*key, float(time), status)


def _media(observation: Mapping[str, Any]) -> list[Medium]:
    """The first file of each player, which starts as much later as that player's offset says."""
    offset = float(observation.get("time offset") or 0)
    delays = observation.get("media_info", {}).get("offset") or {
        "2": observation.get("time offset second player", 0)
    }
    players = sorted((observation.get("file") or {}).items())
    media = [Medium(files[0], -offset - float(delays.get(player, 0))) for player, files in players if files]
    return media or [Medium("", -offset)]
