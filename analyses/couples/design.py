"""The parameters of a couples study, and the check of those that are names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hmstore.analyses.prediction.features import Windowed
from hmstore.analyses.stats.tidy import listed
from hmstore.errors import InputError, UnknownNameError


@dataclass(frozen=True, kw_only=True)
class Design:
    windowed: list[Windowed]
    models: list[str]
    codes: list[str]
    ks: list[int]
    extra: list[str]
    #: Those of `extra` that are about the head's own axes.
    own_axes: list[str]
    group: str
    protocol: str
    classifier: Any
    permutations: int
    seed: int

    @property
    def paper(self) -> bool:
        return self.protocol == "paper"

    @property
    def cells_each(self) -> int:
        """The number of cells for each spouse and code."""
        return len(self.windowed) * len(self.models)


def chosen(kind: str, wanted: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """One name or several, each of which must be known; None is all."""
    # A catalog's codes are stored in lower case, however their headers were typed.
    spellings = {str(name).casefold(): name for name in known} | {name: name for name in known}
    given = listed(known if wanted is None else wanted)
    names = [spellings.get(name, spellings.get(str(name).casefold(), name)) for name in given]
    choices = ", ".join(map(str, known))
    if not names:
        raise InputError(f"Name at least one {kind}, from {choices}.")
    if unknown := [name for name in names if name not in known]:
        raise UnknownNameError(f"There is no {kind} {unknown[0]!r}. Choose from {choices}.")
    return list(dict.fromkeys(names))
