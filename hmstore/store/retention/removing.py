"""Remove sessions for good: from the latest commit, from every tag, and from the disk."""

from dataclasses import dataclass, field
from typing import Any

import icechunk as ic

from hmstore.errors import StoreError
from hmstore.phrases import first_of
from hmstore.store.commits import history
from hmstore.store.commits.draft import Draft
from hmstore.store.commits.history import Commit
from hmstore.store.retention import erasing, sweeping
from hmstore.store.retention.lineage import Lineage
from hmstore.store.retention.subject import Subject, bearer, trained_on
from hmstore.store.storage import layout, references
from hmstore.store.storage.location import BRANCH, STORAGE_ERRORS, Location, cause

# They name no session, since they stay in the history.
_MESSAGE, _TAGGED = "Remove a session for good", "The state that was tagged"
_ATTEMPTS = 5


@dataclass(frozen=True, repr=False)
class Removal:
    """What goes when sessions are removed."""

    sessions: list[str]
    #: The tags that lose the sessions, or something that was trained on them. They still open.
    tags: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    #: The other names under which the sessions are erased.
    aliases: list[str] = field(default_factory=list)
    #: The sessions that stay although they come from one of the same files.
    sharing: list[str] = field(default_factory=list)
    #: Other sessions that only the untagged earlier versions hold, and that go with those.
    withdrawn: list[str] = field(default_factory=list)
    #: Other withdrawn sessions whose latest marks go with those versions.
    marked: list[str] = field(default_factory=list)
    #: Other texts that name the sessions, and stay.
    mentions: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        if not self.sessions:
            return "No version holds such a session. What an interrupted removal left on disk is deleted."
        always = {
            "Tags that lose it, and still open": self.tags,
            "Codebooks and other models voided": self.models,
            "Derived variables voided": self.variables,
        }
        if_any = {
            "Also erased under the names": self.aliases,
            "These sessions share a recording with it, and stay": self.sharing,
            "Withdrawn sessions that go with the earlier versions": self.withdrawn,
            "Withdrawn sessions whose marks go": self.marked,
            "Its name stays in": self.mentions,
        }
        shown = always | {kind: names for kind, names in if_any.items() if names}
        lines = [f"{kind}: {first_of(names, 30) or 'none'}" for kind, names in shown.items()]
        title = f"Removal of {', '.join(self.sessions)}, and of every earlier version that has no tag"
        return "\n  ".join([title, *lines])


def foresee(location: Location, repository: ic.Repository, sessions: list[str]) -> Removal:
    with location.explained("opened"):
        lineage = Lineage(location, repository)
        return _describe(lineage, _subject(lineage, sessions), sessions)


def remove(location: Location, sessions: list[str]) -> Removal:
    """Nothing is lost before the one commit that decides it. From then on, running this again finishes it."""
    with sweeping.exclusive(location) as repository:
        removal, replacements = _decide(location, repository, sessions)
        try:
            for tag, version in replacements.items():
                references.move_tag(repository, tag, version)
            sweeping.cut_history(location)
            sweeping.collect(location)
            _check(location, replacements)
            references.drop_branch(repository, references.UNFINISHED)
        except (StoreError, *STORAGE_ERRORS) as error:
            raise StoreError(
                f"The removal is not finished, so data may still be on disk: {cause(error).rstrip('.')}. "
                "Mend that, and run the same removal again."
            ) from error
    return removal


def _decide(
    location: Location, repository: ic.Repository, sessions: list[str]
) -> tuple[Removal, dict[str, str]]:
    """Prepare the new version of each tag, and commit the latest state without the sessions."""
    if foreign := [b for b in repository.list_branches() if b != BRANCH and not references.is_ours(b)]:
        raise StoreError(
            f"Nothing was removed, since another tool's branch {foreign[0]!r} may hold the data too. "
            "Delete that branch with Icechunk first."
        )
    for _ in range(_ATTEMPTS):  # On S3, a writer that had started may still commit.
        session = repository.writable_session(BRANCH)
        lineage = Lineage(location, repository)
        subject = _subject(lineage, sessions)
        removal = _describe(lineage, subject, sessions)
        replacements = _rewrite_tags(lineage, subject)
        successors = {commit.id: replacements.get(commit.tags[0], commit.id) for commit in lineage.tagged}
        sweeping.redirect_departures(lineage, session, successors)
        if lineage.tip.id == session.snapshot_id and _commit(lineage, subject, session):
            return removal, replacements
    raise StoreError(f"{location.address} is so busy that nothing was removed. Try again when it is quiet.")


def _commit(lineage: Lineage, subject: Subject, session: ic.Session) -> bool:
    repository = lineage.repository
    _erase(lineage, subject, session)
    resumed = references.has_branch(repository, references.UNFINISHED)
    references.set_branch(repository, references.UNFINISHED)
    try:
        session.commit(_MESSAGE, metadata={history.NOTES: {"links": lineage.links(without=subject.lives)}})
    except STORAGE_ERRORS as error:
        if not resumed:
            references.drop_branch(repository, references.UNFINISHED)
        if isinstance(error, ic.ConflictError):
            return False
        raise
    return True


