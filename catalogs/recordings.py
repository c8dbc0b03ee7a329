"""Which files make up each session: recordings.csv, or a folder's listing."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path

from hmstore import readers, schema, seating, tabular
from hmstore.catalogs.catalog import Recording, Session
from hmstore.catalogs.paths import FileFinder
from hmstore.catalogs.roster import role
from hmstore.catalogs.sheet import Row, Sheet
from hmstore.errors import InputError
from hmstore.schema import Position
from hmstore.tabular import cells
from hmstore.tracking import check_fov

_OF_A_TABLE = ("time_column", "time_unit", "angle_unit")
SETTINGS = ["position", "column", "variable", "fps", "offset", "version", "fov", *_OF_A_TABLE]
#: Settings that hold for everyone in a file, so that one of its rows may give them.
_OF_THE_FILE = ("fps", "version", "fov", *_OF_A_TABLE)

_DEGREES = re.compile(r"(?<=[\d.,])\s*(?:[°º˚]|deg(?:s|rees?)?\.?)$", re.IGNORECASE)


def from_files(paths: Sequence[Path], people: Sequence[str] | None) -> dict[str, Session]:
    """A session for each file, named by its stem. `people` are in reading order."""
    names = [cells.clean(name) for name in people or []]
    if isinstance(people, str | Mapping | Set) or not all(names) or len(set(names)) < len(names):
        raise InputError(
            "Name one person, or each of several once, in reading order (rows from the top, then left to "
            "right), as in people=['wife', 'husband'] (--people wife,husband)."
        )
    seating.positions(seating.in_order(names))
    sessions: dict[str, Session] = {}
    for path in paths:
        name = cells.clean(path.stem)
        session = sessions.setdefault(name, Session(name, []))
        session.recordings.append(Recording(path, seating.in_order(names)))
        if len(session.recordings) > 1:
            first = session.recordings[0].file.name
            session.problems.append(f'{first} and {path.name} would both be session "{name}". Rename one.')
    return sessions


def listing(folder: Path, tables: Sequence[str]) -> list[Path]:
    """A folder's recordings. Beside videos, notes and tables named after a video are not among them."""
    files = sorted(
        path for path in folder.iterdir() if not path.name.startswith((".", "~$")) and not path.is_dir()
    )
    videos = [path for path in files if path.suffix.lower() in schema.VIDEO_SUFFIXES]
    suffixes = set(tabular.SUFFIXES) - ({".txt"} if videos else set())
    others = {*tables, "readme", *(video.stem.lower() for video in videos)}
    data = [path for path in files if path.suffix.lower() in suffixes and path.stem.lower() not in others]
    return sorted(videos + [path for path in data if not path.stem.endswith("_of_details")])


def from_sheet(sheet: Sheet, finder: FileFinder) -> dict[str, Session]:
    """The sessions of recordings.csv. Rows that name the same file share one reading of it."""
    _check_ids(sheet)
    sheet.unify("session")
    sheet.unify("spouse", role)
    sessions: dict[str, Session] = {}
    for row in sheet.rows:
        session = sessions.setdefault(row["session"], Session(row["session"], []))
        path, problem = finder.find(row)
        if problem and all(known.file != path for known in session.recordings):
            session.problems.append(f"{sheet.name}, row {row.number}: {problem}")
        _add(session, _recording(row, path), row)
    if not sheet.rows and not sheet.problems:
        sheet.complain("has no rows. Add one for each person and file.")
    return sessions


def _check_ids(sheet: Sheet) -> None:
    """Ids that differ in letter case are one session, unless that would chain a person's files."""
    first: dict[tuple[str, str], Row] = {}
    for row in sheet.rows:
        other = first.setdefault((row["session"].casefold(), row["spouse"].casefold()), row)
        if other["session"] != row["session"]:
            row.complain(
                f'session "{row["session"]}" differs only in letter case from "{other["session"]}" in row '
                f"{other.number}. Spell one session alike, or two sessions differently."
            )


def _recording(row: Row, path: Path) -> Recording:
    spouse, column, fps = row["spouse"], row.optional("column"), row.value("fps")
    if fps is not None and not 0 < fps <= 10_000:
        row.complain(f'fps "{row["fps"]}" is not a frame rate. Give frames per second.')
    return Recording(
        path,
        {spouse: _position(row)},
        {spouse: column} if column else {},
        fps=fps,
        offset=row.seconds("offset"),
        version=row.optional("version") or None,
        fov=_fov(row),
        variables={spouse: {column: variable}} if (variable := _variable(row, path)) else {},
        time_column=row.optional("time_column") or None,
        time_unit=_unit(row, "time_unit"),
        angle_unit=_unit(row, "angle_unit"),
    )


