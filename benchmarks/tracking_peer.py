"""Run the peer tracker in its own environment: HMSTORE_PEER_PYTHON, or `.peer/`, which is made if absent.

As a script, this is the peer's side: it reads a video's path per line and answers with a line of JSON.
"""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import time
import venv
from collections.abc import Callable, Iterator
from pathlib import Path

import harness  # noqa: F401  (puts the baseline on the path)
import numpy as np


def _python() -> str:
    if given := os.environ.get("HMSTORE_PEER_PYTHON"):
        return given
    folder = Path(__file__).resolve().parents[1] / ".peer"
    python = str(folder / ("Scripts" if os.name == "nt" else "bin") / "python")
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "mediapipe==0.10.21", "av"], check=True)
        (folder / "ready").touch()
    return python


@contextlib.contextmanager
def peer() -> Iterator[Callable[[Path], dict]]:
    """A function from a video to the peer's CPU `seconds`, and its `pose` and `centre` per side and frame."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([_python(), "-B", __file__], text=True, **pipes) as process:

        def run(path: Path) -> dict:
            print(json.dumps(str(path)), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise SystemExit(f"The peer failed. Run {_python()} {__file__} to see why.")
            return {name: np.array(values)[()] for name, values in json.loads(answer).items()}

        yield run


def _answer(path: Path) -> dict:
    """Faces go to the half of the picture that they are in, so that one face alone counts too."""
    import av
    from peer import meshes, pose

    start = time.process_time()
    frames = meshes(path)
    seconds = time.process_time() - start
    with av.open(str(path)) as container:
        middle = container.streams.video[0].width / 2
    poses, centres = np.full((2, len(frames), 3), np.nan), np.full((2, len(frames), 2), np.nan)
    for side in 0, 1:
        faces = [[face for face in frame if (face[:, 0].mean() > middle) == side][:1] for frame in frames]
        if seen := [n for n, face in enumerate(faces) if face]:
            poses[side] = pose([2 * face for face in faces], side)
            mesh = np.array([faces[n][0] for n in seen])
            width = np.median(np.linalg.norm(mesh[:, 234] - mesh[:, 454], axis=1))
            centres[side, seen] = mesh.mean(axis=1)[:, :2] / width
    counts = [len(frame) for frame in frames]
    return {"seconds": seconds, "faces": counts, "pose": poses.tolist(), "centre": centres.tolist()}


if __name__ == "__main__":
    import peer as _  # noqa: F401  (its import is not timed, and a fault shows at once)

    for line in sys.stdin:
        print(json.dumps(_answer(Path(json.loads(line)))), flush=True)
