"""Read and check a study's description."""

import os
from collections.abc import Sequence
from pathlib import Path

from hmstore import tabular
from hmstore.arguments import public
from hmstore.catalogs import events, ratings, recordings, settings, variables
from hmstore.catalogs.catalog import Catalog, Session
from hmstore.catalogs.paths import FileFinder
from hmstore.catalogs.roster import Roster
from hmstore.catalogs.sheet import Sheet, raise_problems
from hmstore.errors import InputError
from hmstore.phrases import suggestion

#: Each table's required columns, and the others that have a meaning.
TABLES = {
    "recordings": (["session", "spouse", "file"], recordings.SETTINGS),
    "sessions": (["session"], ["group"]),
    "scores": (["session", "spouse"], ["rater"]),
    "ratings": (["session", "spouse", "rater", "file"], ["delay", "low", "high", "column", "recording"]),
    "events": (["session"], events.COLUMNS),
}
SETTINGS = "catalog.toml"


@public
def read(source: str | os.PathLike[str], *, people: Sequence[str] | None = None) -> Catalog:
    """The study in a catalog's folder, in a folder of recordings, or in one recording.

    `people` names them in reading order, where no recordings.csv does. All faults in the tables are
    raised together. A recording that is missing is a problem of its own session only.
    """
    path = Path(os.path.normpath(Path(source).expanduser().absolute()))
    if not path.exists():
        near = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"{os.fspath(source)} does not exist.{suggestion(path.name, near)}")
    home = path if path.is_dir() else home_of(path)
    if home.is_dir():
        return _read_folder(home, people)
    return Catalog(list(recordings.from_files([path], people).values()), home=path.resolve())


def home_of(path: Path) -> Path:
    """A catalog may be given by its settings or its table of recordings, which stand for their folder."""
    return path.parent if path.name.lower() == SETTINGS or _table_name(path) == "recordings" else path


def lists_recordings(folder: Path) -> bool:
    """Whether a folder has a table of recordings."""
    try:
        return any(_table_name(path) == "recordings" for path in folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:  # A folder that cannot be looked into has not left.
        return True


def _read_folder(folder: Path, people: Sequence[str] | None) -> Catalog:
    sheets, finder = _sheets(folder), FileFinder(folder)
    sessions, roster = _sessions(folder, sheets.get("recordings"), finder, people)
    own = [column for columns in TABLES["recordings"] for column in columns]
    data = variables.describe(roster, sheets.get("recordings"), sheets.get("sessions"), own)
    if "scores" in sheets:
        data.update(variables.scores(sheets["scores"], roster))
    if "ratings" in sheets:
        ratings.add_ratings(sheets["ratings"], sessions, roster, finder)
    if "events" in sheets:
        events.add_events(sheets["events"], sessions, roster, finder)
    toml = Sheet(SETTINGS)
    fields = settings.read(folder / SETTINGS, toml) if (folder / SETTINGS).exists() else {}
    raise_problems([*sheets.values(), toml])
    data = data if roster.spouses else data.drop_dims("spouse")
    return Catalog(
        list(sessions.values()),
        data,
        events.table(sessions) if "events" in sheets else None,
        home=folder.resolve(),
        is_listed="recordings" in sheets,
        **fields,
    )


def _sessions(
    folder: Path, sheet: Sheet | None, finder: FileFinder, people: Sequence[str] | None
) -> tuple[dict[str, Session], Roster]:
    if sheet and people:
        raise InputError(f"{sheet.name} names the people, so `people` (--people) cannot. Leave it out.")
    if sheet:
        sessions = recordings.from_sheet(sheet, finder)
    elif not (sessions := recordings.from_files(recordings.listing(folder, list(TABLES)), people)):
        raise InputError(
            f"{folder.name} has no recordings.csv, videos or tables. Check that it is the right folder."
        )
    roster = Roster(sheet.name if sheet else "the folder")
    for session in sessions.values():
        roster.add(session.name, [spouse for recording in session.recordings for spouse in recording.people])
    # A row with one fault still names its session, so that the other tables are not blamed for it.
    for row in sheet.incomplete if sheet else []:
        roster.add(row["session"], [row["spouse"]])
    return sessions, roster


def _sheets(folder: Path) -> dict[str, Sheet]:
    found = {name: sorted(path for path in folder.iterdir() if _table_name(path) == name) for name in TABLES}
    sheets = {name: Sheet.read(paths[0], *TABLES[name]) for name, paths in found.items() if paths}
    for name, sheet in sheets.items():
        for other in found[name][1:]:
            sheet.complain(f"lies beside {other.name}, and either could be meant. Move one away.")
    return sheets


def _table_name(path: Path) -> str:
    return path.stem.strip().lower() if path.suffix.lower() in tabular.SUFFIXES else ""
