"""Parse some columns of a tidy text file as numbers, three times as fast as Arrow does.

It gives up at anything unusual, and leaves reading that, or explaining it, to the reader of single cells.
"""

from __future__ import annotations

import numba
import numpy as np

from hmstore.schema import Array
from hmstore.tabular.files import MAX_LINE, Delimited

_BLOCK = 2**18
_NEWLINE, _RETURN, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _NINE, _A, _E, _N = b'\n\r "+-09aen'
_LOWER_CASE = 32
_POWERS = 10.0 ** np.arange(100)
# An unsigned index spares numba a test for negative ones at every byte.
_ONE = np.uint64(1)


def columns(
    source: Delimited, places: list[int], *, skip: int, width: int, mark: str, limit: int
) -> Array | None:
    """The columns at these places as (column, row), from the lines after `skip`; or None.

    Reading stops once there are more rows than `limit`.
    """
    slots = np.full(width, -1)
    slots[places] = np.arange(len(places))
    expected = source.path.stat().st_size // max(width, len(source.lines[-1]))
    values, done = np.empty((0, len(places))), 0
    with source.path.open("rb") as file:
        if len(set(places)) < len(places) or any(b"\r" in file.readline(MAX_LINE)[:-2] for _ in range(skip)):
            return None
        while done <= limit and (block := file.read(_BLOCK)):
            text = np.frombuffer(b"".join([block, file.readline(MAX_LINE), b"\n"]), np.uint8)
            room = len(text) // width + 1
            if len(values) < done + room:
                values, old = np.empty((max(min(expected, limit), 2 * done) + 2 * room, len(places))), values
                values[:done] = old[:done]
            rows = _rows(text, ord(source.separator), ord(mark), slots, values[done:])
            if rows < 0:
                return None
            done += rows
    return values[:done].T


# Nothing is allocated here, and counting references to `text` in each call would triple the time.
@numba.njit(cache=True, nogil=True, _nrt=False)  # type: ignore[call-overload, untyped-decorator]
def _rows(text: Array, separator: int, mark: int, slots: Array, out: Array) -> int:
    """Fill `out` from text that ends in a newline, and count the rows; -1 if it cannot be done."""
    at, row = np.uint64(0), 0
    while at < len(text):
        at = _past_spaces(text, at)
        if not _ends(text[at]):
            filled = False
            for place, slot in enumerate(slots):
                if place and text[at] != separator:
                    return -1
                at = _past_spaces(text, at + np.uint64(place > 0))
                if separator == _SPACE and _ends(text[at]):
                    return -1
                if slot < 0:
                    at = _past_cell(text, at, separator)
                else:
                    at, out[row, slot] = _number(text, at, mark)
                    filled |= not np.isnan(out[row, slot])
            at = _past_padding(text, at, separator)
            if not (filled and _ends(text[at])):
                return -1
            row += 1
        at += _ONE
    return row


@numba.njit(inline="always")
def _ends(byte: int) -> bool:
    return byte in (_NEWLINE, _RETURN)


@numba.njit(inline="always")
def _past_spaces(text: Array, at: np.uint64) -> np.uint64:
    while text[at] == _SPACE:
        at += _ONE
    return at


@numba.njit(inline="always")
def _past_padding(text: Array, at: np.uint64, separator: int) -> np.uint64:
    while text[at] == _SPACE or text[at] == separator:
        at += _ONE
    return at


@numba.njit(inline="always")
def _past_cell(text: Array, at: np.uint64, separator: int) -> np.uint64:
    """Stops on the opening quote of a cell that runs over several lines, which is no separator."""
    start = at
    while text[at] == _QUOTE:
        at += _ONE
        while text[at] != _QUOTE:
            if _ends(text[at]):
                return start
            at += _ONE
        at += _ONE
    while text[at] != separator and not _ends(text[at]):
        at += _ONE
    return at


@numba.njit(inline="always")
def _number(text: Array, start: np.uint64, mark: int) -> tuple[np.uint64, float]:
    """Where a number ends, and its value: exact up to 15 digits. Stops at the start of anything else."""
    sign = -1.0 if text[start] == _MINUS else 1.0
    first = start + np.uint64(sign < 0)
    at, value = _digits(text, first, 0)
    count, exponent = np.int64(at - first), np.int64(0)
    if text[at] == mark:
        point = at + _ONE
        at, value = _digits(text, point, value)
        exponent = np.int64(point) - np.int64(at)
        count -= exponent
    if not count:
        return _past_missing(text, start), np.nan
    if text[at] | _LOWER_CASE == _E:
        power_sign = text[at + _ONE]
        digits = at + _ONE + np.uint64(power_sign in (_PLUS, _MINUS))
        at, power = _digits(text, digits, 0)
        if not digits < at < digits + np.uint64(4):
            return start, np.nan
        exponent += -power if power_sign == _MINUS else power
    if value >= 10**18 or abs(exponent) >= len(_POWERS):
        return start, np.nan
    return at, sign * (value / _POWERS[-exponent] if exponent < 0 else value * _POWERS[exponent])


@numba.njit(inline="always")
def _digits(text: Array, at: np.uint64, value: int) -> tuple[np.uint64, int]:
    """Append digits to a whole number, which stays at 10**18 or more once it is too long."""
    while _ZERO <= text[at] <= _NINE:
        value = min(value, 10**17) * 10 + (text[at] - _ZERO)
        at += _ONE
    return at, value


@numba.njit(inline="always")
def _past_missing(text: Array, at: np.uint64) -> np.uint64:
    """Past NA or NaN."""
    if text[at] | _LOWER_CASE == _N and text[at + _ONE] | _LOWER_CASE == _A:
        at += _ONE + _ONE
        at += np.uint64(text[at] | _LOWER_CASE == _N)
    return at
