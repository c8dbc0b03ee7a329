"""What ingest does with the tracker's settings and facts. A stand-in tracker makes them known."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from encoding import encode

import hmstore as hm
from hmstore import schema, tracking
from hmstore.errors import InputError

FRAMES, DEFAULT_FOV = 60, 50
PAIR = "session,spouse,file,position\ns,wife,a.mp4,left\ns,husband,a.mp4,right\n"


class StandIn:
    def __init__(self):
        self.calls, self.fails = [], False
        self.x = {"left": 100, "right": 300, None: 100}
        #: By file, a value for each person or for all.
        self.rates, self.moved = {}, {}

    def __call__(self, path, people, *, tracker, fov, among_pairs=False):
        self.calls.append((path.name, fov))
        if self.fails:
            raise InputError("It cannot be tracked.")
        each, shape = np.ones(len(people)), (len(people), FRAMES)
        x = np.array([np.broadcast_to(self.x[seat], FRAMES) for seat in people.values()], float)
        values = {
            "motion": np.full((*shape, 2), len(self.calls)),
            "box": x[..., None] * [1, 0, 1, 0] + [-50, 0, 50, 100],
            "person_fps": each * self.rates.get(path.name, 30),
            "camera_moved": each * self.moved.get(path.name, 0),
        }
        for name in ("motion", "box"):
            values[name] = np.where(np.isnan(x[..., None]), np.nan, values[name])
        if tracker == "mesh":
            values["fov"] = each * (DEFAULT_FOV if fov is None else fov)
        return schema.recording(np.arange(FRAMES) / 30, list(people), **values)


@pytest.fixture
def tracker(monkeypatch):
    stand_in = StandIn()
    monkeypatch.setattr(tracking, "track", stand_in)
    monkeypatch.setattr(tracking, "fetch_models", lambda: None)
    return stand_in


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "c").mkdir()
    for shade, name in enumerate("ab"):
        encode(tmp_path / f"c/{name}.mp4", [np.full((48, 64, 3), n + shade, np.uint8) for n in range(FRAMES)])
    (tmp_path / "c/t.csv").write_text(
        "time,pitch,yaw,roll\n" + "".join(f"{n / 30},1,2,3\n" for n in range(9))
    )
    return tmp_path / "c"


@pytest.fixture
def ingest(folder, tracker):
    """Ingest these recordings; the store's `said` holds the warnings."""

    def run(recordings=PAIR, **options):
        (folder / "recordings.csv").write_text(recordings)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            store = hm.ingest(folder, folder.parent / "s.hm", workers=1, **options)
        store.said = "\n".join(str(warning.message) for warning in caught)
        return store

    return run


@pytest.fixture
def upgrade(monkeypatch):
    mesh = tracking.TRACKERS["mesh"]
    return lambda: monkeypatch.setitem(tracking.TRACKERS, "mesh", replace(mesh, version=mesh.version + 1))


def test_a_rows_fov_wins_over_the_option_and_that_over_the_toml(folder, ingest, tracker):
    rows = "session,spouse,file,fov\none,p,a.mp4,0\ntwo,p,b.mp4,\nthree,p,t.csv,70\n"
    (folder / "catalog.toml").write_text("[tracking]\nfov = 40")
    np.testing.assert_array_equal(ingest(rows).people()["fov"], [0, 40, np.nan])
    store = ingest(rows, fov=65)
    np.testing.assert_array_equal(store.people()["fov"], [0, 65, np.nan])
    assert tracker.calls[2:] == [("b.mp4", 65)]
    assert sum(store.history()["message"] == "Ingest three") == 1


def test_a_fov_left_out_stays_and_passes_to_the_catalogs_new_sessions(ingest, tracker):
    ingest(), ingest(fov=0), ingest(), ingest(PAIR + "t,wife,b.mp4,\n")
    assert tracker.calls == [("a.mp4", None), ("a.mp4", 0), ("b.mp4", 0)]


def test_a_session_of_the_first_tracker_takes_the_fov_of_those_renewed_before_it(
    ingest, tracker, monkeypatch
):
    rows = PAIR + "t,wife,b.mp4,\n"
    with monkeypatch.context() as first:
        first.setitem(tracking.TRACKERS, "mesh", replace(tracking.TRACKERS["mesh"], version=1))
        ingest(rows)
    ingest(fov=65), ingest(rows)
    assert tracker.calls[2:] == [("a.mp4", 65), ("b.mp4", 65)]


