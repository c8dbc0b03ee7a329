"""Write a view for others to read: plain Zarr as a folder or a zip, a tidy table, or ELAN files."""

import contextlib
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hmstore import phrases, privacy, schema, tabular
from hmstore.errors import InputError
from hmstore.store.queries import tables, trackers
from hmstore.store.queries.view import View
from hmstore.store.sharing import coding_files, contents, plain_zarr, shared_events
from hmstore.store.sharing.descriptions import Describer
from hmstore.store.sharing.omissions import Omissions
from hmstore.store.sharing.people import Participants
from hmstore.store.storage import editions
from hmstore.store.storage.location import Location, staging

_TABLES, _ARRAYS = (".csv", ".parquet"), (".zarr", ".zip")
#: A name without an ending is a folder of ELAN files.
_CODINGS = (".eaf", "")


def export(
    view: View,
    target: Location,
    *,
    variables: Sequence[str] | None,
    columns: Sequence[str] | None,
    landmarks: bool,
    media: bool,
    intervals: bool,
) -> Path:
    path = _new_path(target)
    suffix = path.suffix.lower()
    named = [variables] if isinstance(variables, str) else list(variables or [])
    columns = [columns] if isinstance(columns, str) else columns
    who, omitted = Participants.of(view), Omissions()
    if not len(who.view.rows):
        raise InputError("There are no sessions to export. Widen the selection.")
    if empty := len(view.rows) - len(who.view.rows):
        omitted.add("none of their people is selected", phrases.counted(empty, "session"))
    who.view.check(*named)
    _note_others_events(who, omitted)
    if media and suffix not in _CODINGS:
        raise InputError("Only ELAN files link videos. Leave out --media (`media=`), or export to .eaf.")
    if intervals and suffix not in _TABLES:
        raise InputError("The events' intervals are a table. Give a path that ends in .csv or .parquet.")
    if intervals or suffix in _CODINGS:
        shared, kinds = shared_events.choose(who, named, columns if intervals else columns or [], omitted)
        with target.explained("written"), _into(path) if path.is_dir() else staging(path) as staged:
            if intervals:
                _write_table(iter([shared_events.table(shared, kinds)]), staged, suffix)
            else:
                coding_files.write(shared, kinds, staged, media=media, omitted=omitted)
        held = [name for name in shared.names if name in {kind.variable for kind in kinds}]
        for message in [*omitted.messages(), *_superseded_notes(view, held)]:
            warnings.warn(message, stacklevel=4)
        return path
    names = named or (_usual_signals if suffix in _TABLES else _usual_variables)(who.view, landmarks)
    shared = contents.choose(
        who, names, named=named, columns=columns, events=suffix in _ARRAYS, omitted=omitted
    )
    notes = trackers.version_notes(who.view)
    with target.explained("written"), staging(path) as staged:
        if suffix in _TABLES:
            names = [name for name in names if name in shared.names]
            notes += _superseded_notes(view, names)
            _write_table(tables.tidy(shared, names, screened=Describer(who, omitted).attrs), staged, suffix)
        else:
            folder = staged if suffix == ".zarr" else staged.with_name("unzipped")
            plain_zarr.write(shared, Describer(who, omitted), folder)
            if suffix == ".zip":
                plain_zarr.move_to_zip(folder, staged)
    for message in [*omitted.messages(), *notes]:
        warnings.warn(message, stacklevel=4)
    return path


def export_table(
    view: View,
    table: pd.DataFrame | Callable[[], pd.DataFrame],
    target: Location,
    *,
    columns: Sequence[str] | None,
) -> Path:
    if target.path is None or target.path.suffix.lower() not in _TABLES:
        raise InputError(
            f"Cannot write a table to {target.address}. Give a path that ends in .csv or .parquet."
        )
    path, who, omitted = _new_path(target), Participants.of(view), Omissions()
    if not len(who.view.rows):
        raise InputError("There are no sessions to export. Widen the selection.")
    contents.chosen_columns(who.view, columns)  # A wrong name is refused before the table is made.
    table = table if isinstance(table, pd.DataFrame) else table()
    if not set(schema.PERSON) <= set(table.columns):
        raise InputError(
            "The table needs the columns session and spouse. If they are its index, reset_index()."
        )
    variables = view.snapshot.layout.variables
    names = [
        n
        for n, spec in variables.items()
        if n == schema.SCORES.name or (spec.recipe and _made_of(view, n, table))
    ]
    shared = contents.choose(who, names, named=[], columns=columns, events=False, omitted=omitted)
    rows = _shared_rows(view, shared, table)
    with target.explained("written"), staging(path) as staged:
        _write_table(iter([rows.reset_index()]), staged, path.suffix.lower())
    for message in [*omitted.messages(), *trackers.version_notes(who.view)]:
        warnings.warn(message, stacklevel=4)
    return path


