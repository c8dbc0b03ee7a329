"""Stage scenes for the tracker: heads cut from the truth videos, pasted where a test wants them."""

import functools
import itertools

import av
import cv2
import numpy as np

FPS, SECONDS = 15, 10
TIME = np.arange(FPS * SECONDS) / FPS
PAIR = {"left": "left", "right": "right"}


@functools.cache
def _heads(shared, video):
    """Both heads during the free motion, as tiles that are centred on the resting face."""
    with av.open(str(shared / "data" / "truth" / f"{video}.mp4")) as container:
        frames = itertools.islice(container.decode(video=0), 400, 400 + 2 * len(TIME), 2)
        both = [frame.to_ndarray(format="rgb24")[110:330].copy() for frame in frames]
    return {"left": [tile[:, 91:261] for tile in both], "right": [tile[:, 443:613] for tile in both]}


def path_of(*knots):
    """A value in every frame, from pairs of (seconds, value)."""
    return np.interp(TIME, *zip(*knots, strict=True))


class Actor:
    """The face `who`, such as "a left", at x and y. `away` gives spans of seconds out of view."""

    def __init__(self, who, x, *, y=220, size=1.0, away=(), frozen=False):
        self.video, self.side = who.split()
        self.x, self.y = (np.broadcast_to(value, TIME.shape).astype(float) for value in (x, y))
        self.size, self.frozen = size, frozen
        for start, end in away:
            self.x[(start <= TIME) & (end > TIME)] = np.nan

    def paste(self, shared, picture, n):
        if np.isfinite(self.x[n]):
            tile = _heads(shared, self.video)[self.side][0 if self.frozen else n]
            place = np.array([[1, 0, -85], [0, 1, -110]]) * self.size + [[0, 0, self.x[n]], [0, 0, self.y[n]]]
            cv2.warpAffine(tile, place, picture.shape[1::-1], picture, borderMode=cv2.BORDER_TRANSPARENT)


def stage(shared, path, *actors, size=(704, 400), over=None):
    """Write a video of the actors, each in front of those before. `over(picture, n)` may draw on top."""

    def pictures():
        noise = np.random.default_rng(0).integers(0, 5, (7, size[1], size[0], 1), np.uint8).repeat(3, axis=3)
        for n in range(len(TIME)):
            picture = np.full((size[1], size[0], 3), 170, np.uint8)
            for actor in actors:
                actor.paste(shared, picture, n)
            if over:
                over(picture, n)
            yield cv2.add(picture, noise[n % 7])

    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "ultrafast", "crf": "20", "threads": "1"})
        stream.width, stream.height = size
        for picture in pictures():
            planar = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planar, "yuv420p")))
        container.mux(stream.encode())
    return path


def assert_follows(person, x, least):
    """The track is never anywhere but at `x`, which is NaN when the actor is away, and has enough frames."""
    centre = person.box.sel(edge=["left", "right"]).mean("edge").values
    truth = x[np.rint(person.time.values * FPS).astype(int)]
    seen = np.isfinite(centre)
    assert list(person.time.values[seen & ~(abs(centre - truth) < 45)]) == []
    assert not (person.motion.notnull().any("axis").values & ~seen).any()
    assert person.motion.notnull().all("axis").sum() >= least * np.isfinite(truth).sum()
