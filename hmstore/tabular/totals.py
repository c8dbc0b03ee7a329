"""The rows of totals and means that people add to a table of frames."""

import re
from collections.abc import Sequence

import numpy as np

from hmstore.schema import Array

#: So many rows at a table's end may sum it up.
MOST_ROWS = 12

_LABEL = re.compile(
    r"[\s\"]*(?:grand )?(?:totals?|sum|mean|average|avg|median|sd|std|stdev|min|max|minimum|maximum|count"
    r"|summe|gesamt|mittelwert|somme|moyenne|suma|media|promedio)[\s\":.]*",
    re.IGNORECASE,
)
#: Without a label, so many rows and up to so many columns must bear the arithmetic out.
_FEWEST_ROWS, _MOST_COLUMNS = 10, 8
#: A frame lies as near to the means as a row of them must with no more than this probability.
_BY_CHANCE = 1e-4
#: A sum was taken before its terms were rounded, so it may be off by this share.
_SUM_SLACK = 1e-3
_MOST_DECIMALS = 7


def is_label(text: str) -> bool:
    return _LABEL.fullmatch(text) is not None


def count_labelled(rows: Sequence[list[str]]) -> int:
    """How many of a table's last rows are headed `Total`, `Mean` or the like.

    A word that is in several rows is a condition or a name.
    """
    seen: set[tuple[int, str]] = set()
    count = 0
    for distance, row in enumerate(reversed(rows), 1):
        labels = {(place, row[place]) for place, match in enumerate(map(_LABEL.fullmatch, row)) if match}
        if labels & seen:
            return 0
        if not labels and any(cell.strip(' "') for cell in row):
            return count
        seen, count = seen | labels, distance if labels else count
    return 0


def without_unlabelled(values: Array) -> Array:
    """(column, row), less a late row that holds the sums or means of those above, and any rows after it."""
    count = values.shape[1]
    first = max(count - MOST_ROWS, _FEWEST_ROWS)
    if first >= count:
        return values
    some = values[np.flatnonzero(np.isfinite(values[:, first:]).any(axis=1))[:_MOST_COLUMNS]]
    for row in first + np.flatnonzero(_may_sum_up(some, first)):
        is_given = np.isfinite(some[:, row]) & np.isfinite(some[:, :row]).any(axis=1)
        last, above = some[is_given, row], some[is_given, :row]
        if is_given.any() and (_are_sums(last, above) or _are_means(last, above)):
            return values[:, :row]
    return values


def _may_sum_up(values: Array, first: int) -> Array:
    """A quick test of the rows from `first` on, which hardly any frame passes."""
    is_known, tail = np.isfinite(values), values[:, first:]
    sums = values.sum(axis=1, where=is_known)[:, None] - _from_each_on(np.where(is_known[:, first:], tail, 0))
    counts = np.count_nonzero(is_known, axis=1)[:, None] - _from_each_on(is_known[:, first:])
    slack = _rounding(tail)
    is_no_sum = np.abs(tail - sums) > slack + _SUM_SLACK * np.abs(sums)
    is_no_mean = np.abs(tail - sums / np.maximum(counts, 1)) > slack
    return np.asarray(~is_no_sum.any(axis=0) | ~is_no_mean.any(axis=0))


def _from_each_on(values: Array) -> Array:
    return np.asarray(values[:, ::-1].cumsum(axis=1)[:, ::-1])


def _are_sums(last: Array, above: Array) -> bool:
    sums = np.nansum(above, axis=1)
    fits = np.abs(last - sums) <= _rounding(last) + _SUM_SLACK * np.abs(sums)
    return bool(fits.all() and (np.abs(last) > 2 * np.nanmax(np.abs(above), axis=1)).any())


def _are_means(last: Array, above: Array) -> bool:
    slack = _rounding(last)
    if (np.abs(last - np.nanmean(above, axis=1)) > slack).any():
        return False
    is_unique = not (np.abs(above - last[:, None]) <= slack[:, None]).all(axis=0).any()
    return bool(is_unique and np.prod(slack / np.maximum(np.nanstd(above, axis=1), slack)) < _BY_CHANCE)


def _rounding(values: Array) -> Array:
    """Half a unit of each number's last decimal, or the error of single precision if that is more."""
    decimals = np.full(values.shape, _MOST_DECIMALS)
    for count in reversed(range(_MOST_DECIMALS)):
        decimals[values.round(count) == values] = count
    return np.asarray(np.maximum(0.5 * 10.0**-decimals, np.finfo(np.float32).eps * np.abs(values)))
