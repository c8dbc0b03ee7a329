"""Quality, the report and the review page."""

from __future__ import annotations

import contextlib
import io
import json
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import xarray as xr
from harness import SHARED, Row, timed

import hmstore as hm
from hmstore import parallel

_PEER_SESSIONS = 40


def plain_quality(data: xr.Dataset) -> pd.DataFrame:
    """Coverage, longest gap, noise and jumps as a researcher would write them, with pandas."""
    rows = []
    for session in data["session"].values:
        one = data.sel(session=session).compute()
        for spouse in one["spouse"].values:
            own = one.sel(spouse=spouse).isel(frame=slice(int(one["n_frames"])))
            motion, turning = own["motion"].to_pandas(), own["pose"].to_pandas().diff() * 30
            lost = motion.isna().all(axis=1)
            jumps = [
                ((speed - speed.rolling(7, center=True, min_periods=1).median()).abs() > limit).any(axis=1)
                for speed, limit in [(motion, 4), (turning, 300)]
            ]
            noise = motion.diff().diff().diff().diff().abs().stack().median()
            gap = lost.groupby((~lost).cumsum()).sum().max()
            rows.append((session, spouse, 1 - lost.mean(), gap, noise, (jumps[0] | jumps[1]).sum()))
    return pd.DataFrame(rows).sort_values(2)


def corpus_rows(folder: Path, scale: float) -> Iterator[Row]:
    sessions, store = round(574 * scale), hm.create(folder / "corpus.hm")
    for first in range(0, sessions, 64):
        store.write(hm.catalogs.simulate_couples(min(64, sessions - first), first=first))
    part = store.select(session=store.sessions[:_PEER_SESSIONS])
    exported = xr.open_zarr(part.export(folder / "part.zarr"), chunks=None)
    hm.report.write_report(part, folder / "warm.html")
    yield Row(
        f"quality of {sessions} sessions, with its tests",
        timed(lambda: hm.analyses.quality(store)),
        "pandas loop, without swaps or tests",
        timed(lambda: plain_quality(exported)) * sessions / _PEER_SESSIONS,
        2,
        f"peer extrapolated from {_PEER_SESSIONS} sessions",
    )
    seconds = timed(lambda: hm.report.write_report(store, folder / "report.html"))
    size = (folder / "report.html").stat().st_size / 1e6
    yield Row(f"report of {sessions} sessions, without analyses", seconds, note=f"{size:.1f} MB")
    yield from served_rows(store)


def served_rows(store: hm.Store) -> Iterator[Row]:
    def first_page() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            servers.append(running.enter_context(hm.review.serve(store, browser=False)))
        direct.open(servers[-1].url).read()

    def save() -> None:
        change = {"session": store.sessions[0], "start": len(store.exclusions)}
        direct.open(f"{servers[-1].url}marks", json.dumps({"changes": [change]}).encode()).read()

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    servers: list[hm.review.Server] = []
    with contextlib.ExitStack() as running:
        yield Row(f"served review of {len(store.sessions)} sessions, to its page", timed(first_page))
        yield Row("saving a mark there", timed(save))


def review_row(folder: Path, videos: list[Path], tracker: str) -> Row:
    source = folder / f"{videos[0].parent.name}-{tracker}"
    source.mkdir()
    lines = [f"s{n},{side},{video},{side}" for n, video in enumerate(videos) for side in ("left", "right")]
    (source / "recordings.csv").write_text("\n".join(["session,spouse,file,position", *lines]))
    tracking = timed(lambda: hm.ingest(source, source / "s.hm", tracker=tracker, workers=1))
    store = hm.open(source / "s.hm")
    hm.derive(store)
    seconds = timed(lambda: hm.report.write_review(store, source / "review"))
    task = f"review of {len(videos)} {videos[0].parent.name} videos"
    return Row(task, seconds, f"ingest with {tracker}", tracking, 0.5, "may take twice the tracking")


def rows(scale: float) -> Iterator[Row]:
    truth, families = (sorted((SHARED / "data" / name).glob("*.mp4")) for name in ("truth", "families"))
    count = max(1, round(3 * scale))
    with tempfile.TemporaryDirectory() as name, parallel.using(workers=1):
        yield from corpus_rows(Path(name), scale)
        for videos, tracker in [(truth, "mesh"), (truth, "corners"), (families[::4], "mesh")] * bool(truth):
            yield review_row(Path(name), (videos * count)[:count], tracker)
