import numpy as np
import pandas as pd
import pytest
from encoding import decoded, encode

from hmstore.catalogs.demo_video import Head, pictures, render_video
from hmstore.errors import InputError
from hmstore.tracking import track

PAIR = {"left": "left", "right": "right"}
TIME = np.arange(150) / 30


def corners(path, people=PAIR):
    return track(path, people, tracker="corners")


def swaying(x, y, leave=slice(0)):
    shift = np.outer(np.sin(2 * np.pi * TIME), [x, y])
    shift[leave] = 9
    return Head(np.zeros((len(TIME), 3)), shift)


def slope(ours, true):
    known = np.isfinite(ours + true)
    return ours[known] @ true[known] / (true[known] @ true[known])


def velocity(head):
    return np.diff(head.shift, axis=0, prepend=np.nan) * 30


def test_it_agrees_with_the_literal_method(shared, literal, tmp_path):
    # The literal method is slow, so this takes three seconds of one side: free movement while talking.
    path = encode(tmp_path / "c.mp4", [p[:, :352] for p in decoded(shared / "data/truth/c.mp4", 540, 630)])
    theirs = literal.track(str(path))[1:]
    ours = corners(path, {"a": None}).motion.values[0, 1:]
    for axis in range(2):
        assert np.corrcoef(ours[:, axis], theirs[:, axis])[0, 1] > 0.97


def test_its_face_widths_are_those_of_the_mesh(shared):
    ours, mesh = (
        track(shared / "data/clips/one_face.mp4", {"a": None}, tracker=t) for t in ("corners", "mesh")
    )
    assert ours.face_width.item() == pytest.approx(mesh.face_width.item(), rel=0.1)
    assert slope(ours.motion.values, mesh.motion.values) == pytest.approx(1, abs=0.1)


def test_it_follows_the_true_steps_in_face_widths(shared):
    result = corners(shared / "data/truth/a.mp4")
    assert "pose" not in result
    for side, true in pd.read_csv(shared / "data/truth/a.csv").groupby("side"):
        ours, steps = result.motion.sel(spouse=side).values[1:], true[["x_px", "y_px"]].diff().values[1:]
        assert np.corrcoef(ours.ravel(), steps.ravel())[0, 1] > 0.98
        assert slope(ours, steps * 30 / 100) == pytest.approx(1, abs=0.12)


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


def test_a_video_with_no_face_is_named(shared):
    with pytest.raises(InputError, match=r'No face was found in "no_face.mp4"'):
        corners(shared / "data/clips/no_face.mp4")
