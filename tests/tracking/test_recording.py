"""What belongs to the recording does not show in a track: copies, freezes, covers, camera and lens."""

import cv2
import numpy as np
import pytest
from encoding import encode
from hypothesis import given
from hypothesis import strategies as st
from known_motion import PAIR, SOLO, free_head, rms, track_rendered, wander, with_noise
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

import hmstore as hm
from hmstore.catalogs.demo_video import Head, pictures, render_video
from hmstore.errors import InputError
from hmstore.optics import Lens
from hmstore.tracking import track
from hmstore.tracking.mesh.orientation import fast_noise
from hmstore.tracking.recording.cadence import Cadence

TIME = np.arange(120) / 30
PANEL = (320, 288)
TRACKERS = ["mesh", "corners"]


def lively(seed):
    """Someone who nods and shakes without a pause."""
    head = free_head(seed, TIME)
    swings = np.column_stack(
        [3 * np.sin(2 * np.pi * 2 * TIME + seed), 6 * np.cos(2 * np.pi * TIME), 0 * TIME]
    )
    return Head(head.pose + swings, head.shift)


def furnished(head):
    """A head's pictures, with a pattern on the wall to both sides."""
    pattern = cv2.resize(np.random.default_rng(0).integers(60, 220, (12, 3, 3), np.uint8), (70, 240))
    for picture in pictures([head], face_width=64, panel=PANEL):
        picture[:240, :70], picture[:240, -70:] = pattern, pattern[::-1]
        yield picture[..., ::-1]


@pytest.fixture(scope="module")
def tiles():
    return [list(with_noise(furnished(lively(seed)))) for seed in (0, 1)]


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    def run(left, right, tracker="mesh"):
        path = encode(
            tmp_path_factory.mktemp("call") / "call.mp4", map(np.hstack, zip(left, right, strict=True))
        )
        return track_rendered(path, PAIR, tracker=tracker)

    return run


@pytest.fixture(scope="module")
def base(tiles, tracked):
    return {tracker: tracked(*tiles, tracker) for tracker in TRACKERS}


def amplitudes(person, orders):
    """The RMS of velocity (order 1) and of acceleration (2), for `motion` and any `pose`."""
    names = [name for name in ("motion", "pose") if name in person]
    return np.array([rms(hm.ops.rms(person[name])[:, order]) for name in names for order in orders])


def assert_same_dynamics(result, base, within=0.15, orders=(1, 2)):
    for side in PAIR:
        np.testing.assert_allclose(
            *(amplitudes(each.sel(spouse=side), orders) for each in (result, base)), rtol=within
        )


