"""Detected events beside coded ones, and selecting one person during another's."""

import contextlib
import pickle

import gesturing as made
import numpy as np
import pandas as pd
import pytest
from gesturing import FPS, coded, marks, rows
from hypothesis import given
from hypothesis import strategies as st

import hmstore as hm
from hmstore.errors import InputError, NotEnoughDataError, StaleError, UnknownNameError

WHEN = "session", "spouse", "start", "end"


def filled(path):
    poses = {
        "a": [marks(10, [(1, 2), (6, 7)]), marks(10, [(3.5, 4.5), (8, 9)], [(0, 1)])],
        "b": [marks(6), marks(6, [(5, 6)])],
    }
    store = hm.create(path).write(made.dataset(poses, by=["x", "y"]))
    store.set_events(coded(("a", "parent", "joke", 3, 4), ("a", "", "play", 0, 5), ("b", "", "play", 0, 5)))
    store.apply(made.marked, "pose", name="gestures")
    return store


@pytest.fixture
def store(tmp_path):
    return filled(tmp_path / "s.hm")


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    return filled(tmp_path_factory.mktemp("events") / "s.hm").select()


def seconds(store, spouse, session="a"):
    """When a person's pose is there."""
    there = store["pose"].sel(session=session, spouse=spouse, angle="yaw").notnull().values
    return (hm.ops.runs(there) / FPS).tolist()


def test_detected_events_are_listed_but_not_copied(fixed):
    assert rows(fixed.intervals("nod"), *WHEN) == [
        ("a", "parent", 1, 2),
        ("a", "child", 3.5, 4.5),
        ("a", "parent", 6, 7),
        ("a", "child", 8, 9),
        ("b", "child", 5, 6),
    ]
    assert fixed.intervals()["source"].value_counts().to_dict() == {"gestures": 6, "coded": 3}
    assert set(fixed.events["label"]) == {"joke", "play"}
    assert fixed.detected == {"gestures": ["nod", "shake"]}
    assert "gestures.nod" in repr(fixed)


def test_each_person_goes_by_their_own_detected_events(fixed):
    nodding = pickle.loads(pickle.dumps(fixed.select(event="nod")))
    assert seconds(nodding, "parent") == [[1, 2], [6, 7]]
    assert seconds(nodding, "child") == [[3.5, 4.5], [8, 9]]
    assert fixed.select(event="shake").sessions == ["a"]
    assert seconds(fixed.select(event=["shake", "joke"], by=made.PEOPLE), "child") == [[0, 1], [3, 4]]


@pytest.mark.parametrize(("event", "expected"), [("joke", [[3, 4]]), ("nod", [[1, 2], [6, 7]])])
def test_the_child_during_the_parents_events(fixed, event, expected):
    at_once = fixed.select(event=event, by="parent", spouse="child")
    for chosen in (at_once, fixed.select(spouse="child").select(by="parent", event=event)):
        assert chosen.sessions == ["a"]
        assert seconds(chosen, "child") == expected
        assert chosen.coverage().item() == 1
        assert hm.analyses.quality(chosen)["coverage"].tolist() == [1]
    assert rows(at_once.selected_times(), "start", "end") == list(map(tuple, expected))


def test_selecting_someone_during_anothers_events_without_saying_so_is_refused(fixed):
    for choose in (
        lambda: fixed.select(event="joke", spouse="child"),
        lambda: fixed.select(spouse="child").select(event="joke"),
        lambda: fixed.select(event="joke").select(spouse="child"),
        lambda: fixed.select(event="joke", by="child"),
    ):
        with pytest.raises(NotEnoughDataError, match='by="parent"'):
            choose()
    with pytest.warns(UserWarning, match='Nothing is selected.*by="child"'):
        fixed.select(session="b", event="nod", spouse="parent")
    assert "`by`" in hm.analyses.Cohort.of(fixed.select(event="joke")).notes()[0]
    assert fixed.select(event="play", spouse="child").sessions == ["a", "b"]
    with pytest.raises(UnknownNameError, match="parent"):
        fixed.select(event="joke", by="parnet")


def test_by_without_an_event_is_a_column_or_a_mistake(store):
    assert store.select(by="y").sessions == ["b"]
    with pytest.raises(InputError, match="whose events"):
        store.drop("by").select(by="parent")


def test_the_recording_is_measured_apart_for_each_persons_events(fixed):
    def duration(by):
        cohort = hm.analyses.Cohort.of(fixed.select(session="a", event="nod", by=by).select(event="play"))
        return cohort.recording()["duration"].tolist()

    assert duration("parent") == [1, 1]
    assert duration(made.PEOPLE) == [2, 2]


