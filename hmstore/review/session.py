"""What the page shows of one session. It is as tracked, so that no mark changes it."""

from pathlib import Path
from typing import Any

from hmstore.analyses import screening
from hmstore.errors import InputError
from hmstore.privacy import pathless
from hmstore.review import packing, proxies
from hmstore.review.events import events
from hmstore.store import Store

#: Each person's coverage, flags and doubts in one session.
Findings = dict[str, dict[str, Any]]


def videos(store: Store) -> tuple[list[proxies.Proxy], str]:
    """The videos of a selection of one session, and why any is missing."""
    (name,) = store.sessions
    cameras = proxies.cameras(name, store.origins())
    found, problem = [], "" if cameras else "The store names no video for this session."
    for camera in cameras:
        try:
            found.append(proxies.Proxy.of(camera, _duration(store)))
        except InputError as error:
            problem = no_video(error, camera)
    return found, problem


def no_video(error: InputError, camera: proxies.Camera) -> str:
    message = str(error)
    for _, file in camera.files:
        message = message.replace(f'"{Path(file).parent}"', "its folder")
    return f"No video. {pathless(message)} If the videos have moved, ingest them again from there."


def content(
    store: Store, shown: list[proxies.Proxy], problem: str, packed: list[dict[str, Any]]
) -> dict[str, Any]:
    """The argument of the page's `sessionLoaded`, for a selection of one session."""
    return {
        "name": store.sessions[0],
        "duration": _duration(store),
        "views": [proxy.view for proxy in shown],
        "problem": problem,
        "people": packed,
        "events": events(store, _duration(store)),
    }


def _duration(store: Store) -> float:
    return int(store["n_frames"].item()) / store.fps


def findings(store: Store) -> dict[str, Findings]:
    """By session, what screening finds in a store as it was tracked."""
    quality, spouses = screening.screen(store.as_tracked()), store.spouses
    found: dict[str, Findings] = {name: {} for name in store.sessions}
    for row in sorted(quality.itertuples(), key=lambda row: spouses.index(row.spouse)):
        found[row.session][row.spouse] = {"coverage": row.coverage, "flags": row.flags, "doubts": []}
    for doubt in quality.doubts.to_dict("records"):
        found[doubt.pop("session")][doubt.pop("spouse")]["doubts"].append(doubt)
    return found


def people(store: Store, found: Findings, *, drawn: bool) -> list[dict[str, Any]]:
    """Each person's findings and traces, and with `drawn` what is laid over the video."""
    tracked = store.as_tracked()
    traced = screening.signals(tracked)
    overlay = [name for name in ("box", "landmarks") if drawn and name in tracked and name not in traced]
    arrays = [tracked[name].compute() for name in (*traced, *overlay)]
    packed = packing.packed_people(arrays, traced, tracked.fps)
    return [{"spouse": spouse, **own, **packed[spouse]} for spouse, own in found.items()]
