"""Any number of people, with both trackers."""

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from known_motion import PAIR, SOLO, ingest_rendered, track_rendered
from mesh_scenes import TIME, Actor, assert_follows, path_of, stage

from hmstore import seating
from hmstore.cli import main
from hmstore.errors import InputError
from hmstore.tracking import TRACKERS, count_people, trackers
from hmstore.tracking.mesh import tracker as mesh

both = pytest.mark.parametrize("tracker", TRACKERS)


def swaying(who, x, **options):
    """An actor who moves enough for `corners`."""
    return Actor(who, x + 6 * np.sin(TIME * (2 + len(who)) + x), **options)


TRIO = [swaying("ada", 120), swaying("ben", 352), swaying("ada", 590)]


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    return stage(tmp_path_factory.mktemp("trio") / "trio.mp4", *TRIO)


def check(result, actors, least=0.6):
    for name, actor in zip(result["spouse"].values, actors, strict=True):
        assert_follows(result.sel(spouse=name), actor.x, least)


@both
def test_without_names_everyone_who_stays_is_stored(trio, tmp_path, tracker):
    store = ingest_rendered(trio, tmp_path / "s.hm", tracker=tracker, workers=1)
    assert store.spouses == ["person1", "person2", "person3"]
    left = store["box"].sel(edge="left").median("frame").values.ravel()
    assert np.diff(left) == pytest.approx([232, 238], abs=15)
    before = len(store.history())
    assert len(ingest_rendered(trio, tmp_path / "s.hm", workers=1).history()) == before


@both
def test_numbers_choose_among_those_who_stay(trio, tracker):
    check(track_rendered(trio, {"husband": 3, "wife": 1}, tracker=tracker), [TRIO[2], TRIO[0]])


@pytest.mark.parametrize("people", [SOLO, PAIR, seating.in_order("abcd"), {"a": 4}, {"a": (0, 0, 450, 400)}])
def test_names_that_do_not_settle_who_is_meant_get_a_list_of_the_faces(trio, people):
    with pytest.raises(InputError, match=r"three faces.*face 1 at x=1\d\d.*face 3 at x=5\d\d.*hmstore faces"):
        track_rendered(trio, people)


def test_a_catalog_gives_numbers_and_an_unsettled_session_fails_alone(trio, tmp_path):
    rows = ["ok,wife,{0},1", "ok,husband,{0},3.0", "bad,wife,{0},left", "bad,husband,{0},right"]
    (tmp_path / "recordings.csv").write_text("\n".join(["session,spouse,file,position", *rows]).format(trio))
    with pytest.warns(UserWarning, match="three faces"):
        store = ingest_rendered(tmp_path, tmp_path / "s.hm", workers=1)
    assert (store.sessions, list(store.failures)) == (["ok"], ["bad"])
    assert store["box"].sel(spouse="husband", edge="left").median().compute() > 450


def test_faces_draws_and_lists_everyone(trio, tmp_path):
    result = CliRunner().invoke(main, ["faces", str(trio), "-o", str(tmp_path / "who.png")])
    assert [line[:9] for line in result.output.splitlines()[:3]] == ["1: at x=1", "2: at x=3", "3: at x=5"]
    assert cv2.imread(str(tmp_path / "who.png")).std() > 10
    assert "Name a .png" in CliRunner().invoke(main, ["faces", str(trio), "-o", "who.doc"]).output


@both
def test_a_stacked_pair_is_named_from_the_top(tmp_path, tracker):
    path = stage(tmp_path / "a.mp4", swaying("ada", 170, y=130), swaying("ben", 150, y=400), size=(320, 540))
    top = track_rendered(path, PAIR, tracker=tracker)["box"].sel(edge="top").median("frame")
    assert (top.values < 270).tolist() == [True, False]