def _subject(lineage: Lineage, sessions: list[str]) -> Subject:
    """A name may be left only in a model, or nowhere if its removal was interrupted."""
    unseen = [name for name in sessions if bearer(lineage, name) is None]
    if unseen:
        kept = [lineage.snapshot(commit.id) for commit in lineage.named]
        trained = {name for each in kept for model in each.layout.models for name in trained_on(each, model)}
        unseen = [name for name in unseen if name not in trained]
        finishing = unseen == sessions and references.has_branch(lineage.repository, references.UNFINISHED)
        if unseen and not finishing:
            raise layout.unknown("session", unseen[0], list(kept[0].names))
    return Subject.of(lineage, [name for name in sessions if name not in unseen])


def _describe(lineage: Lineage, subject: Subject, sessions: list[str]) -> Removal:
    tags: list[str] = []
    mentions: list[str] = []
    for commit in lineage.named:
        snapshot, held = lineage.snapshot(commit.id), subject.names_in(commit.id)
        if held or subject.voided(snapshot)[0]:
            tags += commit.tags
        mentions += erasing.mentions(snapshot, subject, held)
        mentions += [f"the name of the tag {tag}" for tag in commit.tags if subject.is_named_in(tag)]
    files = {file for life in subject.lives for file in life.latest.files}
    others = [life.latest for life in lineage.lives if life not in subject.lives]
    kept = [commit.id for commit in lineage.named]
    return Removal(
        [name for name in sessions if name in subject.names],
        sorted(set(tags)),
        *subject.voided(lineage.snapshot(lineage.tip.id)),
        aliases=sorted(subject.names - set(sessions)),
        sharing=sorted({other.name for other in others if other.files & files}),
        withdrawn=[life.latest.name for life in lineage.lost_without(kept) if life not in subject.lives],
        marked=lineage.marks_lost_without(kept, apart_from=subject.lives),
        mentions=list(dict.fromkeys(mentions)),
    )


def _rewrite_tags(lineage: Lineage, subject: Subject) -> dict[str, str]:
    """Each tag's new version, to which nothing refers yet. One that has no trace of the sessions stays."""
    repository = lineage.repository
    replacements: dict[str, str] = {}
    try:
        for commit in lineage.tagged:
            references.set_branch(repository, references.SCRATCH, commit.id)
            session = repository.writable_session(references.SCRATCH)
            is_named = subject.is_named_in(commit.message)
            if (_erase(lineage, subject, session) and _may_hold(lineage, subject, commit)) or is_named:
                notes = _notes(lineage, subject, commit)
                version = session.flush(_TAGGED, metadata={history.NOTES: notes})
                replacements |= dict.fromkeys(commit.tags, version)
    finally:
        references.drop_branch(repository, references.SCRATCH)
    return replacements


def _may_hold(lineage: Lineage, subject: Subject, commit: Commit) -> bool:
    """A commit from before the sessions came has nothing of theirs, unless a model brought it."""
    since = lineage.commits[lineage.commits.index(commit) :]
    held = any(subject.names_in(earlier.id) for earlier in since)
    return held or bool(subject.voided(lineage.snapshot(commit.id))[0])


def _erase(lineage: Lineage, subject: Subject, session: ic.Session) -> bool:
    """Erase the sessions from a session's version, and say whether that changed it."""
    sweeping.touch(session)
    draft = Draft(lineage.location, session.store)
    erasing.erase(draft, subject, subject.names_in(session.snapshot_id))
    return draft.finish()


def _notes(lineage: Lineage, subject: Subject, commit: Commit) -> dict[str, Any]:
    models, variables = subject.voided(lineage.snapshot(commit.id))
    return {
        "was": [commit.id, *commit.notes.get("was", [])],
        "time": commit.time.isoformat(),
        "removed": commit.notes.get("removed", 0) + len(subject.names_in(commit.id)),
        "voided": sorted({*commit.notes.get("voided", []), *models, *variables}),
    }


def _check(location: Location, replacements: dict[str, str]) -> None:
    """Make sure that only the erased versions can be reached, and that no other file is left."""
    repository = location.repository()
    tags = references.tags(location, repository)
    if stuck := [tag for tag, version in replacements.items() if tags.get(tag) != version]:
        raise StoreError(f"the tag {stuck[0]!r} was not replaced")
    named = {*map(repository.lookup_tag, repository.list_tags())}
    named |= {*map(repository.lookup_branch, repository.list_branches())}
    reached = {
        entry.id for each in named for entry in repository.ancestry(snapshot_id=each) if entry.parent_id
    }
    if reached - {repository.lookup_branch(BRANCH), *tags.values()}:
        raise StoreError("earlier versions are still there")
    if left := sweeping.garbage(location):
        raise StoreError(f"{left:,} bytes could not be deleted, or another process is still writing")