def test_a_selection_keeps_the_events_that_start_in_it_whole(fixed):
    assert rows(fixed.select(event="joke", by="parent").intervals("nod"), *WHEN) == [("a", "child", 3.5, 4.5)]
    assert rows(fixed.select(event="nod", by="child").intervals(["joke", "play"]), "label") == []
    assert rows(fixed.select(event="shake", by="child").intervals(["joke", "play"]), "label") == [("play",)]
    assert fixed.select(spouse="child").intervals("joke").empty


def test_coded_and_detected_events_of_one_label_stay_apart(store):
    store.set_events(coded(("b", "child", "nod", 0, 1)))
    assert rows(store.intervals("nod"), "start", "source") == [(0, "coded")]
    assert len(store.intervals("gestures.nod")) == 5
    assert seconds(store.select(event="nod"), "child", "b") == [[0, 1]]
    assert seconds(store.select(event="gestures.nod"), "child", "b") == [[5, 6]]
    store.apply(made.marked, "pose", name="second")
    with pytest.raises(InputError, match=r'"gestures\.shake" or "second\.shake"'):
        store.select(event="shake")


def test_what_is_numbered_or_smoothed_is_no_event(store):
    store.apply(hm.ops.segments, "pose", "gestures")
    store.apply(hm.ops.smooth, "gestures", name="smoothed", window=1)
    store.apply(made.closed, "pose", name="eyes")
    assert store.detected == {"gestures": ["nod", "shake"], "eyes": ["blink"]}
    assert seconds(store.select(event="blink"), "child") == [[0, 1]]


def test_a_users_own_series_is_no_event_by_its_name_or_dimensions(store):
    def unlabelled(pose, kind):
        return made.marked(pose).astype(kind).drop_attrs()

    store.apply(lambda pose: pose.sel(angle="yaw", drop=True).drop_attrs(), "pose", name="blinks")
    store.apply(unlabelled, "pose", name="chances", kind=float)
    assert list(store.detected) == ["gestures"]
    # False would count untracked time as time without a gesture.
    store.apply(unlabelled, "pose", name="gestures", kind=bool)
    assert store.detected == {}


def test_an_event_between_two_frames_belongs_to_the_selection_that_it_starts_in(store):
    store.set_events(coded(("a", "", "play", 0, 5), ("a", "", "beep", 1.01, 1.02), ("a", "", "beep", 7, 7)))
    assert rows(store.select(event="play").intervals("beep"), "start") == [(1.01,)]


def test_a_selection_keeps_what_is_outdated_only_in_other_sessions(store):
    store.exclude(pd.DataFrame({"session": ["b"], "spouse": "child", "start": 0, "end": 3}))
    result = hm.analyses.gestures(store.select(session="a", event="play").select(event="nod", by="child"))
    assert rows(result.events, "spouse", "start") == [("child", 3.5)]
    assert not result.cautions


def test_detected_events_go_stale_with_an_exclusion(store):
    store.exclude(pd.DataFrame({"session": ["a"], "spouse": "parent", "start": 0, "end": 3}))
    for read in (store.intervals, store.event_mask, lambda label: store.select(event=label)):
        with pytest.raises(StaleError, match="gestures"):
            read("nod")
    store.apply(made.marked, "pose", name="gestures")
    assert rows(store.select(spouse="parent").intervals("nod"), "start") == [(6,)]


def test_a_mask_is_missing_where_nothing_is_known(store):
    store.exclude(pd.DataFrame({"session": ["a"], "spouse": "parent", "start": 9, "end": 10}))
    store.apply(made.marked, "pose", name="gestures")
    for label, inside, known in [
        ("nod", [[2, 2], [0, 1]], [[9, 10], [6, 6]]),
        ("play", [[5, 5], [5, 5]], [[9, 10], [6, 6]]),
        ("joke", [[1, 0], [0, 0]], [[9, 0], [0, 0]]),
    ]:
        mask = store.event_mask(label)
        assert (mask.sum("frame") / FPS).values.tolist() == inside
        assert (mask.count("frame") / FPS).values.tolist() == known
    masked = hm.ops.rms(store["pose"], store.event_mask("nod"))
    np.testing.assert_allclose(masked, store.select(event="nod").compute(hm.ops.rms, "pose"), rtol=1e-4)


@given(st.lists(st.sampled_from(["nod", "shake", "joke", "play"]), min_size=1), st.sampled_from(made.PEOPLE))
def test_a_selection_is_the_union_of_that_persons_masks(fixed, labels, by):
    expected = sum((fixed.event_mask(label) == 1).sel(session="a", spouse=by) for label in labels) > 0
    if expected.any():
        chosen = fixed.select(event=labels, by=by)["pose"].sel(session="a", angle="yaw").notnull()
        assert (chosen == expected.drop_vars("spouse")).all()
    else:
        with contextlib.suppress(NotEnoughDataError):
            assert "a" not in fixed.select(event=labels, by=by).sessions
