"""Swaps follow the catalog and a new track. A stand-in tracker exchanges two faces wherever a test wants."""

import warnings

import numpy as np
import pandas as pd
import pytest
from encoding import encode
from tracker_files import openface, saved

import hmstore as hm
from hmstore import schema, tracking

FPS, FRAMES = 10, 100
HEADER = "session,spouse,file,position,offset\n"
PAIR = HEADER + "s,wife,a.mp4,left,\ns,husband,a.mp4,right,\n"
CORRECTED = HEADER + "s,wife,a.mp4,right,\ns,husband,a.mp4,left,\n"
#: Each face's place and width. Face 0 usually sits left, and both move by a face width a second.
X, WIDTHS = np.array([100.0, 400.0]), np.array([60.0, 100.0])


class StandIn:
    def __init__(self):
        #: By file, the stretch in which the tracks have each other's face, and the zoom.
        self.exchanged, self.zooms = {}, {}

    def __call__(self, path, people, *, fov, **_):
        time, (start, end) = np.arange(FRAMES) / FPS, self.exchanged.get(path.name, (0, 0))
        seats = np.array([[seat == "right"] for seat in people.values()])
        faces = (seats ^ ((time >= start) & (time < end))).astype(int)
        widths = WIDTHS[faces] * self.zooms.get(path.name, 1)
        usual, reach = np.median(widths, axis=1), widths[..., None] * schema.BOX_SIDE / 2
        return schema.recording(
            time,
            list(people),
            motion=(widths / usual[:, None])[..., None] * [1, 1],
            box=X[faces][..., None] + reach * [-1, -1, 1, 1] + (fov or 0) / 100,
            confidence=faces,
            face_width=usual,
        )


@pytest.fixture
def tracker(monkeypatch):
    stand_in = StandIn()
    monkeypatch.setattr(tracking, "track", stand_in)
    monkeypatch.setattr(tracking, "fetch_models", lambda: None)
    return stand_in


@pytest.fixture
def ingest(tmp_path, tracker):
    """Ingest these recordings. A new `fov` has them tracked again."""
    folder = tmp_path / "c"
    folder.mkdir()
    for shade, name in enumerate("ab"):
        encode(folder / f"{name}.mp4", [np.full((48, 64, 3), n + shade, np.uint8) for n in range(FPS)])
    (folder / "t.csv").write_text(
        "time,wife_pulse,husband_pulse\n" + "".join(f"{n / FPS},70,80\n" for n in range(FRAMES))
    )

    def run(recordings=PAIR, **options):
        (folder / "recordings.csv").write_text(recordings)
        with warnings.catch_warnings(action="ignore"):
            store = hm.ingest(folder, tmp_path / "s.hm", workers=1, fps=FPS, **options)
        assert not store.failures
        return store

    return run


def mark(store, *marks):
    assert store.mark([{"session": "s"} | each for each in marks], by="A").refused == []
    return store


def swap(start=0, end=None):
    return {"kind": "swapped", "spouse": "wife", "other": "husband", "start": start, "end": end}


def listed(store, kind):
    marks = store.marks().query("kind == @kind").fillna(-1)
    return sorted(marks[["spouse", "start", "end"]].round(1).values.tolist())


def faces(store):
    """By person, the faces that they are served, once their motion is seen to be in that face's widths."""
    motion = store["motion"].values
    np.testing.assert_allclose(motion[np.isfinite(motion)], 1, rtol=1e-5)
    held = store["confidence"].sel(session="s")
    return {name: set(held.sel(spouse=name).dropna("frame").values.tolist()) for name in store.spouses}


RIGHT = {"wife": {0}, "husband": {1}}


@pytest.mark.parametrize(
    ("again", "left", "said"),
    [
        ((2, 6), [["husband", 2, 6]], "Kept"),
        ((4, 6), [["husband", 4, 6]], "Shortened"),
        ((0, 0), [], "Lifted"),
    ],
)
def test_a_swap_stays_only_where_the_new_track_needs_it(ingest, tracker, again, left, said):
    tracker.exchanged["a.mp4"] = 2, 6
    rejections = [{"spouse": "wife", "start": 1, "end": 5}, {"spouse": "husband", "start": 3, "end": 3.5}]
    mark(ingest(), swap(2, 6), *rejections, {"kind": "reviewed"})
    tracker.exchanged["a.mp4"] = again
    store = ingest(fov=60)
    assert (listed(store, "swapped"), faces(store)) == (left, RIGHT)
    assert listed(store, "rejected") == [["husband", 3, 3.5], ["wife", 1, 5]]
    assert f"{said} the swaps in 1 session (s)" in " ".join(store.changes)
    assert '"reviewed" has ended in 1 session (s)' in " ".join(store.changes)


@pytest.mark.parametrize("stretch", [(0, 10), (1, 9)])
def test_someone_who_is_rejected_as_a_whole_stays_so_when_the_tracker_has_learnt_better(
    ingest, tracker, stretch
):
    tracker.exchanged["a.mp4"] = stretch
    mark(ingest(), swap(*stretch), {"spouse": "wife"})
    tracker.exchanged.clear()
    assert faces(ingest(fov=60)) == {"wife": set(), "husband": {1}}


