import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from scipy import stats

import hmstore as hm

SPEED = "angle == 'yaw' and derivative == 'velocity'"


def stored(folder, study, **options):
    store = hm.create(folder / "s.hm", fps=10).write(study, **options)
    store.apply(hm.ops.rms, "pose")
    return store


def infants(count=10, seconds=40, **options):
    return hm.catalogs.simulate_infants(count, seconds=seconds, fps=10, **options).drop_vars(
        ["motion", "landmarks", "ratings"]
    )


def test_an_rms_from_a_few_frames_is_left_out_and_named(tmp_path):
    study = infants()
    study["pose"].loc["infant002-toy"][:, 36:] = np.nan
    store = stored(tmp_path, study)
    values = store["rms"].sel(angle="yaw", derivative="velocity").values.reshape(10, 2)
    row = hm.analyses.paired(store, "rms", within="condition").query(SPEED).iloc[0]
    kept = np.delete(values, 1, axis=0)
    assert (row.n, row.left_out) == (9, 1)
    np.testing.assert_allclose(
        [row.t, row.sd_a], [stats.ttest_rel(*kept.T).statistic, kept[:, 0].std(ddof=1)], rtol=1e-4
    )
    other = hm.analyses.association(store, "rms", variable="condition").iloc[0]
    assert (other.n, other.n_bubble, other.n_toy, other.left_out) == (19, 10, 9, 1)
    assert all("infant002-toy infant (" in note and "under 50%" in note for note in (row.note, other.note))
    assert (hm.analyses.paired(store, "rms", within="condition", min_coverage=0).n == 10).all()


@pytest.mark.parametrize("part", [{}, {"spouse": "infant", "angle": "yaw", "derivative": "velocity"}])
def test_a_stores_array_follows_the_same_rule_of_coverage(tmp_path, part):
    study = infants(4)
    study["pose"].loc["infant002-toy"][:, 36:] = np.nan
    store = stored(tmp_path, study)
    rms = store["rms"].sel(part).assign_coords(group=store["group"], condition=store["condition"]).compute()
    row = hm.analyses.paired(rms.rename("speed"), within="condition").iloc[0]
    other = hm.analyses.association(rms.copy(), variable="condition").iloc[0]
    assert (row.n, other.n) == (3, 7) and "infant002-toy infant (" in row.note
    assert (hm.analyses.paired(rms, within="condition", min_coverage=0).n == 4).all()
    rms.drop_vars(["group", "condition"]).to_dataset().to_zarr(tmp_path / "rms.zarr", zarr_format=2)
    assert str(tmp_path).encode() not in pickle.dumps(rms)


def test_a_stores_coverage_is_never_applied_to_values_that_are_not_its_own(tmp_path):
    def speed(study, name):
        store = stored(tmp_path / name, study)
        part = store["rms"].sel(angle="yaw", derivative="velocity", drop=True)
        return part.assign_coords(group=store["group"] + name, condition=store["condition"])

    def counted(array):
        return hm.analyses.paired(array, within="condition").n.tolist()

    study = infants(4)
    study["pose"].loc["infant002-toy"][:, 36:] = np.nan
    poor, good = speed(study, "a"), speed(infants(4, seed=1), "b")
    assert (counted(poor), counted(good)) == ([3], [4])
    assert counted(xr.concat([poor[4:], poor[:4]], "session")) == [3]
    assert counted(xr.concat([poor, good], "session")) == counted(xr.concat([good, poor], "session")) == [8]
    assert counted(poor.copy(data=good.values)) == [4]
    assert counted(poor.assign_coords(session=np.roll(poor["session"], 2))) == [4]
    assert counted(poor.assign_coords(session=range(8))) == [4]
    frames = hm.open(tmp_path / "a" / "s.hm")["pose"].sel(angle="yaw")
    assert counted(frames.assign_coords(group=poor["group"], condition=poor["condition"])) == [3]


