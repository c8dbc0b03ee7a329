"""RTTM: who speaks when, as diarization tools write it."""

import re
from collections.abc import Iterator

from hmstore.catalogs.coding.grid import Grid
from hmstore.catalogs.coding.tiers import Annotation, Observation, observations
from hmstore.errors import InputError

LABEL = "speech"

_FILE, _START, _DURATION, _SPEAKER = 1, 3, 4, 7
_TYPE = re.compile(r"[A-Z/_-]+|[;#].*")
_TURN = re.compile(r"^SPEAKER\s.*<NA>", re.MULTILINE)


def fits(text: str) -> bool:
    return _TURN.search(text, 0, 10_000) is not None


def read(name: str, text: str) -> list[Observation]:
    """The SPEAKER lines. The other types, and comments, are no turns."""
    lines = [(number, line.split()) for number, line in enumerate(text.split("\n"), 1)]
    for number, row in lines:
        if row and not _TYPE.fullmatch(row[0]):
            raise InputError(
                f"{name}, row {number}: it does not start with a type, such as SPEAKER. Mend it."
            )
    grid = Grid(name, [(number, row) for number, row in lines if row and row[0] == "SPEAKER"], " ")
    return observations(_turns(grid))


def _turns(grid: Grid) -> Iterator[tuple[str, str, str, Annotation]]:
    speakers = grid.texts(_SPEAKER)
    if "" in speakers:
        raise grid.fault(speakers.index(""), "it ends before its speaker. Mend the line, or delete it.")
    spans = zip(grid.times(_START), grid.times(_DURATION), strict=True)
    turns = [(LABEL, start, start + duration) for start, duration in spans]
    return zip(grid.texts(_FILE), speakers, speakers, turns, strict=True)
