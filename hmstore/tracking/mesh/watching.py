"""From a video's frames to the trail of every head in them."""

import functools
from collections.abc import Iterator

from hmstore.tracking import video
from hmstore.tracking.mesh.networks import Networks
from hmstore.tracking.mesh.scene import Scene
from hmstore.tracking.mesh.trail import Trail

_networks = functools.cache(Networks)


def watch(first: video.Frame, rest: Iterator[video.Frame], expected: int) -> tuple[list[float], list[Trail]]:
    """The frames' times, and the trails. Searches are eager while fewer than `expected` heads are held."""
    scene = Scene(_networks(), first, expected)
    for frame in rest:
        scene.add(frame)
    return scene.time, scene.finish()
