import warnings

import numpy as np
import pytest
import xarray as xr

import hmstore as hm
from hmstore import catalogs
from hmstore.errors import InputError


def ages(folder, cells):
    (folder / "m.txt").write_text("1 2\n")
    rows = [f's{n},p,m.txt,"{cell}"' for n, cell in enumerate(cells)]
    (folder / "recordings.csv").write_text("\n".join(["session,spouse,file,age", *rows]))
    return catalogs.read(folder).variables["age"].values.ravel().tolist()


@pytest.mark.parametrize("cell", ["#VALUE!", "3l", "31 years", "?"])
def test_one_bad_cell_among_numbers_is_named_with_its_row(tmp_path, cell):
    with pytest.raises(InputError, match=r"row 3: age .* is not a number"):
        ages(tmp_path, ["31.5", cell, "28", "40"])


@pytest.mark.parametrize("cell", ["1,250,000.5", "1.250.000,5", "1 250 000,5", "1'250'000.5"])
def test_thousands_that_can_be_nothing_else_are_read(tmp_path, cell):
    assert ages(tmp_path, ["3", cell]) == [3, 1250000.5]


@pytest.mark.parametrize("cells", [["1", "2", "3", "late"], ["12", "12b", "a"], ["007", "8", "9", "10", "x"]])
def test_labels_stay_text(tmp_path, cells):
    assert ages(tmp_path, cells) == cells


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("s,p,t.csv,a,x,hours", 'time_unit "hours" is unknown. Write s, ms'),
        ("s,p,t.csv,a,#NAME?,", "apostrophe"),
        ("s,p,v.mp4,,loudness,", "is no table"),
        ("s,p,t.csv,a,x, s,p,t.csv,a,y,", "names this file twice"),
        ("s,p,t.csv,a,x, s,p,t.csv,b,y, s,q,t.csv,b,y,", 'two people in column "b"'),
        ("s,p,t.csv,a,x,ms s,p,t.csv,b,y,s", "another time_unit"),
    ],
)
def test_a_faulty_setting_of_a_table_is_named(tmp_path, rows, message):
    header = "session,spouse,file,column,variable,time_unit"
    (tmp_path / "recordings.csv").write_text("\n".join([header, *rows.split()]))
    with pytest.raises(InputError, match=message):
        catalogs.read(tmp_path)


def test_a_spreadsheets_error_that_was_stored_as_text_does_not_keep_its_column_text(tmp_path):
    (tmp_path / "a.csv").write_text("time,pulse\n0,60\n0.1,61\n")
    (tmp_path / "recordings.csv").write_text("session,spouse,file\ns,p,a.csv\nt,p,a.csv\n")
    store = hm.ingest(tmp_path, tmp_path / "s.hm", workers=1)
    store.write(xr.Dataset({"age": ("session", ["#DIV/0!", "1,250.25"])}, {"session": ["s", "t"]}))
    (tmp_path / "sessions.csv").write_text('session,age\ns,#DIV/0!\nt,"1,250.25"\n')
    with warnings.catch_warnings(action="ignore"):
        store = hm.ingest(tmp_path, tmp_path / "s.hm", workers=1)
    np.testing.assert_array_equal(store["age"], [np.nan, 1250.25])
