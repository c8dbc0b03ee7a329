"""Praat's TextGrids, long and short, by way of praatio."""

import functools
import re

from praatio.utilities import errors, textgrid_io  # type: ignore[import-untyped]

from hmstore.catalogs.coding.tiers import Annotations, Observation, Tier
from hmstore.errors import InputError
from hmstore.tabular import cells

#: Praat writes these in the long format, and praatio reads neither: an exponent, and a point's former name.
_EXPONENT = re.compile(r"(?<== )[\d.]+e-\d+")
_POINT_TIME = re.compile(r"\]:\s+time =")
#: A tier's class, name, start and end, and then how many entries it has.
_SIZE = re.compile(r'Tier"\s+.*"\s+(?:xmin ?= ?)?\S+\s+(?:xmax ?= ?)?\S+\s+(?:\w+: ?size ?= ?)?(\d+)')
_TIERS = re.compile(r"<exists>\s+(?:size ?= ?)?(\d+)")


def fits(text: str) -> bool:
    return "ooTextFile" in text[:40]


def read(name: str, text: str) -> list[Observation]:
    plain = _POINT_TIME.sub("]:\nnumber =", text) if "time =" in text else text
    plain = _EXPONENT.sub(lambda number: f"{float(number[0]):.12f}", plain) if "e-" in text else plain
    try:
        grid = textgrid_io.parseTextgridStr(plain.lstrip() + "\n", includeEmptyIntervals=True)
        tiers = [_tier(tier["name"], tier["entries"]) for tier in grid["tiers"]]
    except (errors.PraatioException, ValueError, IndexError) as error:
        raise InputError(
            f"{name} cannot be read as a TextGrid. Open it in Praat, and save it as a short text file."
        ) from error
    # praatio drops a minus sign in the long format, and stops without a word where a file does.
    if grid["xmin"] < 0 and "xmin" in text:
        raise InputError(f"{name} starts before 0 s. Open it in Praat, and save it as a short text file.")
    sizes, count = [len(tier["entries"]) for tier in grid["tiers"]], _TIERS.search(text)
    stated = map(int, _SIZE.findall(text))
    if (count and int(count[1]) > len(sizes)) or sum(stated) > sum(sizes):
        raise InputError(f"{name} holds less than it says, so it was cut short. Copy or save it again.")
    return [Observation("", tiers)]


def _tier(name: str, entries: list[tuple[str, ...]]) -> Tier:
    """An interval without text is the time between two annotations. A point has one time, and counts."""
    clean = functools.cache(cells.clean)
    coded = [entry for entry in entries if entry[-1] or len(entry) == 2]
    rows = [(clean(entry[-1]), float(entry[0]), float(entry[-2])) for entry in coded]
    return Tier(clean(name), Annotations.of(rows))
