"""Read what the rows of events.csv ask for from one session's coding files."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from hmstore.catalogs import anchors, attribution
from hmstore.catalogs.attribution import EVERYONE, Taken
from hmstore.catalogs.catalog import Anchor, Coding, Session
from hmstore.catalogs.coding.tiers import Annotations, Observation, Tier
from hmstore.catalogs.roster import Roster
from hmstore.catalogs.sheet import Row
from hmstore.errors import InputError
from hmstore.phrases import first_of, joined, suggestion

_NAMED = 12


@dataclass(frozen=True)
class Source:
    """A row that names a coding file."""

    row: Row
    spouse: str
    path: Path
    #: Why the file cannot be found, if so.
    problem: str

    def names(self, tier: Tier) -> bool:
        return self.row.optional("tier").casefold() in {tier.name.casefold(), tier.participant.casefold()} - {
            ""
        }


@dataclass(frozen=True)
class _Opened:
    source: Source
    observation: Observation
    anchor: Anchor
    taken: list[Taken]


class Reading:
    """A session's tiers, each with its person, before they get their labels."""

    def __init__(
        self,
        session: Session,
        sources: list[Source],
        roster: Roster,
        read: Callable[[Path], list[Observation] | str],
    ):
        self.session, self._sources, self._read = session, sources, read
        self._people, self._roles = roster.people[session.name], roster.spouses if sources else []
        self._opened: list[_Opened] = []
        self._faults: list[Coding] = []
        for source in sources:
            self._open(source)

    @property
    def tiers(self) -> list[Taken]:
        return [taken for opened in self._opened for taken in opened.taken]

    def codings(self, shared: Collection[tuple[str, str]]) -> Iterator[Coding]:
        yield from self._faults
        for opened in self._opened:
            events = [(taken.spouse, taken.labelled(shared)) for taken in opened.taken]
            name, observation = opened.source.path.name, opened.observation
            coding = Coding(name, events, opened.anchor, is_typed=observation.is_typed)
            note = " ".join(filter(None, [self._left_out(opened), self._passed_over(opened)]))
            is_exported = any(tier.exported_as for tier in observation.tiers)
            yield replace(coding, note=note, former=_former(opened), is_exported=is_exported)

    def _open(self, source: Source) -> None:
        row, found = source.row, source.problem or self._read(source.path)
        anchors.named_recordings(row, self.session)
        try:
            if isinstance(found, str):
                raise InputError(found)
            observation = self._observation(source, found)
            taken = self._taken(source, observation)
            for each in taken:
                _check_times(source.path.name, each.tier)
            anchor = anchors.anchor_of(row, self.session, observation.media)
            self._opened.append(_Opened(source, observation, anchor, taken))
        except InputError as error:
            self._faults.append(
                Coding(source.path.name, [], fault=f"{row.sheet.name}, row {row.number}: {error}")
            )

    def _observation(self, source: Source, found: list[Observation]) -> Observation:
        """The one that the row names, or the only one, or the one named as the session or a recording is."""
        asked, names = source.row.optional("observation"), [observation.name for observation in found]
        files = [recording.file.name for recording in self.session.recordings]
        chosen = [0] if len(found) == 1 and not (asked and names[0]) else []
        for name in [asked] if asked else [self.session.name, *files]:
            exact = [place for place, other in enumerate(names) if other.casefold() == name.casefold()]
            chosen = chosen or exact or anchors.likest(name, names)
        if len(chosen) != 1:
            raise InputError(
                f"{source.path.name} holds the observations {first_of(names, _NAMED)}. Name the one of this "
                "session in a column `observation`."
            )
        if found[chosen[0]].fault:
            raise InputError(found[chosen[0]].fault)
        return found[chosen[0]]

    def _taken(self, source: Source, observation: Observation) -> list[Taken]:
        """The tiers that a row names or, if it names none, all that no other row does."""
        tiers, asked = observation.tiers, source.row.optional("tier")
        if asked:
            own = [tier for tier in tiers if tier.name.casefold() == asked.casefold()]
            own = own or list(filter(source.names, _current(tiers)))
            owners = [(tier, source.spouse or self._whose(source, tier) or EVERYONE) for tier in own]
        else:
            free = [
                tier
                for tier in _current(tiers)
                if not any(other.names(tier) for other in self._beside(source))
            ]
            owners = self._owners(source, free)
        if asked and not owners and any(tier.annotations for tier in tiers):
            names = list(dict.fromkeys(tier.name for tier in tiers))
            hint = suggestion(asked, names) or f" It has {first_of(names, _NAMED)}."
            raise InputError(f'{source.path.name} has no tier or speaker "{asked}".{hint}')
        return [Taken(tier, spouse, source.row["label"], source.path.stem) for tier, spouse in owners]

    def _owners(self, source: Source, tiers: list[Tier]) -> list[tuple[Tier, str]]:
        whose = [(tier, self._whose(source, tier)) for tier in tiers]
        if not source.spouse:
            return [(tier, spouse) for tier, spouse in whose if spouse is not None]
        # A person's own file may call them by an id. That is them if it speaks of nobody else who could be.
        unknown = [
            t for t, spouse in whose if spouse is None and attribution.may_be(t, source.spouse, self._roles)
        ]
        is_named = any(spouse == source.spouse for _, spouse in whose)
        alone = not is_named and len({attribution.identity(_named_ancestor(tier)) for tier in unknown}) == 1
        return [
            (tier, source.spouse)
            for tier, spouse in whose
            if spouse in (EVERYONE, source.spouse) or (alone and tier in unknown)
        ]

    def _whose(self, source: Source, tier: Tier) -> str | None:
        """A tier that says nothing of its person is its parent's."""
        stated = [other.spouse for other in self._beside(source) if other.spouse and other.names(tier)]
        spouse = stated[0] if stated else attribution.whose(tier, self._people, self._roles)
        is_open = spouse == EVERYONE or (tier.parent and spouse is None and _shares_participant(tier))
        return self._whose(source, tier.parent) if tier.parent and is_open else spouse

    def _beside(self, source: Source) -> list[Source]:
        key = source.path, source.row.optional("observation")
        return [other for other in self._sources if (other.path, other.row.optional("observation")) == key]

    def _left_out(self, opened: _Opened) -> str:
        """What to say of the tiers that a row would have read, had they been somebody's."""
        if not any(tier.annotations for tier in opened.observation.tiers):
            return f"{opened.source.path.name} has no annotations. Check that it is the finished file."
        if opened.source.row.optional("tier"):
            return ""
        read = {taken.tier for taken in self.tiers}
        left = [tier for tier in _current(opened.observation.tiers) if tier.annotations and tier not in read]
        if not left:
            return ""
        names = first_of(list(dict.fromkeys(map(_described, left))), _NAMED)
        people = joined(self._people, "or") if self._people else "anyone who is named (--people)"
        return (
            f"Left out {names} of {opened.source.path.name}, as not known to be of "
            f"{opened.source.spouse or people}. To read one, add a row to {opened.source.row.sheet.name} "
            "with its name as `tier`, and its `spouse`."
        )

    def _passed_over(self, opened: _Opened) -> str:
        """What to say of the detected tiers that `_current` leaves out."""
        used = {*_current(opened.observation.tiers), *(taken.tier for taken in self.tiers)}
        names = [
            f'"{tier.name}"' for tier in opened.observation.tiers if tier.annotations and tier not in used
        ]
        if not names or opened.source.row.optional("tier"):
            return ""
        return (
            f"Left out {first_of(names, _NAMED)} of {opened.source.path.name}, since another tier has that "
            f"person's events of that label. To read one, make it a `tier` in {opened.source.row.sheet.name}."
        )


