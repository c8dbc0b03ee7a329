"""Two people whom a tracker has taken for each other are served as if it had not."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from stores import FPS, intervals, peak, same, sessions

import hmstore as hm
from hmstore import schema
from hmstore.errors import InputError, StaleError

PEOPLE, WIDTHS, FRAMES = ["wife", "husband", "child"], np.array([100.0, 140.0, 60.0]), 300


def tracked(*swaps, session="a"):
    """Three faces as a tracker gives them that has some (person, person, start, end) exchanged."""
    rng, time = np.random.default_rng(0), np.arange(FRAMES) / FPS
    faces = np.repeat(np.arange(3)[:, None], FRAMES, axis=1)
    for one, other, start, end in swaps:
        inside = (time >= start) & (time < (end or np.inf))
        faces[PEOPLE.index(one), inside], faces[PEOPLE.index(other), inside] = map(PEOPLE.index, (other, one))
    steps, pose = (rng.normal(size=(3, FRAMES, n))[faces, np.arange(FRAMES)] for n in (2, 3))
    width, left = np.median(WIDTHS[faces], axis=1), 300.0 * faces
    side = schema.BOX_SIDE * WIDTHS[faces]
    data = schema.recording(
        time,
        PEOPLE,
        motion=steps * 100 / width[:, None, None],
        pose=pose,
        box=np.stack([left, 0 * left, left + side, side], axis=-1),
        face_width=width,
        person_fps=np.median(np.array([30, 15, 10])[np.c_[faces, :3]], axis=1),
        ratings=np.broadcast_to(np.arange(3.0)[:, None, None], (3, FRAMES, 1)),
    )
    data = data.assign(smile=(("spouse", "frame"), faces * 1.0), age=("spouse", [30, 31, 2]))
    return data.assign_coords(rater=["r"]).expand_dims(session=[session])


def swap(one="wife", other="husband", start=0, end=None, **fields):
    mark = {"session": "a", "kind": "swapped", "spouse": one, "other": other, "start": start, "end": end}
    return mark | fields


def marked(path, *swaps):
    store = hm.create(path / "study.hm").write(tracked(*swaps))
    assert store.mark([swap(*each) for each in swaps], by="A").refused == []
    return store


def listed(store, kind="rejected"):
    marks = store.marks().query("kind == @kind").fillna(np.inf)
    return sorted(marks[["spouse", "start", "end"]].values.tolist())


def assert_right(store, swaps):
    """All is as if nobody had been exchanged, except that a person lacks the frame at each of their edges."""
    right = tracked()
    for spouse in store.spouses:
        edges = [edge * FPS for each in swaps if spouse in each[:2] for edge in each[2:] if edge]
        for name in [name for name in right.data_vars if name in store]:
            served, expected = (each[name].sel(session="a", spouse=spouse) for each in (store, right))
            if "frame" in served.dims and name != "ratings":
                expected = expected.where(~expected.frame.isin(edges))
            np.testing.assert_allclose(served, expected, rtol=1e-6, err_msg=f"{name} of {spouse}")


@pytest.mark.parametrize(
    "swaps",
    [
        [("wife", "husband", 2, 4)],
        [("wife", "husband", 1, 9)],
        [("wife", "husband", 5, None)],
        [("wife", "child", 0, None)],
        [("wife", "husband", 1, 3), ("husband", "child", 3, 5), ("wife", "child", 8, None)],
    ],
)
def test_each_person_gets_their_own_frames_in_their_own_face_widths(tmp_path, swaps):
    store = marked(tmp_path, *swaps)
    assert_right(store, swaps)
    same(store.as_tracked()["motion"], tracked(*swaps)["motion"])
    store.mark([swap(*each, lifted=True) for each in swaps])
    for name, array in tracked(*swaps).items():
        same(store[name], array)


@pytest.mark.parametrize("stretch", [(2, 4), (1, 9)])
def test_without_boxes_a_track_has_the_width_of_its_usual_face(tmp_path, stretch):
    swaps = [("wife", "husband", *stretch)]
    store = hm.create(tmp_path / "study.hm").write(tracked(*swaps).drop_vars("box"))
    store.mark(swap(*swaps[0]))
    assert_right(store, swaps)


@pytest.mark.parametrize("swaps", [[(0, None)], [(0, 10)], [(0, 4), (4, None)]])
def test_a_swap_of_the_whole_session_loses_no_frame(tmp_path, swaps):
    store = marked(tmp_path, *(("wife", "husband", *each) for each in swaps))
    for name, array in tracked().items():
        same(store[name], array)


@pytest.mark.parametrize(("early", "late"), [(0, 0), (4, 9), (-7, -1)])
def test_no_step_from_one_head_to_another_is_measured_though_an_edge_is_some_frames_off(
    tmp_path, early, late
):
    data = tracked(("wife", "husband", 3, 7))
    still = data.assign(pose=data["pose"].copy(data=(10 + 20 * data["smile"] + 0 * data["pose"]).values))
    store = hm.create(tmp_path / "study.hm").write(still)
    store.mark(swap(start=3 - early / FPS, end=7 + late / FPS))
    lost = [
        n
        for edge, off in ((90, -early), (210, late))
        for n in range(edge + min(off, 0), edge + max(off, 0) + 1)
    ]
    pair = store.select(spouse=["wife", "husband"])
    for name in ("motion", "pose", "box"):
        for missing in pair[name].isnull().values[0].any(axis=-1):
            assert np.flatnonzero(missing).tolist() == lost
    np.testing.assert_allclose(hm.ops.rms(pair["pose"]), 0, atol=1e-3)
    assert hm.ops.spectrum(pair["pose"], max_gap=hm.ops.SHORT_GAP).max() < np.log(1e-4)


def test_a_swap_of_tracks_that_do_not_leap_loses_only_its_edges(tmp_path):
    store = marked(tmp_path)
    store.mark(swap(start=2, end=2.2))
    assert np.flatnonzero(store["motion"].isnull().values[0, 0, :, 0]).tolist() == [60, 66]


@pytest.mark.parametrize(("end", "lost"), [(4, range(121)), (None, [])])
def test_poses_for_a_lens_that_is_not_on_record_are_not_joined(tmp_path, end, lost):
    data = tracked(("wife", "husband", 0, end)).assign(fov=(schema.PERSON, [[50.0] * 3], schema.FOV.attrs))
    store = hm.create(tmp_path / "study.hm").write(data)
    store.mark(swap(end=end))
    expected = tracked()["pose"][0, :2]
    np.testing.assert_allclose(store["pose"][0, :2], expected.where(~expected.frame.isin(list(lost))))


def test_a_short_swap_leaves_an_unknown_trackers_width_nearly_as_it_was(tmp_path):
    data = tracked(("wife", "husband", 5, 5.1))
    data["box"][..., 2:] += np.linspace(0, 50, FRAMES)[:, None]
    store = hm.create(tmp_path / "study.hm").write(data)
    store.mark(swap(start=5, end=5.1))
    np.testing.assert_allclose(store["face_width"], data["face_width"], rtol=0.005)


@pytest.fixture(scope="module")
def swapped(tmp_path_factory):
    store = marked(tmp_path_factory.mktemp("swapped"), ("wife", "child", 2, 6))
    return store.exclude({"session": "a", "spouse": "child", "start": 3, "end": 4})


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(["motion", "pose", "box"]), st.slices(3), st.slices(FRAMES), st.slices(2))
def test_any_part_reads_as_that_part_of_the_whole(swapped, name, people, frames, channels):
    assume(all(range(n)[part] for n, part in [(3, people), (FRAMES, frames), (2, channels)]))
    same(swapped[name][:, people, frames, channels], swapped[name].values[:, people, frames, channels])


def test_workers_tables_and_exports_agree(swapped, tmp_path):
    motion = swapped["motion"].values
    same(pickle.loads(pickle.dumps(swapped))["motion"].chunk(frame=50, spouse=1).compute(), motion)
    same(swapped.compute(peak, "motion"), np.nanmax(np.abs(motion), axis=2))
    swapped.export(tmp_path / "all.zarr")
    exported = hm.open(tmp_path / "all.zarr")
    same(exported["motion"], motion)
    same(exported["face_width"][0], WIDTHS)
    swapped.export(tmp_path / "all.csv")
    same(
        pd.read_csv(tmp_path / "all.csv").query("spouse == 'wife'")["motion_x"].isna(),
        np.isnan(motion[0, 0, :, 0]),
    )
    assert swapped.coverage().sel(spouse="wife").item() == pytest.approx(1 - 2 / FRAMES)


def test_a_merged_session_keeps_a_swap_that_can_be_lifted(swapped, tmp_path):
    merged = hm.create(tmp_path / "merged.hm").write(sessions(["z"], [20], spouses=["child", "aunt"]))
    merged.merge(swapped)
    same(merged["motion"].sel(session=["a"], spouse=PEOPLE), swapped["motion"])
    merged.mark(swap("wife", "child", 2, 6, lifted=True))
    same(merged["box"].sel(session=["a"], spouse="child"), swapped.as_tracked()["box"].sel(spouse="child"))


def test_nothing_of_someone_who_is_left_out_of_a_merge_comes_along_in_the_others_track(swapped, tmp_path):
    merged = hm.create(tmp_path / "merged.hm").merge(swapped.select(spouse="wife"))
    same(merged["motion"], swapped["motion"].sel(spouse=["wife"]))
    assert np.nanmax(merged.as_tracked()["smile"]) == 0
    assert merged.marks(history=True).empty


def test_results_go_out_of_date_only_where_what_is_served_has_changed(tmp_path):
    store = hm.create(tmp_path / "study.hm").write(xr.concat([tracked(), tracked(session="b")], "session"))
    store.exclude({"session": "a", "start": 8, "end": 9})
    before = store.apply(hm.ops.rms, "motion").values
    store.apply(peak, "ratings")
    store.mark(swap(start=2, end=4))
    assert store.provenance().set_index("variable")["outdated"].to_dict() == {"rms": 1, "peak": 0}
    with pytest.raises(StaleError, match="1 of 2 sessions"):
        store["rms"]
    hm.refresh(store)
    reworded = [
        swap(start=2, end=4, reason="crossed"),
        {"session": "a", "start": 8, "end": 9, "reason": "hand"},
    ]
    store.mark([*reworded, {"session": "a", "kind": "reviewed"}], by="B")
    store.write(sessions(["z"], [20], spouses=["aunt"]))
    same(store.select(session="a")["rms"], hm.ops.rms(store.select(session="a")["motion"]))
    store.mark(swap(start=2, end=4, lifted=True))
    hm.refresh(store)
    same(store["rms"][:2, :3], before)


def test_removing_another_session_and_its_role_changes_nothing(tmp_path):
    store = hm.create(tmp_path / "study.hm").write(sessions(["z"], [20], spouses=["aunt"]))
    store.write(tracked(("wife", "child", 2, 6))).mark(swap("wife", "child", 2, 6))
    before = store.apply(hm.ops.rms, "motion").sel(session=["a"], spouse=PEOPLE).values
    store.remove("z", confirm=True)
    assert_right(store, [("wife", "child", 2, 6)])
    same(store["rms"], before)


def test_what_is_served_cannot_be_written_back_to_be_swapped_twice(swapped):
    with pytest.raises(InputError, match="Lift"):
        swapped.write(swapped["pose"].load())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (swap("husband", "child", 3, 8), "two swaps at once"),
        (swap("wife", "husband", 3, 5), "two swaps at once"),
        (swap("wife", "aunt", 6, 8), "no track of aunt"),
        (swap(start=10, end=12), "no frame"),
    ],
)
def test_a_swap_that_has_no_place_is_refused(tmp_path, change, reason):
    store = marked(tmp_path, ("wife", "husband", 2, 4)).write(sessions(["z"], [20], spouses=["aunt"]))
    (refusal,) = store.mark(change).refused
    assert reason in refusal
    assert listed(store, "swapped") == [["husband", 2, 4]]


def test_marks_stay_on_their_face_and_are_rejoined_when_the_swap_is_lifted(tmp_path):
    store, nod = marked(tmp_path), {"session": "a", "spouse": "wife", "start": 3, "end": 4, "label": "nod"}
    store.set_events(pd.DataFrame([nod]))
    marks = [{"spouse": "wife", "start": 1, "end": 7}, {"spouse": "husband"}, {"start": 3, "end": 5}]
    marks += [{"spouse": "wife", "start": 2, "end": 6, "reason": "twice"}, nod | {"kind": "no event"}]
    store.mark(
        [{"session": "a"} | mark for mark in [*marks, nod | {"kind": "event", "label": "tilt"}]], by="A"
    )
    before = store.marks()
    store.mark(swap(start=2, end=6))
    whole, moved = [["", 3, 5], ["husband", 0, np.inf]], [["husband", 2, 6]] * 2
    assert listed(store) == [*whole, *moved, ["wife", 1, 2], ["wife", 6, 7]]
    assert (listed(store, "event"), listed(store, "no event")) == ([["husband", 3, 4]], [["wife", 3, 4]])
    store.mark(swap(start=2, end=6, lifted=True))
    pd.testing.assert_frame_equal(store.marks(), before)


def test_a_whole_session_rejection_moves_with_a_whole_session_swap(tmp_path):
    store = marked(tmp_path).exclude({"session": "a", "spouse": "wife"})
    store.mark(swap())
    assert listed(store) == [["husband", 0, np.inf]]


def test_a_change_lands_on_the_face_that_its_reviewer_saw(tmp_path):
    store = marked(tmp_path)
    page = {"session": "a", "by": "B", "track": store.track_keys()["a"]}
    store.mark(swap(start=2, end=6, at="T1", by="A"))
    store.mark(page | {"spouse": "wife", "start": 1, "end": 3, "at": "T2"})
    assert listed(store) == [["husband", 2, 3], ["wife", 1, 2]]
    store.mark(page | {"spouse": "wife", "start": 1, "end": 3, "at": "T3", "lifted": True})
    store.mark(swap(start=2, end=6, at="T4", by="A", lifted=True))
    store.mark(page | {"spouse": "wife", "start": 5, "end": 7, "at": "T5", "swaps": "T1"})
    assert listed(store) == [["husband", 5, 6], ["wife", 6, 7]]
    (refusal,) = store.mark(page | {"spouse": "wife", "end": 1, "at": "T6", "swaps": "T0"}).refused
    assert "in doubt" in refusal


def test_a_piece_can_be_lifted_after_its_mark_has_been_rejoined(tmp_path):
    store = marked(tmp_path).exclude({"session": "a", "spouse": "wife", "start": 1, "end": 7})
    store.mark([swap(start=2, end=6), swap(start=2, end=6, lifted=True)], by="A")
    page = {"session": "a", "track": store.track_keys()["a"], "swaps": store.marks(history=True)["at"][0]}
    assert store.mark(page | {"spouse": "husband", "start": 2, "end": 6, "lifted": True}).refused == []
    assert listed(store) == [["wife", 1, 2], ["wife", 6, 7]]


def test_marks_made_under_a_swap_that_is_refused_still_find_their_face(tmp_path):
    store = marked(tmp_path, ("wife", "husband", 2, 6))
    page = {"session": "a", "by": "B", "track": store.track_keys()["a"]}
    rejection = {"spouse": "wife", "start": 7, "end": 8, "at": "T2", "swaps": "T1"}
    assert len(store.mark([swap(start=5, end=9, at="T1") | page, rejection | page]).refused) == 1
    assert listed(store) == [["husband", 7, 8]]


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_swapped_the_same_frames_of_each_face_stay_rejected(tmp_path, seed):
    rng, store = np.random.default_rng(seed), marked(tmp_path)

    def stretch():
        return sorted(rng.choice(11, 2, replace=False).tolist())

    def shown():
        """(face, second): whether anyone is served that face in the middle of that second."""
        return (store["smile"].values[0, :, FPS // 2 :: FPS] == np.arange(3)[:, None, None]).any(axis=1)

    rejected = [("a", rng.choice(PEOPLE), *stretch(), f"reason {n}") for n in range(3)]
    store.exclude(intervals(*rejected, columns=["session", "spouse", "start", "end", "reason"]))
    faces, exclusions = shown(), store.exclusions
    store.mark([swap(*rng.permutation(PEOPLE)[:2], *stretch()) for _ in range(8)])
    same(shown(), faces)
    store.mark(store.marks().query("kind == 'swapped'").sample(frac=1, random_state=seed).assign(lifted=True))
    assert sorted(store.exclusions.values.tolist()) == sorted(exclusions.values.tolist())
