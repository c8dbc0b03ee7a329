import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hmstore as hm
from hmstore import schema
from hmstore.analyses.behaviours import response_bands, response_reading
from hmstore.analyses.behaviours.response_courses import EventWindow, SignalWindow
from hmstore.errors import InputError, NotEnoughDataError

FPS = 10
JOKES = {"event": "joke", "by": "parent"}


def simulated(path, groups=12, **options):
    data, events = hm.catalogs.simulate_responses(groups, fps=FPS, **options)
    return hm.create(path / "s.hm", fps=FPS).write(data, events=events)


def written(path, events, roles=("parent", "child"), **arrays):
    """A store of sessions s0, s1 and so on, each a group. `events` are (session, spouse, label, start)."""
    variables = {name: schema.VARIABLES[name] for name in arrays}
    count, _, frames = next(iter(arrays.values())).shape[:3]
    names = [f"s{n}" for n in range(count)]
    data = xr.Dataset(
        {
            name: (v.dims or (*schema.ENERGY.dims, "gesture"), arrays[name].astype("f4"), v.attrs)
            for name, v in variables.items()
        },
        {"session": names, "spouse": list(roles), "time": schema.time_coordinate(np.arange(frames) / FPS)},
    )
    labels = schema.LABELS | {"gesture": ["nod"], "action_unit": ["AU06_r", "AU12_r"]}
    data = data.assign_coords({dim: labels[dim] for dim in data.dims if dim in labels})
    table = pd.DataFrame(events, columns=["session", "spouse", "label", "start"])
    return hm.create(path / "s.hm", fps=FPS).write(
        data.assign(group=("session", names)),
        events=table.assign(end=table["start"] + 0.5) if events else None,
    )


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("planted"), effect=0.8, latency=1.2, gaps=0.1)


@pytest.mark.parametrize("response", [{"signal": "energy"}, {"response": "laugh"}])
def test_a_planted_response_is_found_at_its_latency(planted, response):
    result = hm.analyses.responses(planted, **JOKES, **response)
    (row,) = result.summary.itertuples()
    assert result.p < 0.01 and row.latency == pytest.approx(1.2, abs=0.15)
    assert row.ci_low > 0 and f"latency of {row.latency:.2f} s" in result.answer()
    assert "flipping the signs" in result.methods


def test_the_course_is_that_of_a_plain_loop_with_groups_weighed_alike(planted):
    groups, rows = planted.table()["group"], []
    for joke in planted.events.query("label == 'joke'").itertuples():
        signal = planted["energy"].sel(session=joke.session, spouse="child").to_pandas()
        window = signal.reindex(round(joke.start * FPS) + np.arange(-20, 40)).reset_index(drop=True)
        if window[:20].count() >= 10 and window[20:].count():
            rows.append((window - window[:20].mean()).rename(groups[joke.session]))
    result = hm.analyses.responses(planted, **JOKES)
    np.testing.assert_allclose(
        result.course["real"], pd.DataFrame(rows).groupby(level=0).mean().mean(), atol=1e-5
    )
    np.testing.assert_allclose(result.course["lag"], np.arange(-20, 40) / FPS)
    assert len(result.events) == len(rows)


def test_batches_do_not_change_the_result(planted, monkeypatch):
    whole = hm.analyses.responses(planted, **JOKES)
    monkeypatch.setattr(response_reading, "_BATCH_VALUES", 10_000)
    pd.testing.assert_frame_equal(hm.analyses.responses(planted, **JOKES).course, whole.course)


def test_with_time_shifted_the_probability_is_that_of_a_poisson_process(tmp_path):
    (row,) = hm.analyses.responses(
        simulated(tmp_path, 30, seconds=300), **JOKES, response="laugh"
    ).summary.itertuples()
    assert row.probability_shifted == pytest.approx(1 - np.exp(-4 * 5 / 60), abs=0.02)


