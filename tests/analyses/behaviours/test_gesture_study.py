"""Rates of gestures, alone and in the other analyses."""

import gesturing as made
import numpy as np
import pandas as pd
import pytest
from gesturing import FPS, angles, coded, marks, rows

import hmstore as hm
from hmstore.analyses import gestures
from hmstore.analyses.behaviours.gesture_study import _interval
from hmstore.analyses.prediction.features import extras
from hmstore.errors import InputError, NotEnoughDataError, StaleError


@pytest.fixture
def store(tmp_path):
    """In a minute, of which the child's last 20 s are untracked."""
    child = angles(60, [5, 15, 25], [33], seed=1)
    child[40 * FPS :] = np.nan
    return hm.create(tmp_path / "s.hm").write(made.dataset({"a": [angles(60, [50]), child]}))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Twelve families, whose children nod 4 times more in the 30 s of play than at rest."""
    rng, poses = np.random.default_rng(0), {}
    for n in range(24):
        counts = rng.integers(1, 4, 2) + np.array([0, 4 * (n % 2)])
        poses[f"s{n}"] = [marks(30, [(3 * k, 3 * k + 1) for k in range(count)]) for count in counts]
    data = made.dataset(poses, group=[f"f{n // 2}" for n in range(24)], condition=["rest", "play"] * 12)
    data["scores"] = (
        (data["pose"].sel(angle="roll", drop=True) > 25)
        .sum("frame")
        .expand_dims(code=["warmth"], rater=["r"])
    )
    store = hm.create(tmp_path_factory.mktemp("study") / "s.hm").write(data)
    store.apply(made.marked, "pose", name="gestures")
    store.apply(made.closed, "pose", name="blinks")
    return store.select()


def rate(result, spouse, label):
    return result.summary.set_index(["spouse", "label"]).loc[(spouse, label)]


def test_it_finds_and_measures_gestures_without_writing(store):
    version, result = store.version, gestures(store)
    assert store.version == version
    events = result.events
    assert list(events) == ["session", "spouse", "label", "start", "end", "cycles", "amplitude", "frequency"]
    assert rows(events, "spouse", "label") == [*[("child", "nod")] * 3, ("child", "shake"), ("parent", "nod")]
    np.testing.assert_allclose(events["start"], [5, 15, 25, 33, 50], atol=0.3)
    np.testing.assert_allclose(events["amplitude"], made.DEGREES, rtol=0.1)
    np.testing.assert_allclose(events["frequency"], made.HERTZ, rtol=0.1)
    assert rate(result, "child", "nod")["per_minute"] == pytest.approx(4.5, rel=0.01)
    assert "4.50 for child (3 in 0.67 minutes)" in result.answer()
    assert "not been validated on free conversation" in result.methods
    store.apply(hm.ops.gestures, "pose")
    pd.testing.assert_frame_equal(gestures(store).events, events)


def test_nods_while_listening_are_those_that_start_in_the_others_turns(store):
    store.set_events(coded(("a", "parent", "speech", 4, 5.8), ("a", "parent", "speech", 25.8, 44)))
    result = gestures(store.select(event="speech", by="parent", spouse="child"))
    whole = gestures(store).events
    pd.testing.assert_frame_equal(result.events, whole.iloc[[0, 3]].reset_index(drop=True))
    assert rate(result, "child", "nod")["minutes"] == pytest.approx(16 / 60)
    assert "during speech by parent" in result.answer()


def test_outdated_gestures_are_never_used(store):
    store.apply(hm.ops.gestures, "pose")
    store.exclude(pd.DataFrame({"session": ["a"], "spouse": "child", "start": 0, "end": 10}))
    with pytest.raises(StaleError):
        gestures(store)
    result = gestures(store.select())
    assert rate(result, "child", "nod")[["events", "minutes"]].tolist() == [2, 0.5]
    assert "out of date" in result.cautions[0]
    with pytest.warns(UserWarning, match="`gestures` is left out"):
        assert hm.analyses.measures(store).filter(like="nod").empty
    hm.refresh(store)
    assert len(store.select(spouse="child").intervals("nod")) == 2


def test_who_is_tracked_too_little_is_left_out(store):
    result = gestures(store, min_coverage=0.8)
    assert set(result.events["spouse"]) == set(result.rates["spouse"]) == {"parent"}
    assert result.left_out["spouse"].tolist() == ["child"]
    with pytest.raises(NotEnoughDataError, match="Nobody"):
        gestures(store.select(spouse="child"), min_coverage=0.8)
    with pytest.raises(NotEnoughDataError, match="pose"):
        gestures(store.drop("pose"))


def test_two_detectors_are_not_pooled_and_blinks_are_counted(store):
    store.apply(hm.ops.gestures, "pose")
    store.apply(made.marked, "pose", name="lab")
    store.apply(made.closed, "pose", name="blinks")
    result = gestures(store)
    assert list(result.summary["label"].unique()) == ["nod", "shake", "tilt", "lab.nod", "lab.shake", "blink"]
    assert rate(result, "child", "lab.nod")["events"] == 0
    assert result.figures() == []
    result.events.loc[0, "label"] = "blink"
    panels = [panel for figure in [result.key_figure(), *result.figures()] for panel in figure.panels]
    drawn = [[tick.get_text() for tick in panel().get_yticklabels()] for panel in panels]
    assert drawn == [["nod", "shake"], ["blink"]]


@pytest.mark.parametrize("groups", [6, 30])
def test_the_interval_covers_the_rate_where_groups_differ(groups):
    rng, covered = np.random.default_rng(groups), []
    for _ in range(300):
        minutes = rng.uniform(3, 12, groups)
        counts = rng.poisson(rng.gamma(3, 2 / 3, groups) * minutes)
        interval = _interval(pd.DataFrame({"events": counts, "minutes": minutes}))
        covered.append(interval["ci_low"] < 2 < interval["ci_high"])
    assert 0.91 < np.mean(covered) < 0.99


@pytest.mark.filterwarnings("ignore:Only one")
def test_a_model_learns_from_corrections_alone_and_its_labels_are_events(tmp_path):
    starts = [3, 9, 15, 21, 27, 33]
    for n in range(3):
        pose = pd.DataFrame(angles(40, starts, seed=n), columns=["pitch", "yaw", "roll"])
        pose.to_csv(tmp_path / f"s{n}.csv", index=False)
    listed = "".join(f"s{n},child,s{n}.csv,{FPS}\n" for n in range(3))
    (tmp_path / "recordings.csv").write_text(f"session,spouse,file,fps\n{listed}")
    store = hm.ingest(tmp_path, tmp_path / "s.hm", workers=1)
    store.apply(hm.ops.gestures, "pose")
    with pytest.raises(InputError, match="detected"):
        hm.ops.fit_gestures(store["pose"], store.event_mask("nod"))
    store.export(tmp_path / "coding")
    (tmp_path / "events.csv").write_text("session,file\ns0,coding/s0.eaf\n")
    store = hm.ingest(tmp_path, tmp_path / "s.hm", workers=1)
    model = hm.ops.fit_gestures(store["pose"], store["events"])
    assert model.agreement["events"].to_dict() == {"nod": len(starts)}
    store.apply(model.label, "pose", name="lab")
    np.testing.assert_allclose(store.select(session="s2").intervals("lab.nod")["start"], starts, atol=0.3)
    assert store.select(event="nod").sessions == ["s0"]
    assert store.select(event="lab.nod").sessions == store.sessions
    shared = hm.open(store.export(tmp_path / "shared.zip"))
    pd.testing.assert_frame_equal(shared.intervals(), store.intervals())


def test_measures_hold_counts_and_rates(study):
    table = hm.analyses.measures(study, window=10, step=5, max_lag=1).set_index(["session", "spouse"])
    counts = study.intervals("nod").groupby(["session", "spouse"]).size().reindex(table.index)
    assert table["gestures_nod_count"].tolist() == counts.tolist()
    np.testing.assert_allclose(table["gestures_nod_per_minute"], 2 * counts)
    assert set(table["gestures_minutes"]) == {0.5}
    assert set(table["blinks_per_minute"]) == {0}


def test_compare_tests_the_rates(study):
    result = hm.analyses.compare(study, "condition", extra=["nod"], permutations=0)
    nods = result.rates.set_index("measure").loc[["child, nod", "parent, nod"]]
    assert (nods["p_holm"] < 0.05).tolist() == [True, False]
    counts = study.intervals("nod").query("spouse == 'child'").groupby("session").size()
    means = 2 * counts.groupby(study.table()["condition"]).mean()
    np.testing.assert_allclose(nods[["mean_play", "mean_rest"]].iloc[0], means)
    assert "a rate (child, nod)" in result.findings()[-1]


def test_detected_events_are_extra_features(study, store):
    counts = study.intervals("nod").groupby(["session", "spouse"]).size()
    for name, width in [("gestures", 2), ("gestures.nod", 1), ("nod", 1)]:
        features = extras(study, [name])
        assert features.shape[1] == width
        np.testing.assert_allclose(features.iloc[:, 0], 2 * counts.reindex(features.index))
    result = hm.analyses.xiao(
        study, extra=["nod"], models=["M1"], features=["spectrum"], ks=[2], permutations=0
    )
    assert result.answers.set_index("spouse")["r"]["child"] > 0.8
    store.apply(hm.ops.gestures, "pose")
    with pytest.raises(InputError, match=r'coded.*"gestures\.nod"'):
        extras(store.set_events(coded(("a", "child", "nod", 1, 2))), ["nod"])


def test_a_recording_too_slow_for_gestures_has_no_rate(tmp_path):
    poses = {name: [angles(30, [5, 15]), angles(30, [6, 16])] for name in ("slow", "ntsc")}
    store = hm.create(tmp_path / "s.hm").write(made.dataset(poses, source_fps=[5, 9.99]))
    result = gestures(store)
    assert set(result.rates["session"]) == set(result.events["session"]) == {"ntsc"}
    assert set(result.left_out["reason"]) == {"recorded at under 10 frames a second"}
    store.apply(hm.ops.gestures, "pose")
    answered = hm.analyses.responses(store, event="nod", response="nod")
    assert set(answered.events["session"]) == {"ntsc"}


def test_a_pose_without_roll_is_told_so(tmp_path):
    data = made.dataset({"a": [angles(30, [5]), angles(30, [6])]})
    data["pose"].values[:, 0, :, 2] = np.nan
    store = hm.create(tmp_path / "s.hm").write(data)
    assert gestures(store).left_out["reason"].tolist() == ["no frame has all of pitch, yaw and roll"]
    with pytest.raises(NotEnoughDataError, match="all of pitch, yaw and roll"):
        gestures(store.select(spouse=store.spouses[0]))


def test_a_label_that_was_not_counted_is_not_drawn_as_none(store):
    with pytest.raises(InputError, match="Choose from nod, shake, tilt"):
        gestures(store).plot("nods")
