"""Follow each session through a store's history, in which its name and its recordings may have changed."""

import functools
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import icechunk as ic

from hmstore.store.commits import history
from hmstore.store.commits.history import Commit
from hmstore.store.storage import layout, marks
from hmstore.store.storage.location import Location
from hmstore.store.storage.snapshot import Snapshot

#: For each tag, today's name of the sessions that it holds.
Links = dict[str, dict[str, str]]


class Sighting(NamedTuple):
    """A session in one commit. One that was not ingested has only a name."""

    name: str
    #: Its recordings' digests.
    files: frozenset[str]
    #: The same with who sits where, which tells apart the sessions that share a file.
    entries: str


@dataclass(eq=False)
class Life:
    """One session in all the commits that hold it."""

    latest: Sighting
    earliest: Sighting
    #: Its name in each commit, the latest first.
    names: dict[str, str] = field(default_factory=dict)


class Lineage:
    def __init__(self, location: Location, repository: ic.Repository):
        self.location, self.repository = location, repository
        self.commits = history.commits(location)
        self.lives: list[Life] = []
        linked: dict[tuple[str, str], Life] = {}
        held: dict[str, Life] = {}
        later = None
        for commit in self.commits:
            snapshot = self.snapshot(commit.id)
            origins = dict(zip(snapshot.names, snapshot.cells(layout.ORIGIN), strict=True))
            # A review leaves thousands of commits in which no session has come, gone or changed its files.
            if origins != later or commit.tags:
                held, later = self._follow(commit, origins, linked), origins
            for name, life in held.items():
                life.names[commit.id] = name
            for tag, names in commit.notes.get("links", {}).items():
                linked |= {(tag, then): held[now] for then, now in names.items()}

    @property
    def tip(self) -> Commit:
        return self.commits[0]

    @property
    def tagged(self) -> list[Commit]:
        return [commit for commit in self.commits if commit.tags]

    @property
    def named(self) -> list[Commit]:
        """The commits that outlast the history: the latest, and then the tagged ones."""
        return [self.tip, *(commit for commit in self.commits[1:] if commit.tags)]

    def snapshot(self, version: str) -> Snapshot:
        return Snapshot.open(self.location, version, self.repository)

    def lost_without(self, kept: Collection[str]) -> list[Life]:
        """The sessions that none of these commits holds."""
        return [life for life in self.lives if life.names.keys().isdisjoint(kept)]

    def marks_lost_without(self, kept: Collection[str], *, apart_from: Sequence[Life] = ()) -> list[str]:
        """The sessions with marks whose last commit is none of these. An earlier tag may lack the marks."""
        names = []
        for life in self.lives:
            version, name = next(iter(life.names.items()))
            if version not in kept and life not in apart_from:
                snapshot = self.snapshot(version)
                if marks.read(snapshot, snapshot.rows_of([name]))[0].marks:
                    names.append(name)
        return names

    def links(self, without: Sequence[Life] = ()) -> Links:
        """What only the commits between a tag and today show, to be noted before those are deleted."""
        present = [life for life in self.lives if self.tip.id in life.names and life not in without]
        return {
            tag: {
                life.names[commit.id]: life.latest.name
                for life in present
                if life.names.get(commit.id, life.latest.name) != life.latest.name
            }
            for commit in self.tagged
            for tag in commit.tags
        }

    def _follow(
        self, commit: Commit, origins: dict[str, str], linked: dict[tuple[str, str], Life]
    ) -> dict[str, Life]:
        """Find the life of each session in a commit, given those of the later commits."""
        seen = [Sighting(name, *_recordings(origin)) for name, origin in origins.items()]
        held = {s.name: linked[tag, s.name] for tag in commit.tags for s in seen if (tag, s.name) in linked}
        for end, key in _EVIDENCE:
            unknown = [sighting for sighting in seen if sighting.name not in held]
            if not unknown:
                break
            taken = set(held.values())
            held |= _pairs(unknown, [life for life in self.lives if life not in taken], end, key)
        for sighting in seen:
            if sighting.name not in held:
                held[sighting.name] = Life(sighting, sighting)
                self.lives.append(held[sighting.name])
            held[sighting.name].earliest = sighting
        return held


_Key = Callable[[Sighting], Hashable]
_BY_RECORDINGS: list[_Key] = [lambda s: s.files and s, lambda s: s.entries, lambda s: s.files]
#: What shows that two sightings are of one session, the strongest first, and which end of a life to compare.
_EVIDENCE: list[tuple[str, _Key]] = [
    *((end, key) for end in ("latest", "earliest") for key in _BY_RECORDINGS),
    ("earliest", lambda s: s.name),
]


def _pairs(sightings: list[Sighting], lives: list[Life], end: str, key: _Key) -> dict[str, Life]:
    """The sightings that share a key with exactly one life, and with no other sighting."""
    names, owners = defaultdict(list), defaultdict(list)
    for sighting in sightings:
        names[key(sighting)].append(sighting.name)
    for life in lives:
        owners[key(getattr(life, end))].append(life)
    return {names[k][0]: owners[k][0] for k in names if k and len(names[k]) == len(owners[k]) == 1}


@functools.lru_cache(maxsize=2**14)
def _recordings(origin: str) -> tuple[frozenset[str], str]:
    """`Store.write` takes any JSON as an origin, so a record may name no recordings."""
    try:
        entries = json.loads(origin or "{}")["recipe"]["recordings"]
        files = frozenset(entry["file"] for entry in entries)
    except (KeyError, TypeError):
        return frozenset(), ""
    return files, json.dumps(entries, sort_keys=True) if files else ""
