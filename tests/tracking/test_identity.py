import numpy as np
import pytest
from known_motion import PAIR, SOLO, track_rendered
from mesh_scenes import TIME, Actor, assert_follows, path_of, stage

from hmstore.errors import InputError
from hmstore.tracking import count_people
from hmstore.tracking.mesh.flow import Step
from hmstore.tracking.mesh.trail import Trail

NOWHERE = np.full(len(TIME), np.nan)


@pytest.fixture
def staged(tmp_path):
    return lambda *actors, **options: stage(tmp_path / "scene.mp4", *actors, **options)


def check(path, left, right, least=0.9):
    result = track_rendered(path, PAIR)
    for name, actor in ("left", left), ("right", right):
        assert_follows(result.sel(spouse=name), actor.x if actor else NOWHERE, least)
    return result


def test_people_who_leave_and_return_keep_their_names(staged):
    left, right = Actor("ada", 176, away=[(2, 5)]), Actor("ben", 528, away=[(0, 1), (4, 7)])
    check(staged(left, right), left, right, least=0.8)


def test_someone_who_walks_out_and_sits_down_elsewhere_keeps_their_name(staged):
    left = Actor("cleo", path_of((2, 130), (3, -120), (5, -120), (6.5, 290)))
    right = Actor("eve", 560)
    check(staged(left, right), left, right, least=0.6)


def test_leaning_across_the_middle_swaps_nobody(staged):
    left, right = Actor("ada", path_of((2, 176), (3.5, 410), (7, 410), (8.5, 176))), Actor("dev", 580)
    check(staged(left, right), left, right)


def test_leaning_into_an_empty_seat_does_not_take_its_name(staged):
    left = Actor("cleo", path_of((3, 176), (4.5, 480), (6.5, 480), (8, 176)), away=[(5, 5.5)])
    right = Actor("ben", 528, away=[(2.5, 8.5)])
    check(staged(left, right), left, right, least=0.8)


def test_people_who_change_places_keep_their_names(staged):
    left = Actor("ada", path_of((6, 176), (8, 528)))
    right = Actor("ben", path_of((6, 528), (8, 176)))
    check(staged(left, right), left, right, least=0.8)


def test_two_people_in_one_half_are_told_by_their_order(staged):
    left, right = Actor("eve", 100), Actor("finn", 290)
    check(staged(left, right), left, right)


@pytest.mark.parametrize("side", PAIR)
def test_the_only_one_in_view_is_not_duplicated(staged, side):
    actor = Actor("dev", {"left": 176, "right": 528}[side], away=[(4, 5)])
    path = staged(actor)
    check(path, *((actor, None) if side == "left" else (None, actor)))
    assert count_people(path) == 1


def test_one_face_in_the_very_middle_has_no_side(staged):
    with pytest.raises(InputError, match=r"scene\.mp4.*clearly at a position"):
        track_rendered(staged(Actor("ada", 352)), PAIR)


@pytest.mark.parametrize("in_front", [False, True])
def test_a_third_person_who_passes_is_nobody(staged, in_front):
    left, right = Actor("cleo", 176), Actor("ben", 528)
    third = Actor("eve", path_of((2, -120), (8, 830)), y=200, size=1.15)
    path = staged(left, right, third) if in_front else staged(third, left, right)
    check(path, left, right, least=0.7)


@pytest.mark.parametrize("away", [(3, 8), (0, 10)])
def test_a_third_person_does_not_take_an_empty_seat(staged, away):
    left, right = Actor("ada", 176), Actor("dev", 528, away=[away])
    third = Actor("finn", path_of((3.5, 830), (7.5, 340)), away=[(7.5, 10)])
    check(staged(left, right, third), left, right, least=0.8)


@pytest.mark.parametrize("away", [(3, 6), (0, 10)])
def test_a_portrait_on_the_wall_is_nobody(staged, away):
    left, right = Actor("ada", 330, away=[(8, 9)]), Actor("cleo", 600, away=[away])
    portrait = Actor("eve", 110, y=130, size=1.2, frozen=True)
    path = staged(portrait, left, right)
    check(path, left, right, least=0.8)
    assert count_people(path) == (1 if away == (0, 10) else 2)


def test_a_bystander_in_the_background_does_not_change_the_sides(staged):
    left = Actor("ada", 240, size=1.2)
    check(staged(Actor("eve", 60, size=0.5), left), left, None)


def test_after_a_cut_people_are_known_by_their_looks(staged):
    left = Actor("ada", np.where(TIME < 6, 176, 528))
    right = Actor("ben", np.where(TIME < 6, 528, 176))
    result = check(staged(left, right), left, right)
    assert result.motion.sel(frame=90).isnull().all()
    assert result.pose.diff("frame").sel(frame=89).isnull().all()


def test_boxes_choose_among_three_people(staged):
    actors = [Actor("ada", 120), Actor("cleo", 352), Actor("eve", 590)]
    result = track_rendered(staged(*actors), {"middle": (260, 0, 440, 400), "last": (500, 100, 704, 300)})
    assert_follows(result.sel(spouse="middle"), actors[1].x, 0.95)
    assert_follows(result.sel(spouse="last"), actors[2].x, 0.95)


def test_no_position_means_the_main_person(staged):
    main = Actor("cleo", 450, away=[(4, 6)])
    path = staged(Actor("eve", 150, size=1.2, frozen=True), main)
    assert_follows(track_rendered(path, SOLO).sel(spouse="solo"), main.x, 0.9)


def test_small_faces_are_found_in_a_large_picture(staged):
    left, right = Actor("ada", 300, size=0.4), Actor("cleo", 1000, y=500, size=0.4)
    check(staged(left, right, size=(1280, 720)), left, right)


@pytest.mark.parametrize("speed", [5, 40])
def test_flow_does_not_go_on_with_what_hides_a_head(staged, speed):
    actor = Actor("ada", 300)
    board = np.random.default_rng(0).integers(60, 200, (50, 40, 1), np.uint8).repeat(8, 0).repeat(8, 1)
    # The board's right edge comes in, rests with the head hidden, and goes back.
    edge = np.clip(440 - speed * (abs(np.arange(len(TIME)) - 75) - 15).clip(0), 0, None)

    def cover(picture, n):
        shown = min(edge[n], 320)
        picture[:, edge[n] - shown : edge[n]] = board[:, 320 - shown :]

    person = track_rendered(staged(actor, over=cover), SOLO).sel(spouse="solo")
    assert_follows(person, np.where(edge > 385, np.nan, actor.x), 0.4)
    assert person.motion.notnull().all("axis")[edge < 200].mean() > 0.85
    clear = track_rendered(staged(actor), SOLO).sel(spouse="solo")
    # The board moves at 0.75 or 6 face widths per second.
    assert abs(person.motion - clear.motion).max() < 0.3


@pytest.mark.parametrize(("sway", "count"), [(0, 0), (3, 1)])
def test_what_the_mesh_never_knows_is_a_head_only_if_it_moves(sway, count):
    trail = Trail(0, 0)
    for n, time in enumerate(TIME[1:]):
        if n % 5 == 0:
            trail.add_sighting(np.array([200, 200]), 90, None)
        shift = np.array([sway * np.sin(time), 0])
        trail.add_step(time, Step(shift, np.zeros(3), 0, 1, 1, np.zeros((49, 2)), False, False), np.zeros(3))
    assert trail.is_furniture() == (count == 0)
