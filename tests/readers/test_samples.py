"""Other tools' real files, against the values that were worked out for them independently."""

import numpy as np
import pandas as pd
import pytest

import hmstore as hm
from hmstore import readers
from hmstore.errors import InputError

ONE, TWO = {"solo": None}, {"a": "left", "b": "right"}
OPENFACE = {
    "OpenFace_Test": (100, 3.3, [-17.0507, -3.6528, -1.1021], [-19.9332, -0.2495, -1.0807]),
    "video2": (608, 20.402, [16.3752, -0.6363, 1.3877], [18.2996, -3.7450, 4.3586]),
    "demo": (490, 19.56, [-2.9221, -1.3178, -2.9794], [-0.7336, 0.7093, 13.1530]),
    "head_test": (715, 23.8, [1.1459, -1.7189, 1.5470], [5.0410, 0.7476, 2.1542]),
    "2people_60fps_p0": (1801, 31.009, [-9.7976, 6.7036, -0.7448], [-12.8751, 7.6479, -2.0114]),
    "2people_60fps_p1": (1801, 31.009, [-6.8755, -20.0535, 0.2865], [-9.2649, -1.2626, 2.8757]),
}
PYFEAT = {
    "001": (40, [-3.541831, 1.446722, -3.402579]),
    "002": (28, [-3.883766, 1.818660, -2.833949]),
    "Feat_Test": (1, [0.968232, 4.869262, -1.903955]),
}


@pytest.fixture
def tables(shared):
    return shared / "data" / "tables"


@pytest.mark.parametrize("name", OPENFACE)
def test_openface_gives_the_listed_angles(tables, name):
    rows, last, first, mean = OPENFACE[name]
    data = readers.read(tables / "openface" / f"{name}.csv", ONE, default_fps=30).sel(spouse="solo")
    assert data.sizes["frame"] == rows
    assert data["time"][-1] == pytest.approx(last, abs=1e-3)
    np.testing.assert_allclose(data["pose"][0], first, atol=1e-4)
    np.testing.assert_allclose(data["pose"].mean("frame"), mean, atol=1e-4)
    assert ("motion" in data) == ("landmarks" in data) == (not name.startswith("2people"))


def test_timestamps_of_a_millisecond_are_no_clock(tables):
    with pytest.raises(InputError, match=r"OpenFace_Test.csv has no usable clock.*0.001 s.*fps"):
        readers.read(tables / "openface" / "OpenFace_Test.csv", ONE)
    assert readers.frame_rate(tables / "openface" / "2people_60fps_p0.csv") == pytest.approx(58.05, abs=0.01)


@pytest.mark.parametrize("name", ["demo", "head_test", "video2"])
def test_openface_landmarks_fall_on_its_own_pixels_when_drawn_as_the_schema_says(tables, name):
    from scipy.spatial.transform import Rotation

    path = tables / "openface" / f"{name}.csv"
    raw, data = pd.read_csv(path, skipinitialspace=True), readers.read(path, ONE).sel(spouse="solo")
    inner = [point for point in range(17, 68) if point not in (60, 64)]
    pixels = np.stack([raw[[f"{axis}_{point}" for point in inner]] for axis in "xy"], axis=-1)
    turn = Rotation.from_euler("XYZ", data["pose"].values * [-1, 1, 1], degrees=True).as_matrix()
    box = data["box"].values[:, None]
    scale = (box[..., 2:3] - box[..., :1]) / hm.schema.BOX_SIDE
    drawn = (box[..., :2] + box[..., 2:]) / 2 + scale * (data["landmarks"].values @ turn.mT)[..., :2]
    assert np.median(np.linalg.norm(drawn - pixels, axis=-1)) < 0.04 * data["face_width"]
    eyes = np.linalg.norm(np.diff(data["landmarks"].values[:, [19, 28]], axis=1), axis=-1)
    assert 0.6 < eyes.mean() < 0.7  # 90 mm between the outer corners, in a face of 140 mm