def test_a_score_can_be_the_measure_and_a_predictor_needs_its_frames(tmp_path):
    study = hm.catalogs.simulate_couples(16, seconds=10, fps=10, gaps=0)
    study["pose"][0, 0, 5:] = np.nan
    store = hm.create(tmp_path / "s.hm", fps=10).write(study)
    store.apply(spread, "pose")
    blame = study["scores"].sel(code="Blame", spouse="wife").mean("rater")
    wife = hm.analyses.association(store, "Blame", variable="condition").iloc[0]
    assert wife.mean_conflict == pytest.approx(blame[study["condition"] == "conflict"].mean().item())
    assert (wife.n, wife.note) == (16, "")
    table = hm.analyses.association(store, "Blame", variable="spread")
    assert table.n.tolist() == [15, 16] and "s0000 wife (" in table.note[0]
    store.apply(hm.ops.rms, "pose")
    assert hm.analyses.association(store, "Blame", variable="rms").n.tolist() == [15] * 9 + [16] * 9


@hm.ops.operator
def spread(pose):
    return pose.sel(angle="yaw", drop=True).std("frame")


def test_a_value_per_event_goes_by_the_coverage_within_that_event(tmp_path):
    study = infants(3, coverage=(1, 1))
    study["pose"][0, 0, 310:] = np.nan
    spans = [
        (name, *span) for name in study["session"].values for span in (("play", 0, 30), ("still", 30, 40))
    ]
    store = stored(tmp_path, study, events=pd.DataFrame(spans, columns=["session", "label", "start", "end"]))
    store.apply(hm.ops.rms, "pose", "events", name="by_event")
    row = hm.analyses.association(store, "by_event", variable="event").iloc[0]
    assert (row.n_play, row.n_still) == (6, 5)
    assert "infant001-bubble infant still (10%)" in row.note


def test_a_score_is_a_predictor_within_each_role(tmp_path):
    store = stored(tmp_path, hm.catalogs.simulate_couples(16, seconds=10, fps=10))
    options = {"group": "session", "adjust": False}
    table = hm.analyses.association(store, "rms", variable="Blame", **options)
    row = table.query(f"{SPEED} and spouse == 'wife'").iloc[0]
    score = store["scores"].sel(spouse="wife", code="Blame").mean("rater").values
    speed = store["rms"].sel(spouse="wife", angle="yaw", derivative="velocity").values
    fit = sm.OLS(speed, sm.add_constant(score)).fit(cov_type="HC2")
    np.testing.assert_allclose(
        [row.n, row.estimate, row.F], [16, fit.params[1], fit.tvalues[1] ** 2], rtol=1e-4
    )
    every = hm.analyses.association(store, "rms", variable="scores", **options).query("code == 'Blame'")
    np.testing.assert_allclose(every.p, table.p, rtol=1e-4)
    with pytest.raises(hm.errors.UnknownNameError, match=r"no `Blam`.*Blame"):
        hm.analyses.association(store, "rms", variable="Blam")


def test_noise_that_goes_with_the_variable_is_adjusted_for_with_the_raw_result_beside_it(tmp_path):
    study, rng = infants(20, 180), np.random.default_rng(0)
    noise = rng.uniform(0.2, 2.5, 40)
    study["pose"] += (noise[:, None, None, None] * rng.normal(size=study["pose"].shape)).astype("float32")
    store = stored(tmp_path, study.assign(age=("session", noise + rng.normal(0, 0.45, 40))))
    table = hm.analyses.association(store, "rms", variable="age").query("derivative == 'acceleration'")
    assert (table.p_raw < 0.001).all()
    # The noise is estimated, so a trace of it stays.
    assert (table.estimate.abs() < table.estimate_raw / 3).all()
    assert set(table.adjusted_for) == {"noise at rest"}
    assert "Noise at rest is confounded with age" in table.note.iloc[0]
    plain = hm.analyses.association(store, "rms", variable="age", adjust=False)
    np.testing.assert_array_equal(plain.p[table.index], table.p_raw)