def null_p(seed, **scenario):
    """Of a signal and of an event, without a store, which would take most of the time."""
    data, events = hm.catalogs.simulate_responses(10, seconds=60, fps=5, seed=seed, **scenario)
    rows, starts = events.groupby(["session", "label"]).indices, events["start"].values
    around, until = SignalWindow(2, 4, 5), EventWindow(4, 5)
    signal, event = [], []
    for session, values in zip(data["session"].values, data["energy"].values[:, 1], strict=True):
        jokes, laughs = starts[rows[session, "joke"]], np.sort(starts[rows[session, "laugh"]])
        signal.append(around.course(values, jokes).totals)
        event.append(until.course(np.isnan(values), jokes, laughs).totals)
    firsts = np.unique(data["group"], return_index=True)[1]
    pooled = [response_bands.ratio(*np.add.reduceat(own, firsts).swapaxes(0, 1)) for own in (signal, event)]
    return [
        response_bands.over_groups(own, w.lags, seed=seed).p
        for own, w in zip(pooled, (around, until), strict=True)
    ]


@pytest.mark.parametrize("scenario", [{"bursty": True, "memory": 10, "gaps": 0.3}, {"spread": 1.5}])
def test_with_no_effect_it_rejects_at_about_five_percent(scenario, monkeypatch):
    monkeypatch.setattr(response_bands, "DRAWS", 200)
    p = np.array([null_p(seed, **scenario) for seed in range(200)])
    # Of 200 studies at 5%, over 18 reject once in 170 times.
    assert ((p < 0.05).sum(axis=0) <= 18).all() and ((p < 0.2).mean(axis=0) > 0.08).all()


@pytest.mark.parametrize("groups", [6, 9, 20])
def test_the_band_leaves_out_zero_just_when_p_passes(groups):
    rng, passed = np.random.default_rng(groups), set()
    for effect in np.linspace(0, 12 / groups**0.5, 15):
        courses = rng.normal(size=(groups, 33, 8))
        courses[:, 0, 3] += effect
        tested = response_bands.over_groups(courses, np.arange(8.0), seed=0)
        assert (tested.course["ci_low"] * tested.course["ci_high"] > 1e-6).any() == (tested.p < 0.05)
        passed.add(tested.p < 0.05)
    assert passed == {True, False}


def test_six_groups_that_agree_have_the_p_of_a_sign_test(tmp_path):
    assert hm.analyses.responses(simulated(tmp_path, 6, effect=5), **JOKES).p == 2 / 2**6


def test_a_rare_response_that_never_follows_is_no_finding(tmp_path):
    events = [
        (f"s{n}", *event) for n in range(12) for event in [("parent", "joke", 30), ("child", "laugh", 45)]
    ]
    store = written(tmp_path, events, energy=np.ones((12, 2, 600)))
    assert hm.analyses.responses(store, **JOKES, response="laugh").p > 0.2


def test_a_drift_that_all_share_is_no_response(tmp_path):
    drift = np.arange(1200) / FPS + np.random.default_rng(0).normal(0, 0.1, (12, 2, 1200))
    store = written(tmp_path, [(f"s{n}", "parent", "joke", 60) for n in range(12)], energy=drift)
    result = hm.analyses.responses(store, **JOKES)
    assert result.summary["change"].item() == pytest.approx(3, abs=0.05) and result.p > 0.05


