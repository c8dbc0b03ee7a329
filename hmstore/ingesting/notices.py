"""What ingest says about the changes that it makes."""

from collections.abc import Mapping

from hmstore import phrases, schema
from hmstore.ingesting import mark_notices
from hmstore.ingesting.following import Following
from hmstore.ingesting.job import Job
from hmstore.ingesting.origin import Origin, Recipe
from hmstore.store import Store, kept_apart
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


def of_sessions(following: Following) -> list[str]:
    """What a catalog has withdrawn or renamed, and whatever else in following it may come as a surprise."""
    matching, tallies = following.matching, following.tallies
    recasts = [f"{name}: {_arrows(recast.faces)}" for name, recast in following.recasts.items()]
    taken = [f"{name} is in {stored}" for name, stored in matching.taken.items()]
    twins = [f"{name} as {stored}" for name, stored in matching.twins.items()]
    said = {
        "Withdrew {}, which the catalog no longer lists. The history keeps them with their exclusions, so "
        "putting the rows back costs nothing.": matching.withdraw,
        "Renamed {}, known by the recordings.": [f"{old} to {new}" for old, new in matching.rename.items()],
        "Brought back {} from the history.": list(matching.restore),
        "Gave the faces in {} other names, without tracking. Exclusions have followed their faces, so "
        "correct any file of them that you keep.": recasts,
        "The new seats in {} say what a swap has said, so everyone is served as before. That swap is lifted, "
        "and if it left some time out, that time is swapped in its place.": following.unswapped,
        "The store keeps {}, which this catalog does not list and has not supplied. To withdraw them, list "
        "them for one ingest; `hmstore remove` erases them.": matching.unlisted,
        "Left {} alone: a catalog's session has the recording already. Make changes in that catalog.": taken,
        "Kept values or events of {} that only another catalog states. To withdraw them, delete them "
        "there and ingest that, then this.": following.mixed,
        "Another catalog has the same recordings as {}. Both are stored, each with its own marks.": twins,
    }
    messages = [text.format(_listed(names)) for text, names in said.items() if names]
    if withdrawn := _amounts({name: tally.withdrawn for name, tally in tallies.items()}):
        messages.append(f"Withdrew what the catalog no longer states: {withdrawn}. The history keeps it.")
    if covered := _amounts({name: tally.covered for name, tally in tallies.items()}):
        messages.append(f"The catalog now states what you had written otherwise, and holds: {covered}.")
    if doubled := _amounts({name: tally.doubled for name, tally in tallies.items()}):
        messages.append(
            f"Events that you have set overlap {doubled} of the catalog's, of the same person and label, and "
            "both count. If the catalog corrects yours, leave those out of `set_events` or the review."
        )
    stated = following.statement([job.name for job in following.due]).variables.get(schema.GROUP.name)
    arriving = set() if stated is None else set(stated.values)
    if apart := {group: name for group, name in following.groups.items() if name in arriving}:
        messages.append(kept_apart(apart))
    return messages


def of_updates(following: Following, done: list[Job]) -> list[str]:
    """What a run has added or brought up to date."""
    stored = [job for job in done if job.name in following.matching.origins]
    said = {
        "Added {}.": [job.name for job in done if job.name not in following.matching.origins],
        "Tracked or read {} again.": [job.name for job in stored if not job.is_tracked],
        "Updated the ratings of {}.": [job.name for job in stored if not job.is_rated],
        "Kept scores or events of {} that the catalog does not state. An earlier hmstore stored them, so "
        "they count as yours. If they are outdated, list them in the catalog for one ingest.": following.kept,
    }
    messages = [text.format(_listed(names)) for text, names in said.items() if names]
    if updated := _amounts({name: tally.added + tally.changed for name, tally in following.tallies.items()}):
        messages.append(f"Updated {updated}.")
    if following.dropped:
        messages.append(f"Dropped {', '.join(following.dropped)}: no session has events any more.")
    if following.settings:
        messages.append(f"Updated the study's settings: {', '.join(following.settings)}.")
    return messages


def merged(other: Store) -> str:
    return f"Merged {_listed(other.sessions)}."


def changes(before: Store, after: Store, tracked: list[Job]) -> list[str]:
    """What tracking has done to the user's marks and columns, and which old tracks it has left."""
    return [*_moved_marks(before, after, tracked), *_renamed_columns(before, after), *_old_tracks(after)]


def _moved_marks(before: Store, after: Store, tracked: list[Job]) -> list[str]:
    if not tracked:
        return []
    old, new = ({*store.exclusions.fillna("").itertuples(index=False)} for store in (before, after))
    names = sorted({mark.session for mark in old ^ new} & {job.name for job in tracked})
    records = after.origins() if names else {}
    waiting = [name for name in names if Origin.of(records[name]).parked]
    said = {
        "In {} the new track gives the faces other names or times. Exclusions have followed their faces, so "
        "correct any file of them that you keep. Check them with `hmstore review`.": names,
        "Some exclusions in {} are on a face or a moment that is no longer tracked. They return if it "
        "does.": waiting,
    } | mark_notices.of_new_tracks(before, after, [job.name for job in tracked])
    return [text.format(_listed(sessions)) for text, sessions in said.items() if sessions]


def _arrows(names: Mapping[str, str]) -> str:
    return phrases.joined([f"{old} to {new}" for old, new in names.items()])


def _amounts(counts: Mapping[str, int]) -> str:
    parts = [
        phrases.counted(count, "event")
        if name == "events"
        else f"{phrases.counted(count, 'value')} of `{name}`"
        for name, count in counts.items()
        if count
    ]
    return phrases.joined(parts) if parts else ""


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
