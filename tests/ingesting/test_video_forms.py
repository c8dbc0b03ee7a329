"""A rendered video with known motion gives the same result in every form that labs have."""

from fractions import Fraction

import cv2
import numpy as np
import pytest
from encoding import FAST_H264, encode
from known_motion import HUNDRED_PIXELS, face_centre, gain, ingest_rendered, rms, scripted_head, slope

from hmstore.catalogs import demo_video

# A nod at 3 Hz, a shake at 1 Hz, then free movement on all three axes.
NOD, SHAKE, FREE = slice(4, 24), slice(60, 120), slice(150, 205)
INDEX = np.arange(210)
HEADS = [scripted_head(seed, INDEX / 30, nod=(-1, 1.2), shake=(1.2, 4.8), free=(4.5, 9)) for seed in (0, 1)]
MPEG2 = {"codec": "mpeg2video", "options": {"flags": "+ildct+ilme", "qmax": "3", "bf": "2"}}
VP8 = {"codec": "libvpx", "options": {"deadline": "realtime", "cpu-used": "8", "b": "3M"}}


@pytest.fixture(scope="module")
def pictures():
    rendered = demo_video.pictures(HEADS, face_width=HUNDRED_PIXELS, panel=(352, 480))
    return [cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) for picture in rendered]


@pytest.fixture(scope="module")
def truth():
    centres = np.array([face_centre(head) for head in HEADS])
    return np.array([head.pose for head in HEADS]), np.diff(centres, axis=1, prepend=np.nan) * 30


def resized(pictures, width, height):
    return (cv2.resize(p, (width, height), interpolation=cv2.INTER_AREA) for p in pictures)


def four_by_three(pictures):
    return [picture[:, 32:672] for picture in pictures]


def between(pictures, places):
    """Pictures at fractional frames. Heads move so little per frame that a blend is a fair likeness."""
    for place in places:
        first = min(int(place), len(pictures) - 2)
        yield cv2.addWeighted(pictures[first], 1 - (place - first), pictures[first + 1], place - first, 0)


def at_rate(pictures, fps):
    return between(pictures, np.arange(0, len(pictures) - 0.99, 30 / fps))


def interlaced(pictures, fps, size):
    """Each picture's even rows are a quarter of a frame early, and its odd rows as much late."""
    places = np.arange(0, len(pictures) - 0.99, 30 / fps)
    fields = (resized(between(pictures, (places + s * 7.5 / fps).clip(0)), *size) for s in (-1, 1))
    for early, late in zip(*fields, strict=True):
        early[1::2] = late[1::2]
        yield early


def uneven(path, pictures):
    places = np.r_[0, np.random.default_rng(0).uniform(0.5, 1.6, 400).cumsum()]
    places = places[places < len(pictures) - 1]
    return encode(path, between(pictures, places), times=places / 30)


def dropped(path, pictures):
    kept = INDEX[(INDEX % 11 != 5) & (INDEX % 33 != 6)]
    return encode(path, [pictures[n] for n in kept], times=kept / 30)


