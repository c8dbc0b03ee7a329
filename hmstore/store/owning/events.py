"""State the facts that are events. Each is known by its person, times and label, and has a count."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from hmstore.phrases import first_of
from hmstore.store.commits import intervals
from hmstore.store.commits.draft import Draft
from hmstore.store.owning import arranging, claims
from hmstore.store.owning.claims import Facts, Ledger, Tally
from hmstore.store.owning.twins import overlapping, twins
from hmstore.store.storage import layout
from hmstore.store.storage.layout import Interval

NAME = "events"

#: Tier by tier, the labels, starts and ends with which format 1 may hold a coding file's events.
Former = Sequence[Iterable[tuple[str, float, float]]]


def state(
    draft: Draft,
    ledgers: Mapping[int, Ledger],
    owner: str,
    table: pd.DataFrame | None,
    former: Mapping[int, Former],
) -> Tally:
    """Make a table all the events that an owner gives to the sessions of the ledgers."""
    given = {} if table is None else intervals.parse_events(draft, table)
    tally, changed = Tally(), {}
    for (row, ledger), record in zip(
        ledgers.items(), draft.records(layout.EVENTS, list(ledgers)), strict=True
    ):
        old, new = record or [], given.get(row, [])
        kept = old
        if ledger.complete:
            new = _as_the_users(new, old, ledger, tally)
        else:
            stated = ledger.claimed(NAME) | _counted(new)
            kept = _less_misread(_less_corrected(old, new, ledger), stated, former.get(row, []))
        result = ledger.restate(owner, NAME, _counted(new), _counted(kept), tally)
        listed = _listed(result, [*old, *new], order=_keys(new))
        if listed != old:
            changed[row] = listed
    intervals.put_events(draft, changed)
    return tally


def of_user(draft: Draft, row: int, ledger: Ledger) -> list[Interval]:
    claimed = ledger.claimed(NAME)
    return [event for event in draft.records(layout.EVENTS, [row])[0] or [] if _key(event) not in claimed]


def set_users(draft: Draft, table: pd.DataFrame, rows: Iterable[int] = ()) -> list[str]:
    """Replace the user's events in the sessions of a table and in `rows`. Those of other owners stay.

    Return the labels under which some stay that the table leaves out, since it may be meant to correct them.
    """
    beside: set[str] = set()
    given: dict[int, list[Interval]] = {int(row): [] for row in rows}
    given |= intervals.parse_events(draft, table)
    ledgers = dict(zip(given, claims.read(draft, list(given)), strict=True))
    for (row, ledger), old in zip(ledgers.items(), draft.records(layout.EVENTS, list(given)), strict=True):
        claimed, own = ledger.claimed(NAME), _counted(given[row])
        ledger.cover(NAME, {key: own[key] for key in ledger.covered.get(NAME, {}) if key in own})
        theirs = [event for event in old or [] if _key(event) in claimed]
        taken, labels = _counted(theirs), {event[3] for event in given[row]}
        beside.update(event[3] for event in theirs if event[3] in labels and _key(event) not in own)
        given[row] = theirs + [event for event in given[row] if _key(event) not in taken]
    intervals.put_events(draft, given)
    claims.write(draft, {row: ledger for row, ledger in ledgers.items() if ledger.claims})
    return sorted(beside)


def kept_beside(labels: list[str]) -> str:
    """What to say of the labels that `set_users` returns."""
    return (
        f"A catalog gives these sessions other events labelled {first_of(labels, 6)}. They stay, and count "
        "together with yours. To correct them, edit the catalog's table of events and ingest it again."
    )


def _as_the_users(new: list[Interval], old: list[Interval], ledger: Ledger, tally: Tally) -> list[Interval]:
    """An event of the user's that comes back in an exported file is not a second one."""
    claimed, covered = ledger.claimed(NAME), ledger.covered.get(NAME, {})
    users = [event for event in old if _key(event) not in claimed or _key(event) in covered]
    found = twins(new, users)
    if users:
        fresh = [
            event for event, twin in zip(new, found, strict=True) if not twin and _key(event) not in claimed
        ]
        tally.doubled += len(overlapping(fresh, users))
    return [twin or event for event, twin in zip(new, found, strict=True)]


def _less_corrected(old: list[Interval], new: list[Interval], ledger: Ledger) -> list[Interval]:
    """Format 1 has no owners, so there an event is stated anew by one of its label that overlaps it."""
    claimed, stated = ledger.claimed(NAME), _counted(new)
    fresh = [event for event in new if _key(event) not in claimed]
    unowned = [e for e in old if e[2] is not None and _key(e) not in stated and _key(e) not in claimed]
    corrected = _counted(overlapping(unowned, fresh))
    return [event for event in old if _key(event) not in corrected]


def _less_misread(old: list[Interval], stated: Facts, former: Former) -> list[Interval]:
    """Format 1 holds a coding file's events as they were read then: elsewhere, or as someone else's.

    A part of a subdivision had the times of the whole.
    """
    spans: dict[str, list[tuple[float, float]]] = {}
    for label, start, end in itertools.chain(*former):
        spans.setdefault(label, []).append((start, end))
    wholes = set(itertools.chain(*spans.values()))

    def is_misread(event: Interval) -> bool:
        _, start, end, label = event
        if _key(event) in stated or (start, end) not in wholes:
            return False
        return any(start <= first and last <= end for first, last in spans.get(label, []))

    return [event for event in old if not is_misread(event)]


def _key(event: Interval) -> str:
    return claims.key_of(event)


def _keys(events: list[Interval]) -> list[str]:
    return [_key(event) for event in events]


def _counted(events: list[Interval]) -> Facts:
    return dict(Counter(_keys(events)))


def _listed(counts: Facts, known: list[Interval], order: list[str]) -> list[Interval]:
    events = {_key(event): event for event in known}
    keys = arranging.in_order([key for key in events if key in counts], order)
    return [events[key] for key in keys for _ in range(counts[key])]
