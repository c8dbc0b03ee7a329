"""The review page: a folder that opens from disk, to watch the tracking and reject what is bad."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hmstore import markup, parallel
from hmstore.analyses import screening
from hmstore.errors import InputError
from hmstore.privacy import pathless, shown_name
from hmstore.review import packing, proxies
from hmstore.review.gallery import gallery
from hmstore.store import Store

WARNING = "This folder shows faces. Keep it as private as the videos."

_NOTICE = "SHOWS-FACES.txt"
_LISTED = 3
_OURS = re.compile(r"[0-9a-f]{20}\.(js|mp4|part)")


@dataclass(frozen=True)
class _PlannedSession:
    name: str
    #: A selection of this session alone.
    store: Store
    cameras: list[proxies.Camera]
    #: What is known of each person before the tracks are read.
    people: list[dict[str, Any]]


def write_review(
    store: Store,
    folder: str | os.PathLike[str],
    *,
    sessions: Sequence[str] | None = None,
    worst: int | None = None,
) -> Path:
    """Write the review page for all sessions, for those named, or for so many of the worst. Gives its path.

    The folder shows faces. Writing to it again keeps the videos that are still needed and deletes the rest.
    """
    if worst is not None and worst < 1:
        raise InputError(f"worst is the number of sessions to review, 1 or more, not {worst}.")
    folder, chosen = Path(folder), store.select() if sessions is None else store.select(session=sessions)
    quality = screening.screen(chosen)
    # Someone who is rejected already needs no second look, however little is left of them.
    ranked = quality.sort_values("excluded", key=lambda share: share == 1, kind="stable")
    planned = _plan(chosen, quality, list(ranked["session"].unique()[:worst]))
    _prepare(folder)
    write = partial(_write_session, folder=folder.absolute())
    entries = parallel.run(write, planned, progress="Copying videos")
    _tidy(folder, entries)
    (folder / "index.html").write_text(_page(chosen, entries), encoding="utf-8")
    return folder / "index.html"


def _page(store: Store, entries: list[dict[str, Any]]) -> str:
    study = {"id": proxies.digest(store.location), "fps": store.fps, "spouses": store.spouses}
    return markup.render(
        "hmstore.review",
        title=shown_name(store.attrs) or Path(store.location).stem,
        simulated=store.attrs.get("simulated", False),
        warning=WARNING,
        study=study | {"sessions": entries},
        gallery=gallery(store, entries),
    )


def _prepare(folder: Path) -> None:
    try:
        if (folder / "index.html").exists() and not (folder / _NOTICE).exists():
            raise InputError(f'"{folder}" holds an index.html that is not a review. Choose another folder.')
        (folder / "data").mkdir(parents=True, exist_ok=True)
        (folder / _NOTICE).write_text(f"{WARNING}\nOpen index.html in a browser.\n", encoding="utf-8")
    except OSError as error:
        raise InputError(
            f'The review cannot be written to "{folder}": {error.strerror}. Choose another folder.'
        ) from error


def _plan(store: Store, quality: screening.QualityTable, names: list[str]) -> list[_PlannedSession]:
    origins, exclusions = store.origins(), screening.exclusions(store)
    doubts: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for doubt in quality.doubts[quality.doubts["session"].isin(names)].to_dict("records"):
        doubts.setdefault((doubt.pop("session"), doubt.pop("spouse")), []).append(doubt)
    people: dict[str, list[dict[str, Any]]] = {}
    for row in sorted(quality.itertuples(), key=lambda row: store.spouses.index(row.spouse)):
        excluded = [span for who, *span in exclusions.get(row.session, []) if who in ("", row.spouse)]
        people.setdefault(row.session, []).append(
            {
                "spouse": row.spouse,
                "coverage": row.coverage,
                "flags": row.flags,
                "doubts": doubts.get((row.session, row.spouse), []),
                "excluded": excluded,
            }
        )
    cameras = {name: proxies.cameras(name, origins.get(name, {}).get("recordings", [])) for name in names}
    return [_PlannedSession(name, store.select(session=name), cameras[name], people[name]) for name in names]


def _write_session(session: _PlannedSession, folder: Path) -> dict[str, Any]:
    """Write a session's videos and its script, and give its entry in the page's list."""
    store = session.store
    if not (folder / _NOTICE).exists():
        raise InputError(f'A dask worker cannot see "{folder}". Choose a folder that every worker shares.')
    duration = int(store["n_frames"].item()) / store.fps
    views, problem = _views(session.cameras, folder, duration)
    traced = screening.signals(store)
    drawn = [name for name in ("box", "landmarks") if views and name in store and name not in traced]
    arrays = [store[name].compute() for name in (*traced, *drawn)]
    packed = packing.packed_people(arrays, traced, store.fps)
    people = [person | packed[person["spouse"]] for person in session.people]
    content = {
        "name": session.name,
        "duration": duration,
        "views": views,
        "problem": problem,
        "people": people,
    }
    script = f"data/{proxies.digest(session.name)}.js"
    (folder / script).write_text(f"sessionLoaded({json.dumps(content)});\n", encoding="ascii")
    flags = dict.fromkeys(flag for person in people for flag in person["flags"].split(", ") if flag)
    return {
        "name": session.name,
        "data": script,
        "views": views,
        "coverage": _coverage(people),
        "flags": ", ".join(flags),
        "doubts": sum(len(person["doubts"]) for person in people),
    }


def _coverage(people: list[dict[str, Any]]) -> str:
    """Each person's share of tracked frames, or the range of those if a line would not hold them."""
    shares = [int(100 * person["coverage"] + 1e-6) for person in people]
    if len(shares) <= _LISTED:
        return " / ".join(f"{share}%" for share in shares)
    spread = f"{min(shares)} to {max(shares)}" if min(shares) < max(shares) else shares[0]
    return f"{len(shares)} people, {spread}%"


def _views(cameras: list[proxies.Camera], folder: Path, duration: float) -> tuple[list[dict[str, Any]], str]:
    """The videos that could be copied, and why any could not."""
    views, problem = [], "" if cameras else "The store names no video for this session."
    for camera in cameras:
        try:
            views.append(proxies.write_proxy(camera, folder, duration))
        except InputError as error:
            problem = f"No video. {pathless(error)} If the videos have moved, ingest them again from there."
    return views, problem


def _tidy(folder: Path, entries: list[dict[str, Any]]) -> None:
    """Delete what an earlier review left, which may show people who have since withdrawn."""
    needed = {entry["data"] for entry in entries} | {
        view["file"] for entry in entries for view in entry["views"]
    }
    for file in (folder / "data").iterdir():
        if _OURS.fullmatch(file.name) and f"data/{file.name}" not in needed:
            file.unlink()
