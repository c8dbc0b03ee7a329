"""The commits that a store has had, and their tags."""

import datetime

import icechunk as ic

from hmstore.errors import InputError
from hmstore.store.storage.layout import unknown
from hmstore.store.storage.location import BRANCH


def commits(repository: ic.Repository, version: str) -> list[tuple[str, datetime.datetime, str, str]]:
    """The id, time, message and tags of a commit and of those before it, less Icechunk's own first one."""
    tags = {tag: repository.lookup_tag(tag) for tag in sorted(repository.list_tags())}
    return [
        (entry.id, entry.written_at, entry.message, ", ".join(tag for tag in tags if tags[tag] == entry.id))
        for entry in repository.ancestry(snapshot_id=version)
        if entry.parent_id is not None
    ]


def tag(repository: ic.Repository, name: str) -> None:
    try:
        repository.create_tag(name, repository.lookup_branch(BRANCH))
    except ic.IcechunkError as error:
        raise InputError(f"The tag {name!r} is or was in use, or holds a slash. Choose another.") from error


def find(repository: ic.Repository, version: str) -> str:
    """The id of the commit that a tag or a version names."""
    tags = sorted(repository.list_tags())
    if version in tags:
        return repository.lookup_tag(version)
    if version not in [commit_id for commit_id, *_ in commits(repository, repository.lookup_branch(BRANCH))]:
        raise unknown("tag or version", version, tags)
    return version
