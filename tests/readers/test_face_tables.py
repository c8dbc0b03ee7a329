import numpy as np
import pandas as pd
import pytest
from tracker_files import WIDTH, openface, pyfeat, saved, together

from hmstore import readers
from hmstore.errors import InputError

ONE, TWO = {"solo": None}, {"a": "left", "b": "right"}
N = 60
STILL = np.zeros(N)


@pytest.fixture
def read(tmp_path):
    return lambda table, people=ONE, **options: readers.read(saved(table, tmp_path), people, **options)


@pytest.mark.parametrize("dropped", ["nothing", r"^[xy]_\d", r"^[xyXYZ]_\d|face_id"])
@pytest.mark.parametrize("first", [0, 1])
def test_motion_is_in_face_widths_per_second_despite_rounded_timestamps(read, dropped, first):
    table = openface(np.arange(N) * 2.0, np.arange(N) * -1.0, fps=60, first=first)
    motion = read(table.drop(columns=table.filter(regex=dropped).columns))["motion"].values[0]
    assert np.isnan(motion[0]).all()
    np.testing.assert_allclose(motion[1:], np.tile([120 / WIDTH, -60 / WIDTH], (N - 1, 1)), rtol=0.005)


def test_landmarks_keep_the_jaw_and_lose_the_heads_motion(read):
    wave = np.sin(np.arange(N) / 4)
    angles = np.outer(wave, [20, -35, 15])
    data = read(openface(50 * wave, angles=angles, jaw=14 * wave**2)).sel(spouse="solo")
    np.testing.assert_allclose(data["pose"], angles, atol=1e-4)
    assert data["face_width"] == pytest.approx(WIDTH, rel=0.01)
    moved = (data["landmarks"] - data["landmarks"][0]).values
    np.testing.assert_allclose(moved[:, 40, 1], 14 / WIDTH * wave**2, atol=1e-3)
    assert np.abs(np.delete(moved, 40, axis=1)).max() < 1e-3
    np.testing.assert_allclose(data["gaze"][0], np.degrees([0.1, -0.2]), rtol=1e-6)
    assert data["action_units"][0].to_series().to_dict() == {"AU12_c": 1, "AU12_r": 1.5}


def test_failed_and_deleted_rows_are_missing_and_add_no_step(read):
    table = openface(STILL)
    table.iloc[10, 3:] = 0
    table.iloc[11, 4:] = [0, *[9e9] * (table.shape[1] - 5)]
    data = read(table.drop(index=30)).sel(spouse="solo")
    for name in set(data) - {"face_width", "motion"}:
        assert np.flatnonzero(np.isnan(data[name].values.reshape(N, -1)).any(axis=1)).tolist() == [10, 11, 30]
    assert np.flatnonzero(data["motion"][:, 0].isnull()).tolist() == [0, 10, 11, 12, 30, 31]
    assert abs(data["motion"]).max() == 0


def test_fps_overrides_the_timestamps_and_default_fps_does_not(read):
    assert read(openface(STILL), fps=25)["time"][25] == 1
    assert read(openface(STILL), default_fps=25)["time"][30] == 1


def whose(data):
    """Each person's roll, which the tests use as a name tag."""
    return [set(np.unique(roll[~np.isnan(roll)]).round()) for roll in data["pose"].values[..., 2]]


def tagged(x, tag):
    return openface(x, angles=[0, 0, tag])


def test_people_are_told_by_position_and_not_by_face_id(read, tmp_path):
    table = together(tagged(STILL - 200, 1).drop(index=range(20, 40)), tagged(STILL + 200, 2))
    data = read(table, TWO)
    assert whose(data) == [{1}, {2}]
    assert data["confidence"].count("frame").values.tolist() == [40, 60]
    assert readers.count_people(tmp_path / "table.csv") == 2
    assert whose(read(table, {"a": "right"})) == [{2}]
    assert whose(read(table, {"b": (640, 0, 1280, 720), "a": (0, 0, 640, 720)})) == [{2}, {1}]


def test_someone_who_leans_across_while_the_other_is_gone_stays_who_they_are(read):
    lean = -200 + 300 * np.clip(1 - np.abs(np.arange(N) - 30) / 8, 0, 1)
    data = read(together(tagged(lean, 1), tagged(STILL + 200, 2).drop(index=range(20, 40))), TWO)
    assert whose(data) == [{1}, {2}]
    assert data["confidence"].count("frame").values.tolist() == [60, 40]