def shaken(frames, offsets):
    matrices = (np.column_stack([np.eye(2), offset]) for offset in offsets)
    return [
        cv2.warpAffine(
            frame, matrix, frame.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        for frame, matrix in zip(frames, matrices, strict=True)
    ]


def tremor(seed):
    return 7 * gaussian_filter1d(np.random.default_rng(seed).normal(size=(len(TIME), 2)), 2, axis=0)


@pytest.mark.parametrize("tracker", TRACKERS)
@pytest.mark.parametrize("hold", [2, 3])
def test_a_slow_tile_has_its_own_rate_and_the_same_dynamics(tiles, tracked, base, tracker, hold):
    result = tracked(tiles[0], [tiles[1][n - n % hold] for n in range(len(TIME))], tracker)
    np.testing.assert_allclose(result.person_fps, [30, 30 / hold], rtol=0.04)
    assert_same_dynamics(result, base[tracker])


@pytest.mark.parametrize("tracker", TRACKERS)
@pytest.mark.parametrize("end", [80, 120])
def test_a_frozen_tile_is_missing_and_its_neighbour_is_not(tiles, tracked, tracker, end):
    result = tracked(tiles[0], [tiles[1][40 if 40 < n < end else n] for n in range(len(TIME))], tracker)
    seen = result.motion.notnull().all("axis").values
    assert seen[0, 1:].all() and seen[1, 1:40].all() and not seen[1, 42:end].any()
    assert end == 120 or seen[1, 100:].all()


@pytest.mark.parametrize("grain", [with_noise, iter])
def test_someone_who_sits_still_is_not_missing(tmp_path, grain):
    moving = np.sin(np.pi / 2 * ((abs(TIME - 2) - 0.8) / 0.5).clip(0, 1)) ** 2
    path = encode(tmp_path / "a.mp4", grain(furnished(Head(lively(0).pose * moving[:, None]))))
    person = track_rendered(path, SOLO).sel(spouse="solo")
    assert person.pose.notnull().all() and person.person_fps == pytest.approx(30)
    assert abs(person.motion[45:75]).max() < 0.02


def test_the_turns_of_a_slow_nod_are_no_freezes(tmp_path):
    head = Head(np.outer(2 * np.sin(0.4 * np.pi * np.arange(240) / 30), [1, 0, 0]))
    render_video(tmp_path / "a.mp4", [head], face_width=100, panel=(256, 288))
    assert track_rendered(tmp_path / "a.mp4", SOLO).pose.notnull().all()


@given(st.integers(0, 10_000), st.sampled_from([7.5, 10, 12, 15, 20, 24]))
def test_the_new_pictures_of_any_slower_source_are_found(seed, rate):
    time = np.arange(300) / 30
    taken = np.floor(time * rate + 1e-9) / rate
    moves = np.diff(wander(np.random.default_rng(seed), taken, [0.3] * 5), axis=0, prepend=np.nan)
    cadence = Cadence.of(time, 1e6 * (moves**2).sum(axis=1), moves)
    np.testing.assert_array_equal(cadence.fresh[1:-4], (np.diff(taken) > 0)[:-4])
    assert cadence.rate == pytest.approx(rate, rel=0.07) and not cadence.frozen.any()
    np.testing.assert_allclose(np.diff(cadence.taken)[8:-8], 1 / rate, rtol=0.1)


def test_copies_are_found_on_both_sides_of_a_long_gap():
    frame = np.arange(len(TIME))
    moves = np.diff(0.01 * (frame - frame % 2), prepend=np.nan)[:, None]
    cadence = Cadence.of(TIME + 60 * (frame >= 60), 1e6 * moves[:, 0] ** 2, moves)
    np.testing.assert_array_equal(cadence.fresh[2:-2], frame[2:-2] % 2 == 0)
    assert cadence.rate == pytest.approx(15, rel=0.04)


@given(st.floats(0.5, 6), st.floats(0, 7))
def test_the_turns_of_a_nod_are_not_taken_for_copies(hertz, phase):
    moves = np.diff(0.03 * np.sin(2 * np.pi * hertz * TIME + phase), prepend=np.nan)[:, None]
    cadence = Cadence.of(TIME, 1e6 * moves[:, 0] ** 2, moves)
    assert cadence.fresh.all() and not cadence.frozen.any() and cadence.rate == pytest.approx(30)


@pytest.mark.parametrize("tracker", TRACKERS)
@pytest.mark.parametrize("offsets", [tremor(0), np.outer(TIME - 2, [14, 3])], ids=["shake", "pan"])
def test_one_tiles_camera_is_taken_out_and_flagged(tiles, tracked, base, tracker, offsets):
    result = tracked(shaken(tiles[0], offsets), tiles[1], tracker)
    assert_same_dynamics(result, base[tracker], orders=[1])
    assert result.camera_moved[0] > 0.9 and result.camera_moved[1] == 0
    assert base[tracker].camera_moved.max() == 0


@pytest.mark.parametrize("tracker", TRACKERS)
@pytest.mark.parametrize("phase", [0, 1, 2])
def test_a_slow_tiles_camera_is_found_whichever_frames_are_copies(tiles, tracked, base, tracker, phase):
    shaking = shaken(tiles[0], tremor(0))
    result = tracked([shaking[max(n - (n + phase) % 3, 0)] for n in range(len(TIME))], tiles[1], tracker)
    assert result.camera_moved[0] > 0.9 and result.camera_moved[1] == 0
    assert rms(result.motion[0]) == pytest.approx(rms(base[tracker].motion[0]), rel=0.15)


def test_a_background_that_moves_by_itself_is_not_the_camera(tiles, tracked, base):
    busy = shaken(tiles[0], 2 * tremor(1))
    for picture, steady in zip(busy, tiles[0], strict=True):
        picture[:, 75:-75] = steady[:, 75:-75]
    result = tracked(busy, tiles[1])
    assert result.camera_moved.max() == 0
    assert_same_dynamics(result, base["mesh"], within=0.05)


@pytest.mark.parametrize("speed", [5, 12, 90])
@pytest.mark.parametrize("way", [(0, 1), (-1, 0)])
def test_what_covers_a_face_is_never_its_motion(tiles, base, tmp_path, speed, way):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(100, 90)), (0, 0), 2)
    hand = ([125, 150, 205] + 100 * grain[..., None]).clip(0, 255).astype(np.uint8)
    away = speed * (abs(np.arange(len(TIME)) - 60) - 12).clip(0)
    covered = [picture.copy() for picture in tiles[0]]
    for picture, distance in zip(covered, away, strict=True):
        place = np.column_stack([np.eye(2), [115, 120] + distance * np.array(way)])
        cv2.warpAffine(hand, place, PANEL, picture, borderMode=cv2.BORDER_TRANSPARENT)
    motion = track_rendered(encode(tmp_path / "a.mp4", covered), SOLO).motion[0].drop_vars("spouse")
    # The hand moves at 2 face widths a second or more.
    assert abs(motion - base["mesh"].motion[0]).max() < 0.3
    assert motion[away == 0].isnull().all() and motion[away > 130].notnull().mean() > 0.6


