from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import xarray as xr
from stores import events, peak, same, sessions

import hmstore as hm
from hmstore.errors import InputError, StoreError


def test_a_tag_reopens_the_state_of_a_paper(store, data):
    store.apply(peak, "pose")
    store.tag("paper").write(sessions(seed=1))
    history = store.history()
    assert list(history.tags) == ["", "paper", "", ""]
    for version in ("paper", history.version[1]):
        same(hm.open(store.location, version=version)["peak"], peak(data.pose))
    with pytest.raises(StoreError, match="read-only"):
        hm.open(store.location, version="paper").write(data)
    with pytest.raises(InputError, match="in use"):
        store.tag("paper")
    with pytest.raises(InputError, match="Did you mean 'paper'"):
        hm.open(store.location, version="papers")


def traces(folder):
    """Every file's bytes, with Icechunk's own compression undone."""
    magic, found = b"\x28\xb5\x2f\xfd", []
    for file in Path(folder).rglob("*"):
        data = file.read_bytes() if file.is_file() else b""
        if data.startswith(b"ICE"):
            data = pa.CompressedInputStream(pa.BufferReader(data[data.index(magic) :]), "zstd").read()
        found.append(data)
    return b"".join(found)


def test_removal_says_what_it_voids_and_then_leaves_no_trace(store, data):
    store.tag("before")
    chunks = Path(store.location, "chunks")
    before = set(chunks.iterdir())
    store.write(sessions(["withdrawn"], [30_000], seed=1), events=events(("withdrawn", "private", 0, 1)))
    theirs = set(chunks.iterdir()) - before
    later = sessions(["later"], [200], seed=2)
    store.write(later)
    store.apply(hm.ops.spectrum, "motion")
    store.apply(hm.ops.fit_codebook(store["spectrum"], k=2).label, "spectrum", name="cluster")
    store.apply(lambda labels: labels.max("window"), "cluster", name="top")
    store.tag("with")

    plan = store.remove("withdrawn")
    assert (plan.tags, plan.models, plan.variables) == (["with"], ["cluster"], ["cluster", "top"])
    assert b"withdrawn" in traces(store.location)

    store.remove("withdrawn", confirm=True)
    assert store.sessions == ["b", "a", "c", "later"]
    assert not any(word in traces(store.location) for word in (b"withdrawn", b"private"))
    assert not theirs & set(chunks.iterdir())
    assert store.verify() == []
    same(store["pose"].sel(session="later"), later.pose[0])
    same(store["spectrum"], hm.ops.spectrum(store["motion"]))
    same(hm.open(store.location, version="before")["motion"], data.motion)
    assert xr.open_zarr(store.zarr, consolidated=False).sizes["frame"] == 200
    store.write(sessions(["next"], [30_000], seed=3)[["pose"]])
    assert store["motion"].sel(session="next").count() == 0


def test_removal_across_the_edges_of_blocks_and_down_to_nothing(tmp_path):
    data = sessions([f"s{n}" for n in range(257)], [3] * 257)[["motion", "age"]]
    store = hm.create(tmp_path / "s.hm").write(data)
    store.remove("s3", "s256", confirm=True)
    kept = data.drop_sel(session=["s3", "s256"])
    for name in kept:
        same(store[name], kept[name])
    assert store.verify() == []
    store.remove(*store.sessions, confirm=True)
    assert store.sessions == []
    store.write(data.isel(session=[5]))
    assert np.array_equal(store["age"], data.age[[5]])