def test_a_passer_by_does_not_take_an_empty_seat(read):
    faces = tagged(STILL - 200, 1).drop(index=range(20, 40)), tagged(STILL + 200, 2)
    assert whose(read(together(*faces, tagged(STILL - 600, 3).iloc[15:30]), TWO)) == [{1}, {2}]


def gallery(*places):
    return together(*(openface(STILL + x, STILL + y, angles=[0, 0, n]) for n, (x, y) in enumerate(places, 1)))


@pytest.mark.parametrize(
    "places",
    [
        [(-400, 20), (0, -30), (400, 0)],
        [(-200, -190), (200, -210), (0, 200)],
        [(x, y) for y in (-200, 200) for x in (-480, -160, 160, 480)],
    ],
)
def test_any_number_of_people_is_read_in_reading_order(read, tmp_path, places):
    table = gallery(*places).sample(frac=1, random_state=0).sort_values("frame", kind="stable")
    data = read(table, {})
    assert list(data["spouse"].values) == [f"person{n + 1}" for n in range(len(places))]
    assert whose(data) == [{n + 1} for n in range(len(places))]
    assert whose(read(table, {"last": len(places), "first": 1})) == [{len(places)}, {1}]
    with pytest.raises(InputError, match=r"does not settle who a is: face 1 at x=.*pixel box"):
        read(table, {"a": "1 of 5"})