NTSC = Fraction(30000, 1001)
FULL_RATE = {
    "uneven.mp4": uneven,
    "dropped.mkv": dropped,
    "repeated.mp4": lambda path, p: encode(path, [p[n - (n % 7 == 3)] for n in INDEX]),
    "doubled.mp4": lambda path, p: encode(path, [p[n // 2] for n in range(2 * len(p))], fps=60),
    "late_start.mp4": lambda path, p: encode(path, p, times=12.345 + INDEX / 30),
    "25.avi": lambda path, p: encode(path, at_rate(p, 25), fps=25, codec="mpeg4"),
    "120.mp4": lambda path, p: encode(
        path, at_rate(p, 120), fps=120, options={"preset": "ultrafast", "crf": "14"}
    ),
    "phone.mov": lambda path, p: encode(path, map(np.rot90, p), rotation=(-90, False)),
    "ntsc.dv": lambda path, p: encode(
        path,
        interlaced(four_by_three(p), float(NTSC), (720, 480)),
        fps=NTSC,
        codec="dvvideo",
        pixels="yuv411p",
        aspect=Fraction(8, 9),
    ),
    "pal.mpg": lambda path, p: encode(
        path, interlaced(four_by_three(p), 25, (480, 480)), fps=25, aspect=Fraction(4, 3), **MPEG2
    ),
    "camcorder.mts": lambda path, p: encode(
        path, interlaced(p, 30, (528, 480)), aspect=Fraction(4, 3), options=FAST_H264 | {"flags": "+ildct"}
    ),
    "10bit.mov": lambda path, p: encode(path, p, pixels="yuv420p10le"),
    "grey.mkv": lambda path, p: encode(path, p, pixels="gray"),
    "windows.wmv": lambda path, p: encode(path, p, codec="wmv2"),
    "browser.webm": lambda path, p: encode(path, p, muxer={"live": "1"}, **VP8),
}
COARSE = {
    "7fps.mp4": lambda path, p: encode(path, at_rate(p, 7), fps=7),
    "15_in_30.mp4": lambda path, p: encode(path, [p[n - n % 2] for n in INDEX]),
    "40px.mp4": lambda path, p: encode(path, resized(p, 282, 192)),
    "4k.mp4": lambda path, p: encode(
        path,
        (cv2.resize(q[42:438], (3840, 2160)) for q in at_rate(p, 7.5)),
        fps=7.5,
        options={"preset": "ultrafast"},
    ),
}


def tracked(source, folder, **options):
    store = ingest_rendered(
        source, folder / "store.hm", fps=30, people=["left", "right"], workers=1, **options
    )
    assert not store.failures
    arrays = (
        np.pad(store[name].values[0], [(0, 0), (0, 9), (0, 0)], constant_values=np.nan)[:, INDEX]
        for name in ("pose", "motion")
    )
    return store, *arrays


def check_slow_movement(pose, motion, truth):
    angles, steps = truth
    assert np.isfinite(pose[:, :-6]).mean() > 0.97
    error = (pose - angles)[:, NOD.stop + 6 :]
    assert np.sqrt(np.nanvar(error, axis=1).mean()) < 1.0
    for person, angle in np.ndindex(2, 3):
        assert np.corrcoef(pose[person, FREE, angle], angles[person, FREE, angle])[0, 1] > 0.8
    np.testing.assert_allclose(gain(pose[:, SHAKE, 1], angles[:, SHAKE, 1], 1).mean(), 1, atol=0.15)
    np.testing.assert_allclose(gain(motion[:, SHAKE, 0], steps[:, SHAKE, 0], 1), 1, atol=0.15)


def check_fast_movement(pose, motion, truth):
    angles, steps = truth
    assert rms(np.diff(pose - angles, axis=1)) * 30 < 4
    np.testing.assert_allclose(gain(pose[:, NOD, 0], angles[:, NOD, 0], 3).mean(), 1, atol=0.15)
    known = np.isfinite(motion + steps)
    assert np.corrcoef(motion[known], steps[known])[0, 1] > 0.98


@pytest.mark.parametrize("name", FULL_RATE)
def test_the_result_holds(name, pictures, truth, tmp_path):
    store, pose, motion = tracked(FULL_RATE[name](tmp_path / name, pictures), tmp_path)
    assert abs(store.table().n_frames.item() - len(INDEX)) <= 2
    check_slow_movement(pose, motion, truth)
    check_fast_movement(pose, motion, truth)


@pytest.mark.parametrize("name", COARSE)
def test_signs_angles_and_the_shake_hold_with_few_frames_or_pixels(name, pictures, truth, tmp_path):
    check_slow_movement(*tracked(COARSE[name](tmp_path / name, pictures), tmp_path)[1:], truth)


@pytest.mark.parametrize("tracker", ["mesh", "corners"])
def test_a_cut_is_no_movement(tracker, pictures, truth, tmp_path):
    moved = [np.roll(picture, (45, 25), axis=(0, 1)) for picture in pictures[100:160]]
    path = encode(tmp_path / "cut.mp4", pictures[:100] + moved)
    store = ingest_rendered(path, tmp_path / "store.hm", people=["left", "right"], tracker=tracker)
    motion = store["motion"].values[0]
    assert np.isnan(motion[:, 100]).all() and np.isfinite(motion[:, 140:]).all()
    assert store["camera_moved"].max() == 0
    assert np.nanmax(np.abs(motion - truth[1][:, :160])) < 0.3


def test_a_recording_in_several_files_is_one_session(pictures, truth, tmp_path):
    encode(tmp_path / "1.mts", pictures[:130], times=5 + INDEX / 30)
    encode(tmp_path / "2.mp4", resized(pictures[130:], 528, 360))
    rows = [f"s,{side},{file},{side}" for file in ("1.mts", "2.mp4") for side in ("left", "right")]
    (tmp_path / "recordings.csv").write_text("\n".join(["session,spouse,file,position", *rows]))
    store = ingest_rendered(tmp_path, tmp_path / "store.hm")
    pose, motion = store["pose"].values[0], store["motion"].values[0]
    assert np.flatnonzero(np.isnan(motion).any(axis=(0, 2))).tolist() == [0, 130]
    check_slow_movement(pose, motion, truth)
    check_fast_movement(pose, motion, truth)
    assert [entry["offset"] for entry in store.origins()["s"]["recordings"]] == pytest.approx(
        [0, 0, 13 / 3, 13 / 3]
    )


def test_a_file_per_person_with_offsets_equals_the_split_screen(pictures, truth, tmp_path):
    encode(tmp_path / "a.mp4", [picture[:, :352] for picture in [pictures[0]] * 15 + pictures])
    encode(tmp_path / "b.mp4", [picture[:, 352:] for picture in pictures[3:]])
    (tmp_path / "recordings.csv").write_text("session,spouse,file,offset\ns,a,a.mp4,-0.5\ns,b,b.mp4,0.1")
    store = ingest_rendered(tmp_path, tmp_path / "store.hm")
    pose, motion = store["pose"].values[0], store["motion"].values[0]
    assert np.isnan(pose[1, :3]).all()
    check_slow_movement(pose, motion, truth)
    check_fast_movement(pose, motion, truth)


def test_zooming_between_files_leaves_motion_in_face_widths(pictures, truth, tmp_path):
    encode(tmp_path / "1.mp4", pictures[:90])
    encode(tmp_path / "2.mp4", (cv2.resize(p[80:400, 60:294], (352, 480)) for p in pictures[90:]))
    rows = ["s,solo,1.mp4,left", "s,solo,2.mp4,"]
    (tmp_path / "recordings.csv").write_text("\n".join(["session,spouse,file,position", *rows]))
    motion = ingest_rendered(tmp_path, tmp_path / "store.hm")["motion"].values[0, 0]
    for part in slice(90), slice(90, None):
        assert slope(motion[part].ravel(), truth[1][0, part].ravel()) == pytest.approx(1, abs=0.12)