@pytest.mark.parametrize(("fps", "grid"), [(10, 1), (29.97, 1), (25, 0.1), (30, 5)])
def test_times_that_are_coded_coarsely_are_no_response(tmp_path, fps, grid):
    data, events = hm.catalogs.simulate_responses(24, fps=fps, seconds=200.5, seed=1)
    start = (events["start"] // grid * grid).round(1)
    store = hm.create(tmp_path / "s.hm", fps=fps).write(
        data, events=events.assign(start=start, end=start + 1)
    )
    result = hm.analyses.responses(store, **JOKES, response="laugh", after=6)
    between = result.course[result.course["lag"] < grid - 1.5 / fps]
    assert len(between) and (between[["real", "shifted"]] == 0).all(axis=None) and result.p > 0.05


def test_chance_for_an_early_event_does_not_come_from_the_sessions_end(tmp_path):
    laughs = [("child", "laugh", start) for start in np.arange(0.05, 100, 2.1)]
    events = [(f"s{n}", *event) for n in range(8) for event in [("parent", "joke", 3), *laughs]]
    result = hm.analyses.responses(
        written(tmp_path, events, energy=np.ones((8, 2, 2000))), **JOKES, response="laugh"
    )
    assert result.summary[["probability", "probability_shifted"]].values.tolist() == [[1, 1]]


def test_a_response_that_never_comes_has_no_interval(tmp_path):
    nods = np.zeros((6, 2, 600, 1))
    nods[:, 0, 100:105] = 1
    result = hm.analyses.responses(
        written(tmp_path, [], gestures=nods), event="nod", by="parent", response="nod"
    )
    assert "no `nod` by child followed" in result.answer() and result.course["ci_high"].isna().all()
    assert "not been validated on free conversation" in result.methods


def test_someone_whose_partner_is_absent_does_not_answer_their_own_events(tmp_path):
    events = [("s0", "parent", "joke", 10), ("s1", "child", "joke", 20)]
    store = written(tmp_path, events, energy=np.ones((2, 2, 600)))
    store.write(
        store.dataset()[["energy"]]
        .sel(session=["s1"], spouse=["child"])
        .assign_coords(session=["s2"])
        .load(),
        events=pd.DataFrame(
            {"session": ["s2"], "spouse": "child", "label": "joke", "start": 30.0, "end": 31.0}
        ),
    )
    assert list(hm.analyses.responses(store, event="joke").events["start"]) == [10, 20]
    assert list(hm.analyses.responses(store.select(session="s2"), event="joke").events["start"]) == [30]


def test_two_groups_are_described_each_and_not_tested(tmp_path):
    result = hm.analyses.responses(simulated(tmp_path, 2, effect=5), **JOKES)
    assert np.isnan(result.p) and result.course["ci_low"].isna().all()
    assert "with 2 groups no p can be under 0.05" in result.answer() and "not tested" in result.methods
    assert list(result.by_group["group"].unique()) == ["family000", "family001"]


def test_without_groups_it_describes_and_says_how_to_test(tmp_path):
    store = simulated(tmp_path, effect=2).drop("group")
    result = hm.analyses.responses(store, **JOKES)
    assert np.isnan(result.p) and 'group="session"' in result.cautions[0]
    assert hm.analyses.responses(store, **JOKES, group="session").p < 0.01


def test_untracked_time_is_not_taken_for_no_response(tmp_path):
    nods = np.zeros((1, 2, 900, 1))
    for start in (100, 300, 500, 700):
        nods[0, 0, start : start + 5] = nods[0, 1, start + 8 : start + 14] = 1
    nods[0, 1, 303:340] = np.nan
    nods[0, 0, 490:502] = np.nan  # The third nod's start is not seen.
    nods[0, 1, 704] = nods[0, 1, 710] = np.nan  # Dropouts.
    result = hm.analyses.responses(
        written(tmp_path, [], gestures=nods), event="nod", by="parent", response="nod"
    )
    assert result.summary[["probability", "median_latency"]].values.tolist() == [[1, 0.8]]
    expected = [[10, 4, 0.8], [30, 0.2, np.nan], [70, 4, 0.8]]
    np.testing.assert_allclose(result.events[["start", "watched", "latency"]], expected)


def test_coded_responses_count_unless_their_time_is_excluded_or_their_role_was_never_coded(tmp_path):
    events = [(f"s{n}", "parent", "joke", 20) for n in range(3)] + [("s0", "child", "laugh", 21)]
    store = written(tmp_path, events, energy=np.full((3, 2, 600), np.nan))
    store.exclude(pd.DataFrame({"session": ["s2"], "spouse": "child", "start": 19.0, "end": 25.0}))
    result = hm.analyses.responses(store, **JOKES, response="laugh")
    assert result.summary["probability"].item() == 0.5 and "In 1 of 2 person-sessions" in result.cautions[0]
    assert result.left_out[["session", "reason"]].values.tolist() == [["s2", "not seen after any event"]]
    with pytest.raises(NotEnoughDataError, match="perhaps not coded"):
        hm.analyses.responses(store, **JOKES, spouse="parent", response="laugh")


def test_who_is_left_out_is_a_responder_and_has_a_reason(tmp_path):
    energy = np.ones((4, 2, 600))
    energy[0, 0] = energy[1, 1, 200:] = np.nan
    events = [(f"s{n}", "parent", "joke", 10) for n in range(3)] + [
        ("s0", "parent", "joke", start) for start in (-0.3, 70)
    ]
    result = hm.analyses.responses(written(tmp_path, events, energy=energy), **JOKES)
    assert result.left_out[["session", "spouse", "reason"]].values.tolist() == [
        ["s1", "child", "`energy` in under 50% of the frames"],
        ["s3", "child", "no `joke` by parent to answer"],
    ]
    assert result.events[["session", "start"]].values.tolist() == [["s0", 10], ["s2", 10]]


def test_partners_answer_each_other_and_everyone_answers_a_shared_event(tmp_path):
    events = [("s0", "parent", "joke", 10), ("s0", "child", "joke", 20), ("s0", "", "joke", 30)]
    store = written(tmp_path, events, energy=np.ones((1, 2, 600)))

    def answered(**roles):
        table = hm.analyses.responses(store, event="joke", **roles).events
        return sorted(zip(table["spouse"], table["start"], strict=True))

    assert answered() == [("child", 10), ("child", 30), ("parent", 20), ("parent", 30)]
    assert hm.analyses.responses(store, event="joke").summary["events"].item() == 3
    assert answered(by="parent") == answered(spouse="child") == [("child", 10), ("child", 30)]
    assert answered(by="child", spouse="child") == [("child", 20), ("child", 30)]


def test_a_signal_with_several_values_enters_as_its_speed_or_by_channel(tmp_path):
    after = (np.arange(600) >= 300)[:, None] * np.ones((1, 2, 1, 1))
    pose = after * np.arange(-299, 301)[:, None] / FPS * [2, 0, 0]
    store = written(
        tmp_path,
        [("s0", "parent", "joke", 30)],
        motion=after * [3, -4],
        pose=pose,
        action_units=after * [1, 2],
    )
    changes = [("motion", None, 5), ("motion", "y", -4), ("pose", None, 2), ("pose", "pitch", 4.1)]
    for signal, channel, change in [*changes, ("action_units", "AU12_r", 2)]:
        result = hm.analyses.responses(store, **JOKES, signal=signal, channel=channel)
        assert result.summary["change"].item() == pytest.approx(change, abs=0.01)
    with pytest.raises(InputError, match="Choose from AU06_r, AU12_r"):
        hm.analyses.responses(store, **JOKES, signal="action_units")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event": "jokes"}, "joke"),
        ({"event": ["joke", "laugh"]}, "one kind of event"),
        ({"by": "mum"}, "only parent and child"),
        ({"by": "child"}, "those of parent"),
        ({"signal": "energy", "response": "laugh"}, "Not both"),
        ({"signal": "events"}, "as `response`"),
        ({"channel": "x"}, "Leave `channel` out"),
        ({"before": -2}, "above 0"),
        ({"after": None}, "above 0"),
        ({"after": 4000}, "lasts 120.0 s"),
    ],
)
def test_a_question_that_cannot_be_answered_names_the_fix(planted, options, message):
    with pytest.raises((InputError, NotEnoughDataError), match=message):
        hm.analyses.responses(planted, **JOKES | options)


