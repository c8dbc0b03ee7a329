"""How well each person was tracked in each session, worst first."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops, schema
from hmstore.analyses.screening import inspection
from hmstore.analyses.screening.frames import (
    by_person,
    coded_events,
    exclusions,
    recorded,
    seams,
    selected_times,
    signals,
)
from hmstore.analyses.sources import recording_facts
from hmstore.arguments import public
from hmstore.schema import Array
from hmstore.store import Store, in_intervals

#: Slower sources damp quick movement. The half spares a nominal 20 fps that drops a few frames.
LOW_FRAME_RATE = 19.5
#: In pixels. The tracker has not been tested on smaller faces.
SMALL_FACE = 40
#: In the ranking, each flag weighs as much as this share of missing frames.
FLAG_WEIGHT = 0.1

_PARTS = 200


class QualityTable(pd.DataFrame):  # type: ignore[misc]
    """A row for each person and session, worst first, with further results as attributes."""

    _metadata: ClassVar[list[str]] = [
        "ranking",
        "doubts",
        "timeline",
        "by_event",
        "tests",
        "by_level",
        "notes",
    ]

    #: Each row's share of frames that are `lost` other than by a mark; with its flags, its `concern`.
    ranking: pd.DataFrame
    #: The stretches that deserve a look, in the columns that `store.exclude` takes.
    doubts: pd.DataFrame
    #: Coverage along each session, on (session, spouse, progress).
    timeline: xr.DataArray
    #: Each person's coverage during each event label.
    by_event: pd.DataFrame
    #: Whether missing data go with a condition or an outcome.
    tests: pd.DataFrame
    #: The mean percentage of missing frames at each value of each condition, with its n.
    by_level: pd.DataFrame
    #: Whether tracker versions are mixed, and why a test was not made.
    notes: list[str]


@public
def quality(store: Store, *, group: str = "group", workers: int | None = None) -> QualityTable:
    """A row for each person and session, worst first: coverage, longest gap, face size, noise and flags.

    `.tests` holds the tests of missing data against conditions and outcomes, which treat the sessions of one
    `group` as related, and `.doubts` the stretches that the review page jumps to.
    """
    from hmstore.analyses.screening.missing_data import missing_data_tests

    store = store.select()
    table = screen(store)
    table.loc[table["excluded"] == 1, ["coverage", "pose_coverage"]] = np.nan
    table.tests, table.by_level, untested = missing_data_tests(store, table, table.by_event, group)
    table.notes = store.version_notes() + untested
    return table


def screen(store: Store) -> QualityTable:
    """`quality` without its tests. Someone who is wholly excluded has a coverage of 0 here."""
    store = recorded(store)
    names = [*signals(store), *(["box"] if "box" in store else [])]
    people = store.people()
    rates: dict[str, dict[str, float]] = {}
    for (session, spouse), rate in people.get("source_fps", {}).items():
        if rate > 0:
            rates.setdefault(session, {})[spouse] = rate
    rejected, swapped = exclusions(store), seams(store)
    found = store.map(
        _session,
        *names,
        fps=store.fps,
        rates=rates,
        exclusions=rejected,
        seams=swapped,
        # A session with a swap is judged only as it is served.
        unmasked=_unmasked(store, names, [name for name in rejected if name not in swapped]),
        during=selected_times(store),
        events=coded_events(store),
    )
    rows = pd.DataFrame([row for session in found for row in session]).set_index(list(schema.PERSON))
    rows = rows.reindex(people.index)
    rows.insert(3, "face_width", people.get("face_width", np.nan))
    rows["source_fps"] = people.get("source_fps", np.nan)
    rows["low_frame_rate"] = rows["source_fps"].fillna(store.fps).clip(upper=store.fps) < LOW_FRAME_RATE
    rows["camera_moved"] = recording_facts(store)["camera_moved"]
    return _assembled(_ranked(rows), store.spouses)


def _unmasked(
    store: Store, names: list[str], sessions: list[str]
) -> dict[str, dict[str, inspection.Inspection]]:
    """Some sessions, inspected without their exclusions."""
    if not sessions:
        return {}
    tracked = store.select(session=sessions).as_tracked()
    return dict(zip(tracked.sessions, tracked.map(_inspected, *names, fps=store.fps), strict=True))


def _inspected(*arrays: xr.DataArray, fps: float) -> dict[str, inspection.Inspection]:
    return inspection.inspect(by_person(arrays), fps, {})


def _ranked(rows: pd.DataFrame) -> pd.DataFrame:
    flags = pd.DataFrame(
        {
            "suspected swap": rows["swaps"] > 0,
            "jumps": rows["jumps"] > 0,
            "low frame rate": rows["low_frame_rate"],
            "moving camera": rows["camera_moved"] >= schema.MOVING_CAMERA,
            "small face": rows["face_width"] < SMALL_FACE,
        }
    )
    rows["flags"] = [", ".join(flags.columns[raised]) for raised in flags.to_numpy()]
    concern = rows["lost"] + FLAG_WEIGHT * flags.sum(axis=1)
    rows["concern"] = concern.where(rows["excluded"] < 1)
    return rows.sort_values(["concern", "jumps", "noise"], ascending=False).reset_index()


def _session(
    *arrays: xr.DataArray,
    fps: float,
    rates: dict[str, dict[str, float]],
    exclusions: dict[str, Any],
    seams: dict[str, Any],
    unmasked: dict[str, dict[str, inspection.Inspection]],
    during: dict[str, Any] | None,
    events: dict[str, Any],
) -> list[dict[str, Any]]:
    session, frames = arrays[0].indexes["session"][0], arrays[0].sizes["frame"]
    people = by_person(arrays)
    rows = []
    for spouse, found in inspection.inspect(people, fps, rates.get(session, {})).items():
        scope = np.ones(frames, bool)
        if during is not None:
            scope = in_intervals(during.get(session, []), spouse, frames, fps)
        excluded = in_intervals(exclusions.get(session, []), spouse, frames, fps)
        kept, by_event = scope & ~excluded, {}
        for label, own in events.get(session, {}).items():
            if (span := kept & in_intervals(own, spouse, frames, fps)).any():
                by_event[label] = found.present[span].mean()
        unsettled = found.unsettled(unmasked.get(session, {}).get(spouse, found), excluded)
        seam = in_intervals(seams.get(session, []), spouse, frames, fps)
        # The first step after an exclusion starts in it.
        seam[1:] |= excluded[:-1]
        measures = _measures(unsettled, scope, excluded, seam, fps)
        rows.append({"session": session, "spouse": spouse, **measures, "by_event": by_event})
    return rows


def _measures(
    found: inspection.Inspection, scope: Array, excluded: Array, seam: Array, fps: float
) -> dict[str, Any]:
    expected = scope & ~excluded
    total = max(int(expected.sum()), 1)
    edges = np.arange(_PARTS) * len(scope) // _PARTS
    present, frames = (np.add.reduceat(mask, edges, dtype=np.int32) for mask in (found.present, expected))
    return {
        "coverage": np.count_nonzero(found.present) / total,
        "pose_coverage": found.pose_frames / total,
        "longest_gap": np.diff(ops.runs(expected & ~found.present)).max(initial=0) / fps,
        "noise": found.noise,
        "jumps": len(found.jumps),
        "swaps": len(found.swaps),
        "excluded": np.count_nonzero(scope & excluded) / max(int(scope.sum()), 1),
        "signal": found.signal,
        "doubts": found.doubts(expected & ~seam, fps),
        "lost": 1 - np.count_nonzero(found.present | (expected & seam)) / total,
        "timeline": (present / np.where(frames, frames, np.nan)).astype(np.float32),
    }


def _assembled(rows: pd.DataFrame, spouses: list[str]) -> QualityTable:
    table = QualityTable(rows.drop(columns=["lost", "concern", "doubts", "timeline", "by_event"]))
    table.ranking = rows[["lost", "concern"]]
    doubts = [(row.session, row.spouse, *doubt) for row in rows.itertuples() for doubt in row.doubts]
    table.doubts = pd.DataFrame(doubts, columns=[*schema.PERSON, "start", "end", "reason"])
    events = [(row.session, row.spouse, *item) for row in rows.itertuples() for item in row.by_event.items()]
    table.by_event = pd.DataFrame(events, columns=[*schema.PERSON, "event", "coverage"])
    (row, sessions), column = pd.factorize(rows["session"]), pd.Index(spouses).get_indexer(rows["spouse"])
    timeline = np.full((len(sessions), len(spouses), _PARTS), np.nan, np.float32)
    timeline[row, column] = np.stack(rows["timeline"].tolist())
    progress = (np.arange(_PARTS) + 0.5) / _PARTS
    coords = {"session": sessions.to_numpy(object), "spouse": spouses, "progress": progress}
    table.timeline = xr.DataArray(timeline, coords, list(coords), name="coverage")
    return table
