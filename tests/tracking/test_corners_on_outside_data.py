"""The corner tracker against the literal method and the videos of ../shared."""

import numpy as np
import pandas as pd
import pytest
from encoding import decoded, encode
from known_motion import PAIR, slope, track_rendered

from hmstore.errors import InputError
from hmstore.tracking import track


def test_it_agrees_with_the_literal_method(shared, literal, tmp_path):
    # The literal method is slow, so this takes three seconds of one side: free movement while talking.
    path = encode(tmp_path / "c.mp4", [p[:, :352] for p in decoded(shared / "data/truth/c.mp4", 540, 630)])
    theirs = literal.track(str(path))[1:]
    ours = track_rendered(path, {"a": None}, tracker="corners").motion.values[0, 1:]
    for axis in range(2):
        assert np.corrcoef(ours[:, axis], theirs[:, axis])[0, 1] > 0.97


def test_its_face_widths_are_those_of_the_mesh(shared):
    ours, mesh = (
        track(shared / "data/clips/one_face.mp4", {"a": None}, tracker=t) for t in ("corners", "mesh")
    )
    assert ours.face_width.item() == pytest.approx(mesh.face_width.item(), rel=0.1)
    assert slope(ours.motion.values, mesh.motion.values) == pytest.approx(1, abs=0.1)


def test_it_follows_the_true_steps_in_face_widths(shared):
    result = track_rendered(shared / "data/truth/a.mp4", PAIR, tracker="corners")
    assert "pose" not in result
    for side, true in pd.read_csv(shared / "data/truth/a.csv").groupby("side"):
        ours, steps = result.motion.sel(spouse=side).values[1:], true[["x_px", "y_px"]].diff().values[1:]
        assert np.corrcoef(ours.ravel(), steps.ravel())[0, 1] > 0.98
        assert slope(ours, steps * 30 / 100) == pytest.approx(1, abs=0.12)


def test_a_video_with_no_face_is_named(shared):
    with pytest.raises(InputError, match=r'No face was found in "no_face.mp4"'):
        track(shared / "data/clips/no_face.mp4", PAIR, tracker="corners")
