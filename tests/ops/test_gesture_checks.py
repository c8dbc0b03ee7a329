"""Learning from a reviewer's verdicts on some of the detections."""

import numpy as np
import pytest
from gesturing import FPS, angles, coded, dataset

import hmstore as hm
from hmstore import ops

#: The rule takes both for nods. In the false ones, the head is bowed.
REAL, FALSE = [2, 16, 30, 44], [8, 22, 36, 50]


def head(seed):
    pose, time = angles(56, [*REAL, *FALSE], seed=seed), np.arange(56 * FPS) / FPS
    for start in FALSE:
        pose[:, 0] += 15 * np.clip((4 - abs(time - start - 0.75)) / 2.5, 0, 1)
    return pose


@pytest.fixture
def store(tmp_path):
    poses = {name: [head([n, 0]), head([n, 1])] for n, name in enumerate("abcde")}
    store = hm.create(tmp_path / "s.hm", fps=FPS).write(dataset(poses))
    store.apply(ops.gestures, "pose")
    return store


def judge(store, kind, sessions, starts):
    found = store.select(session=list(sessions), spouse="child").intervals("gestures.nod")
    chosen = found[abs(found["start"].to_numpy()[:, None] - starts).min(axis=1) < 1]
    assert len(chosen) == len(sessions) * len(starts)
    store.mark(chosen.drop(columns="source").assign(kind=kind))


def labelled(store, model):
    marks = model.label(store["pose"].sel(session="e", spouse="parent")).sel(gesture="nod")
    return (ops.event_runs(marks.values, FPS)[0] / FPS).round().tolist()


def test_deletions_teach_what_is_no_nod_also_from_people_who_have_nothing_else(store):
    judge(store, "event", "ab", REAL[:3])
    judge(store, "no event", "cd", FALSE[:3])
    model = ops.fit_gestures(store["pose"])
    assert model.agreement.loc["nod", ["events", "people", "f1"]].tolist() == [6, 4, 1]
    assert labelled(store, model) == REAL
    store.apply(model.label, "pose", name="lab")
    assert len(store.intervals("lab.nod")) == 10 * len(REAL)


def test_detections_that_nobody_has_judged_are_no_negatives(store):
    judge(store, "event", "abc", REAL[:2])
    store.set_events(coded(("a", "child", "play", 0, 20)))
    for events in (None, store["events"], store["events"] & True):
        model = ops.fit_gestures(store["pose"], events, labels="nod")
        assert labelled(store, model) == sorted([*REAL, *FALSE])
    with pytest.warns(UserWarning, match="play has 1"):
        assert ops.fit_gestures(store["pose"], store["events"]).labels == ["nod"]


def test_spot_checks_join_a_labs_coding(store):
    store.set_events(coded(*[(name, "child", "nod", start, start + 1.5) for name in "abd" for start in REAL]))
    judge(store, "event", "c", REAL[:1])
    model = ops.fit_gestures(store["pose"], store["events"])
    assert model.agreement.loc["nod", ["events", "people", "precision"]].tolist() == [13, 4, 1]