def _current(tiers: list[Tier]) -> list[Tier]:
    """Without the detected tiers that would be pooled with coded ones, or with another detector's."""
    taken = {(t.participant, t.exported_as) for t in tiers if t.annotations and not t.is_detected}
    current = []
    for tier in tiers:
        if not tier.is_detected or taken.isdisjoint(
            (who, tier.exported_as) for who in (tier.participant, EVERYONE)
        ):
            current.append(tier)
        if tier.is_detected:
            taken.add((tier.participant, tier.exported_as))
    return current


def _shares_participant(tier: Tier) -> bool:
    return tier.parent is not None and tier.participant == tier.parent.participant != ""


def _named_ancestor(tier: Tier) -> Tier:
    return _named_ancestor(tier.parent) if tier.parent and not tier.participant else tier


def _described(tier: Tier) -> str:
    return f'"{tier.name}"' + (f" ({tier.participant})" if tier.participant not in ("", tier.name) else "")


def _check_times(file: str, tier: Tier) -> None:
    annotations = tier.annotations
    for text, start, end in annotations[~(annotations.starts <= annotations.ends)]:
        fault = f"ends at {end:g} s, before its start at {start:g} s" if end < start else "has no time"
        raise InputError(f'in {file}, "{text[:40]}" on {_described(tier)} {fault}. Correct it there.')


def _former(opened: _Opened) -> list[Annotations]:
    """An ELAN file's annotations where hmstore 0.1.0 put them: on the first medium's clock, by their text."""
    if opened.source.path.suffix.lower() != ".eaf":
        return []
    media = opened.observation.media
    labelled = (Taken(tier, EVERYONE, "", "").labelled(()) for tier in opened.observation.tiers)
    return [annotations.moved(media[0].origin if media else 0.0) for annotations in labelled]
