"""The face's features, blinks, expressiveness and asymmetry, on a drawn face whose geometry is known."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import hmstore as hm
from hmstore import ops, schema
from hmstore.errors import InputError

MIRROR = ops.mirror_images(range(49))
UPPER_LIDS, RIGHT = [20, 21, 26, 27], np.flatnonzero(np.arange(49) > MIRROR)
# x and y of the points on the left and on the middle line.
HALF = {
    0: (-0.36, -0.3), 1: (-0.3, -0.33), 2: (-0.22, -0.35), 3: (-0.15, -0.35), 4: (-0.07, -0.35),
    10: (0, -0.2), 11: (0, -0.13), 12: (0, -0.06), 13: (0, 0), 14: (-0.09, 0.07), 15: (-0.04, 0.08),
    16: (0, 0.09), 19: (-0.3, -0.2), 20: (-0.24, -0.23), 21: (-0.17, -0.23), 22: (-0.11, -0.2),
    23: (-0.17, -0.17), 24: (-0.24, -0.17), 31: (-0.18, 0.25), 32: (-0.12, 0.21), 33: (-0.05, 0.2),
    34: (0, 0.2), 40: (0, 0.3), 41: (-0.05, 0.3), 42: (-0.12, 0.29), 43: (-0.05, 0.25), 44: (0, 0.25),
    47: (0, 0.25), 48: (-0.05, 0.25),
}  # fmt: skip


def resting(seconds=10, fps=30):
    face = [(*HALF[n], 0) if n in HALF else (-HALF[MIRROR[n]][0], HALF[MIRROR[n]][1], 0) for n in range(49)]
    time = np.arange(round(seconds * fps)) / fps
    points = np.tile(np.array(face, "f4"), (1, len(time), 1, 1))
    return schema.recording(time, ["a"], landmarks=points)["landmarks"].isel(spouse=0)


def close_eyes(face, middle, seconds, depth=0.6):
    """A raised cosine of this whole length."""
    phase = ((face.time.values - middle) / seconds).clip(-0.5, 0.5)
    face.values[:, UPPER_LIDS, 1] += (0.06 * depth * np.cos(np.pi * phase) ** 2)[:, None]


def middles(found):
    numbers = ops.segments(found == 1)
    return [float(found.time[numbers == n].mean()) for n in range(int(numbers.max()) + 1)]


@pytest.mark.parametrize(
    ("points", "move", "change"),
    [
        (UPPER_LIDS, (0, 0.02), (-0.02, 0, 0, 0)),
        ([46, 47, 48], (0, 0.05), (0, 0.05, 0, 0)),
        ([31, 37], (0, -0.03), (0, 0, 0.03, 0)),
        ([37], (0.04, 0), (0, 0, 0.02, 0)),
        (list(range(10)), (0, -0.03), (0, 0, 0, 0.03)),
    ],
)
def test_each_feature_is_its_own_distance(points, move, change):
    face = resting(1)
    face.values[0, points, :2] += move
    features = ops.expression(face)
    assert features.feature.values.tolist() == ["eye_opening", "mouth_opening", "smile", "brow_raise"]
    np.testing.assert_allclose(features[1], [0.06, 0, 0.18, 0.15], atol=1e-6)
    np.testing.assert_allclose(features[0] - features[1], change, atol=1e-6)


def test_a_side_that_goes_out_of_view_makes_no_jump_and_no_blink():
    face = resting()
    face.values[:, [26, 27], 1] -= 0.06
    face.values[100:104, RIGHT] = face.values[200:210] = np.nan
    features, blinks = ops.expression(face), ops.blinks(face)
    assert features.std("frame").max() < 1e-6 and blinks.sum() == 0
    assert np.flatnonzero(features.isnull().any("feature")).tolist() == [*range(200, 210)]
    assert np.flatnonzero(blinks.isnull()).tolist() == [*range(100, 104), *range(200, 210)]


@pytest.mark.parametrize("fps", [12, 30, 120])
def test_blinks_are_brief_deep_dips(fps):
    face = resting(14, fps)
    for middle in 1, 3, 3.5:
        close_eyes(face, middle, 0.3)
    close_eyes(face, 6, 0.3, depth=0.15)
    close_eyes(face, 10, 2.5)
    found = ops.blinks(face)
    assert middles(found) == pytest.approx([1, 3, 3.5], abs=0.5 / fps)
    # A raised cosine is above a quarter of its height for two thirds of its length.
    assert float(found.sum()) / fps / 3 == pytest.approx(0.2, abs=1 / fps)


def test_blinks_are_not_counted_where_they_would_fall_between_frames():
    with pytest.raises(InputError, match="at 5 frames a second"):
        ops.blinks(resting(fps=5))


def test_lids_that_hardly_open_between_two_blinks_give_two():
    face = resting(3, 60)
    for middle in 1, 1.22:
        close_eyes(face, middle, 0.3, depth=0.9)
    assert len(middles(ops.blinks(face))) == 2


def test_a_flicker_of_shut_lids_does_not_part_a_blink():
    face = resting(3)
    face.values[30:37, UPPER_LIDS, 1] += np.array([0.02, 0.04, 0.06, 0.058, 0.06, 0.04, 0.02])[:, None]
    assert middles(ops.blinks(face)) == pytest.approx([33 / 30])


def test_eyes_that_are_lost_while_they_close_do_not_blink():
    face = resting(3)
    close_eyes(face, 1, 0.4)
    face.values[31:50] = np.nan
    assert ops.blinks(face).sum() == 0
    assert ops.blinks(face * np.nan).isnull().all()


def test_expressiveness_is_the_rms_of_the_points_that_are_given():
    face = resting()
    face.values[:, 31:, 1] += 0.02 * np.sin(2 * np.pi * face.time.values)[:, None]
    mouth = ops.expressiveness(face.where(face.region == "mouth", drop=True))
    whole = ops.expressiveness(face)
    assert float(mouth.sel(derivative="displacement")) == pytest.approx(0.02 / 2**0.5, rel=1e-3)
    np.testing.assert_allclose(whole, mouth * (18 / 49) ** 0.5, rtol=1e-3)
    face.values[:, RIGHT] = np.nan
    np.testing.assert_allclose(ops.expressiveness(face), whole, rtol=1e-3)


@given(st.floats(-0.5, 0.5), st.floats(-0.2, 0.2))
def test_a_symmetric_face_has_no_asymmetry_however_it_lies(roll, shift):
    face = resting(1)
    face.values[10:20, [31, 37], :2] += [[-0.03, -0.02], [0.03, -0.02]]
    turn = np.array([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]])
    face.values[..., :2] = face.values[..., :2] @ turn + shift
    assert ops.asymmetry(face).max() < 1e-5


def test_asymmetry_at_rest_and_in_movement_are_told_apart():
    face, pairs = resting(), len(RIGHT)
    face.values[:, 31, 1] += 0.04 * np.sin(2 * np.pi * face.time.values)
    np.testing.assert_allclose(ops.asymmetry(face), [0, 0.04 / (2 * pairs) ** 0.5], atol=1e-5)
    face = resting()
    face.values[:150, 31, 0] -= 0.04
    halves = xr.DataArray([face.time < 5, face.time >= 5], dims=["event", "frame"])
    lopsided, even = ops.asymmetry(face, halves).transpose("event", "when").values
    # The best mirror line takes up a little of it.
    assert 0.9 < lopsided[0] / (0.04 / pairs**0.5) <= 1
    assert max(lopsided[1], *even) < 1e-6


def test_a_face_that_is_seen_from_one_side_has_no_asymmetry():
    face = resting()
    face.values[100:, RIGHT] = np.nan
    assert ops.asymmetry(face).isnull().all()


@pytest.mark.parametrize("operator", [ops.expression, ops.blinks, ops.asymmetry])
def test_the_points_are_known_by_their_numbers_and_all_are_needed(operator):
    face = resting(2)
    close_eyes(face, 1, 0.3)
    xr.testing.assert_allclose(operator(face.isel(landmark=slice(None, None, -1))), operator(face))
    with pytest.raises(InputError, match="all 49 points"):
        operator(face.isel(landmark=slice(20)))


@pytest.mark.parametrize("columns", [{}, {"region": ("session", ["north"])}])
def test_a_stores_landmarks_have_regions_unless_a_column_has_that_name(tmp_path, columns):
    data = resting(2).drop_vars(["spouse", "region"]).expand_dims(session=["s"], spouse=["a"]).to_dataset()
    store = hm.create(tmp_path / "s.hm").write(data.assign(columns))
    store.apply(ops.rms, "landmarks")
    store.export(tmp_path / "out.zarr")
    for dataset in store.dataset(), hm.open(tmp_path / "out.zarr").dataset():
        counts = dataset["region"].to_series().value_counts().to_dict()
        assert counts == ({"north": 1} if columns else {"brows": 10, "nose": 9, "eyes": 12, "mouth": 18})


@pytest.mark.parametrize(
    "name", ["expression", "blinks", "gestures", "asymmetry", "expressiveness", "totals"]
)
def test_a_users_own_data_of_a_results_name_stay_theirs(tmp_path, name):
    (tmp_path / "a.csv").write_text("time,pulse\n0,60\n0.1,61\n")
    (tmp_path / "recordings.csv").write_text("session,spouse,file\ns,p,a.csv\n")
    note = "Mum said that he had not slept since they moved to their new house on the hill."
    (tmp_path / "sessions.csv").write_text(f"session,{name}\ns,{note}\n")
    store = hm.ingest(tmp_path, tmp_path / "s.hm", workers=1)
    assert store[name].item() == note
    with pytest.warns(UserWarning, match=name):
        assert name not in hm.open(store.export(tmp_path / "out.zarr"))

    codes = xr.Dataset(
        {name: (("session", "spouse", "frame"), [[[1, 7]]])}, {"session": ["s"], "spouse": ["p"]}
    )
    own = hm.create(tmp_path / "own.hm").write(codes)[name]
    assert (own.attrs, schema.kind_of(own), schema.resampling_of(own)) == ({}, None, None)