@pytest.mark.parametrize("typed", ["65,5", "65.5°", "65,5 deg", "65.5 Degrees"])
def test_fov_is_read_as_people_type_it_from_either_row_of_a_file(ingest, tracker, typed):
    ingest(f"session;spouse;file;position;FOV\ns;wife;a.mp4;left;\ns;husband;a.mp4;right;{typed}\n")
    assert tracker.calls == [("a.mp4", 65.5)]


@pytest.mark.parametrize("typed", ["wide", "-5", "360", "35mm", "°", "60"])
def test_a_bad_or_contradicting_fov_is_refused_with_its_row(ingest, typed):
    with pytest.raises(InputError, match=r"row 3: .*fov"):
        ingest(f"session,spouse,file,position,fov\ns,wife,a.mp4,left,50\ns,husband,a.mp4,right,{typed}\n")


@pytest.mark.parametrize("value", ["true", "200", "nan", '"65"'])
def test_a_bad_fov_in_the_toml_is_refused(folder, ingest, value):
    (folder / "catalog.toml").write_text(f"[tracking]\nfov = {value}")
    with pytest.raises(InputError, match=r"catalog.toml has 1 problem:\n.*fov"):
        ingest()


def test_rates_and_a_moving_camera_reach_the_quality_table_and_the_report(ingest, tracker, tmp_path):
    tracker.rates, tracker.moved = {"b.mp4": [30, 15]}, {"a.mp4": 0.5}
    store = ingest(PAIR + "s,wife,b.mp4,left\ns,husband,b.mp4,right\n", fov=65)
    assert "s: The camera moved in 25%" in store.said
    assert store.table()["source_fps"].item() == 15 and store.people()["source_fps"].tolist() == [30, 15]
    flags = hm.analyses.quality(store).set_index("spouse")["flags"].to_dict()
    assert flags == {"wife": "moving camera", "husband": "low frame rate, moving camera"}
    page = hm.report.write_report(store, tmp_path / "report.html").read_text()
    assert "field of view of 65°" in page and "The camera moved in 2 person-sessions" in page


def test_facts_go_when_the_new_source_has_none(ingest):
    ingest()
    assert "fov" not in ingest(tracker="corners")
    store = ingest("session,spouse,file\ns,wife,t.csv\n")
    assert schema.TRACK_FACTS.isdisjoint(store)
    assert not [name for name in store if name.endswith("_column")]


def test_a_newer_tracker_tracks_again_says_why_and_keeps_what_people_added(folder, ingest, tracker, upgrade):
    (folder / "ratings.csv").write_text("session,spouse,rater,file\ns,wife,r,r.csv\n")
    (folder / "r.csv").write_text("Second,Rating\n1,10\n2,20\n")
    rows = PAIR + "table,wife,t.csv,\n"
    store = ingest(rows).set_events(pd.DataFrame({"session": ["s"], "label": "play", "start": 0, "end": 1}))
    store.write(store["motion"].sel(session=["s"], axis="x", drop=True).rename("energy"))
    kept, version = store.dataset()[["ratings", "energy"]].load(), store.table()["tracker_version"]["s"]
    upgrade()
    store = ingest(rows)
    assert store.said.startswith("Tracking 1 session (s) again, because an earlier version")
    np.testing.assert_array_equal(store.table()["tracker_version"], [version + 1, np.nan])
    xr.testing.assert_equal(store.dataset()[["ratings", "energy"]], kept)
    assert store["motion"].max() == 2 and len(store.events) == 1
    assert not ingest(rows).said and len(tracker.calls) == 2


@pytest.mark.parametrize("trouble", ["gone", "fails"])
def test_the_old_track_stays_if_no_new_one_can_be_made(folder, ingest, tracker, upgrade, trouble):
    before = ingest().dataset().load()
    upgrade()
    tracker.fails = True
    if trouble == "gone":
        (folder / "a.mp4").unlink()
    (folder / "sessions.csv").write_text("session,group\ns,g1\n")
    store = ingest()
    assert list(store.failures) == ["s"] and "keeps the track that an earlier version" in store.said
    xr.testing.assert_identical(store.dataset().drop_vars("group"), before)
    assert store.table()["group"].item() == "g1"


@pytest.mark.parametrize("frames", [0, 3])
def test_the_old_track_stays_if_the_new_one_loses_a_person_until_they_are_excluded(
    ingest, tracker, upgrade, frames
):
    before = ingest().dataset().load()
    upgrade()
    tracker.x["left"] = np.where(np.arange(FRAMES) < frames, 100, np.nan)
    store = ingest()
    assert "lost wife (2.0 s before" in store.failures["s"] and "exclude wife" in store.said
    xr.testing.assert_identical(store.dataset(), before)
    store.exclude(pd.DataFrame({"session": ["s"], "spouse": "wife"}))
    store = ingest()
    assert not store.failures and store["motion"].sel(spouse="husband").max() == len(tracker.calls)


