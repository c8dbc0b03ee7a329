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
class _Part:
    """One person in one of a track's files."""

    number: int
    entry: Entry
    person: str

    @property
    def face(self) -> tuple[str, Seat]:
        return self.entry["file"], seat_of(self.entry, self.person)


def _parts(entries: list[Entry]) -> list[_Part]:
    return [_Part(n, entry, person) for n, entry in enumerate(entries) for person in entry["people"]]


def recast(job: Job) -> tuple[dict[str, str], Origin]:
    """The faces' new names, if the stored track needs only those to fit, and its origin after that."""
    old, new = job.previous.recipe.recordings, job.recipe.recordings
    found = defaultdict(set)
    for part, (heir, _) in _heirs(job):
        found[part.person].add(heir.person if heir else part.person)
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
    for person in {part.person for part in _parts(entries)}:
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
    parts = _parts(before.recipe.recordings)
    for part, (heir, files) in _heirs(job):
        start = before.offsets[part.number]
        alike = [
            p for p in parts if p.person == part.person and (p.face[0] in videos) == (part.face[0] in videos)
        ]
        later = [before.offsets[p.number] for p in alike if before.offsets[p.number] > start]
        move = Move(part.person, start, min(later, default=before.frames / fps))
        if files:
            offset = offsets[(heir or files[0]).number]
            beside = [p.person for p in files if offsets[p.number] == offset and p.face[0] == part.face[0]]
            shift = round(offset - start, _DECIMALS)
            move = replace(move, shift=shift, heir=heir.person if heir else None, neighbours=tuple(beside))
        found[move] = part.face
    return found


def _heirs(job: Job) -> Iterator[tuple[_Part, tuple[_Part | None, list[_Part]]]]:
    """Each stored face, with who has it now, and with everyone in its file or in the one that replaced it."""
    old, new = _parts(job.previous.recipe.recordings), _parts(job.recipe.recordings)
    kept = {part.face[0] for part in old} & {part.face[0] for part in new}
    for part in old:
        files = [other for other in new if other.face[0] == part.face[0]]
        if not files:
            gone = [other for other in old if other.face[0] not in kept and other.person == part.person]
            files = _replacement(
                part, gone.index(part), [other for other in new if other.face[0] not in kept]
            )
        yield part, (_heir(job, part, files), files)


def _replacement(part: _Part, place: int, fresh: list[_Part]) -> list[_Part]:
    """A person's first file that has gone is replaced by their first new one, as after encoding it again."""
    own = [other for other in fresh if other.person == part.person]
    own = own or [other for other in fresh if other.face[1] == part.face[1]]
    return [other for other in fresh if place < len(own) and other.number == own[place].number]


def _heir(job: Job, part: _Part, files: list[_Part]) -> _Part | None:
    namesake = next((other for other in files if other.person == part.person), None)
    seated = [other for other in files if other.face[1] == part.face[1]]
    if namesake and (namesake in seated or namesake.face[0] != part.face[0]):
        return namesake
    if len(seated) == 1 and not _goes_by_name(job, seated[0], part.person):
        return seated[0]
    if namesake:
        is_elsewhere = _is_told_apart(part, namesake) and not _goes_by_name(job, namesake, part.person)
        return None if is_elsewhere else namesake
    # One role has left the file and one has come, and nothing shows that they are two people.
    arrived = [other for other in files if other.person not in part.entry["people"]]
    left = part.entry["people"].keys() - {other.person for other in files}
    if not len(arrived) == len(left) == 1 or _is_told_apart(part, arrived[0]):
        return None
    is_same_file = arrived[0].face[0] == part.face[0]
    return None if is_same_file and _goes_by_name(job, arrived[0], part.person) else arrived[0]


def _is_told_apart(old: _Part, new: _Part) -> bool:
    """Whether two seats count as different. A pixel box has a place's face only if the tracks show it."""
    one, other = old.face[1], new.face[1]
    return not one.may_be(other) or {one.kind, other.kind} == {"box", "place"}


def _goes_by_name(job: Job, part: _Part, former: str) -> bool:
    """Whether a table's columns are named after the role, so that another role would read other ones."""
    recording = job.session.recordings[part.number]
    if not readers.is_table(recording.file) or part.person in recording.columns:
        return False
    stems = [tabular.cells.key(name) for name in (part.person, former)]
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
    parts = {(part.face[0], str(part.face[1])): part for part in _parts(job.recipe.recordings)}
    placed = []
    waiting = []
    for mark in job.previous.parked:
        part = parts.get((mark.file, mark.seat))
        offset = offsets[part.number] if part else 0.0
        start = 0.0 if mark.start is None else round(mark.start + offset, _DECIMALS)
        end = None if mark.end is None else round(mark.end + offset, _DECIMALS)
        if part is None or (end is not None and end <= 0):
            waiting.append(mark)
            continue
        if start < 0:
            waiting.append(mark._replace(end=-offset))
        placed.append(
            Mark(spouse=part.person, start=max(start, 0.0), end=end, reason=mark.reason, **mark.details)
        )
    return placed, waiting
