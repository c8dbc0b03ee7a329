"""Learning a lab's own codes: from whom, how well, and what a store keeps of it."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from gesturing import FPS, PEOPLE, angles, coded, dataset
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from sklearn.metrics import cohen_kappa_score

import hmstore as hm
from hmstore import ops
from hmstore.errors import InputError, NotEnoughDataError, UnknownNameError
from hmstore.ops.event_agreement import agreement

SESSIONS, CODED = list("abcdef"), list("abcd")
#: Each label's starts. A wobble is a quick roll, and `away` is a turn that is held, which no rule finds.
STARTS = {"wobble": [3, 15, 27, 33], "away": [9, 21]}
LENGTH = 2


def head(seed, fps=FPS):
    """Also nods, which nobody has coded."""
    rng, time = np.random.default_rng(seed), np.arange(40 * fps) / fps
    pose = rng.normal(0, 0.1, (len(time), 3))
    for axis, starts in enumerate([[6, 24, 37], STARTS["away"], STARTS["wobble"]]):
        for start in starts:
            phase = np.clip(time - start, 0, LENGTH) / LENGTH
            held = 5 * np.minimum(1, 4 * np.sin(np.pi * phase))
            pose[:, axis] += rng.uniform(3, 5) * (held if axis == 1 else np.sin(8 * np.pi * phase))
    return pose


def study(path):
    """Everyone does everything, but only the parents of four sessions were coded. A task covers them all."""
    poses = {name: [head([n, k]) for k in range(2)] for n, name in enumerate(SESSIONS)}
    rows = [(s, "parent", label, t, t + LENGTH) for s in CODED for label, own in STARTS.items() for t in own]
    rows += [(session, "", "task", 1, 39) for session in SESSIONS]
    rows += [
        (session, who, "speech", 5 * n, 5 * n + 3) for session in SESSIONS for n, who in enumerate(PEOPLE)
    ]
    return hm.create(path, fps=FPS).write(dataset(poses, group=list("xxyzvw"))).set_events(coded(*rows))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return study(tmp_path_factory.mktemp("codes") / "s.hm")


@pytest.fixture(scope="module")
def model(store):
    return ops.fit_gestures(store["pose"], store["events"], labels=["wobble"])


def test_only_those_who_were_coded_are_learned_from(model):
    assert list(model.dataset.trained_on) == CODED
    assert model.agreement.loc["wobble", ["events", "people", "groups", "f1"]].tolist() == [16, 4, 3, 1]
    assert model.agreement.kappa["wobble"] > 0.85


@pytest.mark.parametrize("fps", [12, 30, 120])
def test_someone_new_is_labelled_at_any_rate(store, fps):
    watched = (store["pose"].session.isin(CODED)) & (store["pose"].spouse == "parent")
    model = ops.fit_gestures(store["pose"], store["events"], labels=list(STARTS), coded=watched)
    pose = hm.schema.recording(np.arange(40 * fps) / fps, ["new"], pose=[head(99, fps)]).pose
    pose[0, : fps // 2] = np.nan
    marks = model.label(pose)[0]
    assert marks.isnull().sum("frame").values.tolist() == [fps // 2] * 2
    for label, starts in STARTS.items():
        first, stop = ops.event_runs(marks.sel(gesture=label).values, fps)
        assert first / fps == pytest.approx(starts, abs=0.3)
        assert stop / fps == pytest.approx(np.add(starts, LENGTH), abs=0.3)


def clips(shaking, marked, span):
    """Twenty clips of 5 s in which everyone nods, and some also shake."""
    poses = {f"c{n:02}": [angles(5, [0.2], [3] * (n in shaking), seed=n)] * 2 for n in range(20)}
    pose = dataset(poses).pose[:, :1]
    inside = pose.session.isin([f"c{n:02}" for n in marked]) & (pose.time >= span[0]) & (pose.time < span[1])
    return pose, inside.expand_dims(spouse=["parent"], event=["no"]).rename("events")


@pytest.mark.parametrize("span", [(3, 4.5), (0, 5)], ids=["its span", "the whole clip"])
def test_blank_clips_that_lack_the_movement_are_examples_of_its_absence(span):
    shaking = range(0, 20, 3)
    pose, events = clips(shaking, shaking, span)
    model = ops.fit_gestures(pose, events)
    assert model.agreement.loc["no", ["people", "recall"]].tolist() == [20, 1]
    assert np.flatnonzero(model.label(pose).max("frame")).tolist() == list(shaking)


def test_blank_clips_that_show_the_movement_were_not_coded():
    model = ops.fit_gestures(*clips(range(20), range(7), (3, 4.5)))
    assert model.agreement.loc["no", ["people", "f1"]].tolist() == [7, 1]


def test_a_group_with_many_clips_and_no_codes_was_not_coded():
    pose, events = clips(range(0, 20, 2), range(0, 10, 2), (3, 4.5))
    groups = dict(zip(pose.session.values, "x" * 5 + "y" * 5 + "z" * 10, strict=True))
    model = ops.fit_gestures(pose, events, groups=groups)
    assert model.agreement.loc["no", ["people", "f1"]].tolist() == [10, 1]


def test_agreement_is_on_unseen_groups(store):
    """Each group calls another movement "it", which only a model that has seen the group can know."""
    events = store["events"].sel(session=CODED, spouse=["parent"]).load()
    own = [events.sel(session=s, event="wobble" if s in "ab" else "away", drop=True) for s in CODED]
    events = xr.concat(own, events.session).expand_dims(event=["it"])
    by_group = ops.fit_gestures(store["pose"], events, groups=dict(zip(CODED, "xxyy", strict=True)))
    by_session = ops.fit_gestures(store["pose"], events, groups={})
    seen = by_group.label(store["pose"].sel(session=CODED, spouse="parent").load())
    assert by_group.agreement.kappa["it"] < 0.1
    assert cohen_kappa_score(seen.values.ravel(), events.values.ravel()) > 0.4
    assert "sessions that were held out" in repr(by_session)


def test_one_group_gives_a_model_and_no_agreement(store):
    family = store.select(group="x")
    with pytest.warns(UserWarning, match="Only one group has wobble"):
        model = ops.fit_gestures(family["pose"], family["events"], labels="wobble")
    assert model.agreement[["f1", "kappa"]].isna().all(axis=None)


def test_a_rare_label_is_passed_over_unless_it_is_asked_for(store):
    part = store.select(session=["a", "c"])
    events = part["events"].sel(event=list(STARTS))
    with pytest.warns(UserWarning, match="away has 4"):
        assert ops.fit_gestures(part["pose"], events).labels == ["wobble"]
    with pytest.raises(NotEnoughDataError, match="away has 4"):
        ops.fit_gestures(part["pose"], events, labels=list(STARTS))
    with pytest.raises(UnknownNameError, match="wobble"):
        ops.fit_gestures(part["pose"], events, labels="wobbel")


def test_detected_events_train_nothing(store, model):
    pose = store["pose"][:2].load()
    marks = ops.gestures(pose)
    for events in (marks, model.label(pose), marks.sel(gesture="nod"), (marks > 0).rename(gesture="event")):
        with pytest.raises(InputError, match="detected events"):
            ops.fit_gestures(pose, events)


def test_a_store_keeps_the_model_as_numbers_and_shares_it_only_with_all_its_people(model, tmp_path):
    store = study(tmp_path / "s.hm")
    store.apply(model.label, "pose", name="lab")
    xr.testing.assert_identical(store.model("lab"), model.dataset)
    pd.testing.assert_frame_equal(ops.GestureModel(store.model("lab")).agreement, model.agreement)
    store.exclude({"session": ["f"], "start": [14], "end": [18]})
    assert hm.refresh(store) == ["lab"]
    assert len(store.intervals("lab.wobble")) == 4 * 12 - 2

    store.select(session=SESSIONS[:5]).export(tmp_path / "with.zarr")
    assert hm.open(tmp_path / "with.zarr").models == ["lab"]
    with pytest.warns(UserWarning, match="the model `lab`"):
        store.select(session=SESSIONS[1:]).export(tmp_path / "without.zarr")
    shared = hm.open(tmp_path / "without.zarr")
    assert shared.models == []
    xr.testing.assert_equal(shared["lab"], store["lab"][1:])


@given(st.integers(0, 1000))
def test_agreement_is_cohens_kappa_and_the_largest_matching(seed):
    rng = np.random.default_rng(seed)
    found, meant = (np.repeat(np.arange(40) % 2.0, rng.integers(1, 15, 40))[:150] for _ in range(2))
    runs = [np.flatnonzero(np.diff(marks, prepend=0, append=0)).reshape(-1, 2) for marks in (found, meant)]
    overlap = (runs[0][:, :1] < runs[1][:, 1]) & (runs[0][:, 1:] > runs[1][:, 0])
    matches = (maximum_bipartite_matching(csr_array(overlap)) >= 0).sum()
    scores = agreement(found, meant, FPS)
    assert scores["f1"] == pytest.approx(2 * matches / sum(overlap.shape))
    assert scores["kappa"] == pytest.approx(cohen_kappa_score(found, meant))


def test_on_unseen_signers_it_agrees_with_the_coders_better_than_the_rule(shared):
    folder, time = shared / "data" / "gestures", np.arange(14 * FPS) / FPS
    labels, axes = pd.read_csv(folder / "signed_labels.csv"), hm.schema.LABELS["angle"]
    signers = labels.groupby("clip").person.first()
    values = [
        [np.interp(time, rows.time, rows[angle], right=np.nan) for angle in axes]
        for _, rows in pd.read_csv(folder / "signed_pose.csv").groupby("clip")
    ]
    coords = {"session": list(signers.index), "time": ("frame", time)}
    pose = xr.DataArray(values, coords, ["session", "angle", "frame"])
    shakes = np.zeros((len(signers), len(time)))
    for row in labels.query("label == 'shake'").itertuples():
        shakes[signers.index.get_loc(row.clip), (time >= row.start) & (time < row.end)] = 1
    events = xr.DataArray([shakes], coords | {"event": ["shake"]}, ["event", "session", "frame"])
    learned = ops.fit_gestures(pose, events, groups=signers).agreement
    assert learned.people["shake"] == len(signers)
    rule = agreement(ops.gestures(pose).sel(gesture="shake").values.ravel(), shakes.ravel(), FPS)
    assert learned.f1["shake"] > rule["f1"]
    assert learned.kappa["shake"] > rule["kappa"]
