import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy import stats
from sklearn.decomposition import PCA
from statsmodels.stats.multitest import multipletests

import hmstore as hm
from hmstore.analyses.infants.shifts import correlation_matrices
from hmstore.errors import InputError, NotEnoughDataError, UnknownNameError

FPS = 10
TASKS = {"positive": "bubble", "negative": "toy"}


def script(name):
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / f"{name}.py")))


def simulate(infants=6, **options):
    return hm.catalogs.simulate_infants(infants, **{"seconds": 30, "fps": FPS} | options)


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    def written(study, fps=FPS, **options):
        return hm.create(tmp_path_factory.mktemp("infants") / "study.hm", fps=fps).write(study, **options)

    return written


@pytest.fixture(scope="module")
def study():
    return simulate(14, seconds=60, effect=0.6, coverage=(0.85, 0.7))


@pytest.fixture(scope="module")
def store(write, study):
    return write(study)


@pytest.fixture(scope="module")
def result(store):
    return hm.analyses.hammal(store, **TASKS)


def shown(result):
    """Everything that a report takes from a result."""
    for figure in result.figures():
        canvas = Figure()
        for panel, ax in zip(
            figure.panels, canvas.subplots(1, len(figure.panels), squeeze=False)[0], strict=True
        ):
            assert panel(ax=ax) is ax
            assert ax.get_xlabel() or ax.get_ylabel()
    assert not any(table.empty for table in result.tables().values())
    text = " ".join([*result.findings(), result.methods, *result.notes])
    assert " nan" not in text
    return text