@pytest.mark.parametrize(
    ("tracker", "names"),
    [("mesh", ["ben", "ada"]), ("corners", ["ben", "ada"]), ("mesh", ["eve", "ben", "ada"])],
)
def test_speakers_who_alternate_in_one_place_are_never_one_person(tmp_path, tracker, names):
    actors = [swaying(name, 160) for name in names]
    for number, actor in enumerate(actors):
        actor.x[TIME // 1.6 % len(actors) != number] = np.nan
    path = stage(tmp_path / "a.mp4", *actors, size=(320, 400))
    check(track_rendered(path, seating.in_order(names), tracker=tracker), actors, least=0.4)
    with pytest.raises(InputError, match="faces that stay"):
        track_rendered(path, SOLO, tracker=tracker)


@both
@pytest.mark.parametrize("side", [0, 1])
def test_a_mirror_image_takes_no_name(tmp_path, tracker, side):
    actor = swaying("ben", 120 + 240 * side)

    def mirror(picture, _):
        halves = np.split(picture, 2, axis=1)
        halves[1 - side][:] = halves[side][:, ::-1]

    path = stage(tmp_path / "a.mp4", actor, size=(480, 400), over=mirror)
    for people in {}, PAIR:
        with pytest.raises(InputError, match="the mirror image of 1"):
            track_rendered(path, people, tracker=tracker)
    check(track_rendered(path, {"ben": side + 1}, tracker=tracker), [actor])


@pytest.mark.parametrize(("away", "count"), [([(0, 5.5)], 3), ([(0, 3), (5, 10)], 2)])
def test_someone_who_joins_counts_and_a_brief_visitor_does_not(tmp_path, away, count):
    path = stage(tmp_path / "a.mp4", TRIO[0], Actor("cleo", 352, away=away), TRIO[2])
    assert count_people(path) == count


def test_a_passer_by_who_is_only_glimpsed_does_not_take_an_empty_seat(tmp_path):
    left, right = Actor("ada", 176), Actor("dev", 528, away=[(4, 10)])
    third = Actor("finn", path_of((5, 640), (6, 440)), away=[(0, 5), (6, 10)])
    check(track_rendered(stage(tmp_path / "a.mp4", left, right, third), PAIR), [left, right])


@pytest.mark.parametrize(("odds", "yaw_sine", "count"), [(7, 0.1, 2), (20, 0.1, 3), (2, -0.8, 3)])
def test_a_third_face_of_which_the_mesh_is_never_quite_sure_is_a_toy_unless_in_profile(
    trio, monkeypatch, odds, yaw_sine, count
):
    watch = mesh.watch

    def doubting(*arguments):
        time, trails = watch(*arguments)
        for trail in trails:
            if 300 < trail.sightings["centre"][0, 0] < 400:
                trail.meshes["odds"] = odds
                trail.meshes["axes"][:, 0, 2] = yaw_sine
        return time, trails

    monkeypatch.setattr(mesh, "watch", doubting)
    assert count_people(trio) == count


def test_a_crowd_is_refused_after_a_glance(tmp_path, monkeypatch):
    names = ["ada", "ben", "cleo"]
    crowd = [Actor(names[n % 3], 90 + n % 3 * 180, y=90 + n // 3 * 180, size=0.8) for n in range(9)]
    path = stage(tmp_path / "a.mp4", *crowd, size=(540, 540))
    monkeypatch.setattr(trackers, "_LONG", 5)
    with pytest.raises(InputError, match=r"shows 9 faces.*at most 8.*in view for 2\.\d s"):
        track_rendered(path, {})


def test_a_lone_person_among_pairs_has_a_side_and_a_trio_has_numbers(trio, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    stage(folder / "lone.mp4", TRIO[2])
    stage(folder / "pair.mp4", TRIO[0], TRIO[2])
    (folder / "trio.mp4").write_bytes(trio.read_bytes())
    with pytest.warns(UserWarning, match="left was not found"):
        store = ingest_rendered(folder, tmp_path / "s.hm", workers=1)
    seen = store["face_width"].to_series().dropna().index
    assert sorted(seen) == [
        ("lone", "right"),
        *(("pair", side) for side in PAIR),
        *(("trio", f"person{n}") for n in (1, 2, 3)),
    ]


@pytest.mark.parametrize(("size", "settled"), [(0.5, True), (0.8, False)])
def test_a_face_on_a_screen_far_behind_a_pair_is_not_asked_about(tmp_path, size, settled):
    pair = [Actor("ada", 150, size=1.3), Actor("ben", 690, size=1.3)]
    path = stage(tmp_path / "a.mp4", *pair, Actor("cleo", 420, y=130, size=size), size=(840, 440))
    assert count_people(path) == 3
    if settled:
        check(track_rendered(path, PAIR), pair)
    else:
        with pytest.raises(InputError, match="three faces"):
            track_rendered(path, PAIR)