def test_an_excluded_partner_does_not_pass_for_the_lost_face(ingest, tracker, upgrade):
    ingest().exclude(pd.DataFrame({"session": ["s"], "spouse": "husband"}))
    upgrade()
    tracker.x["left"] = np.nan
    assert "lost wife" in ingest().failures["s"]


def test_a_loss_is_only_said_if_the_user_chose_another_tracker(ingest, tracker):
    ingest()
    tracker.x["left"] = np.nan
    store = ingest(tracker="corners")
    assert not store.failures and "The new track has lost wife" in store.said


def test_a_face_that_is_named_otherwise_is_no_loss_to_refuse(ingest, tracker, upgrade):
    tracker.x = {"left": 200, "right": np.nan}
    ingest().exclude(pd.DataFrame({"session": ["s"], "spouse": "wife", "start": 0, "end": 0.5}))
    upgrade()
    tracker.x = {"left": np.nan, "right": 200}
    store = ingest()
    assert not store.failures and marked(store) == [["husband", 0, 0.5]]


def marked(store):
    return sorted(store.exclusions.fillna({"end": -1})[["spouse", "start", "end"]].values.tolist())


def test_marks_follow_their_face_in_the_commit_of_the_new_track(ingest, tracker, upgrade):
    marks = {"session": "s", "spouse": ["wife", "husband", ""], "start": [0.5, 0, 1], "end": [1, None, 1.5]}
    ingest().exclude(pd.DataFrame(marks))
    upgrade()
    tracker.x = {"left": 310, "right": 95}
    store = ingest()
    assert "Exclusions have followed their faces" in store.said
    commit = store.history().query("message == 'Ingest s'")["version"].iloc[0]
    assert marked(hm.open(store.location, version=commit)) == [
        ["", 1, 1.5],
        ["husband", 0.5, 1],
        ["wife", 0, -1],
    ]


def test_a_mark_goes_by_its_own_interval_where_the_old_track_changed_faces(ingest, tracker):
    tracker.x = {"left": np.repeat([100, 300], 30), "right": np.repeat([300, 100], 30)}
    marks = {"session": "s", "spouse": "wife", "start": [0, 0.5, 1.2], "end": [0.4, 1.5, 2]}
    ingest().exclude(pd.DataFrame(marks))
    tracker.x = {"left": 100, "right": 300}
    expected = [["husband", 0.5, 1.5], ["husband", 1.2, 2], ["wife", 0, 0.4], ["wife", 0.5, 1.5]]
    assert marked(ingest(fov=65)) == expected


def test_a_mark_does_not_pass_to_the_same_place_in_another_video(ingest, tracker):
    rows = "session,spouse,file,position\ns,wife,a.mp4,left\ns,husband,b.mp4,right\n"
    ingest(rows).exclude(pd.DataFrame({"session": ["s"], "spouse": "wife"}))
    tracker.x = {"left": 300, "right": 100}
    assert marked(ingest(rows, fov=65)) == [["wife", 0, -1]]


def test_a_swap_or_a_new_role_tracks_nothing_and_marks_keep_their_face(ingest, tracker):
    ingest().exclude(pd.DataFrame({"session": ["s"], "spouse": "wife", "start": 0.5, "end": 1}))
    store = ingest("session,spouse,file,position\ns,wife,a.mp4,right\ns,partner,a.mp4,left\n")
    assert len(tracker.calls) == 1 and marked(store) == [["partner", 0.5, 1]]
    assert store["box"].sel(edge="left").max(["session", "frame"]).values.tolist() == [250, 50]


def test_a_setting_that_is_removed_lapses(folder, ingest, tracker):
    (folder / "catalog.toml").write_text('[tracking]\ntracker = "corners"\nfov = 40')
    ingest()
    (folder / "catalog.toml").unlink()
    assert ingest().table()["source"].item() == "mesh" and tracker.calls[-1] == ("a.mp4", None)


def test_a_users_column_makes_way_for_the_trackers(folder, ingest):
    store = ingest("session,spouse,file\nt,wife,t.csv\n")
    store.write(xr.Dataset({"camera_moved": ("session", ["no"])}, {"session": ["t"]}))
    (folder / "sessions.csv").write_text("session,camera_moved\ns,yes\n")
    store = ingest(PAIR + "t,wife,t.csv,\n")
    assert "Your column `camera_moved` is now `camera_moved_column`" in store.said
    assert store.table()["camera_moved_column"].to_dict() == {"s": "yes", "t": "no"}
