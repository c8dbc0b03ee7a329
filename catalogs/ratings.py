"""ratings.csv: the files of continuous ratings."""

from hmstore.catalogs import anchors
from hmstore.catalogs.catalog import Rating, Session
from hmstore.catalogs.paths import FileFinder
from hmstore.catalogs.roster import Roster
from hmstore.catalogs.sheet import Row, Sheet


def add_ratings(sheet: Sheet, sessions: dict[str, Session], roster: Roster, finder: FileFinder) -> None:
    """Give each session the files of ratings.csv."""
    sheet.unify("rater")
    for row in sheet.rows:
        person, delay, scale = roster.person(row), row.seconds("delay"), _scale(row)
        if person is None or person[0] not in sessions:
            continue
        session, spouse, rater = sessions[person[0]], person[1], row["rater"]
        if any((known.spouse, known.rater) == (spouse, rater) for known in session.ratings):
            row.complain(f'rater "{rater}" has another file for this person and session. Keep one.')
        path, problem = finder.find(row)
        if problem:
            session.problems.append(f"{sheet.name}, row {row.number}: {problem}")
        anchor, column = anchors.anchor_of(row, session), row.optional("column") or None
        session.ratings.append(Rating(path, spouse, rater, anchor, delay or 0.0, scale, column))


def _scale(row: Row) -> tuple[float, float] | None:
    low, high = row.value("low"), row.value("high")
    if low is not None and high is not None and low < high:
        return low, high
    if (low, high) != (None, None):
        row.complain("low and high do not make a scale. Give both, with low below high, or neither.")
    return None
