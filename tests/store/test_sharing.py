import functools
import hashlib
import http.server
import shutil
import threading
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from stores import events, intervals, peak, same, sessions

import hmstore as hm
from hmstore.errors import InputError, StaleError, StoreError

pytestmark = pytest.mark.filterwarnings("ignore:Left out of the export")


@pytest.fixture
def full(store, data):
    points = np.ones((3, 2, 150, 49, 3), "float32")
    faces = data.assign(
        landmarks=(("session", "spouse", "frame", "landmark", "space"), points),
        video=("session", ["/home/lab/b.mp4", "D:\\lab\\a.mp4", "yes/no"]),
    )
    store.write(faces, origins={"a": {"file": "/home/lab/a.mp4"}}, events=events(("a", "play", 1, 3)))
    store.exclude(intervals(("a", "wife", 0, 1)))
    store.apply(hm.ops.spectrum, "motion")
    store.apply(hm.ops.fit_codebook(store["spectrum"], k=2).label, "spectrum", name="cluster")
    store.apply(peak, "landmarks", name="face_shape")
    store.apply(lambda x, log: x.mean(["frame", "space"]), "landmarks", name="face_mean", log="/home/lab/log")
    return store


@pytest.mark.parametrize("name", ["out.zarr", "out.zip"])
def test_xarray_alone_and_hmstore_read_an_export(full, tmp_path, name):
    path = full.export(tmp_path / name)
    plain = xr.open_zarr(zarr.storage.ZipStore(path) if name.endswith("zip") else path)
    exported = hm.open(path)
    for variable in ("motion", "pose", "spectrum", "cluster", "face_mean", "age", "condition", "n_frames"):
        same(plain[variable], full[variable])
        same(exported[variable], full[variable])
    same(plain.motion.time, full["motion"].time)
    assert np.isnan(plain.pose.sel(session="a", spouse="wife")[:30]).all()
    assert not {"landmarks", "face_shape"} & set(plain)
    pd.testing.assert_frame_equal(exported.events, full.events)
    xr.testing.assert_identical(exported.model("cluster"), full.model("cluster"))
    assert exported.verify() == []


def test_an_export_holds_no_paths_and_landmarks_only_when_asked(full, tmp_path):
    path = full.export(tmp_path / "out.zarr", landmarks=True)
    exported = hm.open(path)
    same(exported["landmarks"], full["landmarks"])
    assert exported.origins() == {}
    assert "video" not in exported
    assert not any(b"/home/lab" in file.read_bytes() for file in path.rglob("*") if file.is_file())
    for line in (path / "SHA256SUMS").read_text().splitlines():
        assert hashlib.sha256((path / line[66:]).read_bytes()).hexdigest() == line[:64]


def test_a_selection_exports_only_itself(full, tmp_path):
    part = full.select(condition="play", spouse="husband")
    exported = hm.open(part.export(tmp_path / "out.zip", variables=["pose"]))
    xr.testing.assert_identical(exported["pose"], part["pose"])
    assert "motion" not in exported


def test_an_export_never_overwrites(full, tmp_path):
    (tmp_path / "out.csv").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        full.export(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "mine"


@pytest.mark.parametrize(("name", "read"), [("t.csv", pd.read_csv), ("t.parquet", pd.read_parquet)])
def test_tables_are_tidy_and_masked(full, tmp_path, name, read):
    table = read(full.export(tmp_path / name))
    assert len(table) == 2 * 360
    wife = table[(table.session == "a") & (table.spouse == "wife")]
    np.testing.assert_allclose(wife.pose_roll, full["pose"][1, 0, :, 2], rtol=1e-6)
    assert "video" not in table
    labels = read(full.export(tmp_path / f"labels_{name}", variables=["cluster"]))
    assert set(labels.cluster_x.dropna()) == {0, 1}


def test_formulas_stay_text_in_a_csv(store, data, tmp_path):
    store.write(data.assign(condition=("session", ["=1+1", "@x", "ok"])))
    assert set(pd.read_csv(store.export(tmp_path / "t.csv")).condition) == {"'=1+1", "'@x", "ok"}


@pytest.mark.parametrize("name", ["out.zarr", "out.zip"])
def test_an_export_opens_over_http(full, tmp_path, name):
    full.export(tmp_path / name)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            served = hm.open(f"http://127.0.0.1:{server.server_port}/{name}")
            same(served["pose"], full["pose"])
            assert served.verify() == []
            np.testing.assert_array_equal(xr.open_zarr(served.zarr)["pose"], full["pose"])
            with pytest.raises(StoreError):
                hm.open(f"http://127.0.0.1:{server.server_port}/no_{name}")
        finally:
            server.shutdown()


def test_merging_adds_sessions_and_refuses_clashes_by_name(full, tmp_path):
    theirs = hm.open(full.export(tmp_path / "out.zip"))
    ours = hm.create(tmp_path / "ours.hm").write(sessions(["x"], [200], spouses=["husband", "wife"]))
    ours.apply(hm.ops.spectrum, "motion")
    ours.apply(hm.ops.fit_codebook(ours["spectrum"], k=3).label, "spectrum", name="cluster")
    ours.merge(theirs)
    same(ours.select(session=full.sessions)["spectrum"].sel(spouse=full.spouses), full["spectrum"])
    with pytest.raises(StaleError):  # Their labels come from another codebook.
        ours["cluster"]
    before = ours.version
    with pytest.raises(InputError, match="b, a, c"):
        ours.merge(theirs)
    with pytest.raises(InputError, match="25"):
        hm.create(tmp_path / "slow.hm", fps=25).merge(theirs)
    assert ours.version == before


@pytest.mark.parametrize("harm", ["delete", "flip", "truncate"])
@pytest.mark.parametrize("kind", ["store", "export"])
def test_a_lost_chunk_is_an_error_that_names_its_session(store, tmp_path, kind, harm):
    before = set(Path(store.location, "chunks").iterdir())
    store.write(sessions(["hurt"], [5000])[["motion"]])
    if kind == "store":
        path = store.location
        file = max(set(Path(path, "chunks").iterdir()) - before, key=lambda file: file.stat().st_size)
    else:
        path = store.export(tmp_path / "out.zarr")
        file = path / "motion/c/3/0/0/0"
    data = bytearray(file.read_bytes())
    data[3000] ^= 1
    file.unlink() if harm == "delete" else file.write_bytes(data if harm == "flip" else data[:100])
    damaged = hm.open(path)
    (problem,) = damaged.verify()
    assert "`motion` of session hurt" in problem
    with pytest.raises(StoreError, match="session hurt"):
        damaged["motion"].load()
    assert damaged["motion"].sel(session="a").count() == 600


def test_verify_finds_chunks_that_changed_places_and_a_damaged_zip(store, tmp_path):
    path = store.export(tmp_path / "out.zarr")
    shutil.copy(path / "pose/c/0/0/0/0", path / "pose/c/1/0/0/0")
    assert "pose/c/1/0/0/0" in hm.open(path).verify()[0]
    archive = store.export(tmp_path / "out.zip")
    with zipfile.ZipFile(archive) as opened:
        start = opened.getinfo("pose/c/2/0/0/0").header_offset
    data = bytearray(archive.read_bytes())
    data[start + 200] ^= 1
    archive.write_bytes(data)
    assert "session c" in hm.open(archive).verify()[0]
    archive.write_bytes(data[:5000])
    with pytest.raises(StoreError, match="copied whole"):
        hm.open(archive)
