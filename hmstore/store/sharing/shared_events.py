"""The events of an export: which kinds may go, their table, and their part of a Zarr export."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from hmstore import schema
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.store.commits import intervals, reviews
from hmstore.store.commits.draft import Draft
from hmstore.store.queries import labels, tables
from hmstore.store.queries.events import every_kind
from hmstore.store.queries.events import intervals as intervals_of
from hmstore.store.queries.labels import EventKind
from hmstore.store.sharing import contents, people
from hmstore.store.sharing.contents import SharedView
from hmstore.store.sharing.omissions import Omissions
from hmstore.store.sharing.people import Participants
from hmstore.store.storage import layout, verdicts
from hmstore.store.storage.marks import Review


def choose(
    who: Participants, named: Sequence[str], columns: Sequence[str] | None, omitted: Omissions
) -> tuple[SharedView, list[EventKind]]:
    """The kinds of event that may be shared: all, or those of the `named` variables."""
    view = who.view
    holding = ["events", *dict.fromkeys(str(kind.variable) for kind in labels.detected(view.snapshot.layout))]
    if others := [name for name in named if name not in holding]:
        raise InputError(f"`{others[0]}` holds no events. Choose from {', '.join(holding)}.")
    names = list(named)
    if not named:
        readable = view.readable()
        names = [name for name in holding if name in readable or name == "events"]
        for name in [name for name in holding if name not in names]:
            omitted.add("they are out of date", f"`{name}`", advice="Run `hmstore refresh` first.")
    variables = [name for name in names if name != "events"]
    shared = contents.choose(who, variables, named=named, columns=columns, events=True, omitted=omitted)
    kinds = [
        kind
        for kind in every_kind(view)
        if (kind.variable in shared.names if kind.variable else "events" in names)
        and kind.label not in shared.dropped.get("gesture" if kind.variable else "event", ())
    ]
    if not kinds:
        reasons = omitted.messages() or [
            'To detect some, run `hmstore run`, or store.apply(hm.ops.gestures, "pose").'
        ]
        raise InputError(" ".join(["There are no events to export.", *reasons]))
    return shared, kinds


def table(view: SharedView, kinds: list[EventKind]) -> pd.DataFrame:
    """A row for each event, with the catalog's columns. An event of everyone's has only its session's."""
    found, sessions, persons = intervals_of(view, kinds), tables.sessions(view), tables.people(view)
    lengths = found["session"].map(sessions[layout.N_FRAMES]) / view.snapshot.layout.fps
    found["end"] = found["end"].fillna(lengths.clip(lower=found["start"]))
    own = persons[persons.columns.difference(sessions.columns, sort=False)]
    # Beside an event's start and end, `n_frames` would pass for its own length.
    apart = {name: f"{name}_column" for name in found} | {layout.N_FRAMES: "session_frames"}
    found = found.join(sessions.rename(columns=apart), on="session")
    return found.join(own.rename(columns=apart), on=list(schema.PERSON))


def write(draft: Draft, view: SharedView, rows: Array) -> None:
    """Events are written as corrected. The verdicts on shared labels go with them, and name no reviewer."""
    dropped = view.dropped.get("event", set())
    events = [[event for event in listed if event[3] not in dropped] for listed in people.events(view)]
    draft.set_records(layout.EVENTS, rows, events)
    coded, detectable = {event[3] for listed in events for event in listed}, draft.layout.detectable_labels()
    kept = {}
    for n, said in enumerate(verdicts.read(view.snapshot, view.rows)):
        shared = people.shared_in(view, n)
        own = [replace(mark, by="", at="") for mark in said if mark.spouse in shared]
        # Where the export cannot detect its label, a spot check would pass for coding.
        unlisted = verdicts.without_twins(verdicts.added(own), events[n])
        own = [m for m in own if m.label in detectable or (m.label in coded and m.interval not in unlisted)]
        kept[int(rows[n])] = Review(own, log=[])
    reviews.write(draft, kept)
    intervals.relabel(draft)
