"""A row of events.csv that names a coding file, and the tiers that it asks for."""

from dataclasses import dataclass
from pathlib import Path

from hmstore.catalogs import attribution
from hmstore.catalogs.coding.tiers import Tier
from hmstore.catalogs.sheet import Row
from hmstore.errors import InputError
from hmstore.phrases import first_of, suggestion

_NAMED = 12


@dataclass(frozen=True)
class Source:
    row: Row
    spouse: str
    path: Path
    #: Why the file cannot be found, if so.
    problem: str

    @property
    def tier(self) -> str:
        return self.row.optional("tier")

    def is_name_of(self, tier: Tier) -> bool:
        return self.tier.casefold() == tier.name.casefold() != ""

    def names(self, tier: Tier) -> bool:
        """Whether the row names a tier or its person. Of a tier of several people, it means its `spouse`."""
        if self.tier.casefold() == tier.person.casefold() != "":
            return True
        if tier.is_share and self.spouse and attribution.whose(tier, [self.spouse], []) is None:
            return False
        return self.is_name_of(tier)

    def takes(self, tier: Tier, among: list[Tier]) -> bool:
        """A name stands for all of a person's tiers only if it is that of no tier."""
        return self.names(tier) and (self.is_name_of(tier) or not any(map(self.is_name_of, among)))

    def lacking(self, tiers: list[Tier]) -> InputError:
        """The error for a row that takes none of a file's tiers."""
        if people := [tier.person for tier in tiers if self.is_name_of(tier)]:
            return InputError(
                f'"{self.tier}" of {self.path.name} holds several people: {first_of(people, _NAMED)}. '
                "Give one of them as `tier`, with their `spouse`."
            )
        names = list(dict.fromkeys(name for tier in tiers for name in (tier.name, tier.person) if name))
        hint = suggestion(self.tier, names) or f" It has {first_of(names, _NAMED)}."
        return InputError(f'{self.path.name} has no tier or speaker "{self.tier}".{hint}')
