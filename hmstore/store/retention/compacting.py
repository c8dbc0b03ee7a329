"""Free the space that earlier versions take, apart from the tagged ones."""

import contextlib
from dataclasses import dataclass, replace

import icechunk as ic

from hmstore import phrases
from hmstore.errors import StoreError
from hmstore.store.commits import history
from hmstore.store.commits.history import Commit
from hmstore.store.retention import sizes, sweeping
from hmstore.store.retention.lineage import Lineage
from hmstore.store.storage.location import BRANCH, Location

_MESSAGE = "Compact the history"
_ATTEMPTS, _VERSIONS_SHOWN = 20, 20


@dataclass(frozen=True, repr=False)
class Compaction:
    """What goes when a store is compacted. It is false if nothing does."""

    versions: list[Commit]
    #: In bytes: an estimate beforehand, and afterwards what was deleted.
    size: int
    #: These stay.
    tags: list[str]
    #: The sessions that only those versions hold.
    sessions: list[str]
    #: The withdrawn sessions whose latest marks only those versions hold.
    marked: list[str]

    @property
    def freed(self) -> str:
        return sizes.text(self.size)

    def check_marks(self) -> None:
        """A session that is put back can be tracked again, but its marks were made by hand."""
        if self.marked:
            raise StoreError(
                "Nothing was freed, since only the history has the marks of "
                f"{phrases.first_of(self.marked, 30)}. To keep them, put those sessions back in the catalog "
                "and ingest. To give them up, add --discard-marks (`discard_marks=True`)."
            )

    def __bool__(self) -> bool:
        return bool(self.versions or self.size)

    def __repr__(self) -> str:
        if not self:
            return "Nothing to free: the store holds only its present state and its tags."
        count = phrases.counted(len(self.versions), "earlier version")
        lines = [f"Compacting deletes {count}, and frees about {self.freed}"]
        lines += [
            f"{v.id}  {v.time:%Y-%m-%d %H:%M} UTC  {v.message}" for v in self.versions[:_VERSIONS_SHOWN]
        ]
        if len(self.versions) > _VERSIONS_SHOWN:
            lines.append(f"... and {len(self.versions) - _VERSIONS_SHOWN:,} more, which `history` lists")
        if self.sessions:
            lines.append(f"Withdrawn sessions that go with them: {phrases.first_of(self.sessions, 30)}")
        if self.marked:
            lines.append(f"Withdrawn sessions whose marks go: {phrases.first_of(self.marked, 30)}")
        return "\n  ".join(
            [*lines, f"Kept: the present state, and the tags: {', '.join(self.tags) or 'none'}"]
        )


def foresee(location: Location, repository: ic.Repository) -> Compaction:
    with location.explained("opened"):
        lineage = Lineage(location, repository)
        compaction = _describe(lineage)
        going = {commit.id for commit in compaction.versions}
        kept = [commit.id for commit in lineage.commits if commit.id not in going]
        return replace(compaction, size=compaction.size + sizes.only_in(lineage, going, kept))


def compact(location: Location, *, discard_marks: bool) -> Compaction:
    with sweeping.exclusive(location) as repository:
        for _ in range(_ATTEMPTS):  # On S3, a writer that had started may still commit.
            session = repository.writable_session(BRANCH)
            lineage = Lineage(location, repository)
            compaction = _describe(lineage)
            if not compaction:
                return compaction
            if not discard_marks:
                compaction.check_marks()
            sweeping.touch(session)
            sweeping.redirect_departures(lineage, session, {commit.id: commit.id for commit in lineage.named})
            with contextlib.suppress(ic.ConflictError):
                # Cut before the commit, the present version stays for those who are reading it.
                sweeping.cut_history(location)
                session.commit(_MESSAGE, metadata={history.NOTES: {"links": lineage.links()}})
                return replace(compaction, size=sweeping.collect(location))
    raise StoreError(f"{location.address} is so busy that nothing was freed. Try again when it is quiet.")


def _describe(lineage: Lineage) -> Compaction:
    """Its size leaves out the versions' own, whose estimate takes longer than deleting them."""
    # A compaction's own commit holds the same as its parent, so deleting that frees nothing.
    present = lineage.commits[: 2 if lineage.tip.message == _MESSAGE else 1]
    kept = {commit.id for commit in [*present, *lineage.tagged]}
    going = [commit for commit in lineage.commits if commit.id not in kept]
    return Compaction(
        going,
        sweeping.garbage(lineage.location),
        [tag for commit in lineage.tagged for tag in commit.tags],
        [life.latest.name for life in lineage.lost_without(kept)],
        lineage.marks_lost_without(kept),
    )
