"""Praat's TextGrids, long and short, by way of praatio."""

import functools
import re

from praatio.utilities import errors, textgrid_io  # type: ignore[import-untyped]

from hmstore.catalogs.coding.tiers import Annotations, Observation, Tier, observations
from hmstore.errors import InputError
from hmstore.tabular import cells

#: All that counts in a TextGrid: its texts, flags and free-standing numbers. After `!` comes a comment.
_VALUE = re.compile(r'[\s=](?:("[^"]*(?:""[^"]*)*"|<exists>|[-+]?\d\S*)|!.*)')
_SHORT = 'File type = "ooTextFile short"\n"TextGrid"\n\n'
#: The values before the first tier: type, class, start, end, flag and the number of tiers.
_HEAD = 6
#: The values before a tier's first entry: class, name, start, end and the number of entries.
_TIER_HEAD = 5


def fits(text: str) -> bool:
    return "ooTextFile" in text[:40]


def read(name: str, text: str) -> list[Observation]:
    # praatio is given the short format: in the long one it drops minus signs, and fails at exponents.
    values = list(filter(None, _VALUE.findall(f" {text}")))
    try:
        short = _SHORT + "\n".join(values[2:]) + "\n"
        found = textgrid_io.parseTextgridStr(short, includeEmptyIntervals=True)["tiers"]
        tiers = [_tier(tier["name"], tier["entries"]) for tier in found]
        is_whole = _is_whole(values, [tier["entries"] for tier in found])
    except (errors.PraatioException, ValueError, IndexError) as error:
        raise InputError(
            f"{name} cannot be read as a TextGrid. Open it in Praat, and save it as a text file."
        ) from error
    if not is_whole:
        raise InputError(f"{name} holds less than it says, so it was cut short. Copy or save it again.")
    return observations(("", tier) for tier in tiers)


def _is_whole(values: list[str], tiers: list[list[tuple[str, ...]]]) -> bool:
    """Whether all the tiers and entries that a file counts were read. praatio stops where a file does."""
    place = _HEAD
    for entries in tiers:
        if int(values[place + _TIER_HEAD - 1]) > len(entries):
            return False
        place += _TIER_HEAD + sum(map(len, entries))
    return int(values[_HEAD - 1]) <= len(tiers)


def _tier(name: str, entries: list[tuple[str, ...]]) -> Tier:
    """An interval without text is the time between two annotations. A point has one time, and counts."""
    clean = functools.cache(cells.clean)
    coded = [entry for entry in entries if entry[-1] or len(entry) == 2]
    rows = [(clean(entry[-1]), float(entry[0]), float(entry[-2])) for entry in coded]
    return Tier(clean(name), Annotations.of(rows))
