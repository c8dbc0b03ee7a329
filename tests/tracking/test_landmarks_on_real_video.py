"""The mesh tracker's landmarks against the videos of ../shared."""

import numpy as np
import pandas as pd
import pytest
from known_motion import PAIR, SOLO, rms, track_rendered
from scipy.signal import find_peaks

from hmstore import ops
from hmstore.tracking import track


def test_dips_in_the_lids_gap_and_detected_blinks_are_the_tagged_ones(shared):
    folder, found, hits = shared / "data" / "blinks", np.zeros(2), np.zeros(2)
    tags = pd.read_csv(folder / "blinks.csv")
    for video, blinks in tags.groupby("video"):
        landmarks = track(folder / video, SOLO).landmarks.sel(spouse="solo")
        seen = landmarks.dropna("frame")
        gap = (seen.values[:, [23, 24, 29, 30], 1] - seen.values[:, [21, 20, 27, 26], 1]).mean(axis=1)
        dips = seen.time.values[find_peaks(-gap / np.median(gap), prominence=0.3)[0]]
        numbers = ops.segments(ops.blinks(ops.resample(landmarks, fps=30)) == 1)
        middles = [numbers.time[numbers == n].mean() for n in range(int(numbers.max()) + 1)]
        for n, times in enumerate((dips.round(3), np.round(middles, 3))):
            found[n] += len(times)
            hits[n] += ((blinks[["start"]].values <= times) & (times <= blinks[["end"]].values)).any(1).sum()
    assert (2 * hits / (found + len(tags)) >= 0.95).all()


def test_the_lower_lip_drops_as_far_as_the_jaw(shared):
    result = track_rendered(shared / "data" / "truth" / "c.mp4", PAIR)
    for side, truth in pd.read_csv(shared / "data" / "truth" / "c.csv").groupby("side"):
        uncovered = ~truth.frame.between(450, 509).values
        lip = result.landmarks.sel(spouse=side)[uncovered, 40, 1]
        assert np.polyfit(truth.jaw_px[uncovered] / 100, lip, 1)[0] == pytest.approx(1, abs=0.1)


def test_rigid_faces_seen_from_the_side_are_quiet_and_not_lopsided(shared):
    landmarks = track_rendered(shared / "data" / "side" / "side.mp4", PAIR).landmarks
    assert rms(landmarks.std("frame")) < 0.003
    assert abs(landmarks[:, :, [10, 13, 16, 34, 40], 0].mean("frame")).max() < 0.01


def test_a_real_face_that_turns_keeps_its_landmarks(shared):
    person = track(shared / "data" / "sensor" / "bu.mpg", SOLO).sel(spouse="solo")
    assert np.ptp(person.pose.sel(angle="yaw").dropna("frame").values) > 40
    assert rms(person.landmarks.std("frame")) < 0.006


def test_a_baby_in_profile_loses_the_far_eye_and_keeps_the_near_one(shared):
    video = shared / "data" / "families" / "2UWdXP.joke5.rep2.take1.ThatsNotACat_h265.mp4"
    baby = track(video, PAIR).sel(spouse="left")
    missing = baby.landmarks[baby.pose.sel(angle="yaw") < -48].isnull().values
    assert len(missing) > 10
    assert missing[:, 25:31].all()
    assert not missing[:, [*range(10, 14), *range(19, 25), 31, 34, 40]].any()