@pytest.mark.parametrize("degrees", [90, 135, 180, -90])
def test_a_face_at_any_roll_has_that_roll_and_the_same_dynamics(tiles, tracked, base, degrees):
    turn = cv2.getRotationMatrix2D((160, 150), -degrees, 1)
    result = tracked([cv2.warpAffine(picture, turn, PANEL) for picture in tiles[0]], tiles[1])
    rolled = (result.pose - base["mesh"].pose).sel(spouse="left", angle="roll")
    assert abs((rolled - degrees + 180) % 360 - 180).max() < 6 and rolled.notnull().all()
    ours, upright = (hm.ops.velocity(each.pose[0]) for each in (result, base["mesh"]))
    assert rms(ours - upright) < 0.25 * rms(upright)


@given(st.floats(1, 120), st.floats(-300, 300), st.floats(-200, 200))
def test_a_lens_turns_the_axes_onto_the_line_of_sight(fov, x, y):
    places = np.array([[320, 240], [320, 240], [320 + x, 240 + y]])
    line = np.array([x, y, 320 / np.tan(np.radians(fov / 2))])
    shortest = Rotation.align_vectors([line], [[0, 0, 1]])[0].as_matrix()
    np.testing.assert_allclose(Lens((640, 480), fov).sight(places, np.zeros((3, 3)))[2], shortest, atol=1e-6)


def test_a_head_that_sways_before_a_wide_lens_does_not_turn(tmp_path):
    sway = np.sin(np.pi * TIME)
    # Seen from the camera, a head that has moved to the right shows more of its side on the left.
    seeming = -np.degrees(np.arctan(64 * sway * np.tan(np.radians(35)) / 240))
    head = Head(np.outer(seeming, [0, 1, 0]), np.outer(sway, [1, 0]))
    path = encode(
        tmp_path / "a.mp4", (p[..., ::-1] for p in pictures([head], face_width=64, panel=(480, 288)))
    )
    swing = {fov: track(path, SOLO, fov=fov).pose.sel(angle="yaw").std().item() for fov in (0, None, 70)}
    assert swing[0] == pytest.approx(seeming.std(), rel=0.15)
    assert swing[70] < 0.25 * swing[0] and swing[None] < 0.5 * swing[0]


def test_the_usual_lens_is_the_same_whichever_way_the_camera_is_held():
    wide, tall = (
        np.tan(np.radians(Lens.of(size, None).fov / 2)) / size[0] for size in ((1920, 1080), (1080, 1920))
    )
    assert Lens.of((1920, 1080), None).fov == 50 and tall == pytest.approx(wide, rel=0.005)


@pytest.mark.parametrize("fov", [-1, 180, float("nan")])
def test_an_impossible_field_of_view_is_explained(fov):
    with pytest.raises(InputError, match="field of view in degrees"):
        track("unread.mp4", SOLO, fov=fov)


def test_a_word_for_the_field_of_view_is_named():
    with pytest.raises(InputError, match="needs a number or None as `fov`, but got 'wide'"):
        track("unread.mp4", SOLO, fov="wide")


@pytest.mark.parametrize("fps", [25, 30, 60, 120])
def test_flows_noise_is_taken_out_and_movement_at_any_frequency_is_not(fps):
    time, intervals = np.arange(10 * fps) / fps, np.full(10 * fps, 1 / fps)
    noise = np.diff(np.random.default_rng(0).normal(0, 0.001, (len(time) + 1, 2)), axis=0)
    variance, broken = np.full(len(time), 2e-6), np.zeros(len(time), bool)
    assert rms(noise - fast_noise(noise, variance, intervals, broken)) < 0.75 * rms(noise)
    for hertz in 1, 3, 12:
        turns = np.diff(0.03 * np.sin(2 * np.pi * hertz * time), prepend=0)[:, None] * [1, 1]
        assert rms(fast_noise(turns, variance, intervals, broken)) < 0.02 * rms(turns)
