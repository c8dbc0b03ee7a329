"""Against a real `dask scheduler` and `dask worker` processes on loopback."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from known_motion import clip
from stores import environment, same

import hmstore as hm
from hmstore.errors import InputError, StoreError


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self.start(
            "scheduler",
            "--port=0",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            f"--scheduler-file={file}",
        )
        for _ in range(600):
            if file.exists() and file.stat().st_size:
                break
            time.sleep(0.1)
        self.address = json.loads(file.read_text())["address"]

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1"]
        self.processes.append(
            subprocess.Popen(command, cwd=self.folder, env=environment(), stderr=subprocess.DEVNULL)
        )

    def workers(self, count):
        """Start workers until there are so many."""
        with Client(self.address) as client:
            for _ in range(count - len(client.nthreads())):
                options = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
                self.start("worker", self.address, *options)
            client.wait_for_workers(count, timeout=120)
        return self.address


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"))
    yield started
    for process in started.processes:
        process.kill()
        process.wait()


@pytest.fixture
def study(tmp_path):
    return hm.create(tmp_path / "s.hm").write(hm.catalogs.simulate_couples(70, seconds=20, effect=1))


def test_a_worker_killed_midway_changes_nothing(cluster, study, tmp_path):
    client_pid, victim, flag = os.getpid(), study.sessions[40], tmp_path / "killed"

    def dying(motion):
        assert os.getpid() != client_pid
        if motion.session.item() == victim and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), 9)
        return hm.ops.spectrum(motion)

    with Client(cluster.workers(2)):
        study.apply(dying, "motion", name="spectrum")
    assert flag.exists()
    same(study["spectrum"], study.compute(hm.ops.spectrum, "motion"))
    assert len(study.history()) == 3


def test_replacing_a_variable_and_analysing_give_the_local_results(cluster, study):
    options = {
        "models": ["M2"],
        "features": ["spectrum"],
        "codes": ["Blame"],
        "ks": [4, 5],
        "permutations": 20,
    }
    local = hm.analyses.xiao(study.select(), **options).accuracy
    study.apply(hm.ops.rms, "motion")
    with Client(cluster.workers(2)) as client:
        study.apply(hm.ops.rms, "pose")
        remote = hm.analyses.xiao(study.select(), **options).accuracy
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 10
    pd.testing.assert_frame_equal(remote, local)
    xr.testing.assert_allclose(study["rms"], hm.ops.rms(study["pose"]))


def test_ingest_survives_a_killed_worker(cluster, tmp_path):
    videos = tmp_path / "videos"
    videos.mkdir()
    first = clip(videos / "a.mp4")
    for name in "bcd":
        shutil.copy(first, videos / f"{name}.mp4")
    local = hm.ingest(videos, tmp_path / "local.hm", workers=1)

    def die_at_the_first_commit():
        hm.Store.revise = lambda *_, **__: os.kill(os.getpid(), 9)

    with Client(cluster.workers(2)) as client:
        client.run(die_at_the_first_commit, workers=list(client.nthreads())[:1])
        remote = hm.ingest(videos, tmp_path / "remote.hm", scheduler=cluster.address)
        assert len(client.nthreads()) == 1
    assert remote.failures == {}
    xr.testing.assert_identical(remote.dataset(), local.dataset())


def test_workers_that_cannot_see_the_store_or_the_models_say_so(cluster, study, tmp_path):
    with Client(cluster.workers(1)) as client:
        client.run(lambda: os.environ.update(HMSTORE_MODELS=str(Path(__file__, "not a folder"))))
        try:
            with pytest.raises(InputError, match=r"worker at tcp.*model"):
                hm.ingest(clip(tmp_path / "a.mp4"), tmp_path / "new.hm")
        finally:
            client.run(lambda: os.environ.pop("HMSTORE_MODELS"))
        snapshot = study.select()
        Path(study.location).rename(tmp_path / "moved.hm")
        with pytest.raises(StoreError, match=r"worker at tcp.*cannot see the store"):
            snapshot.check_workers()
