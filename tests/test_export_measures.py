import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from stores import sessions

import hmstore as hm
from hmstore.cli import main


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    data = hm.catalogs.simulate_couples(4, seconds=12, gaps=0)
    data["pose"].values[1, 0, 20:] = data["motion"].values[2, 1, 20:] = np.nan
    data["video"] = ("session", np.array([f"/home/secret/{n}.mp4" for n in range(4)], object))
    data["notes"] = ("session", np.array(["Jane cried", "", "", ""], object))
    store = hm.create(tmp_path_factory.mktemp("measures") / "s.hm").write(data)
    store.apply(hm.ops.rms, "pose")
    return store.set_attrs(analyses={"dyads": {"window": 4, "step": 2, "max_lag": 1}})


def export(store, path, *options):
    return CliRunner().invoke(main, ["export", store.location, str(path), *options])


def test_the_table_is_that_of_measures_without_paths_or_free_text(store, tmp_path):
    assert export(store, tmp_path / "m.parquet", "--measures").exit_code == 0
    expected = hm.analyses.measures(store).drop(columns=["video", "notes"])
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "m.parquet"), expected, check_dtype=False)


def test_columns_are_chosen_by_name_and_each_measure_by_its_own_coverage(store, tmp_path):
    export(store, tmp_path / "m.csv", "--measures", "--columns", "notes", "--min-coverage", "0.8")
    table = pd.read_csv(tmp_path / "m.csv").set_index(["session", "spouse"])
    assert ("notes" in table, "condition" in table, len(table)) == (True, False, 7)
    thin = table.loc["s0001", "wife"]
    assert (0 < thin["pose_coverage"] < 0.1, np.isnan(thin["rms_yaw_velocity"])) == (True, True)


def test_min_coverage_goes_by_the_signal_behind_the_variable(store, tmp_path):
    export(store, tmp_path / "r.csv", "--variables", "rms", "--min-coverage", "0.8")
    people = set(pd.read_csv(tmp_path / "r.csv").set_index(["session", "spouse"]).index)
    assert set(store.people().index) - people == {("s0001", "wife")}


@pytest.mark.parametrize(("name", "options"), [("m.zarr", []), ("m.csv", ["--variables", "rms"])])
def test_measures_are_a_table_of_their_own(store, tmp_path, name, options):
    assert export(store, tmp_path / name, "--measures", *options).exit_code != 0
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize(
    ("given", "cause"),
    [("m.csv", "exists already"), ("m.xlsx", "ends in .csv"), ("n.csv --columns ntoes", "ntoes")],
)
def test_what_is_wrong_is_refused_before_anything_is_measured(store, tmp_path, monkeypatch, given, cause):
    name, *options = given.split()
    monkeypatch.setattr(hm.analyses, "measures", lambda *_, **__: pytest.fail("It measured first."))
    (tmp_path / "m.csv").write_text("mine")
    assert cause in export(store, tmp_path / name, "--measures", *options).output
    assert (tmp_path / "m.csv").read_text() == "mine"


def partners(motion):
    return abs(motion).max(["frame", "axis"]).roll(spouse=1)


def test_the_measures_tell_nothing_of_those_who_are_left_out(tmp_path):
    data = sessions(list("abc"), [90] * 3)
    data["consent"] = ("session", "spouse"), [["yes", "no"], ["yes", "yes"], ["no", "no"]]
    scores = np.full((3, 2, 2, 1), np.nan)
    scores[:2, :, 0], scores[2, :, 1] = 1, 2
    data["scores"] = ("session", "spouse", "code", "rater"), scores
    store = hm.create(tmp_path / "s.hm").write(data.assign_coords(code=["blame", "secret"], rater=["r1"]))
    store.apply(partners, "motion")
    assert export(store, tmp_path / "m.csv", "--measures", "--where", "consent=yes").exit_code == 0
    table = pd.read_csv(tmp_path / "m.csv")
    assert table["partners"].notna().tolist() == [False, True, True]
    assert "blame" in table and "secret" not in table.to_csv()
