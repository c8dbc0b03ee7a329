"""The store beside plain xarray with dask on a padded Zarr store, in wall time on all cores."""

from __future__ import annotations

import itertools
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import scipy.signal
import xarray as xr
from harness import Row, timed
from plain_infants import head_rms

import hmstore as hm

wall = partial(timed, clock=time.perf_counter)
PEER = "xarray, dask, Zarr"
PIECE = 41
REDUCTIONS = [
    "store[name].mean()",
    "store[name].std('frame')",
    "abs(store[name]).max()",
    "store[name].groupby('spouse').mean(...)",
    "store.dataset()[name].mean().compute()",
]
REDUCING = """
import time, hmstore
store, name, start = hmstore.open({path!r}), {name!r}, time.perf_counter()
{expression}
print(time.perf_counter() - start)
"""


def corpus(folder: Path, sessions: int) -> tuple[hm.Store, Path]:
    """The same simulated sessions in both stores. The peer's chunks hold the size that suits it best."""
    store, plain = hm.create(folder / "study.hm"), folder / "plain.zarr"
    for first in range(0, sessions, PIECE):
        piece = hm.catalogs.simulate_couples(min(PIECE, sessions - first), first=first, seed=7)
        store.write(piece)
        encoding = {name: {"chunks": (1, *piece[name].shape[1:])} for name in ("motion", "pose")}
        signals = as_plain(piece)
        signals.to_zarr(plain, **({"append_dim": "session"} if first else {"encoding": encoding}))
    return store, plain


def as_plain(piece: xr.Dataset) -> xr.Dataset:
    return piece[["motion", "pose", "n_frames"]].assign_coords(session=piece.session.astype(object))


def plain_spectrum(source: Path, target: Path) -> None:
    def log_power(x: np.ndarray) -> np.ndarray:
        power = scipy.signal.spectrogram(x, 30, "boxcar", 60, 30, 128, detrend=False)[2]
        return np.log(power[..., 1:16, :] * 900).swapaxes(-1, -2)

    motion = xr.open_zarr(source).motion
    sizes = {"window": motion.sizes["frame"] // 30 - 1, "frequency": 15}
    xr.apply_ufunc(
        log_power,
        motion,
        input_core_dims=[["frame"]],
        output_core_dims=[list(sizes)],
        dask="parallelized",
        output_dtypes=["float32"],
        dask_gufunc_kwargs={"output_sizes": sizes},
    ).to_zarr(target, mode="w")


def plain_rms(source: Path, target: Path) -> None:
    xr.apply_ufunc(
        partial(head_rms, fps=30),
        xr.open_zarr(source).pose,
        input_core_dims=[["frame", "angle"]],
        output_core_dims=[["derivative", "angle"]],
        vectorize=True,
        dask="parallelized",
        output_dtypes=["float32"],
        dask_gufunc_kwargs={"output_sizes": {"derivative": 3}},
    ).to_zarr(target, mode="w")


def rows(scale: float) -> Iterator[Row]:
    warnings.simplefilter("ignore")
    count = round(574 * scale)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store, plain = corpus(folder, count)
        yield from reading(store, plain)
        yield from reducing(store, f"{count} sessions", "motion")
        yield from reducing(ragged(folder), "3 h among 200 short sessions", "landmarks")
        for operator, signal, peer in [
            (hm.ops.spectrum, "motion", plain_spectrum),
            (hm.ops.rms, "pose", plain_rms),
        ]:
            ours = wall(partial(store.apply, operator, signal, force=True), repeat=3)
            theirs = wall(partial(peer, plain, folder / "out.zarr"), repeat=3)
            yield Row(f"{operator.__name__}, store to store, {count} sessions", ours, PEER, theirs, 5)
        yield from adding(store, plain)
        yield from housekeeping(store, folder)
    commands = [
        [str(Path(sys.executable).with_name("hmstore")), "--help"],
        [sys.executable, "-c", "import numpy"],
    ]
    ours, numpy = (wall(partial(subprocess.run, c, capture_output=True), repeat=10) for c in commands)
    yield Row("hmstore --help", ours, "import numpy", numpy, 0.33)


def reading(store: hm.Store, plain: Path) -> Iterator[Row]:
    session = store.sessions[len(store.sessions) // 2]
    ours = wall(lambda: hm.open(store.location)["motion"].sel(session=session).load(), repeat=30)
    theirs = wall(lambda: xr.open_zarr(plain).motion.sel(session=session).load(), repeat=10)
    yield Row("open, and read one session", ours, PEER, theirs, 2)


def ragged(folder: Path) -> hm.Store:
    store = hm.create(folder / "ragged.hm")
    for names, frames in [([f"short{n}" for n in range(200)], 300), (["long"], 3 * 3600 * 30)]:
        points = np.broadcast_to(np.float32(0.5), (len(names), 2, frames, 49, 3))
        coords = {"session": names, "spouse": ["wife", "husband"]}
        store.write(xr.Dataset({"landmarks": (hm.schema.LANDMARKS.dims, points)}, coords))
    return store


def reducing(store: hm.Store, size: str, name: str) -> Iterator[Row]:
    """Each expression in a process of its own, whose peak memory must stay under 1 GB."""
    for expression in REDUCTIONS:
        code = REDUCING.format(path=store.location, name=name, expression=expression)
        with psutil.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as process:
            peak = 0
            while process.poll() is None:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.01)
            seconds = float(process.stdout.read())
        note = f"alone it peaks at {peak / 1e6:,.0f} MB: 1 GB {'met' if peak < 1e9 else 'MISSED'}"
        yield Row(f"`{expression}` of {name}, {size}", seconds, note=note)


def adding(store: hm.Store, plain: Path) -> Iterator[Row]:
    new = [hm.catalogs.simulate_couples(1, first=len(store.sessions) + n) for n in range(10)]
    ours, theirs = iter(new), iter(new)
    yield Row(
        "add a session",
        wall(lambda: store.write(next(ours)), repeat=len(new)),
        PEER,
        wall(lambda: as_plain(next(theirs)).to_zarr(plain, append_dim="session"), repeat=len(new)),
        note="the peer's write is not atomic",
    )
    yield Row("refresh after adding ten", wall(lambda: hm.refresh(store)))


def housekeeping(store: hm.Store, folder: Path) -> Iterator[Row]:
    tenth = store.select(session=store.sessions[::10])
    numbers = itertools.count()
    tasks = {
        "show": lambda: repr(hm.open(store.location)),
        "select by column": lambda: store.select(condition="conflict"),
        "coverage": store.coverage,
        "verify": store.verify,
        "export .zip": lambda: store.export(folder / "all.zip"),
        "merge that export": lambda: hm.create(folder / f"{next(numbers)}.hm").merge(
            hm.open(folder / "all.zip")
        ),
        "export a tenth as .parquet": lambda: tenth.export(folder / "tenth.parquet"),
        "export a tenth as .csv": lambda: tenth.export(folder / "tenth.csv"),
        "remove a session": lambda: store.remove(store.sessions[0], confirm=True),
    }
    for task, work in tasks.items():
        yield Row(task, wall(work))