@pytest.mark.parametrize("options", [{}, {"fov": 60}], ids=["renamed", "tracked again"])
@pytest.mark.parametrize(("stretch", "left"), [((0, None), []), ((2, None), [["husband", 0, 2]])])
def test_correcting_the_seats_does_not_swap_people_twice(ingest, tracker, stretch, left, options):
    tracker.exchanged["a.mp4"] = stretch[0], 10
    mark(ingest(), swap(*stretch), {"spouse": "wife", "start": 1, "end": 5})
    store = ingest(CORRECTED, **options)
    assert (listed(store, "swapped"), faces(store)) == (left, RIGHT)
    assert listed(store, "rejected") == [["wife", 1, 5]]
    assert "swap" in " ".join(store.changes)


@pytest.mark.parametrize("options", [{}, {"fov": 60}], ids=["renamed", "tracked again"])
def test_a_short_swap_stays_when_seats_are_corrected_and_roles_renamed(ingest, tracker, options):
    tracker.exchanged["a.mp4"] = 2, 4
    mark(ingest(), swap(2, 4), {"spouse": "wife", "start": 1, "end": 5})
    assert faces(ingest(CORRECTED, **options)) == {"wife": {1}, "husband": {0}}
    store = ingest(CORRECTED.replace("wife", "aunt"))
    assert (listed(store, "swapped"), faces(store)) == ([["aunt", 2, 4]], {"aunt": {1}, "husband": {0}})
    assert listed(store, "rejected") == [["husband", 1, 5]]


def test_a_swap_follows_an_offset_and_a_withdrawal(ingest, tracker):
    tracker.exchanged["a.mp4"] = 2, 6
    mark(ingest(), swap(2, 6), {"spouse": "wife", "start": 1, "end": 5})
    later = PAIR.replace(",\n", ",3\n")
    ingest(later), ingest(HEADER + "t,wife,b.mp4,left,\n")
    store = ingest(later)
    assert (listed(store, "swapped"), faces(store)) == ([["husband", 5, 9]], RIGHT)
    assert listed(store, "rejected") == [["wife", 4, 8]]


def test_a_swap_across_split_files_keeps_each_files_zoom_and_returns_with_its_file(ingest, tracker):
    tracker.exchanged, tracker.zooms = {"a.mp4": (7, 10), "b.mp4": (0, 8)}, {"b.mp4": 2}
    both = PAIR + "s,wife,b.mp4,left,10\ns,husband,b.mp4,right,10\n"
    assert faces(mark(ingest(both), swap(7, 18))) == RIGHT
    assert listed(ingest(both, fov=60), "swapped") == [["husband", 7, 18]]
    assert listed(ingest(PAIR), "swapped") == [["husband", 7, 10]]
    store = ingest(both)
    assert faces(store) == RIGHT
    assert store["motion"].sel(axis="x").isel(frame=slice(90, 110)).notnull().all()


@pytest.mark.parametrize("stretch", [(2, 6), (0, None)])
@pytest.mark.parametrize(("stays", "seat"), [("wife", "left"), ("husband", "right")])
def test_nobody_is_served_the_face_of_someone_who_has_left_the_catalog(ingest, tracker, stays, seat, stretch):
    tracker.exchanged["a.mp4"] = stretch[0], stretch[1] or 10
    mark(ingest(), swap(*stretch))
    alone = HEADER + f"s,{stays},a.mp4,{seat},\n"
    assert "Some swaps in 1 session (s) are of a person" in " ".join(ingest(alone).changes)
    held = ingest(alone, fov=60)["confidence"].dropna("frame")
    assert held.size == (60 if stretch[1] else 0)
    assert set(held.values.flat) <= RIGHT[stays]
    ingest(alone.replace(stays, "aunt"))
    store = ingest(PAIR.replace(stays, "aunt"))
    assert faces(store) == {name.replace(stays, "aunt"): own for name, own in RIGHT.items()}
    assert listed(store, "rejected") == []
    assert "Swaps have returned in 1 session (s)" in " ".join(store.changes)


def test_people_who_change_cameras_are_each_in_their_own_width_in_both(ingest, tracker):
    tracker.exchanged, tracker.zooms = {"a.mp4": (6, 10), "b.mp4": (6, 10)}, {"b.mp4": 3}
    cameras = HEADER + "s,wife,a.mp4,left,\ns,husband,b.mp4,right,\n"
    store = mark(ingest(cameras), swap(6))
    assert faces(store) == faces(ingest(cameras, fov=60)) == RIGHT
    np.testing.assert_allclose(store["face_width"], [[60, 300]], rtol=1e-6)


def test_a_table_without_faces_and_what_the_user_adds_stay_with_the_role(ingest):
    store = ingest(PAIR + "s,wife,t.csv,,\ns,husband,t.csv,,\n")
    store.write(store["confidence"].load().rename("speech"))
    mark(store, swap())
    assert faces(store) == {"wife": {1}, "husband": {0}}
    assert store["pulse"].mean("frame").values.tolist() == [[70, 80]]
    assert store["speech"].mean("frame").values.tolist() == [[0, 1]]


