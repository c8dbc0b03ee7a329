"""No analysis follows where the camera stood."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from turned_heads import rotations, seen_from

import hmstore as hm
from hmstore.analyses.couples.scorer import Scorer
from hmstore.errors import InputError

pytestmark = pytest.mark.filterwarnings("error:.*plain series")

TASKS = {"positive": "bubble", "negative": "toy", "shifts": 20}
SMALL = {"models": ["M2"], "features": ["spectrum"], "codes": ["Blame"], "ks": [4], "permutations": 0}
CAMERA = rotations([10, 50, 180])


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    def written(study, fps=10):
        return hm.create(tmp_path_factory.mktemp("seat") / "study.hm", fps=fps).write(study)

    return written


@pytest.fixture(scope="module")
def infants():
    return hm.catalogs.simulate_infants(16, seconds=40, fps=10)


@pytest.fixture(scope="module")
def frontal(write, infants):
    return hm.analyses.hammal(write(infants), **TASKS)


@pytest.fixture(scope="module")
def couples(write):
    study = hm.catalogs.simulate_couples(24, seconds=20).drop_vars("motion")
    return write(study, 30), write(study.assign(pose=seen_from(study["pose"], CAMERA)), 30)


def test_turning_one_tasks_camera_yields_no_finding(write, infants, frontal):
    pose = infants["pose"].where(infants["condition"] == "bubble", seen_from(infants["pose"], 35))
    result = hm.analyses.hammal(write(infants.assign(pose=pose)), **TASKS)
    assert (result.posthoc.p_holm > 0.05).all()
    assert result.other["posthoc"].p_holm.min() < 0.05
    for name in ("measures", "correlations", "regressions"):
        pd.testing.assert_frame_equal(getattr(result, name), getattr(frontal, name), rtol=1e-3, atol=1e-5)


def test_hiding_one_side_of_the_face_in_one_task_drops_nobody_and_changes_little(write, infants, frontal):
    points = infants["landmarks"].copy()
    far = points.mean(["session", "spouse", "frame"]).values[:, 0] > 0.05
    points.values[1::2, :, :, far] = np.nan
    points.values[0, :, 5:, far] = np.nan
    points.values[3, :, :, [0, 12]] = np.nan
    result = hm.analyses.hammal(write(infants.assign(landmarks=points)), **TASKS)
    assert result.exclusions.empty and result.discriminant.n.item() == 16
    found, expected = (
        own.measures.query("measure == 'face'").pivot(
            index=["infant", "condition"], columns="derivative", values="value"
        )
        for own in (result, frontal)
    )
    assert (abs(found - expected).max() < 0.05 * expected.std()).all()
    np.testing.assert_array_equal(result.fits.frames, frontal.fits.frames)
    np.testing.assert_allclose(result.regressions.r2, frontal.regressions.r2, atol=0.01)
    assert "mirror image" in result.methods and "mirror image" not in frontal.methods


def test_two_cameras_on_one_head_agree(couples):
    table = hm.analyses.concurrent_validity(*couples)
    np.testing.assert_allclose(table[["r", "slope", "error"]], [[1, 1, 0]] * 3, atol=1e-3)
    assert hm.analyses.concurrent_validity(*couples, protocol="paper").r.min() < 0.5


def test_quality_finds_no_jump_in_a_roll_that_wraps(couples):
    front, side = (hm.analyses.quality(store) for store in couples)
    pd.testing.assert_frame_equal(side, front, rtol=1e-3)


def test_synchrony_and_comparisons_are_the_same_from_any_seat(couples):
    front, side = (hm.analyses.dyads(store, window=6, step=4, max_lag=1).sessions for store in couples)
    pd.testing.assert_frame_equal(side, front, atol=1e-4)
    front, side = (hm.analyses.compare(store, "condition", permutations=0).rms for store in couples)
    pd.testing.assert_frame_equal(side, front, rtol=1e-3, atol=1e-4)


def scorer_of(store, **options):
    result = hm.analyses.xiao(store, signal="pose", **SMALL, **options)
    return result.scorer(spouse="husband")


def test_a_scorer_predicts_from_the_angles_that_it_learnt(couples):
    scorer = scorer_of(couples[0])
    pd.testing.assert_frame_equal(*(scorer.predict(store) for store in couples), atol=1e-3)
    euler = scorer_of(couples[0], protocol="paper")
    assert "axes" not in euler.dataset.attrs
    # Release 0.1.0 fitted Euler angles under the default protocol too.
    released = Scorer(euler.dataset.assign_attrs(protocol="default"))
    plain = couples[0]["pose"].load().assign_attrs(hmstore_kind="position").rename("euler")
    renamed = Scorer(released.dataset.assign_attrs(signal="euler"))
    pd.testing.assert_frame_equal(released.predict(couples[0]), renamed.predict(couples[0].write(plain)))


def test_a_scorer_refuses_an_extra_feature_about_other_axes(couples):
    store = couples[1]
    store.apply(hm.ops.rms, "pose", protocol="paper")
    scorer = scorer_of(store, extra=["rms"])
    store.apply(hm.ops.rms, "pose")
    with pytest.raises(InputError, match="Fit the model again"):
        scorer.predict(store)


def test_hidden_points_cost_no_coverage_and_no_synchrony(write):
    points = hm.catalogs.simulate_infants(2, seconds=30, fps=10)["landmarks"]
    mother = points.roll(frame=5) + 0.2 * points.roll(frame=100)
    both = xr.concat([points, mother.assign_coords(spouse=["mother"])], "spouse")
    turned = both.where(both.mean(["session", "spouse", "frame"]).sel(space="x", drop=True) > -0.05)
    whole, part = write(both.to_dataset()), write(turned.to_dataset())
    xr.testing.assert_equal(part.coverage(), whole.coverage())
    options = {"signal": "landmarks", "window": 6, "step": 4, "max_lag": 1}
    found, expected = (hm.analyses.dyads(store, **options).sessions for store in (part, whole))
    assert found.windows.tolist() == expected.windows.tolist()
    assert found.peak_lag.tolist() == [0.5] * 4
    np.testing.assert_allclose(found.synchrony, expected.synchrony, rtol=0.1)
