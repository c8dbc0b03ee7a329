"""The shared tables that stand for kinds of fault, each against its right value."""

import shutil
import warnings

import numpy as np
import pandas as pd
import pytest

import hmstore as hm
from hmstore import readers
from hmstore.errors import InputError

ONE = {"p": None}


@pytest.fixture
def faults(shared):
    return shared / "data" / "faults" / "tables"


@pytest.fixture
def ingest(faults, tmp_path):
    """Ingest a case, with these columns added to its recordings.csv."""

    def run(case, **columns):
        folder = shutil.copytree(
            faults / case, tmp_path / case, dirs_exist_ok=True, copy_function=shutil.copyfile
        )
        rows = pd.read_csv(folder / "recordings.csv", dtype=str)
        rows.assign(**columns).to_csv(folder / "recordings.csv", index=False)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return hm.ingest(folder, tmp_path / "s.hm", workers=1)

    return run


def saved(faults, case):
    return pd.read_csv(faults / case / "s.csv", skipinitialspace=True)


def missing(signal):
    """The first person's frames without a value, counted from 1."""
    values = signal.values.reshape(signal.sizes["frame"], -1)
    return (np.flatnonzero(np.isnan(values).all(axis=1)) + 1).tolist()


def test_two_signals_are_named_and_then_lie_side_by_side(ingest, faults):
    with pytest.raises(InputError, match="`variable`"):
        ingest("two_signals")
    store = ingest("two_signals", variable=["energy", "energy", "smile", "smile"])
    for name in ("energy", "smile"):
        expected = pd.read_csv(faults / "two_signals" / f"{name}.txt", sep=" ").T
        np.testing.assert_allclose(store[name][0], expected, rtol=1e-6)


def test_a_part_that_may_end_without_a_face_needs_an_offset(ingest):
    with pytest.raises(InputError, match=r'"p2.csv" an `offset`'):
        ingest("vidmulti_split")
    assert missing(ingest("vidmulti_split", offset=["", "10"])["pose"]) == list(range(71, 101))


def test_the_partners_face_is_missing_and_can_be_asked_for(ingest, faults):
    case = "of_single_face_hops_to_partner"
    table = saved(faults, case)
    for position, is_own in (("", table["pose_Tx"] < 0), ("right", table["pose_Tx"] > 0)):
        expected = table["frame"][~is_own | (table["success"] == 0)].tolist()
        assert missing(ingest(case, position=position)["pose"]) == expected


def test_failed_rows_of_a_subset_of_columns_are_missing(ingest, faults):
    table = saved(faults, "of_columns_subset")
    units = ingest("of_columns_subset")["action_units"].values.ravel()
    np.testing.assert_array_equal(units, table["AU12_r"].where(table["success"] == 1))


def test_openface_in_degrees_is_named_and_then_read(ingest, faults):
    with pytest.raises(InputError, match=r"radians.*`angle_unit` as degrees"):
        ingest("of_in_degrees")
    expected = saved(faults, "of_in_degrees")[["pose_Rx", "pose_Ry", "pose_Rz"]] * [-1, 1, 1]
    np.testing.assert_allclose(ingest("of_in_degrees", angle_unit="Deg")["pose"][0, 0], expected, atol=1e-5)


def test_openface_3_is_refused_by_name(ingest):
    with pytest.raises(InputError, match="OpenFace 3"):
        ingest("of3")


@pytest.mark.parametrize(
    ("case", "name", "frames", "absent"),
    [
        ("of_aus_one_stray_face", "action_units", 60, [31]),
        ("of_pose_no_success", "pose", 60, []),
        ("pyfeat_frame_twice", "pose", 60, []),
        ("pyfeat_no_pose_model", "action_units", 60, []),
        ("mediapipe_ms_rows_skipped", "x_nose", 90, list(range(31, 61))),
        ("mediapipe_repeated_name", "x_nose", 60, []),
        ("libreface", "pose", 90, []),
        ("facereader", "happy", 90, [1, 2, 3]),
        ("livelink", "jawopen", 120, []),
    ],
)
def test_a_file_as_its_tool_saves_it_is_read(ingest, case, name, frames, absent):
    store = ingest(case)
    assert store.fps == (60 if case == "livelink" else 30)
    assert (store[name].sizes["frame"], missing(store[name])) == (frames, absent)


def test_loose_files_of_openface_and_pyfeat(faults):
    assert missing(readers.read(faults / "openface_nan_ind.csv", ONE)["pose"]) == [21]
    assert (readers.read(faults / "openface_2016_gaze_2_z.csv", ONE)["gaze"] == 0).all()
    pose = readers.read(faults / "pyfeat_215.csv", ONE, fps=30, version="2.1.5")["pose"]
    np.testing.assert_allclose(pose[0, :, 0], 10 * np.sin(6 * np.arange(60) / 30), atol=1e-5)


def test_meas_columns_are_found_among_row_names_and_zeros(ingest, faults):
    expected = saved(faults, "mea_r_rownames_by_number")[["V1", "V2"]].T
    np.testing.assert_array_equal(ingest("mea_r_rownames_by_number")["energy"][0], expected)
    path = faults / "mea_nine_columns" / "s.txt"
    np.testing.assert_array_equal(readers.read(path, {}, fps=25)["energy"], np.loadtxt(path).T[:2])


def test_one_bad_cell_leaves_a_column_numeric(ingest):
    table = ingest("sessions_one_bad_cell").table()
    np.testing.assert_array_equal(
        table[["age", "income"]].T, [[31.5, np.nan, 28, 40], [900, 1250.25, 700, 800]]
    )
