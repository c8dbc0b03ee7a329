"""What holds for every reader."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from tracker_files import openface, pyfeat, saved

import hmstore as hm
from hmstore import readers, schema
from hmstore.errors import InputError
from hmstore.readers import formats

N, ONE = 120, {"solo": None}
WAVE = 20 * np.sin(np.arange(N) / 5)
TABLES = {
    "openface": openface(WAVE, angles=WAVE[:, None] / 2),
    "py-feat": pyfeat(WAVE),
    "mea": pd.DataFrame({"head": WAVE**2}),
    "table": pd.DataFrame({"time": np.arange(N) / 30, "pitch": WAVE, "yaw": 1.5, "roll": 2.5, "pulse": WAVE}),
}


@pytest.fixture(params=TABLES)
def source(request):
    return request.param


def read(path):
    return readers.read(path, ONE, default_fps=30)


def test_every_format_is_under_this_contract(tmp_path):
    used = {formats._opened(saved(table, tmp_path))[1] for table in TABLES.values()}
    assert used == set(formats.FORMATS)


def test_the_result_follows_the_schema(source, tmp_path):
    path = saved(TABLES[source], tmp_path)
    data = read(path)
    assert data.attrs["source"] == source
    assert (readers.is_table(path), readers.count_people(path)) == (True, 1)
    assert readers.frame_rate(path, default_fps=30) == pytest.approx(30)
    np.testing.assert_allclose(data["time"], np.arange(N) / 30, atol=1e-9)
    for name in set(data) & set(schema.VARIABLES):
        declared = schema.VARIABLES[name]
        assert ("session", *data[name].dims) == declared.dims
        assert (data[name].dtype, data[name].attrs) == (declared.dtype, declared.attrs)
        assert data[name].notnull().mean() > 0.99


def test_the_way_of_saving_changes_nothing(source, tmp_path):
    table = TABLES[source].iloc[:20]
    clean = read(saved(table, tmp_path))
    path = saved(table, tmp_path, sep=";", decimal=",", lineterminator="\r\n")
    path.write_bytes(b"\xef\xbb\xbfExported today\r\n\r\n" + path.read_bytes() + b"\r\n;;\r\n")
    xr.testing.assert_identical(read(path), clean)
    table[table.columns[::-1]].to_excel(tmp_path / "table.xlsx", index=False, startrow=2)
    xr.testing.assert_allclose(read(tmp_path / "table.xlsx"), clean, atol=1e-5)


def test_a_damaged_file_gets_one_line_that_names_it(source, tmp_path):
    path = saved(TABLES[source], tmp_path)
    header, *rows = path.read_text().splitlines()
    for lines in ([], [header], [header, *rows[:9], "oops", *rows[9:]]):
        path.write_text("\n".join(lines))
        with pytest.raises(InputError, match=r"\Atable\.csv[^\n]*\Z"):
            read(path)


def test_an_imported_session_goes_through_the_operators(source, tmp_path):
    store = hm.ingest(saved(TABLES[source], tmp_path), tmp_path / "s.hm", fps=30)
    spectrum = store.apply(hm.ops.spectrum, "energy" if source == "mea" else "pose")
    assert store["source"].item() == source
    assert spectrum.sizes["window"] == 3
    assert spectrum.notnull().all()
