import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pages_data import FPS, session, store_of, tracks
from scipy import stats

import hmstore as hm
from hmstore import schema
from hmstore.analyses.screening import inspection
from hmstore.errors import NotEnoughDataError


def inspected(values):
    people = {n: {name: x[n] for name, x in values.items()} for n in range(2)}
    return list(inspection.inspect(people, FPS, {}).values())


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    gappy, jumpy = tracks(), tracks()
    for values in gappy.values():
        values[0, 30:120] = values[0, 200:205] = np.nan
    jumpy["pose"][1, 150:] += 25
    sessions = [
        session("clean", tracks(), source_fps=30.0),
        session("slow", tracks() | {"face_width": [90, 30]}, source_fps=12.0),
        session("jumpy", jumpy, source_fps=30.0),
        session("gappy", gappy, source_fps=30.0),
    ]
    events = pd.DataFrame({"session": "gappy", "label": ["early", "late"], "start": [0, 5], "end": [5, 10]})
    return store_of(tmp_path_factory.mktemp("quality") / "s.hm", *sessions).set_events(events)


def test_each_person_gets_a_row_with_their_faults_worst_first(store):
    table = hm.analyses.quality(store)
    assert isinstance(table, pd.DataFrame)
    assert len(table) == 8
    worst = table.iloc[0]
    assert (worst.session, worst.spouse, worst.longest_gap) == ("gappy", "wife", 3)
    assert worst.coverage == pytest.approx(205 / 300)
    assert table.set_index(["session", "spouse"])["flags"][1:4].to_dict() == {
        ("slow", "husband"): "low frame rate, small face",
        ("jumpy", "husband"): "jumps",
        ("slow", "wife"): "low frame rate",
    }
    assert set(table["flags"][4:]) == {""}


def test_doubts_are_the_long_gaps_and_the_jumps(store):
    assert hm.analyses.quality(store).doubts.to_numpy().tolist() == [
        ["gappy", "wife", 1, 4, "not tracked"],
        ["jumpy", "husband", 149 / FPS, 151 / FPS, "jump"],
    ]


def test_time_outside_a_selected_event_is_no_gap(store):
    late = store.select(event="late")
    table = hm.analyses.quality(late)
    assert table["coverage"].tolist() == pytest.approx([145 / 150, 1])
    assert table["coverage"].tolist() == pytest.approx(late.coverage().values[0])
    assert table["longest_gap"].tolist() == pytest.approx([5 / FPS, 0])


def test_what_is_excluded_is_neither_bad_tracking_nor_in_doubt(tmp_path):
    values = tracks()
    values["pose"][0, 150:] += 25
    store = store_of(tmp_path / "s.hm", session("a", values))
    store.exclude(hm.analyses.quality(store).doubts)
    store.exclude(pd.DataFrame({"session": ["a"], "spouse": "husband", "start": 7.0}))
    table = hm.analyses.quality(store)
    assert table.doubts.empty
    husband = table.set_index("spouse").loc["husband"]
    assert husband[["coverage", "excluded", "longest_gap"]].tolist() == pytest.approx([1, 0.3, 0])


def test_someone_wholly_excluded_has_no_coverage_and_comes_last(tmp_path):
    values = tracks()
    values["motion"][1, :100] = np.nan
    store = store_of(tmp_path / "s.hm", session("a", values))
    table = hm.analyses.quality(store.exclude(pd.DataFrame({"session": ["a"], "spouse": "wife"})))
    assert table["spouse"].tolist() == ["husband", "wife"]
    assert table["coverage"].tolist() == pytest.approx([2 / 3, np.nan], nan_ok=True)


