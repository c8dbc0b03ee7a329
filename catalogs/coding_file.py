"""A coding file that has been read, in which each session finds its own observation."""

from collections.abc import Collection
from pathlib import Path

from hmstore.catalogs import anchors
from hmstore.catalogs.catalog import Session
from hmstore.catalogs.coding import formats
from hmstore.catalogs.coding.tiers import Observation
from hmstore.errors import InputError
from hmstore.phrases import first_of

_NAMED = 12


class CodingFile:
    """One file may hold the coding of thousands of sessions, so it is read and indexed once."""

    def __init__(self, path: Path) -> None:
        self._name, self._fault = path.name, ""
        try:
            self._observations = formats.read(path)
        except InputError as error:
            self._observations, self._fault = [], str(error)
        self._names = [observation.name for observation in self._observations]
        self._by_stem: dict[str, list[int]] = {}
        for place, name in enumerate(self._names):
            for stem in anchors.stems(name):
                self._by_stem.setdefault(stem, []).append(place)

    def observation(self, session: Session, asked: str, sessions: Collection[str]) -> Observation:
        """The one that is `asked` for, or the only one, or the one named as the session or a recording is."""
        if self._fault:
            raise InputError(self._fault)
        first, files = self._names[0], [recording.file.name for recording in session.recordings]
        # One that is named as any of the study's `sessions` is that session's.
        is_only = len(self._names) == 1 and not (asked and first) and first not in sessions
        chosen = [0] if is_only else []
        for name in [asked] if asked else [session.name, *files]:
            chosen = chosen or self._named(name)
        if len(chosen) != 1:
            raise InputError(
                f"{self._name} holds the coding of {first_of(self._names, _NAMED)}. Name the one that is "
                "this session's in a column `observation`."
            )
        found = self._observations[chosen[0]]
        if found.fault:
            raise InputError(found.fault)
        return found

    def _named(self, name: str) -> list[int]:
        near = sorted({place for stem in anchors.stems(name) for place in self._by_stem.get(stem, [])})
        exact = [place for place in near if self._names[place].casefold() == name.casefold()]
        return exact or [near[n] for n in anchors.likest(name, [self._names[place] for place in near])]
