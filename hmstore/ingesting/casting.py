"""Tell who the people of a stored track are in the catalog's rows as they are now."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from hmstore import readers, tabular
from hmstore.ingesting.contents import Seat, seat_of
from hmstore.ingesting.job import Job
from hmstore.ingesting.origin import Entry, Origin, Parked
from hmstore.store import Mark, Move, Stray

_DECIMALS = 9


@dataclass(frozen=True)
class _Appearance:
    """One person in one of a track's files."""

    number: int
    entry: Entry
    person: str

    @property
    def face(self) -> tuple[str, Seat]:
        return self.entry["file"], seat_of(self.entry, self.person)


def _appearances(entries: list[Entry]) -> list[_Appearance]:
    return [_Appearance(n, entry, person) for n, entry in enumerate(entries) for person in entry["people"]]


def recast(job: Job) -> tuple[dict[str, str], Origin]:
    """The faces' new names, if the stored track needs only those to fit, and its origin after that."""
    old, new = job.previous.recipe.recordings, job.recipe.recordings
    found = defaultdict(set)
    for seen, (heir, _) in _heirs(job):
        found[seen.person].add(heir.person if heir else seen.person)
    names = {person: heirs.pop() for person, heirs in found.items() if len(heirs) == 1}
    if len(set(names.values())) < len(found):
        return {}, job.previous
    origin = job.previous.with_people(names)
    if all(entry in origin.recipe.recordings for entry in new) and len(old) == len(new):
        origin = _in_order_of(origin, new)
    return {old: new for old, new in names.items() if old != new}, origin


def _in_order_of(origin: Origin, entries: list[Entry]) -> Origin:
    """Rows may change places, as long as each person's files follow one another as they did."""
    stored = origin.recipe.recordings
    for person in {seen.person for seen in _appearances(entries)}:
        if [e for e in stored if person in e["people"]] != [e for e in entries if person in e["people"]]:
            return origin
    # Files with the same bytes have equal entries, and take those entries' offsets in turn.
    places = [[n for n, other in enumerate(stored) if other == entry] for entry in entries]
    offsets = [origin.offsets[own[entries[:n].count(entries[n])]] for n, own in enumerate(places)]
    return replace(origin, recipe=replace(origin.recipe, recordings=entries), offsets=offsets)


def moves(job: Job, offsets: list[float], fps: float) -> dict[Move, tuple[str, Seat]]:
    """What the new track, whose files lie at `offsets`, makes of each face of the stored one."""
    before, found = job.previous, {}
    videos = {before.files[p["file"]].digest for p in before.recordings if p["video"]}
    appearances = _appearances(before.recipe.recordings)
    for seen, (heir, files) in _heirs(job):
        start = before.offsets[seen.number]
        alike = [
            p
            for p in appearances
            if p.person == seen.person and (p.face[0] in videos) == (seen.face[0] in videos)
        ]
        later = [before.offsets[p.number] for p in alike if before.offsets[p.number] > start]
        move = Move(seen.person, start, min(later, default=before.frames / fps))
        if files:
            offset = offsets[(heir or files[0]).number]
            beside = [p.person for p in files if offsets[p.number] == offset and p.face[0] == seen.face[0]]
            shift = round(offset - start, _DECIMALS)
            move = replace(move, shift=shift, heir=heir.person if heir else None, neighbours=tuple(beside))
        found[move] = seen.face
    return found


def _heirs(job: Job) -> Iterator[tuple[_Appearance, tuple[_Appearance | None, list[_Appearance]]]]:
    """Each stored face, with who has it now, and with everyone in its file or in the one that replaced it."""
    old, new = _appearances(job.previous.recipe.recordings), _appearances(job.recipe.recordings)
    kept = {seen.face[0] for seen in old} & {seen.face[0] for seen in new}
    for seen in old:
        files = [other for other in new if other.face[0] == seen.face[0]]
        if not files:
            gone = [other for other in old if other.face[0] not in kept and other.person == seen.person]
            files = _replacement(
                seen, gone.index(seen), [other for other in new if other.face[0] not in kept]
            )
        yield seen, (_heir(job, seen, files), files)


