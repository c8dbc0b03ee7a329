"""Rendered heads whose movement is known, and the one way in which tests track and ingest rendered video."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

import hmstore as hm
from hmstore.catalogs.demo_video import Head, render_video
from hmstore.tracking import track

PAIR = {"left": "left", "right": "right"}
SOLO = {"solo": None}
# MediaPipe's own Face Mesh finds the portrait 182 pixels from cheek to cheek, where the renderer's unit is
# 166. Its points have their mean 7 pixels below the centre of rotation and, on the relief, 95 before it.
_UNIT, _CENTRE = 166 / 182, np.array([0, 7, -95]) / 182
#: The renderer's `face_width` for a face that is 100 pixels from cheek to cheek.
HUNDRED_PIXELS = round(100 * _UNIT)


def track_rendered(path, people, **options):
    return track(path, people, fov=0, **options)


def ingest_rendered(source, store, **options):
    return hm.ingest(source, store, **{"fov": 0} | options)


def wander(rng, time, spread):
    """Smooth movement that never rests for long, with a column for each standard deviation in `spread`."""
    hertz, sizes = np.array([0.17, 0.5, 1.1]), np.array([1, 0.6, 0.15])
    shape = (len(spread), len(hertz))
    cycles = time[:, None, None] * hertz * rng.uniform(0.8, 1.2, shape) + rng.random(shape)
    return np.sin(2 * np.pi * cycles) @ sizes / np.sqrt(sizes @ sizes / 2) * spread


def free_head(seed, time, *, talking=False):
    """Someone who turns by some 10 degrees a second, and shifts a little."""
    rng = np.random.default_rng(seed)
    pose, shift = wander(rng, time, [4, 5, 2.5]), wander(rng, time, [0.03, 0.02])
    return Head(pose, shift, jaw=speech(rng, time) if talking else None)


def clip(path, people=1, *, frames=90, leave=slice(0)):
    """Write a video of people who move freely, and are out of the picture in the frames `leave`."""
    heads = [free_head(seed, np.arange(frames) / 30) for seed in range(people)]
    for head in heads:
        head.shift[leave] = 9
    render_video(path, heads)
    return path


def speech(rng, time):
    """The jaw's drop in face widths, up to 0.08, in syllables of uneven size."""
    syllables = gaussian_filter1d(rng.normal(size=len(time)), 0.06 / (time[1] - time[0]))
    return 0.04 * (1 + np.tanh(0.7 * syllables / syllables.std() - 0.5))


def scripted_head(seed, time, *, nod, shake, free, talking=False):
    """A 3 Hz nod of 2 degrees, a 1 Hz shake of 8 and free movement, each in a span of seconds. Else still."""
    head = free_head(seed, time, talking=talking)
    pose = head.pose * _during(time, *free, ramp=0.7)[:, None]
    # Heads that turned back at the same instant would make two pictures alike, like a converter's copies.
    phase = 0.5 + seed
    pose[:, 0] += 2 * np.sin(2 * np.pi * 3 * time + phase) * _during(time, *nod)
    pose[:, 1] += 8 * np.sin(2 * np.pi * time + phase) * _during(time, *shake)
    return Head(pose, head.shift * _during(time, *free, ramp=0.7)[:, None], head.jaw)


def _during(time, start, end, ramp=0.4):
    inside = np.minimum(time - start, end - time) / ramp
    return np.sin(np.pi / 2 * inside.clip(0, 1)) ** 2


def face_centre(head):
    """The x and y of the middle of the face, in widths from cheek to cheek, from where the head rests."""
    turned = Rotation.from_euler("XYZ", head.pose * [-1, 1, 1], degrees=True).apply(_CENTRE)
    return head.shift * _UNIT + turned[:, :2]


def with_noise(pictures):
    """The pictures with a camera's grain, so that no two in a row are alike."""
    grain = None
    for n, picture in enumerate(pictures):
        if grain is None:
            shape = (7, *picture.shape[:2], 1)
            grain = np.random.default_rng(0).integers(0, 5, shape, np.uint8).repeat(3, axis=3)
        yield cv2.add(picture, grain[n % len(grain)])


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


def gain(ours, true, hertz):
    """The share of the true swing at one frequency that is tracked, in phase. Frames are the last axis."""
    wave = np.exp(2j * np.pi * hertz * np.arange(true.shape[-1]) / 30)
    return (ours @ wave / (true @ wave)).real


def slope(ours, true):
    known = np.isfinite(ours + true)
    return ours[known] @ true[known] / (true[known] @ true[known])