def test_three_who_are_never_all_found_at_once_are_still_three(read):
    faces = [tagged(STILL + 400 * (n - 1), n + 1)[np.arange(N) // 10 % 3 != n] for n in range(3)]
    assert whose(read(together(*faces), {})) == [{1}, {2}, {3}]
    with pytest.raises(InputError, match="three faces"):
        read(together(*faces), TWO)


def test_two_names_for_a_stacked_pair_go_from_the_top(read):
    assert whose(read(gallery((20, -200), (-20, 200)), TWO)) == [{1}, {2}]


def test_someone_who_walks_through_is_not_counted(read):
    walker = openface(np.linspace(-600, 600, N), STILL - 250, angles=[0, 0, 3])
    assert whose(read(together(tagged(STILL - 200, 1), tagged(STILL + 200, 2), walker), {})) == [{1}, {2}]


def test_nine_people_are_refused(read):
    with pytest.raises(InputError, match="9 people, and a file can give 8"):
        read(gallery(*[(x, y) for y in (-250, 0, 250) for x in (-400, 0, 400)]), {})


@pytest.mark.parametrize(
    ("faces", "people", "message"),
    [
        ([-200, 200], ONE, "several faces"),
        ([0], TWO, "never shows two faces"),
        ([-300, 0, 300], TWO, "three faces.*pixel box"),
        ([0], {"a": (0, 0, 10, 10)}, "no face"),
    ],
)
def test_where_people_cannot_be_told_it_asks(read, faces, people, message):
    with pytest.raises(InputError, match=message):
        read(together(*(openface(STILL + x) for x in faces)), people)


@pytest.mark.parametrize("make", [openface, pyfeat])
def test_two_videos_in_one_file_are_refused(read, make):
    with pytest.raises(InputError, match=f"row {N + 2}: the frame numbers go back"):
        read(pd.concat([make(STILL)] * 2), fps=30)


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("0.6.2", [0.1, 0.3, 0.2]),
        ("2.1.0", np.degrees([0.1, 0.3, -0.2])),
        ("2.0.3", np.degrees([0.1, 0.3, -0.2])),
    ],
)
def test_pyfeat_is_converted_by_its_version(read, version, expected):
    data = read(pyfeat(STILL, pitch=0.1, roll=0.2, yaw=0.3), fps=30, version=version)
    np.testing.assert_allclose(data["pose"][0, 0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("yaw", "version", "message"),
    [(0.3, None, "Give the version"), (0.3, "0.7.0", "unknown"), (30, "2.0.0", "in degrees, but")],
)
def test_pyfeats_version_is_never_guessed(read, yaw, version, message):
    with pytest.raises(InputError, match=message):
        read(pyfeat(STILL, pitch=0.1, roll=0.2, yaw=yaw), fps=30, version=version)


def test_pyfeat_with_skipped_frames_and_rows_without_a_face(read):
    table = pyfeat(np.arange(N) * 1.0).iloc[::3].copy()
    table.loc[30, table.columns.difference(["frame", "input"])] = np.nan
    data = read(table, fps=30).sel(spouse="solo", axis="x")
    np.testing.assert_allclose(data["time"], np.arange(20) / 10)
    assert np.flatnonzero(data["motion"].isnull()).tolist() == [0, 10, 11]
    assert data["motion"].mean() == pytest.approx(30 / WIDTH, rel=0.005)
    with pytest.raises(InputError, match=r"no usable clock.*fps"):
        read(table)


def test_files_with_edited_columns_are_not_mistaken_for_others(read):
    with pytest.raises(InputError, match="Give the version"):
        read(pyfeat(STILL, pitch=0.1, roll=0.2, yaw=0.3)[["frame", "Pitch", "Roll", "Yaw", "AU12"]], fps=30)
    with pytest.raises(InputError, match="letter case"):
        read(openface(STILL).rename(columns=str.swapcase))


@pytest.mark.parametrize(("version", "pitch"), [("2.0.3", np.nan), ("2.1.0", -0.1), ("2.1.1", 0.1)])
def test_detectorv2s_pitch_goes_by_its_release(read, version, pitch):
    table = pyfeat(STILL, pitch=0.1, roll=0.2, yaw=0.3).assign(mesh_x_0=1)
    pose = read(table, fps=30, version=version)["pose"]
    np.testing.assert_allclose(pose[0, 0], np.degrees([pitch, 0.3, -0.2]), rtol=1e-6)
    with pytest.raises(InputError, match="in full"):
        read(table, fps=30, version=version[:3])


def test_an_unknown_pyfeat_is_read_by_hand_as_its_refusal_says(read):
    table = pyfeat(STILL, pitch=0.1, roll=0.2, yaw=0.3).assign(happiness=0.75)
    named = {"Pitch": "-pitch", "Roll": "yaw", "Yaw": "roll", "happiness": "joy"}
    data = read(table, fps=30, version="0.7.0", variables={"solo": named}, angle_unit="radians")
    np.testing.assert_allclose(data["pose"][0, 0], np.degrees([-0.1, 0.2, 0.3]), rtol=1e-6)
    assert (data["joy"] == 0.75).all() and "motion" in data


@pytest.mark.parametrize(
    "kept",
    ["frame|timestamp|success|AU", "timestamp|confidence|AU", "success|AU", "frame|pose_R|AU|x_0|pose_Tx"],
)
def test_any_subset_of_openfaces_columns_keeps_its_failed_rows_missing(read, kept):
    table = openface(STILL, angles=[1, 2, 3])
    table.iloc[10, 3:] = 0
    units = read(table.filter(regex=f"^({kept})"), default_fps=30)["action_units"]
    assert units.sizes["frame"] == N
    assert np.flatnonzero(units[0, :, 0].isnull()).tolist() == [10]


def hopping(away, lost=()):
    """One face at a time: the partner's, tagged 2, in the rows `away`."""
    is_away = np.isin(np.arange(N), away)
    table = openface(np.where(is_away, 200, -200), angles=np.outer(1 + is_away, [0, 0, 1]))
    return table.assign(success=1 - np.isin(np.arange(N), lost))


@pytest.mark.parametrize(
    "table", [hopping(range(15)), hopping([30]), hopping(range(24, 33), [*range(4, 24), *range(33, 50)])]
)
def test_a_single_face_that_hops_to_the_partner_is_missing_there(read, table):
    data = read(table)
    assert whose(data) == [{1}]
    assert abs(data["motion"]).max() < 1e-6


def test_a_face_that_hops_evenly_needs_a_position(read):
    with pytest.raises(InputError, match=r"hops between 2 people.*`position`"):
        read(hopping(range(30)))
    assert whose(read(hopping(range(30)), TWO)) == [{1}, {2}]


def test_one_person_who_moves_far_is_kept_whole(read):
    table = openface(np.linspace(-400, 400, N)).drop(index=range(20, 40))
    assert read(table)["confidence"].count() == N - 20
