"""The `mesh` tracker beside MediaPipe's Face Mesh, in CPU time on one core, decoding included."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import SHARED, Row, timed
from tracking_accuracy import edited
from tracking_peer import peer

from hmstore.tracking import track, video

PAIR = {"left": "left", "right": "right"}
PEER = "MediaPipe Face Mesh"


def rows(scale: float) -> Iterator[Row]:
    truth, families = (sorted((SHARED / "data" / name).glob("*.mp4")) for name in ("truth", "families"))
    # Loading the networks and the compiled loops is paid once per worker, as the peer's import is.
    track(SHARED / "data" / "clips" / "one_face.mp4", {"solo": None})
    with peer() as run_peer:
        for kind, videos, target in ("rendered", truth, 4), ("real", families, 2.5):
            count = max(round(scale * len(videos)), 1)
            # Video by video, so that a change in the machine's load falls on both alike.
            times = [_times(videos[n % len(videos)], run_peer) for n in range(count)]
            frames, ours, theirs, decoding = map(sum, zip(*times, strict=True))
            note = f"{1000 * ours / frames:.2f} ms a frame, of which {1000 * decoding / frames:.2f} to decode"
            yield Row(f"track two people in {frames:,} {kind} frames", ours, PEER, theirs, target, note)
    with tempfile.TemporaryDirectory() as folder:
        yield _four_people(truth[0], Path(folder))


def _four_people(source: Path, folder: Path) -> Row:
    two = edited(source, folder / "two.mp4", np.asarray)
    four = edited(source, folder / "four.mp4", lambda picture: np.vstack([picture, picture]))
    seats = {f"person{number}": number for number in range(1, 5)}
    times = timed(lambda: track(four, seats), repeat=3), timed(lambda: track(two, PAIR), repeat=3)
    return Row("track four people", times[0], "two people", times[1], 0.5, "in twice the pixels")


def _times(path: Path, run_peer) -> tuple[int, float, float, float]:
    theirs = run_peer(path)
    ours = timed(lambda: track(path, PAIR))
    return len(theirs["pose"][0]), ours, theirs["seconds"], timed(lambda: all(video.frames(path)))
