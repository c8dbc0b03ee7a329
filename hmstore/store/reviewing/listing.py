"""A view's marks as a table, and the tracks that they are made on."""

import pandas as pd

from hmstore import schema
from hmstore.store.queries.view import View
from hmstore.store.reviewing.changes import MARK_COLUMNS
from hmstore.store.storage import fingerprints, layout, marks
from hmstore.store.storage.marks import Mark
from hmstore.store.storage.snapshot import Rows, Snapshot


def table(view: View, *, history: bool) -> pd.DataFrame:
    sessions = ["", *view.sessions]
    reviews = zip(
        sessions, [marks.read_names(view.snapshot), *marks.read(view.snapshot, view.rows)], strict=True
    )
    if history:
        blank = vars(Mark()) | {"lifted": False}
        rows = [blank | entry | {"session": session} for session, review in reviews for entry in review.log]
    else:
        rows = [vars(mark) | {"session": session} for session, review in reviews for mark in review.marks]
    columns = [*MARK_COLUMNS, "lifted"] if history else MARK_COLUMNS
    return pd.DataFrame(rows, columns=columns).astype({"start": float, "end": float})


def track_keys(snapshot: Snapshot, rows: Rows) -> list[str]:
    """For each row, a text that changes with its movement as tracked, and with who is who in that."""
    signals = [name for name, spec in snapshot.layout.variables.items() if not (spec.recipe or spec.column)]
    prints = [fingerprints.stored(snapshot, name, rows) for name in schema.MOVEMENT if name in signals]
    keys = []
    for cast, *own in zip(snapshot.cells(layout.PEOPLE, rows), *prints, strict=True):
        held = [int(each) for each in own if each]
        # The letter keeps a spreadsheet from taking it for a number.
        keys.append(f"t{fingerprints.of_text(f'{held} {cast}'):016x}")
    return keys


def duration(snapshot: Snapshot, row: int) -> float:
    return float(snapshot.cells(layout.N_FRAMES, [row])[0] / snapshot.layout.fps)
