"""A session's review while it is being changed. A file may bring tens of thousands of changes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from hmstore.store.storage.layout import Interval
from hmstore.store.storage.marks import Mark, MarkKind, Review


class Working:
    """It finds a mark by its identity, and a logged change, without going through the others."""

    def __init__(self, review: Review, coded: list[Interval]):
        #: The session's coded events, as they are stored.
        self.coded = coded
        self._log = {_key(entry): entry for entry in review.log}
        self.set_marks(review.marks)

    @property
    def marks(self) -> list[Mark]:
        return [mark for alike in self._marks.values() for mark in alike]

    @property
    def review(self) -> Review:
        return Review(self.marks, list(self._log.values()))

    def set_marks(self, marks: Iterable[Mark]) -> None:
        self._marks: dict[tuple[Any, ...], list[Mark]] = {}
        for mark in marks:
            self._marks.setdefault(mark.identity, []).append(mark)
        self._find_swaps()

    def alike(self, mark: Mark) -> list[Mark]:
        """The marks in force that are one with this."""
        return self._marks.get(mark.identity, [])

    def put(self, mark: Mark) -> None:
        """A reviewer's words replace their own, and stand beside a colleague's."""
        for old in self._marks.pop(mark.identity, []):
            if old.by != mark.by:
                reason, label = _both(old.reason, mark.reason), _both(old.label, mark.label)
                by = _both(old.by, mark.by)
                mark = replace(mark, reason=reason, label=label, by=by, at=mark.at or old.at)
        self._marks[mark.identity] = [mark]
        if mark.kind == MarkKind.SWAPPED:
            self._find_swaps()

    def lift(self, mark: Mark) -> None:
        self._marks.pop(mark.identity, None)

    def has_logged(self, entry: dict[str, Any]) -> bool:
        return _key(entry) in self._log

    def set_logged(self, entry: dict[str, Any], *, is_logged: bool) -> None:
        if is_logged:
            self._log[_key(entry)] = entry
        else:
            self._log.pop(_key(entry), None)
        if entry.get("kind") == MarkKind.SWAPPED:
            self._find_swaps()

    def _find_swaps(self) -> None:
        logged = [entry for entry in self._log.values() if entry.get("kind") == MarkKind.SWAPPED]
        #: The review's swaps alone.
        self.swaps = Review(self.review.of_kind(MarkKind.SWAPPED), logged)


def _key(entry: dict[str, Any]) -> frozenset[tuple[str, Any]]:
    return frozenset(entry.items())


def _both(old: str, new: str) -> str:
    if new in old.split("; "):
        return old
    return "; ".join(text for text in (old, new) if text)
