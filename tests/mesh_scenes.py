"""Stage scenes for the tracker: rendered people, pasted where a test wants them."""

import functools

import av
import cv2
import numpy as np
from known_motion import free_head, with_noise
from portraits import PEOPLE, TILE, tiles

FPS, SECONDS = 15, 10
TIME = np.arange(FPS * SECONDS) / FPS


@functools.cache
def _tiles(who):
    """A person's pictures. Each moves in their own way, and every third one talks."""
    number = list(PEOPLE).index(who)
    return tiles(who, free_head(number, TIME, talking=number % 3 == 2))


def path_of(*knots):
    """A value in every frame, from pairs of (seconds, value)."""
    return np.interp(TIME, *zip(*knots, strict=True))


class Actor:
    """One of `PEOPLE`, at x and y. `away` gives spans of seconds out of view."""

    def __init__(self, who, x, *, y=220, size=1.0, away=(), frozen=False):
        self.who = who
        self.x, self.y = (np.broadcast_to(value, TIME.shape).astype(float) for value in (x, y))
        self.size, self.frozen = size, frozen
        for start, end in away:
            self.x[(start <= TIME) & (end > TIME)] = np.nan

    def paste(self, picture, n):
        if np.isfinite(self.x[n]):
            tile = _tiles(self.who)[0 if self.frozen else n]
            corner = [self.x[n], self.y[n]] - self.size * np.divide(TILE, 2)
            place = np.column_stack([self.size * np.eye(2), corner])
            cv2.warpAffine(tile, place, picture.shape[1::-1], picture, borderMode=cv2.BORDER_TRANSPARENT)


def stage(path, *actors, size=(704, 400), over=None):
    """Write a video of the actors, each in front of those before. `over(picture, n)` may draw on top."""

    def pictures():
        for n in range(len(TIME)):
            picture = np.full((size[1], size[0], 3), 170, np.uint8)
            for actor in actors:
                actor.paste(picture, n)
            if over:
                over(picture, n)
            yield picture

    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "ultrafast", "crf": "20", "threads": "1"})
        stream.width, stream.height = size
        for picture in with_noise(pictures()):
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