@pytest.mark.parametrize("name", PYFEAT)
def test_pyfeat_gives_the_listed_angles(tables, name):
    rows, first = PYFEAT[name]
    data = readers.read(tables / "pyfeat" / f"{name}.csv", ONE, fps=24)
    assert data.sizes["frame"] == rows
    np.testing.assert_allclose(data["pose"][0, 0], first, atol=1e-5)


def test_motion_energy_is_read_as_it_stands(tables):
    files = [*(tables / "mea").glob("*.txt"), *(tables / "mea" / "vc_1080p").iterdir()]
    assert len(files) == 15
    for path in files:
        np.testing.assert_array_equal(
            readers.read(path, TWO, fps=25)["energy"].T, np.loadtxt(path, skiprows=1)
        )


def test_a_plain_table_of_points_keeps_its_columns(tables):
    path = tables / "stillface" / "S002_12_mother.csv"
    data, raw = readers.read(path, ONE, fps=30), pd.read_csv(path, index_col="frame")
    assert list(data) == list(raw)
    np.testing.assert_allclose(data.to_dataarray()[:, 0].T, raw, rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "rows", "mean"),
    [
        ("Wildlife.csv", 31, 25.878135),
        ("clip_rater1.csv", 42, 59.283221),
        ("clip_rater2.csv", 42, 27.269173),
        ("clip_rater1.xlsx", 42, 59.283221),
        ("clip_rater2.xlsx", 42, 27.269173),
        ("clip_rater3.xlsx", 42, 34.132383),
        ("clip_rater4.xlsx", 42, 29.061468),
    ],
)
def test_a_carma_row_is_the_bin_that_ends_at_its_time(tables, name, rows, mean):
    bins = readers.read_ratings(tables / "carma" / name)
    assert bins["value"].mean() == pytest.approx(mean, abs=1e-6)
    np.testing.assert_array_equal(bins[["start", "end"]], np.arange(rows)[:, None] + [0, 1])


def test_carmas_dump_after_an_error_is_a_list_of_samples(tables):
    bins = readers.read_ratings(tables / "carma" / "20211213T073640.csv")
    assert (len(bins), set(bins["value"])) == (24, {-0.5597})
    assert bins["start"].iloc[[0, -1]].tolist() == [0, 3.8421]


@pytest.mark.parametrize(
    ("name", "fps", "frames", "first"),
    [
        ("openface/demo.csv", None, 490, OPENFACE["demo"][2]),
        ("openface/OpenFace_Test.csv", 30, 100, OPENFACE["OpenFace_Test"][2]),
        ("pyfeat/001.csv", 24, *PYFEAT["001"]),
        ("pyfeat/Feat_Test.csv", 24, *PYFEAT["Feat_Test"]),
    ],
)
def test_a_sample_reaches_the_store_unchanged(tables, tmp_path, name, fps, frames, first):
    store = hm.ingest(tables / name, tmp_path / "s.hm", fps=fps)
    assert (store.spouses, store["n_frames"].item()) == (["solo"], frames)
    np.testing.assert_allclose(store["pose"][0, 0, 0], first, atol=1e-4)


def test_elan_keeps_every_annotation_though_all_share_an_id(tables, tmp_path):
    (tmp_path / "recordings.csv").write_text("session,spouse,file\ns,solo,s.mp4\n")
    pd.DataFrame({"session": ["s"], "file": tables / "elan" / "video.eaf"}).to_csv(tmp_path / "events.csv")
    events = hm.catalogs.read(tmp_path).events.eval("length = end - start").set_index("label")
    assert (len(events), events.index.nunique(), events["end"].max()) == (105, 16, 37.58)
    assert events["length"].sum() == pytest.approx(123.822)
    assert events.loc["AU12", ["start", "end"]].tolist() == [3.76, 6.17]
    assert (len(events.loc["AU10"]), events.loc["AU10", "end"].iloc[0]) == (7, 7.45)
    assert events.loc["AU10", "length"].sum() == pytest.approx(12.049)
