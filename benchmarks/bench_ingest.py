"""The `corners` tracker, resampling, and ingest on one worker and on two."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
import xarray as xr
from harness import SHARED, Row, timed

import hmstore as hm
from hmstore import schema

TRUTH = [SHARED / "data" / "truth" / f"{name}.mp4" for name in "abc"]
FRAMES = 720


def rows(scale: float) -> Iterator[Row]:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        schema.recording([0], ["a"], energy=[[0]])  # xarray imports dask.array for its first array.
        yield corners(folder)
        yield resampling(scale)
        yield from workers(folder, scale)


def remuxed(source: Path, target: Path, *, packets: int = FRAMES, loops: int = 1) -> Path:
    """The start of a video, or the whole several times over, without encoding it again."""
    with av.open(str(target), "w") as out:
        for loop in range(loops):
            with av.open(str(source)) as container:
                stream = container.streams.video[0]
                copy = out.streams.video[0] if loop else out.add_stream_from_template(stream)
                for _, packet in zip(range(packets), container.demux(stream), strict=False):
                    packet.pts, packet.dts = (t + loop * stream.duration for t in (packet.pts, packet.dts))
                    packet.stream = copy
                    out.mux(packet)
    return target


def corners(folder: Path) -> Row:
    import literal

    ours = theirs = 0.0
    for path in TRUTH:
        people = {"left": "left", "right": "right"}
        ours += timed(lambda path=path, people=people: hm.tracking.track(path, people, tracker="corners"))
        start = str(remuxed(path, folder / path.name, packets=FRAMES // 12))
        for half in (slice(0, 352), slice(352, None)):
            theirs += 12 * timed(lambda start=start, half=half: literal.track(start, half))
    note = "the peer is timed on the first twelfth of each video"
    return Row("corners, 72 s of two people", ours, "literal.track", theirs, 30, note)


def resampling(scale: float) -> Row:
    """Ten minutes of two people's landmarks from 25 to 30 fps, with a gap every 10 s."""
    seconds = np.arange(round(15_000 * scale)) / 25
    points = np.random.default_rng(0).random((2, len(seconds), 49, 3), np.float32)
    points[:, seconds % 10 > 9] = np.nan
    data = schema.recording(seconds, ["a", "b"], landmarks=points)

    def plain() -> None:
        series, grid = data["landmarks"].swap_dims(frame="time"), np.arange(seconds[-1] * 30) / 30
        for spouse in data["spouse"].values:
            own = series.sel(spouse=spouse)
            present = own.notnull().all(["landmark", "space"])
            runs = own[present].groupby((~present).cumsum()[present])
            parts = [
                r.interp(time=grid[(grid >= float(r.time[0])) & (grid <= float(r.time[-1]))], method="cubic")
                for _, r in runs
            ]
            xr.concat(parts, "time").reindex(time=grid)

    ours = timed(lambda: hm.ops.resample(data, fps=30), repeat=3)
    task = f"resample {seconds[-1] / 60:.0f} min of landmarks"
    return Row(task, ours, "xarray's cubic interp between gaps", timed(plain, repeat=2), 2)


def workers(folder: Path, scale: float) -> Iterator[Row]:
    """Whole commands, by the clock on the wall. Videos of a second each show what start-up alone costs."""
    loops, store = max(1, round(5 * scale)), folder / "study.hm"
    for name, length in {"brief": {"packets": 30}, "long": {"loops": loops}}.items():
        (folder / name).mkdir()
        for number in range(4):
            remuxed(TRUTH[number // 2], folder / name / f"{number}.mp4", **length)

    def ingest(source: str, count: int, *, anew: bool = True) -> float:
        if anew:
            shutil.rmtree(store, ignore_errors=True)
        command = [sys.executable, "-m", "hmstore", "ingest", folder / source, store, f"--workers={count}"]
        return timed(
            lambda: subprocess.run(command, check=True, capture_output=True), clock=time.perf_counter
        )

    ingest("brief", 1)  # Fills numba's cache.
    start_one, start_two, one, two = (ingest(name, count) for name in ("brief", "long") for count in (1, 2))
    task = f"ingest {4 * loops * 24 / 60:.1f} min of video"
    yield Row(f"{task}, two workers", two, "one worker", one, note="wall time of the whole command")
    note = f"less start-up: {start_two:.1f} s for two workers, {start_one:.1f} s for one"
    yield Row(f"{task}, two workers, once started", two - start_two, "one worker", one - start_one, 1.8, note)
    yield Row(f"{task} again", ingest("long", 2, anew=False), note="wall time of the whole command")