def test_each_session_is_judged_by_the_signal_that_it_has(tmp_path):
    values = tracks()
    energy = np.abs(values["motion"][..., 0])
    energy[1, :60] = np.nan
    sessions = [session(name, {name: values[name]}) for name in ("motion", "pose")]
    sessions.append(session("energy", {"energy": energy}))
    for n, store in enumerate([*([one] for one in sessions), sessions]):
        table = hm.analyses.quality(store_of(tmp_path / f"{n}.hm", *store))
        assert table["signal"].tolist() == table["session"].tolist()
    assert table["coverage"].tolist() == [0.8, 1, 1, 1, 1, 1]


def test_an_empty_store_says_so(tmp_path):
    with pytest.raises(NotEnoughDataError, match="Ingest"):
        hm.analyses.quality(hm.create(tmp_path / "s.hm"))


@pytest.mark.parametrize("names", [("motion", "pose", "box"), ("pose",)])
def test_people_who_trade_places_are_a_suspected_swap(names):
    values = tracks()
    values["pose"][1] += [0, 40, 0]
    for signal in values.values():
        signal[:, 100:200] = signal[::-1, 100:200].copy()
    for person in inspected({name: values[name] for name in names}):
        assert person.swaps.tolist() == [[99, 200]]
        assert [doubt[2] for doubt in person.doubts(np.ones(300, bool), FPS)] == ["suspected swap"]


@pytest.mark.parametrize("other", [np.nan, 1], ids=["the other is lost", "both follow one head"])
def test_taking_the_others_head_is_seen_across_a_gap(other):
    values = tracks()
    values["box"][0, 130:160] = values["box"][1, 130:160]
    values["box"][0, 100:130] = np.nan
    values["box"][1, 120:] *= other
    assert inspected(values)[0].swaps.tolist() == [[129, 160]]


def test_leaning_across_and_a_camera_each_are_no_swap():
    leaning, apart = tracks(), tracks()
    leaning["box"][0] += np.sin(np.linspace(0, np.pi, 300))[:, None] ** 8 * [200, -40, 200, -40]
    apart["box"][1] -= [140, 0, 140, 0]
    assert [len(person.swaps) for values in (leaning, apart) for person in inspected(values)] == [0] * 4


def test_a_fast_but_smooth_turn_is_no_jump():
    values = tracks()
    values["pose"][0, :, 1] += 45 * np.tanh((np.arange(300) - 150) / (0.11 * FPS))
    assert np.diff(values["pose"][0, :, 1]).max() * FPS > inspection.JUMP["pose"]
    assert len(inspected(values)[0].jumps) == 0


@given(st.floats(0.05, 5), st.integers(0, 99))
def test_noise_is_the_sd_of_white_noise_whatever_the_movement(sd, seed):
    pose = tracks(seconds=120, seed=seed)["pose"][0]
    noisy = pose + np.random.default_rng(seed).normal(0, sd, pose.shape)
    noisy[100:200] = np.nan
    assert inspection.noise(noisy) == pytest.approx(sd, rel=0.08)


@given(st.lists(st.booleans()))
def test_runs_rebuild_their_mask(mask):
    rebuilt = np.zeros(len(mask), bool)
    for start, stop in hm.ops.runs(np.array(mask, bool)):
        rebuilt[start:stop] = True
    assert rebuilt.tolist() == mask


@pytest.fixture(scope="module")
def lossy():
    """Couples in which the wife loses a fifth more of her frames in conflict."""
    data = hm.catalogs.simulate_couples(40, seconds=20, gaps=0.1)
    data["motion"].values[data["condition"].values == "conflict", 0, :110] = np.nan
    return data


def test_missing_data_that_go_with_a_condition_are_found(lossy, tmp_path):
    tests = hm.analyses.quality(store_of(tmp_path / "s.hm", lossy)).tests
    assert set(tests["variable"]) == {"condition", "Acceptance", "Blame", "Positive", "Negative"}
    (found,) = tests[tests["p_holm"] < 0.05].itertuples()
    assert (found.variable, found.spouse, found.contrast) == ("condition", "wife", "neutral - conflict")
    assert found.ci_low < -0.9 * 100 * 110 / 540 < found.ci_high