def test_the_tables_agree_with_a_plain_pandas_and_statsmodels_loop(study, result):
    plain = script("plain_infants")
    tables = plain.recordings(study)
    rms = plain.amplitudes(tables, FPS)
    expected = plain.tests(plain.measures(rms)).set_index(["measure", "derivative"])
    anova = result.anova.pivot(index=["measure", "derivative"], columns="effect", values="F")
    np.testing.assert_allclose(anova, expected.loc[anova.index, anova.columns], rtol=1e-3, atol=1e-5)
    posthoc = result.posthoc.set_index(["measure", "derivative"])
    np.testing.assert_allclose(posthoc.p, expected.p[posthoc.index], rtol=1e-3)
    assert result.discriminant.accuracy.item() == plain.accuracy(rms)
    frames = plain.with_components(tables)
    np.testing.assert_allclose(result.fits.excess[:3], plain.excess(frames[0], 200)[0], atol=1e-4)
    r2, r = zip(*(plain.fit(table.dropna()) for table in frames), strict=True)
    np.testing.assert_allclose(result.regressions.r2, np.reshape(r2, (14, 6)).mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(result.correlations.r, np.reshape(r, (14, 18)).mean(axis=0), atol=1e-5)


def test_the_checks_agree_with_their_definitions(study, result):
    rating = study["ratings"].mean("rater").values[:, 0]
    positive = (rating > 0).sum(axis=1) / (rating != 0).sum(axis=1)
    intended = rating * np.tile([1, -1], 14)[:, None]
    intensity = np.nanmean(np.where(intended > 0, intended, np.nan), axis=1)
    valid = study["pose"].notnull().mean(["spouse", "frame", "angle"]).values
    expected = [stats.ttest_rel(v[::2], v[1::2]).statistic for v in (valid, positive, intensity)]
    np.testing.assert_allclose([*result.tracking.t, *result.valence.t], expected, rtol=1e-4)
    bins = study.set_coords("group")["ratings"][:, :, ::FPS]
    oracle = hm.analyses.icc(bins, target=["session", "frame"]).query("preferred").iloc[0]
    row = result.reliability.iloc[0]
    assert (row.form, row.bins, row.icc) == ("ICC(2,k)", 28 * 60, pytest.approx(oracle.icc))
    assert row.ci_low < row.icc < row.ci_high


def test_planted_effects_are_found(result):
    assert (
        result.posthoc.query("derivative != 'displacement'").eval("p_holm < 0.01 and difference < 0")
    ).all()
    assert result.discriminant.eval("ci_low > 0.5 and p < 0.001").item()
    assert (result.regressions.p < 0.01).all()
    assert (result.comparison.query("a == 'both'").difference > 0).all()
    assert result.correlations.loc[result.correlations.p.idxmin(), "angle"] == "pitch"
    assert "moved more in the toy task" in shown(result)


def test_the_papers_protocol_stands_beside_the_default(store, result):
    paper = hm.analyses.hammal(store, **TASKS, protocol="paper")
    pd.testing.assert_frame_equal(paper.anova, result.other["anova"])
    np.testing.assert_array_equal(result.tables()["Mixed ANOVA of each measure"].F_paper, paper.anova.F)
    mask = store["ratings"].sel(session="infant001-toy").mean("rater") < 0
    expected = hm.ops.rms(store["pose"].sel(session="infant001-toy").load(), mask, protocol="paper")
    found = paper.measures.query("infant == 'infant001' and condition == 'toy' and measure != 'face'")
    np.testing.assert_allclose(found.value, expected.values.ravel(), rtol=1e-6)
    assert "their own protocol" in shown(paper)


@pytest.mark.parametrize("whose", ["", "mother"])
def test_tasks_as_events_give_what_tasks_as_sessions_give(write, study, result, whose):
    timed = study[["pose", "landmarks", "ratings"]].drop_vars("time")
    names = study["group"].values[::2]
    halves = [timed.isel(session=slice(task, None, 2)).assign_coords(session=names) for task in (0, 1)]
    joined = xr.concat(halves, "frame").assign(sex=("session", study["sex"].values[::2]))
    mother = joined[["pose"]].assign_coords(spouse=["mother"]) * 3
    events = [(name, *task) for name in names for task in (("bubble", 0, 60), ("toy", 60, 120))]
    store = write(joined).write(mother)
    store.set_events(pd.DataFrame(events, columns=["session", "label", "start", "end"]).assign(spouse=whose))
    by_events = hm.analyses.hammal(store, **TASKS, group="session")
    for name in ("anova", "tracking", "valence", "regressions", "correlations"):
        pd.testing.assert_frame_equal(getattr(by_events, name), getattr(result, name), rtol=1e-4)


def test_infants_who_cannot_be_compared_are_left_out_and_counted(write):
    study = simulate(11).drop_sel(session="infant002-toy")
    study["ratings"].loc["infant001-bubble"] = -abs(study["ratings"].loc["infant001-bubble"])
    study["pose"].loc["infant003-toy"][:, 50:] = np.nan
    study["ratings"].loc["infant004-toy"] = np.nan
    study["landmarks"].loc["infant005-toy"] = np.nan
    study["ratings"].loc["infant006-toy"][:, 150:] = np.nan
    study["ratings"].loc["infant006-bubble"][..., 0] = np.nan
    study["sex"].loc["infant007-toy"] = study["sex"].loc["infant007-bubble"] = ""
    result = hm.analyses.hammal(write(study), **TASKS)
    reasons = [
        "no positive frames",
        "did not do the task",
        "tracked too little",
        "no ratings",
        "no facial measures",
    ]
    assert result.exclusions.reason.tolist() == reasons
    counts = result.posthoc.groupby("measure")[["n", "left_out"]].first()
    assert counts.loc[["pitch", "face"]].to_numpy().tolist() == [[7, 4], [6, 5]]
    assert result.anova.n.max() == 6
    assert result.tracking.n.item() == 10
    assert result.reliability.form.item() == "ICC(1,k)"
    text = shown(result)
    assert "we compared 7 infants (6 on some measures)" in result.methods
    assert set(result.left_out.session.str[:9]) == {f"infant00{number}" for number in (1, 2, 3, 4, 5, 7)}
    assert all(f"infant00{number}" in text for number in range(1, 8))


@pytest.mark.parametrize(
    ("dropped", "measures", "empty", "note"),
    [
        (["ratings"], 4, {"valence", "reliability", "regressions", "comparison"}, "no continuous ratings"),
        (["landmarks"], 3, {"correlations", "comparison"}, "no landmarks"),
        (["landmarks", "pose", "sex"], 2, {"correlations", "comparison"}, "no pose"),
    ],
)
def test_it_runs_what_it_can_and_says_what_it_left_out(write, dropped, measures, empty, note):
    result = hm.analyses.hammal(write(simulate().drop_vars(dropped)), **TASKS)
    names = {"anova", "discriminant", "valence", "reliability", "regressions", "comparison", "correlations"}
    assert {name for name in names if getattr(result, name).empty} == empty
    assert result.anova.measure.nunique() == measures
    assert result.anova.p.notna().all()
    assert note in shown(result)


def test_a_study_with_no_negative_frames_still_reports_its_checks(write):
    study = simulate(3)
    store = write(study.assign(ratings=study["ratings"] + 200))
    result = hm.analyses.hammal(store, **TASKS)
    assert result.anova.p.isna().all()
    assert "Too few infants" in shown(result)
    assert "ANOVA" not in result.methods and "we compared" not in result.methods
    assert hm.analyses.hammal(store, **TASKS, neutral=200, smooth=0.4).posthoc.p.notna().all()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"negative": "Toy"}, UnknownNameError, "conditions are"),
        ({"negative": "bubble"}, InputError, "different tasks"),
        ({"group": "session"}, NotEnoughDataError, "only 0 did both"),
        ({"spouse": "baby"}, UnknownNameError, "baby"),
        ({"protocol": "ours"}, InputError, "protocol"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(store, options, error, words):
    with pytest.raises(error, match=words):
        hm.analyses.hammal(store, **TASKS | options)


def test_each_shift_is_compared_with_no_shift_on_the_same_frames():
    rng = np.random.default_rng(0)
    fixed, moved = rng.normal(size=(2, 200, 2)).cumsum(axis=1)
    fixed[30:50], moved[100:110] = np.nan, np.nan
    matrices, _ = correlation_matrices(fixed.T, moved.T, 4)
    for place, lag in enumerate([0, 25, 50, -25, -50]):
        table = pd.DataFrame(np.hstack([fixed, moved, pd.DataFrame(moved).shift(-lag)])).dropna()
        np.testing.assert_allclose(
            matrices[:, place], [table[[0, 1, 2, 3]].corr(), table[[0, 1, 4, 5]].corr()]
        )


def test_with_no_effect_slow_series_and_unequal_gaps_only_the_papers_tests_reject():
    calibration = script("calibrate_infants")
    runs = [calibration.outcomes(seed, 12, 60, memory=10, coverage=(0.9, 0.65)) for seed in range(12)]
    rates = pd.DataFrame(runs).mean()
    default = rates[~rates.index.str.contains("paper|tracking|accuracy")]
    assert default.mean() < 0.08
    assert rates["mean accuracy"] == pytest.approx(0.5, abs=0.1)
    assert rates["paper: ANOVA, task: head displacement"] > 0.5
    assert rates["paper: r against zero"] > 0.9


def test_concurrent_validity_recovers_a_known_correlation_across_frame_rates(write):
    study = simulate(fps=30)[["pose", "group", "condition"]]
    pose = study["pose"]
    unrelated = simulate(fps=30, seed=1, coverage=(1, 1))["pose"]
    second = pose.where(pose["angle"] != "roll", unrelated) * xr.DataArray([0.5, -1, 1], dims="angle") + 7
    first = write(study.isel(frame=slice(None, None, 2)), fps=15)
    other = write(second.to_dataset(name="pose"), fps=30)
    table = hm.analyses.concurrent_validity(first, other, protocol="paper")
    pd.testing.assert_frame_equal(
        hm.analyses.hammal(first, **TASKS, reference=other.location, protocol="paper").validity, table
    )
    np.testing.assert_allclose(table[["r", "slope"]][:2], [[1, 2], [-1, -1]], atol=0.02)
    assert table.ci_low[2] < 0 < table.ci_high[2]
    with pytest.raises(NotEnoughDataError, match="same names"):
        hm.analyses.concurrent_validity(first, write(simulate(1, first=50)))


def test_the_four_real_carma_raters(shared, write):
    files = sorted((shared / "data/tables/carma").glob("clip_rater?.xlsx"))
    bins = np.column_stack([hm.readers.read_ratings(file)["value"] for file in files])
    table = hm.analyses.icc(xr.DataArray(bins, dims=("bin", "rater")), target="bin")
    np.testing.assert_allclose(
        table.icc, [0.4986891, 0.5429398, 0.839269, 0.7991597, 0.8261348, 0.9543093], atol=1e-7
    )
    study = simulate(2, seconds=42)
    study["ratings"][:] = np.nan
    study["ratings"][0, 0] = bins.repeat(FPS, axis=0)
    row = hm.analyses.hammal(write(study), **TASKS).reliability.iloc[0]
    assert (row.bins, row.icc) == (42, pytest.approx(0.8261348, abs=1e-6))


def mother(folder, session):
    """The nose's velocity, in nose-neck distances per second."""
    table = pd.read_csv(folder / f"{session}_mother.csv")
    nose = table[["nose_x", "nose_y"]].where(table.nose_conf >= 0.5)
    scale = np.hypot(nose.nose_x - table.neck_x, nose.nose_y - table.neck_y)[table.neck_conf > 0].median()
    motion = nose.diff().to_numpy() * 30 / scale
    return hm.schema.recording(table.frame / 30, ["mother"], motion=motion[None]).expand_dims(
        session=[session]
    )


def test_real_mothers_move_more_in_play_than_in_the_still_face(shared, tmp_path):
    folder = shared / "data/tables/stillface"
    visits, events = pd.read_csv(folder / "visits.csv").query("use == 1"), pd.read_csv(folder / "events.csv")
    store = hm.create(tmp_path / "stillface.hm", fps=30)
    for session, family in zip(visits.session, visits.family, strict=True):
        visit = mother(folder, session).assign(group=("session", [family]))
        store.write(visit, events=events[events.session == session])
    tasks = ["play", "still_face"]
    rms = store.apply(hm.ops.rms, "motion", "events").sel(derivative="velocity", event=tasks)
    frames = (store["motion"].notnull().all("axis") & store["events"]).sum("frame").sel(event=tasks)
    speed = (
        np.sqrt((rms**2).sum("axis")).where((frames >= 150).all("event")).assign_coords(group=store["group"])
    )
    row = hm.analyses.paired(speed, within="event", subject="session").iloc[0]
    np.testing.assert_allclose(
        [row.mean_a, row.mean_b, row.t, row.df], [1.573894, 0.710246, 3.105542, 29], atol=2e-6
    )
    assert hm.analyses.paired(speed, within="event").t.item() == pytest.approx(2.766496, abs=2e-6)


def test_the_statistics_take_a_store_and_a_variable(write):
    store = write(simulate())
    rms = store.apply(hm.ops.rms, "pose").values[:, 0].reshape(6, 2, 9)
    table = hm.analyses.paired(store, "rms", within="condition")
    assert table.columns[:3].tolist() == ["spouse", "angle", "derivative"]
    np.testing.assert_allclose(table.t, stats.ttest_rel(rms[:, 0], rms[:, 1]).statistic, rtol=1e-4)
    sessions = store["pose"].mean("frame").values[:, 0].reshape(6, 2, 3)
    model = hm.analyses.mixed_model(store, "pose", fixed="condition").query("term != 'intercept'")
    assert (model.n == 12).all()
    np.testing.assert_allclose(model.estimate, np.diff(sessions, axis=1).mean(axis=0)[0], rtol=1e-4)
    with pytest.raises(UnknownNameError, match=r"no `task`.*condition"):
        hm.analyses.paired(store, "rms", within="task")


def test_the_infant_is_named_among_three_people_and_sessions_without_them_do_not_count(write):
    study = simulate()
    parents = xr.concat(
        [study[["pose"]].assign_coords(spouse=[role]) for role in ("mother", "father")], "spouse"
    )
    alone = parents.isel(session=[0]).assign_coords(session=["parents"])
    store = (
        write(study)
        .write(parents)
        .write(alone.assign(group=("session", ["x"]), condition=("session", ["toy"])))
    )
    result, expected = (hm.analyses.hammal(each, **TASKS) for each in (store, write(study)))
    for name in ("posthoc", "tracking"):
        pd.testing.assert_frame_equal(getattr(result, name), getattr(expected, name))
    assert "mother and father was not analysed" in " ".join(result.notes)


def test_the_answer_is_corrected_over_all_twelve_measures(result):
    posthoc = result.posthoc
    np.testing.assert_allclose(posthoc.p_holm_all, multipletests(posthoc.p, method="holm")[1])
    assert (
        f"14 infants moved more in the toy task on {(posthoc.p_holm_all < 0.05).sum()} of 12"
        in result.answer()
    )
    p = np.r_[0.01, np.ones(11)]
    one_family = replace(result, posthoc=posthoc.assign(p=p, p_holm=3 * p, p_holm_all=12 * p))
    assert "none of 12 measures differed significantly" in one_family.answer()
    assert result.key_figure().panels[0](ax=Figure().subplots()).get_ylabel()


@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_explained_variance_always_comes_with_its_chance_level(write, protocol):
    result = hm.analyses.hammal(write(simulate(4, memory=10)), **TASKS, protocol=protocol, shifts=20)
    sentences = [sentence for sentence in result.findings() if "explained" in sentence]
    for sentence, row in zip(
        sentences, result.regressions.query("model == 'both'").itertuples(), strict=True
    ):
        assert (
            f"{row.r2:.0%} of the rating's variance, where chance explains {row.r2_shifted:.0%}" in sentence
        )


def test_the_papers_means_by_sex_sds_and_shares_of_variance(study, result):
    speed = "measure == 'yaw' and derivative == 'velocity' and condition == 'toy'"
    values, means = result.measures.query(speed), result.means.query(speed).set_index("sex")
    for sex, own in {"all": values, **dict(list(values.groupby("sex")))}.items():
        np.testing.assert_allclose(
            means.loc[sex, ["n", "mean", "sd"]].astype(float), own.value.agg(["count", "mean", "std"])
        )
    assert result.posthoc.query("measure == 'yaw' and derivative == 'velocity'").sd_b.item() == pytest.approx(
        values.value.std()
    )
    wide = result.measures.pivot(
        index=["infant", "condition"], columns=["measure", "derivative"], values="value"
    )
    nine = wide.drop(columns=[(angle, "displacement") for angle in ("pitch", "yaw", "roll")])
    expected = PCA(2).fit(stats.zscore(nine)).explained_variance_ratio_.sum()
    shares = result.variance.set_index("set")
    assert shares.explained["measures of the discriminant"] == pytest.approx(expected)
    assert shares.components.tolist() == [1, 1, 1, 2, 3]


@pytest.mark.parametrize("as_events", [False, True])
def test_a_noisier_tracker_in_one_task_is_not_more_movement(write, as_events):
    study, rng = simulate(16, seconds=40)[["pose", "group", "condition"]], np.random.default_rng(0)
    noise = rng.lognormal(0, 0.4, 32) * np.tile([0.6, 1.5], 16)
    study["pose"] += (noise[:, None, None, None] * rng.normal(size=study["pose"].shape)).astype("float32")
    store = write(study)
    if as_events:
        names, pose = study["group"].values[::2], study["pose"].drop_vars("time")
        joined = xr.concat([pose[task::2].assign_coords(session=names) for task in (0, 1)], "frame")
        events = [(name, *task) for name in names for task in (("bubble", 0, 40), ("toy", 40, 80))]
        store = write(
            joined.to_dataset().assign(group=("session", names)),
            events=pd.DataFrame(events, columns=["session", "label", "start", "end"]),
        )
    result = hm.analyses.hammal(store, **TASKS)
    assert result.posthoc.p_holm_all.min() < 0.01
    assert result.answer().startswith("Adjusted for noise at rest, in 16 infants, none of 9")
    assert "Without the adjustment, the 16 infants moved more in the toy task" in shown(result)
    assert "Noise at rest is confounded with the task" in result.cautions[0]


def test_kinds_of_infant_that_were_filmed_differently_are_compared_adjusted(write):
    study = simulate(16, seconds=20)[["pose", "group", "condition"]]
    kind = np.repeat(["case", "control"], 16)
    width = 100 + 30 * (kind == "case") + np.random.default_rng(0).normal(0, 10, 16).repeat(2)
    store = write(study.assign(kind=("session", kind), face_width=(("session", "spouse"), width[:, None])))
    result = hm.analyses.hammal(store, **TASKS, between="kind")
    assert set(result.adjusted.effect) == {"kind"} and result.adjusted.p.notna().all()
    means = result.means.groupby(["measure", "derivative", "kind"], sort=False)["mean"].mean().unstack()
    raw = result.adjusted.set_index(["measure", "derivative"])["estimate_raw"]
    np.testing.assert_allclose(raw, (means["control"] - means["case"])[raw.index], atol=1e-4)


def test_a_frame_rate_that_is_the_task_leaves_no_finding(write):
    study = simulate(effect=0.6).assign(source_fps=("session", np.tile([10.0, 5.0], 6)))
    result = hm.analyses.hammal(write(study), **TASKS)
    assert result.adjusted.p.isna().all()
    assert result.answer().startswith("The tasks cannot be told apart from frame rate")
    assert "adjusted for" not in result.methods


def test_concurrent_validity_matches_channels_by_their_labels(write):
    values = np.random.default_rng(0).normal(size=(3, 1, 100, 3))
    labels = {"session": list("abc"), "spouse": ["infant"], "action_unit": ["AU01_r", "AU06_r", "AU12_r"]}
    units = xr.DataArray(values, labels, ["session", "spouse", "frame", "action_unit"], "action_units")
    first, second = write(units.to_dataset()), write(units.isel(action_unit=[2, 0]).to_dataset())
    table = hm.analyses.concurrent_validity(first, second, "action_units", group="session")
    assert table["action_unit"].tolist() == ["AU01_r", "AU12_r"]
    np.testing.assert_allclose(table[["r", "slope"]], 1, atol=1e-6)


def test_the_displacement_of_motion_is_not_compared_where_gaps_differ_between_the_tasks(write):
    study = simulate(8, coverage=(1, 1))
    steps = hm.ops.velocity(study["pose"]).values[..., :2]
    study = study[["group", "condition"]].assign(motion=(("session", "spouse", "frame", "axis"), steps))
    study = study.assign_coords(spouse=["infant"], axis=["x", "y"])
    lost = xr.DataArray(np.random.default_rng(0).random(steps.shape[::2]) < 0.05, dims=["session", "frame"])
    alike, unlike = (
        hm.analyses.hammal(write(study.assign(motion=study["motion"].where(~gaps))), **TASKS)
        for gaps in (lost & False, lost & (study["condition"] == "toy"))
    )
    assert "displacement" in set(alike.posthoc["derivative"])
    assert set(unlike.posthoc["derivative"]) == {"velocity", "acceleration"}
    assert "none of 4 measures" in unlike.answer() and "was not compared" in " ".join(unlike.notes)
    assert (unlike.other["posthoc"].query("derivative == 'displacement'")["p"] < 0.01).all()
    assert all(figure.panels for figure in unlike.figures()) and unlike.tables()


def test_a_head_that_drifts_for_longer_in_one_task_has_not_moved_more(write):
    study = simulate(8, coverage=(1, 1))[["pose", "group", "condition"]]
    drift = study["pose"] + 3 * study["time"]
    cut = (study["condition"] == "toy") & (study["time"] > study["time"].median())
    study = study.assign(
        pose=drift.assign_attrs(study["pose"].attrs), n_frames=(~cut).sum("frame").drop_attrs()
    )
    result = hm.analyses.hammal(write(study.assign(pose=study["pose"].where(~cut))), **TASKS)
    assert "none of 6 measures" in result.answer()
    assert "drifts further" in " ".join(result.notes) and "drifts further" in result.methods
    assert (result.other["posthoc"].query("derivative == 'displacement'")["p"] < 0.01).all()


def test_a_paired_plot_takes_a_store_with_one_value_for_each_person(write):
    store = write(simulate(3)[["pose", "group", "condition"]].assign(age=("session", [1.0, 2, 3, 4, 5, 9])))
    ax = hm.analyses.plot_paired(store, "age", ax=Figure().subplots())
    assert [bar.lines[0].get_ydata()[0] for bar in ax.containers] == [3, 5]
    store.apply(hm.ops.rms, "pose")
    with pytest.raises(InputError, match="for each `angle` and `derivative`"):
        hm.analyses.plot_paired(store, "rms")


def test_without_ratings_the_infant_is_known_by_the_name_of_the_role(write):
    study = simulate(3)[["pose", "group", "condition"]]
    pose = xr.concat([study["pose"].assign_coords(spouse=[role]) for role in ("parent", "Baby")], "spouse")
    both = study[["group", "condition"]].assign(pose=pose)
    assert "The infant is `Baby`" in " ".join(hm.analyses.hammal(write(both), **TASKS).notes)
    with pytest.raises(NotEnoughDataError, match=r"has left and right\. Name the infant"):
        hm.analyses.hammal(write(both.assign_coords(spouse=["left", "right"])), **TASKS)
