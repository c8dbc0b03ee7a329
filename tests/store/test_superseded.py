"""release_0_1_0.zip was written by hmstore 0.1.0, from two sessions of random walks at 10 fps.

From `pose` come `rms`, `size` (a user's function of `rms`), `spectrum`, `cluster` (by an automatic codebook)
and `own_types` (by a user's). `motion_rms` comes from `motion`. `fov` and `camera_moved` are the user's
columns, and the last state has the tag "submitted".
"""

import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import hmstore as hm
from hmstore import schema
from hmstore.cli import main
from hmstore.errors import StaleError

FROM_POSE = ["rms", "size", "spectrum", "cluster", "own_types"]


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("release_0_1_0.zip"), tmp_path / "old.hm")
    return hm.open(tmp_path / "old.hm")


@pytest.fixture
def tagged(old):
    return hm.open(old.location, version="submitted")


def refreshed(store):
    with pytest.warns(UserWarning, match="out of date: own_types, size.*new codebook for own_types"):
        return hm.refresh(store)


def is_as_made_by_the_first_release(store):
    steps = store["pose"].diff("frame") * store.fps
    np.testing.assert_allclose(store["rms"].sel(derivative="velocity"), (steps**2).mean("frame") ** 0.5, 1e-5)
    return "0.1.0" in store["rms"].attrs["hmstore_superseded"]


def test_what_came_from_pose_is_outdated_and_looking_writes_nothing(old):
    files = sorted(Path(old.location).rglob("*"))
    for name in FROM_POSE:
        for shown in (old, old.select(session="a")):
            with pytest.raises(StaleError, match=r"hmstore 0\.1\.0"):
                shown[name]
    assert old.provenance().query("outdated == 2")["variable"].tolist() == FROM_POSE
    assert "hmstore_superseded" not in old["motion_rms"].attrs
    assert sorted(Path(old.location).rglob("*")) == files


def test_what_came_from_other_inputs_is_not_computed_again(old):
    version = old.version
    old.apply(hm.ops.rms, "motion", name="motion_rms")
    assert old.version == version


def test_an_option_that_an_operator_gains_outdates_nothing_until_it_is_used(old):
    def rms(signal, mask=None, *, centre=None, protocol="default", gained=1):
        return hm.ops.rms(signal)

    rms.__module__, rms.__qualname__, version = hm.ops.rms.__module__, "rms", old.version
    old.apply(rms, "motion", name="motion_rms")
    assert old.version == version
    old.apply(rms, "motion", name="motion_rms", gained=2)
    assert old.version != version


def test_refresh_mends_all_but_the_users_functions_and_codebooks(old, tagged):
    assert refreshed(old) == ["rms", "spectrum", "cluster"]
    xr.testing.assert_allclose(old["rms"], old.compute(hm.ops.rms, "pose"))
    fitted = hm.ops.fit_codebook(old["spectrum"])
    np.testing.assert_array_equal(old["cluster"], fitted.label(old["spectrum"]))
    old.apply(abs, "rms", name="size")
    old.apply(fitted.label, "spectrum", name="own_types")
    assert not old.provenance()[["outdated", "superseded"]].any(axis=None)
    assert is_as_made_by_the_first_release(tagged)


def test_a_new_session_is_not_put_beside_old_values(old):
    old.write(old["pose"].isel(session=[0]).assign_coords(session=["c"]))
    rms = old.apply(hm.ops.rms, "pose")
    np.testing.assert_array_equal(rms.sel(session="a"), rms.sel(session="c"))
    assert old.provenance().set_index("variable")["version"]["rms"] == hm.__version__


def test_old_results_read_in_a_read_only_folder_and_in_an_export(old, tagged, tmp_path, monkeypatch):
    assert is_as_made_by_the_first_release(hm.open(tagged.export(tmp_path / "tag.zarr")))
    assert "0.1.0" in xr.open_zarr(tmp_path / "tag.zarr")["cluster"].attrs["hmstore_superseded"]
    with pytest.warns(UserWarning, match=r"`rms` was made by hmstore 0\.1\.0"):
        tagged.export(tmp_path / "rms.csv", variables=["rms"])
    with pytest.warns(UserWarning, match="Left out because they are out of date"):
        assert "rms" not in hm.open(old.export(tmp_path / "now.zarr"))
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # Permissions do not bind root.
    assert is_as_made_by_the_first_release(hm.open(old.location))


@pytest.mark.filterwarnings("ignore")
def test_a_tags_report_says_how_its_results_were_made(old, tmp_path):
    page = tmp_path / "report.html"
    arguments = ["report", old.location, "--version", "submitted", "-o", str(page), "--workers", "1"]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert "made by hmstore 0.1.0" in page.read_text()


@pytest.mark.parametrize("with_new_results", [False, True])
def test_merged_results_are_made_again(old, tmp_path, with_new_results):
    ours = hm.create(tmp_path / "ours.hm", fps=10)
    ours.write(old["pose"].isel(session=[0]).assign_coords(session=["c"]))
    if with_new_results:
        ours.apply(hm.ops.rms, "pose")
    ours.merge(old)
    with pytest.raises(StaleError):
        ours["rms"]
    refreshed(ours)
    np.testing.assert_array_equal(ours["rms"].sel(session="a"), ours["rms"].sel(session="c"))


def test_a_result_that_came_without_its_input_stays_readable_and_marked(tagged, tmp_path):
    export = tagged.export(tmp_path / "few.zarr", variables=["rms", "size"])
    ours = hm.ingest(export, tmp_path / "ours.hm")
    with warnings.catch_warnings(action="error"):
        assert hm.refresh(ours) == []
    assert "0.1.0" in ours["size"].attrs["hmstore_superseded"]
    assert "0.1.0" in ours.apply(np.negative, "rms").attrs["hmstore_superseded"]


def test_a_users_columns_are_no_facts_of_the_tracker_and_make_way_for_them(old, tagged, tmp_path):
    assert hm.analyses.quality(old)["camera_moved"].isna().all()
    copy = hm.open(tagged.export(tmp_path / "tag.zarr"))
    assert copy.table()["camera_moved"].tolist() == ["yes", "no"]
    facts = schema.recording([0], old.spouses, fov=[65, 65], camera_moved=[0.5, 0]).drop_vars("time")
    ours = hm.create(tmp_path / "ours.hm", fps=10).write(facts.expand_dims(session=["c"])).merge(copy)
    for store in (old.write(facts.expand_dims(session=["c"])), ours):
        people = store.people().sort_index(level="session", sort_remaining=False)
        np.testing.assert_array_equal(people["fov"], [np.nan] * 4 + [65, 65])
        np.testing.assert_array_equal(people["fov_column"], [1, 2, 3, 4, np.nan, np.nan])
        assert people["camera_moved_column"].tolist() == ["yes", "yes", "no", "no", "", ""]
        assert store.verify() == []


def test_a_comparison_on_a_tag_says_which_angles_it_used(tagged):
    stored, fresh = (hm.analyses.compare(tagged, "spouse", signal=signal) for signal in (None, "pose"))
    assert "as Euler angles" in stored.methods and "own axes" not in stored.methods
    assert any(note.startswith("The stored `rms` is superseded") for note in stored.notes)
    assert "own axes" in fresh.methods and not any("superseded" in note for note in fresh.notes)