def _variable(row: Row, path: Path) -> str:
    text = row.optional("variable")
    if text and not readers.is_table(path):
        row.complain(f'variable "{text}" names a table\'s column, but the file is no table. Leave it empty.')
    elif text and (text.startswith("#") or not cells.key(text)):
        row.complain(f'variable "{text}" is not a name. In a spreadsheet, type an apostrophe before a minus.')
    return text


def _unit(row: Row, setting: str) -> str | None:
    try:
        return readers.unit_named(setting, row.optional(setting))
    except InputError as error:
        row.complain(str(error))
        return None


def _fov(row: Row) -> float | None:
    fov = row.value("fov", lambda text, mark: cells.number(_DEGREES.sub("", text), mark))
    try:
        check_fov(fov)
    except InputError as error:
        row.complain(str(error))
    return fov


def _position(row: Row) -> Position:
    text = row.optional("position").lower()
    if text in ("", *seating.SIDES) or seating.number_of(text):
        return text or None
    # A spreadsheet may save 2 as 2.0.
    if number := re.fullmatch(r"0*([1-9]\d?)([.,]0+)?", text):
        return int(number[1])
    edges = re.split(r"[\s,;]+", text.strip("()[] "))
    if len(edges) == 4 and all(re.fullmatch(r"-?\d+(\.\d+)?", edge) for edge in edges):
        left, top, right, bottom = map(float, edges)
        if left < right and top < bottom:
            return left, top, right, bottom
    row.complain(
        f'position "{row["position"]}" is not left, right, a number from 1 in reading order, or a pixel box '
        '"left top right bottom".'
    )
    return text


def _add(session: Session, new: Recording, row: Row) -> None:
    for place, known in enumerate(session.recordings):
        if known.file != new.file:
            continue
        if clash := _clash(known, new):
            row.complain(f'session "{session.name}" {clash}')
        if known.offset == new.offset:
            merged = _merged(known, new)
            blank = [name for name in _OF_THE_FILE if getattr(known, name) is None]
            session.recordings[place] = replace(merged, **{name: getattr(new, name) for name in blank})
            return
    session.recordings.append(new)


def _picks(recording: Recording, spouse: str) -> dict[str, str]:
    return recording.variables.get(spouse) or {recording.columns.get(spouse, ""): ""}


def _merged(known: Recording, new: Recording) -> Recording:
    ((spouse, position),) = new.people.items()
    if spouse not in known.people:
        people, columns = known.people | new.people, known.columns | new.columns
        return replace(known, people=people, columns=columns, variables=known.variables | new.variables)
    # A person with several columns has none by which they are known.
    return replace(
        known,
        people=known.people | {spouse: position or known.people[spouse]},
        columns={other: column for other, column in known.columns.items() if other != spouse},
        variables=known.variables | {spouse: _picks(known, spouse) | _picks(new, spouse)},
    )


def _clash(known: Recording, new: Recording) -> str:
    """Why two rows about one file cannot both be right."""
    ((spouse, position),) = new.people.items()
    column = new.columns.get(spouse)
    others = {name: seat for name, seat in known.people.items() if name != spouse}
    if spouse in known.people:
        if (column or "") in _picks(known, spouse) or not readers.is_table(new.file):
            return f'names this file twice for "{spouse}". Delete one row.'
        if position and known.people[spouse] not in (None, position):
            return f'gives "{spouse}" two positions in this file.'
    # A face tracker's column holds everyone's values, and positions tell whose they are.
    is_shared = (position or known.people.get(spouse)) and spouse in new.variables and all(others.values())
    used = [cells.key(name) for other in others for name in _picks(known, other)]
    if column and cells.key(column) in used and not is_shared:
        return f'has two people in column "{column}".'
    taken = [seating.number_of(other) or other for other in others.values()]
    if position and not column and (seating.number_of(position) or position) in taken:
        return f'has two people at position "{position}".'
    if new.file.suffix.lower() in schema.VIDEO_SUFFIXES and None in (position, *known.people.values()):
        return "has two people in one video. Give each a position: left, right, a number or a pixel box."
    if len(others) == seating.MOST_PEOPLE:
        return f"has over {seating.MOST_PEOPLE} people in one file, which is the most. Leave some out."
    for name in _OF_THE_FILE:
        if len({getattr(known, name), getattr(new, name)} - {None}) > 1:
            return f"gives this file another {name} than an earlier row does."
    return ""
