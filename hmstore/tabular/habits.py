"""What a program may write into its table besides numbers."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from hmstore.tabular import cells

Parser = Callable[[str, str], float]

#: A row with no more cells than this says when, and nothing else.
BARE_ROW = 2


@dataclass(frozen=True)
class Habits:
    """Columns are given by their places."""

    #: What each of these words stands for, in lower case.
    words: Mapping[str, float] = field(default_factory=dict)
    #: The columns that hold times, each with its parser.
    times: Mapping[int, Parser] = field(default_factory=dict)
    #: The columns that can be done without. A bad cell in them is no error, and reads as infinity.
    spare: Collection[int] = ()
    #: Whether a bare row stands for one whose other cells are missing.
    bare_rows: bool = False

    def value(self, place: int, text: str, mark: str) -> float:
        try:
            return self.times.get(place, cells.number)(text, mark)
        except ValueError:
            if text.lower() in self.words:
                return self.words[text.lower()]
            if place in self.spare:
                return math.inf
            raise
