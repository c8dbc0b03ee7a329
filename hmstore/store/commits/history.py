"""The commits that a store has had, and their tags."""

import datetime
from dataclasses import dataclass, replace
from typing import Any

import icechunk as ic

from hmstore import phrases
from hmstore.store.storage import references
from hmstore.store.storage.layout import unknown
from hmstore.store.storage.location import BRANCH, Location

#: The key of hmstore's part of a commit's metadata.
NOTES = "hmstore"


@dataclass(frozen=True)
class Commit:
    id: str
    #: Of a tag that a removal has rewritten, the time of the commit that was tagged.
    time: datetime.datetime
    message: str
    notes: dict[str, Any]
    tags: tuple[str, ...] = ()

    @classmethod
    def of(cls, entry: ic.SnapshotInfo) -> "Commit":
        notes = entry.metadata.get(NOTES, {})
        time = datetime.datetime.fromisoformat(notes["time"]) if "time" in notes else entry.written_at
        return cls(entry.id, time, entry.message, notes)

    @property
    def amendment(self) -> str:
        """What removals have taken out of this commit since it was tagged, as a sentence."""
        removed, voided = self.notes.get("removed", 0), self.notes.get("voided", [])
        lost = []
        if removed:
            lost.append(f"{phrases.counted(int(removed), 'session')}, removed for good after it was tagged")
        if voided:
            lost.append(f"{phrases.joined(f'`{name}`' for name in voided)}, which rested on removed data")
        if not lost:
            return ""
        return f"This version is less {', and less '.join(lost)}. Its results may differ from those reported."


def commits(location: Location, version: str | None = None) -> list[Commit]:
    """A commit, by default the latest, and those before it. Tags stay when the history around them goes."""
    # An open repository remembers parents that another process may have cut off since.
    repository = location.repository()
    with location.explained("opened"):
        tags = references.tags(location, repository)
        ancestry = list(repository.ancestry(snapshot_id=version or repository.lookup_branch(BRANCH)))
        line = [Commit.of(entry) for entry in ancestry if entry.parent_id is not None]
        apart = set(tags.values()) - {entry.id for entry in ancestry}
        others = [Commit.of(repository.lookup_snapshot(other)) for other in sorted(apart)]
    if version is not None:
        others = [other for other in others if other.time <= line[0].time]
    line += sorted(others, key=lambda other: other.time, reverse=True)
    return [replace(each, tags=tuple(name for name in tags if tags[name] == each.id)) for each in line]


def tag(location: Location, repository: ic.Repository, name: str) -> str:
    """Tag the latest commit, and return its id."""
    with location.explained("written"), location.lock():
        references.wait_for_turn(location, repository)
        version = repository.lookup_branch(BRANCH)
        references.add_tag(repository, name, version)
    return version


def find(location: Location, version: str) -> Commit:
    """The commit that a tag or an id names. A rewritten tag answers to the ids that it had, too."""
    repository = location.repository()
    with location.explained("opened"):
        tags = references.tags(location, repository)
        if version in tags:
            return Commit.of(repository.lookup_snapshot(tags[version]))
    for commit in commits(location):
        if version in (commit.id, *commit.notes.get("was", [])):
            return commit
    raise unknown("tag or version", version, list(tags))
