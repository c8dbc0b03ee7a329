"""What ingest says about sessions that were tracked before."""

from hmstore import phrases, schema
from hmstore.ingesting.job import Job
from hmstore.ingesting.origin import Origin, Recipe
from hmstore.store import Store
from hmstore.tracking import TRACKERS

_NAMED = 6


def tracking_again(jobs: list[Job]) -> list[str]:
    """Why sessions of which the user has changed nothing are about to be tracked."""
    names = [job.name for job in jobs if job.videos and _is_superseded(job.previous.recipe)]
    if not names:
        return []
    return [
        f"Tracking {_listed(names)} again, because an earlier version of the tracker made the stored track, "
        "and its numbers do not compare with this version's. The history keeps the old track."
    ]


def changes(before: Store, after: Store, tracked: list[str]) -> list[str]:
    """What a run has done to the user's marks and columns, and which old tracks it has left."""
    return [*_moved_marks(before, after, tracked), *_renamed_columns(before, after), *_old_tracks(after)]


def _moved_marks(before: Store, after: Store, tracked: list[str]) -> list[str]:
    old, new = ({*store.exclusions.fillna("").itertuples(index=False)} for store in (before, after))
    names = sorted({mark.session for mark in old ^ new} & set(tracked))
    if not names:
        return []
    return [
        f"In {_listed(names)} the new track gives the names to other faces. Exclusions have followed their "
        "faces, so correct any file of them that you keep. Check the names with `hmstore review`."
    ]


def _renamed_columns(before: Store, after: Store) -> list[str]:
    def is_users(store: Store, name: str) -> bool:
        return name in store and not schema.is_track_fact(name, store[name].attrs)

    return [
        f"Your column `{name}` is now `{name}_column`, since the tracker records a `{name}` of its own."
        for name in sorted(schema.TRACK_FACTS)
        if is_users(before, name) and not is_users(after, name)
    ]


def _old_tracks(store: Store) -> list[str]:
    names = [name for name, record in store.origins().items() if _is_superseded(Origin.of(record).recipe)]
    if not names:
        return []
    return [
        f"The store keeps the track that an earlier version of the tracker made of {_listed(names)}. Ingest "
        "those videos again, or leave the sessions out: analyses say when versions are mixed."
    ]


def _is_superseded(recipe: Recipe) -> bool:
    return recipe.tracker in TRACKERS and (recipe.tracker_version or 0) < TRACKERS[recipe.tracker].version


def _listed(names: list[str]) -> str:
    return f"{phrases.counted(len(names), 'session')} ({phrases.first_of(names, _NAMED)})"