@pytest.mark.parametrize("stretch", [(2, 4), (1, 9)])
def test_openface_tables_whose_faces_are_exchanged_read_as_the_right_ones(tmp_path, stretch):
    time = np.arange(FRAMES) / FPS
    near = openface(40 * np.sin(time), angles=np.sin(time)[:, None] * [5, 9, 2], fps=FPS)
    far = openface(30 * np.cos(2 * time), jaw=5 + np.sin(time), fps=FPS)
    # At one place, as with a child on a lap. The reader itself notices a hop to another.
    for axis, middle in {"x": 640, "y": 360}.items():
        pixels = far.filter(regex=f"^{axis}_")
        far[pixels.columns] = middle + 0.6 * (pixels - middle)
    inside = pd.Series((time >= stretch[0]) & (time < stretch[1]))
    stores = []
    for name, tables in {
        "right": (near, far),
        "wrong": (near.mask(inside, far), far.mask(inside, near)),
    }.items():
        (tmp_path / name).mkdir()
        saved(tables[0], tmp_path / name, "1.csv"), saved(tables[1], tmp_path / name, "2.csv")
        (tmp_path / name / "recordings.csv").write_text(
            "session,spouse,file\ns,wife,1.csv\ns,husband,2.csv\n"
        )
        stores.append(hm.ingest(tmp_path / name, tmp_path / f"{name}.hm", workers=1))
    right, store = stores[0], mark(stores[1], swap(*stretch))
    for name, tolerance in {"motion": 0.002, "pose": 1e-4, "landmarks": 0.002, "face_width": 0.2}.items():
        kept = store[name].notnull().values
        assert kept.mean() > 0.96
        np.testing.assert_allclose(store[name].values[kept], right[name].values[kept], atol=tolerance)


@pytest.mark.parametrize("fps", [FPS // 2, 3 * FPS])
def test_frames_in_which_resampling_has_blended_two_heads_are_missing(tmp_path, fps):
    time = np.arange(2 * FRAMES) / FPS
    yaw = np.where((time >= 6) & (time < 14), 30, -30)
    pd.DataFrame({"time": time, "wife_yaw": yaw, "husband_yaw": -yaw}).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "recordings.csv").write_text("session,spouse,file\ns,wife,t.csv\ns,husband,t.csv\n")
    store = mark(hm.ingest(tmp_path, tmp_path / "s.hm", workers=1, fps=fps), swap(6, 14))
    served = store["yaw"].sel(session="s", spouse="wife").dropna("frame")
    assert served.size > 0.8 * 20 * fps
    np.testing.assert_allclose(served, -30, atol=0.3)


def test_motion_types_under_a_swap_are_those_of_the_right_tables_without_the_edge_frames(tmp_path):
    time, edges = np.arange(4 * FRAMES) / FPS, [125, 253]
    paths = np.random.default_rng(0).normal(size=(3, 5, len(time))).cumsum(axis=-1) / 2
    a, b, c = (openface(x, y, angles=np.transpose(angles), fps=FPS) for x, y, *angles in paths)
    inside = pd.Series((time >= edges[0] / FPS) & (time < edges[1] / FPS))
    stores = []
    for name, tables in {"right": (a, b, c), "wrong": (a.mask(inside, b), b.mask(inside, a), c)}.items():
        (tmp_path / name).mkdir()
        for n, table in enumerate(tables):
            saved(table, tmp_path / name, f"{n}.csv")
        (tmp_path / name / "recordings.csv").write_text(
            "session,spouse,file\ns,wife,0.csv\ns,husband,1.csv\ns,child,2.csv\n"
        )
        stores.append(hm.ingest(tmp_path / name, tmp_path / f"{name}.hm", workers=1))
    right, store = stores[0], mark(stores[1], swap(*np.divide(edges, FPS)))
    is_edge = store["pose"]["frame"].isin(edges) & (store["pose"]["spouse"] != "child")
    for name in ("motion", "pose"):
        expected = hm.ops.spectrum(right[name].where(~is_edge), max_gap=hm.ops.SHORT_GAP).compute()
        found = hm.ops.spectrum(store[name], max_gap=hm.ops.SHORT_GAP).compute()
        assert found.notnull().mean() > 0.95
        np.testing.assert_allclose(found, expected, atol=1e-3)
        codebook = hm.ops.fit_codebook(expected, k=4, workers=1)
        np.testing.assert_array_equal(codebook.label(found), codebook.label(expected))
    # Against every frame, `motion` differs just in the windows that hold an edge. `pose` also has a new mean.
    bridged, whole = (hm.ops.spectrum(each["motion"], max_gap=hm.ops.SHORT_GAP) for each in (store, right))
    differs = (abs(bridged - whole) > 1e-3).any(["session", "axis", "frequency"])
    assert differs.any("window").values.tolist() == [name != "child" for name in store.spouses]
    assert differs["window"].values[differs.any("spouse")].tolist() == [11, 12, 24, 25]
