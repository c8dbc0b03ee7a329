"""Read what the rows of events.csv ask for from one session's coding files."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from hmstore.catalogs import anchors, attribution
from hmstore.catalogs.attribution import EVERYONE, Taken
from hmstore.catalogs.catalog import Anchor, Coding, Session
from hmstore.catalogs.coding.tiers import Annotations, Observation, Tier
from hmstore.catalogs.coding_file import CodingFile
from hmstore.catalogs.roster import Roster
from hmstore.catalogs.sources import Source
from hmstore.errors import InputError
from hmstore.phrases import first_of, joined

_NAMED = 12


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
        read: Callable[[Path], CodingFile],
    ):
        self.session, self._sources, self._read = session, sources, read
        self._people, self._roles = roster.people[session.name], roster.spouses
        self._opened: list[_Opened] = []
        self._sessions = roster.people.keys()
        #: What there is to say of the files, in codings without events.
        self._remarks: list[Coding] = []
        for source in sources:
            self._open(source)

    @property
    def tiers(self) -> list[Taken]:
        return [taken for opened in self._opened for taken in opened.taken]

    def codings(self, shared: Collection[tuple[str, str]]) -> Iterator[Coding]:
        yield from self._remarks
        for opened in self._opened:
            events = [(taken.spouse, taken.labelled(shared)) for taken in opened.taken]
            name, observation = opened.source.path.name, opened.observation
            ends = [tier.annotations.ends.max(initial=0) for tier in observation.tiers]
            last = max(ends, default=0.0) if observation.may_be_seconds else 0.0
            coding = Coding(name, events, opened.anchor, observation.is_typed, doubtful_end=last)
            note = " ".join(
                filter(None, [self._left_out(opened), self._passed_over(opened), self._set_aside(opened)])
            )
            is_exported = any(tier.exported_as for tier in observation.tiers)
            struck = [(taken.spouse, taken.tier.struck) for taken in opened.taken if taken.tier.struck]
            yield replace(coding, note=note, former=_former(opened), is_exported=is_exported, struck=struck)

    def _open(self, source: Source) -> None:
        row = source.row
        anchors.named_recordings(row, self.session)
        try:
            if source.problem:
                raise InputError(source.problem)
            asked = row.optional("observation")
            observation = self._read(source.path).observation(self.session, asked, self._sessions)
            taken = self._taken(source, observation)
            for each in taken:
                _check_times(source.path.name, each.tier)
            anchor = anchors.anchor_of(row, self.session, observation.media)
            self._opened.append(_Opened(source, observation, anchor, taken))
            for each in taken:
                self._remark(source, each.tier.fault, each.tier.note)
        except InputError as error:
            self._remark(source, str(error), "")

    def _remark(self, source: Source, fault: str, note: str) -> None:
        row, name = source.row, source.path.name
        if fault:
            self._remarks.append(Coding(name, [], fault=f"{row.sheet.name}, row {row.number}: {fault}"))
        if note:
            self._remarks.append(Coding(name, [], note=f"In {name}, {note}"))

    def _taken(self, source: Source, observation: Observation) -> list[Taken]:
        """The tiers that a row names or, if it names none, all that no other row does."""
        tiers = [*observation.tiers, *observation.asides]
        current, asked = _current(observation.tiers), source.tier
        if asked:
            own = [t for t in tiers if source.takes(t, tiers) and (t in current or source.is_name_of(t))]
            own = [tier for tier in own if source.spouse or not self._is_strangers_share(source, tier)]
            owners = [(tier, source.spouse or self._whose(source, tier) or EVERYONE) for tier in own]
        else:
            beside = self._beside(source)
            free = [tier for tier in current if not any(other.takes(tier, tiers) for other in beside)]
            owners = self._owners(source, free)
        if asked and not owners and any(tier.annotations for tier in tiers):
            raise source.lacking(tiers)
        return [Taken(tier, spouse, source.row["label"], source.path.stem) for tier, spouse in owners]

    def _is_strangers_share(self, source: Source, tier: Tier) -> bool:
        return tier.is_share and source.is_name_of(tier) and self._whose(source, tier) is None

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
        if not any(tier.annotations or tier.fault for tier in opened.observation.tiers):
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
            "with its name or its person's as `tier`, and its `spouse`."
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

    def _set_aside(self, opened: _Opened) -> str:
        read = {taken.tier for taken in self.tiers}
        names = [
            f'"{tier.name}"' for tier in opened.observation.asides if tier.annotations and tier not in read
        ]
        if not names or opened.source.tier:
            return ""
        return (
            f"Left out {first_of(names, _NAMED)} of {opened.source.path.name}, as a column that was added to "
            f"the coding. If it is coding, add a row to {opened.source.row.sheet.name} with it as `tier`."
        )


def _current(tiers: list[Tier]) -> list[Tier]:
    """Without the detected tiers that would be pooled with coded ones, or with another detector's."""
    in_use = [tier for tier in tiers if tier.is_detected or tier.annotations or tier.struck]
    counts = Counter((tier.participant, tier.exported_as) for tier in in_use)
    return [
        tier
        for tier in tiers
        if not tier.is_detected
        or sum(counts[who, tier.exported_as] for who in {tier.participant, EVERYONE}) == 1
    ]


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