def _shared_rows(view: View, shared: contents.SharedView, table: pd.DataFrame) -> pd.DataFrame:
    """A table of people without those who are left out, and without what may tell of them."""
    people, variables = tables.people(shared), view.snapshot.layout.variables
    rows = table.set_index(list(schema.PERSON))
    rows = rows[rows.index.isin(people.index)]
    stored = [name for name, spec in variables.items() if spec.column or spec.recipe]
    unshared = [
        column for name in stored if name not in shared.names for column in _made_of(view, name, rows)
    ]
    rows = rows.drop(columns=unshared)
    rows = rows.assign(**people[rows.columns.intersection(people.columns)])
    for name, withheld in shared.withheld.items():
        lacks_someone = rows.index.isin(view.snapshot.names[withheld], level="session")
        for column in _made_of(view, name, rows):
            rows[column] = rows[column].mask(lacks_someone)
    theirs = {*view.everyone}.difference(shared.spouses).union(*shared.dropped.values())
    named = [name for name in rows if name in theirs or privacy.naming(theirs).search(str(name))]
    return rows.drop(columns=[name for name in named if rows[name].isna().all()])


def _made_of(view: View, name: str, table: pd.DataFrame) -> list[str]:
    """A variable's columns in a table. Detected events have several, which start with its name."""
    plan = view.snapshot.layout
    if plan.detected_labels(name):
        return [
            column for column in table if str(column).startswith(f"{name}_") and column not in plan.variables
        ]
    return [name] if name in table else []


def _note_others_events(who: Participants, omitted: Omissions) -> None:
    by = {spouse for during in who.view.events for spouse in during.by}
    absent = [role for n, role in enumerate(who.view.everyone) if role in by and who.left_out[:, n].any()]
    if absent:
        omitted.note(f"The times that are kept show when {phrases.joined(absent)} had the selected events.")


def _new_path(target: Location) -> Path:
    path = target.path
    if path is None or path.suffix.lower() not in (*_ARRAYS, *_TABLES, *_CODINGS):
        raise InputError(
            f"Cannot export to {target.address}. Give a path that ends in .zarr, .zip, .csv, .parquet or "
            ".eaf, or has no ending for a folder of ELAN files."
        )
    if not path.suffix and path.is_dir():
        if any(path.iterdir()):
            raise InputError(f"The folder {path} exists and is not empty. Name a new or an empty one.")
    elif path.exists():
        raise InputError(f"{path} exists already. Delete it first, or export under another name.")
    return path


@contextlib.contextmanager
def _into(folder: Path) -> Iterator[Path]:
    """Like `staging`, for an empty folder that the user has made, which keeps its permissions."""
    with tempfile.TemporaryDirectory(dir=folder) as private:
        staged = Path(private, "files")
        yield staged
        for file in list(staged.iterdir()):
            file.replace(folder / file.name)


def _usual_signals(view: View, landmarks: bool) -> list[str]:
    return [*tables.signals(view), *(["landmarks"] if landmarks and "landmarks" in view.names else [])]


def _usual_variables(view: View, landmarks: bool) -> list[str]:
    plan = view.snapshot.layout
    names = [name for name in view.readable(stacklevel=6) if not plan.variables[name].column]
    # A face's shape can identify a person, also after an operator has smoothed it.
    dims = {name: set(map(plan.public_name, plan.variables[name].dims)) for name in names}
    return [name for name in names if landmarks or not {"landmark", "space"} <= dims[name]]


def _superseded_notes(view: View, names: list[str]) -> list[str]:
    """A table has no attributes in which to say so."""
    return [f"`{name}` was {note}." for name in names if (note := editions.note(view.snapshot.layout, name))]


def _write_table(parts: Iterator[pd.DataFrame], path: Path, suffix: str) -> None:
    write = _write_csv if suffix == ".csv" else _write_parquet
    write(parts, path)


def _write_csv(parts: Iterator[pd.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for number, part in enumerate(parts):
            tabular.write_csv(part, file, header=not number)


def _write_parquet(parts: Iterator[pd.DataFrame], path: Path) -> None:
    first = pa.Table.from_pandas(next(parts), preserve_index=False)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(pa.Table.from_pandas(part, first.schema, preserve_index=False))