def test_without_groups_nothing_is_tested_unless_sessions_are_declared_independent(lossy, tmp_path):
    store = store_of(tmp_path / "s.hm", lossy.drop_vars("group"))
    table = hm.analyses.quality(store)
    assert table.tests.empty
    assert "`group`" in table.notes[0]
    tests = hm.analyses.quality(store, group="session").tests.set_index(["variable", "spouse"])
    missing = 100 * (1 - store.coverage().sel(spouse="wife"))
    line = stats.linregress(lossy["scores"].sel(spouse="wife", code="Blame").mean("rater"), missing)
    assert tests["estimate"]["Blame", "wife"] == pytest.approx(line.slope)


def test_a_level_that_one_group_alone_has_is_named_with_its_loss(tmp_path):
    data = hm.catalogs.simulate_couples(30, seconds=10, gaps=0.02)
    alone = data["group"].values == data["group"].values[0]
    data["site"] = ("session", np.where(alone, "home", data["condition"].values).astype(object))
    data["motion"].values[alone, :, :200] = np.nan
    store = store_of(tmp_path / "s.hm", data)
    table = hm.analyses.quality(store)
    lost = 100 * (1 - float(store.coverage("motion")[alone].mean()))
    assert any(f'"home" ({lost:.0f}%)' in note for note in table.notes)
    home = table.by_level.set_index(["variable", "level"]).loc["site", "home"]
    assert (home["n"], home["missing"]) == (2 * alone.sum(), pytest.approx(lost))
    assert (table.tests.query("variable == 'site'")["left_out"] == alone.sum()).all()


def test_lost_pose_is_tested_where_motion_is_whole(tmp_path):
    data = hm.catalogs.simulate_couples(30, seconds=10, gaps=0.02)
    data["pose"].values[data["condition"].values == "conflict", 0, :100] = np.nan
    tests = hm.analyses.quality(store_of(tmp_path / "s.hm", data)).tests
    (found,) = tests[tests["p_holm"] < 0.001].itertuples()
    assert (found.variable, found.spouse, found.signal) == ("condition", "wife", "pose")


def test_excluded_time_is_not_missing_data(tmp_path):
    data = hm.catalogs.simulate_couples(30, seconds=10, gaps=0.05)
    store = store_of(tmp_path / "s.hm", data)
    store.exclude(pd.DataFrame({"session": store.select(condition="conflict").sessions, "start": 3.0}))
    assert hm.analyses.quality(store).tests["p_holm"].min() > 0.05


def test_events_are_conditions_too(lossy, tmp_path):
    store = store_of(tmp_path / "s.hm", lossy.sel(session=lossy["condition"] == "conflict"))
    tasks = [(name, *task) for name in store.sessions for task in [("play", 0, 7), ("still", 7, 14)]]
    store.set_events(pd.DataFrame(tasks, columns=["session", "label", "start", "end"]))
    first = hm.analyses.quality(store).tests.iloc[0]
    assert (first.variable, first.spouse, first.contrast) == ("event", "wife", "still - play")
    assert first.p_holm < 0.01


def test_noise_is_taken_at_each_persons_own_rate(tmp_path):
    sd, frames = 0.1, 6000
    motion = np.random.default_rng(0).normal(0, sd, (2, frames, 2))
    # Every second frame of the slow tile is interpolated. At that rate the other's nod would pass for noise.
    motion[1, 1:-1:2] = (motion[1, :-2:2] + motion[1, 2::2]) / 2
    motion[0] += np.sin(np.arange(frames) * 2 * np.pi / 10)[:, None] / 2
    data = schema.recording(np.arange(frames) / 30, ["fast", "slow"], motion=motion, person_fps=[30, 15])
    store = hm.create(tmp_path / "s.hm").write(data.assign(source_fps=15.0).expand_dims(session=["s"]))
    np.testing.assert_allclose(hm.analyses.quality(store)["noise"], sd, rtol=0.08)
