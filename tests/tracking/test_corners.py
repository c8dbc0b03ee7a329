import numpy as np
import pytest
from encoding import encode
from known_motion import HUNDRED_PIXELS, PAIR, SOLO, face_centre, free_head, slope, track_rendered

from hmstore.catalogs.demo_video import Head, pictures, render_video
from hmstore.errors import InputError

TIME = np.arange(150) / 30


def corners(path, people=PAIR):
    return track_rendered(path, people, tracker="corners")


def swaying(x, y, leave=slice(0)):
    shift = np.outer(np.sin(2 * np.pi * TIME), [x, y])
    shift[leave] = 9
    return Head(np.zeros((len(TIME), 3)), shift)


def velocity(head):
    return np.diff(head.shift, axis=0, prepend=np.nan) * 30


def test_it_follows_the_true_steps_in_the_face_widths_of_the_mesh(tmp_path):
    head = free_head(0, TIME)
    render_video(tmp_path / "a.mp4", [head], face_width=HUNDRED_PIXELS, panel=(256, 288))
    ours, mesh = (track_rendered(tmp_path / "a.mp4", SOLO, tracker=name) for name in ("corners", "mesh"))
    assert "pose" not in ours
    assert ours.face_width.item() == pytest.approx(mesh.face_width.item(), rel=0.1)
    assert slope(ours.motion.values, mesh.motion.values) == pytest.approx(1, abs=0.1)
    motion, steps = ours.motion.values[0, 1:], np.diff(face_centre(head), axis=0) * 30
    assert np.corrcoef(motion.ravel(), steps.ravel())[0, 1] > 0.98
    assert slope(motion, steps) == pytest.approx(1, abs=0.12)


def test_people_keep_their_sides_and_are_missing_while_away(tmp_path):
    heads = [swaying(0.1, 0, leave=slice(40, 80)), swaying(0, 0.1)]
    render_video(tmp_path / "a.mp4", heads)
    result = corners(tmp_path / "a.mp4", {"b": (208, 0, 416, 240), "a": "left"})
    for name, head in zip("ab", heads, strict=True):
        assert slope(result.motion.sel(spouse=name).values, velocity(head)) == pytest.approx(1, abs=0.2)
    present = result.motion.notnull().all("axis")
    assert not present.sel(spouse="a")[40:81].any() and present.sel(spouse="a")[115:].all()
    assert present.sel(spouse="b")[1:].all()


def test_a_face_that_never_moves_is_background(tmp_path):
    render_video(tmp_path / "a.mp4", [swaying(0, 0), swaying(0.1, 0)])
    assert corners(tmp_path / "a.mp4").motion.count(["frame", "axis"]).values.tolist() == [0, 298]


def test_a_larger_portrait_on_the_wall_does_not_take_a_persons_place(tmp_path):
    person = swaying(0.1, 0)
    portrait = next(pictures([swaying(0, 0)], face_width=95, panel=(208, 240)))
    scenes = (
        np.hstack([portrait, p])[..., ::-1] for p in pictures([person], face_width=80, panel=(208, 240))
    )
    motion = corners(encode(tmp_path / "a.mp4", scenes), {"a": None}).motion.values[0]
    assert np.isfinite(motion[45:]).all() and slope(motion, velocity(person)) == pytest.approx(1, abs=0.15)


def test_a_video_with_no_face_is_named(tmp_path):
    render_video(tmp_path / "no_face.mp4", [swaying(0, 0, leave=slice(None))])
    with pytest.raises(InputError, match=r'No face was found in "no_face.mp4"'):
        corners(tmp_path / "no_face.mp4")