def _replacement(seen: _Appearance, place: int, fresh: list[_Appearance]) -> list[_Appearance]:
    """A person's first file that has gone is replaced by their first new one, as after encoding it again."""
    own = [other for other in fresh if other.person == seen.person]
    own = own or [other for other in fresh if other.face[1] == seen.face[1]]
    return [other for other in fresh if place < len(own) and other.number == own[place].number]


def _heir(job: Job, seen: _Appearance, files: list[_Appearance]) -> _Appearance | None:
    namesake = next((other for other in files if other.person == seen.person), None)
    seated = [other for other in files if other.face[1] == seen.face[1]]
    if namesake and (namesake in seated or namesake.face[0] != seen.face[0]):
        return namesake
    if len(seated) == 1 and not _goes_by_name(job, seated[0], seen.person):
        return seated[0]
    if namesake:
        is_elsewhere = _is_told_apart(seen, namesake) and not _goes_by_name(job, namesake, seen.person)
        return None if is_elsewhere else namesake
    # One role has left the file and one has come, and nothing shows that they are two people.
    arrived = [other for other in files if other.person not in seen.entry["people"]]
    left = seen.entry["people"].keys() - {other.person for other in files}
    if not len(arrived) == len(left) == 1 or _is_told_apart(seen, arrived[0]):
        return None
    is_same_file = arrived[0].face[0] == seen.face[0]
    return None if is_same_file and _goes_by_name(job, arrived[0], seen.person) else arrived[0]


def _is_told_apart(old: _Appearance, new: _Appearance) -> bool:
    """Whether two seats count as different. A pixel box has a place's face only if the tracks show it."""
    one, other = old.face[1], new.face[1]
    return not one.may_be(other) or {one.kind, other.kind} == {"box", "place"}


def _goes_by_name(job: Job, seen: _Appearance, former: str) -> bool:
    """Whether a table's columns are named after the role, so that another role would read other ones."""
    recording = job.session.recordings[seen.number]
    if not readers.is_table(recording.file) or seen.person in recording.columns:
        return False
    stems = [tabular.cells.key(name) for name in (seen.person, former)]
    return any(
        f"{key}_".startswith(f"{stem}_")
        for key in tabular.read(recording.file, known=stems).keys
        for stem in stems
    )


def park(strays: list[Stray], faces: dict[Move, tuple[str, Seat]]) -> list[Parked]:
    """Marks in their files' own time, to wait until their face or their moment is tracked again."""
    parked = []
    for move, mark in strays:
        first = None if mark.is_whole else round(mark.start - move.start, _DECIMALS)
        last = None if mark.end is None else round(mark.end - move.start, _DECIMALS)
        file, seat = faces[move]
        details = replace(mark, spouse="", start=0.0, end=None, reason="").record()
        parked.append(Parked(file, str(seat), first, last, mark.reason, details))
    return parked


def unpark(job: Job, offsets: list[float]) -> tuple[list[Mark], list[Parked]]:
    """The waiting marks for which the new track has a place, and those that wait on."""
    appearances = {(seen.face[0], str(seen.face[1])): seen for seen in _appearances(job.recipe.recordings)}
    placed = []
    waiting = []
    for mark in job.previous.parked:
        seen = appearances.get((mark.file, mark.seat))
        offset = offsets[seen.number] if seen else 0.0
        start = 0.0 if mark.start is None else round(mark.start + offset, _DECIMALS)
        end = None if mark.end is None else round(mark.end + offset, _DECIMALS)
        if seen is None or (end is not None and end <= 0):
            waiting.append(mark)
            continue
        if start < 0:
            waiting.append(mark._replace(end=-offset))
        placed.append(
            Mark(spouse=seen.person, start=max(start, 0.0), end=end, reason=mark.reason, **mark.details)
        )
    return placed, waiting
