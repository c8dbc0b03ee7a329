"""Keep marks on their faces while two people's names are exchanged in a stretch."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

from hmstore.store.storage import layout, marks, swaps, verdicts
from hmstore.store.storage.marks import Mark


def stop_of(mark: Mark) -> float:
    return math.inf if mark.end is None else mark.end


def edges_of(swapped: Iterable[Mark]) -> set[float]:
    return {edge for swap in swapped for edge in (swap.start, stop_of(swap))}


def in_order(mark: Mark) -> Mark:
    """A swap's two people are kept sorted."""
    return replace(mark, spouse=mark.other, other=mark.spouse) if "" < mark.other < mark.spouse else mark


def clash(one: Mark, other: Mark) -> bool:
    """Whether two swaps have one person at the same time."""
    overlap = one.start < stop_of(other) and other.start < stop_of(one)
    return overlap and not {one.spouse, one.other}.isdisjoint({other.spouse, other.other})


def is_on_a_face(mark: Mark, coded: list[layout.Interval]) -> bool:
    """A verdict on a coded event stays with the role, as that event does."""
    is_on_coded = mark.kind in marks.VERDICTS and verdicts.subjects(coded, [mark])
    return mark.kind in marks.ON_A_FACE and bool(mark.spouse) and not is_on_coded


def exchanged(given: Iterable[Mark], swapped: Iterable[Mark], coded: list[layout.Interval]) -> list[Mark]:
    """The marks once these swaps are put, or lifted: in pieces, of which those inside have changed hands."""
    found = list(given)
    for swap in swapped:
        found = [piece for m in found for piece in (_carried(m, swap) if is_on_a_face(m, coded) else [m])]
    return found


def _carried(mark: Mark, swap: Mark) -> list[Mark]:
    other = swaps.exchanged(mark.spouse, [swap])
    # Whoever is rejected for a whole session is so as a person, whichever track they are in.
    if other == mark.spouse or (mark.is_whole and not swap.is_whole):
        return [mark]
    pieces = split(mark, edges_of([swap]))
    return [replace(each, spouse=other) if _begins_in(each, swap) else each for each in pieces]


def _begins_in(mark: Mark, swap: Mark) -> bool:
    return max(mark.start, 0) >= swap.start and mark.start < stop_of(swap)


def split(mark: Mark, edges: Iterable[float]) -> list[Mark]:
    inner = sorted(edge for edge in edges if max(mark.start, 0) < edge < stop_of(mark))
    spans = zip([mark.start, *inner], [*inner, mark.end], strict=True)
    return [replace(mark, start=start, end=end) for start, end in spans]


def rejoined(given: Iterable[Mark], edges: Collection[float], coded: list[layout.Interval]) -> list[Mark]:
    """The marks, of which any two that differ only in lying on either side of an edge have become one."""
    found = list(given)
    for edge in sorted(edges):
        for first in [mark for mark in found if mark.start < edge == mark.end and is_on_a_face(mark, coded)]:
            later = (m for m in found if m.start == edge != m.end and is_on_a_face(m, coded))
            second = next((m for m in later if replace(m, start=first.start, end=edge) == first), None)
            if second:
                found[found.index(first)] = replace(first, end=second.end)
                found.remove(second)
    return found
