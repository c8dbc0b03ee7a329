"""RTTM: who speaks when, as diarization tools write it."""

import re

import numpy as np

from hmstore.catalogs.coding.grid import Grid
from hmstore.catalogs.coding.tiers import Annotations, Observation, observations, repeated, tiers_of

LABEL = "speech"

_FILE, _START, _DURATION, _SPEAKER = 1, 3, 4, 7
_TYPE = re.compile(r"[A-Z/_-]+|[;#].*")
_TURN = re.compile(r"^SPEAKER\s.*<NA>", re.MULTILINE)


def fits(text: str) -> bool:
    return _TURN.search(text, 0, 10_000) is not None


def read(name: str, text: str) -> list[Observation]:
    """The SPEAKER lines. The other types, and comments, are no turns."""
    lines = ((number, line.split()) for number, line in enumerate(text.split("\n"), 1))
    grid = (None if "  " in text else Grid.of_tidy(name, " ", text)) or Grid.of_rows(name, " ", lines)
    types = grid.texts(0, lambda cell: cell if _TYPE.fullmatch(cell) else "")
    grid.require(types != "", "it does not start with a type, such as SPEAKER. Mend it.")
    grid = grid.take(np.flatnonzero(types == "SPEAKER"))
    speakers = grid.texts(_SPEAKER)
    grid.require(speakers != "", "it ends before its speaker. Mend the line, or delete it.")
    starts = grid.times(_START)
    turns = Annotations(repeated(LABEL, len(starts)), starts, starts + grid.times(_DURATION))
    return observations(tiers_of(grid.texts(_FILE), speakers, speakers, turns))