def test_nods_are_asked_for_once_they_are_derived(tmp_path):
    store = hm.create(tmp_path / "s.hm").write(hm.catalogs.simulate_couples(3, seconds=60))
    with pytest.raises(InputError, match=r"hm\.derive\(store\) adds nods"):
        hm.analyses.responses(store, event="nod")
    hm.derive(store)
    assert set(hm.analyses.responses(store, event="nod").events["start"]) <= set(
        store.intervals("nod")["start"]
    )


def test_a_store_too_slow_for_gestures_is_still_derived(tmp_path):
    store = hm.create(tmp_path / "s.hm", fps=8).write(hm.catalogs.simulate_couples(2, seconds=30, fps=8))
    (note,) = hm.derive(store)
    assert note.startswith("No gestures.") and "rms" in store and "cluster" in store


def test_each_kind_of_result_is_drawn_in_the_report(planted, tmp_path):
    few = planted.select(group=["family000", "family001"])
    asked = itertools.product([planted, few], [{}, {"response": "laugh"}])
    results = [hm.analyses.responses(store, **JOKES, **options) for store, options in asked]
    page = hm.report.write_report(few, tmp_path / "r.html", results=results).read_text(encoding="utf-8")
    assert page.count(">Time from joke by parent (s)<") == 6 and page.count("with its 95% band") == 2


def test_events_with_no_room_for_a_baseline_are_not_blamed_on_tracking(tmp_path):
    store = written(tmp_path, [("s0", "parent", "joke", 0.3)], energy=np.ones((1, 2, 200)))
    with pytest.raises(NotEnoughDataError, match=r"within 0.3 s .* shorter `before`"):
        hm.analyses.responses(store, **JOKES)
    assert len(hm.analyses.responses(store, **JOKES, before=0.3).events) == 1
