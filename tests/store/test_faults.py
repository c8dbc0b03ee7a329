import os
import random
import subprocess
import time

import numpy as np
import pytest
from stores import check_four_writers, python, same, sessions

import hmstore as hm

# Every value of a commit equals its length, so a torn one shows.
WRITER = """
import itertools, os, sys
import hmstore as hm
from stores import sessions

def write_forever(path, start):
    store = hm.open(path)
    for n in itertools.count(start):
        length = n % 5 * 9000 + n
        store.write(sessions(["x", "y"], [length] * 2)[["motion", "pose"]] * 0 + length)
        if n == start:
            print(os.getpid(), flush=True)
        store.apply(abs, "pose", name="derived")
"""


def assert_whole(store):
    fixed = store.select()
    length = fixed.table().n_frames["x"]
    names = ["motion", "pose", *fixed.provenance().query("outdated == 0").variable]
    for name in names:
        assert fixed[name].shape[:3] == (2, 2, length)
        assert (fixed[name].values == length).all()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="starting 50 writers quickly needs fork")
def test_fifty_kills_and_a_reader_see_only_whole_commits(tmp_path):
    store = hm.create(tmp_path / "s.hm")
    # Icechunk starts threads that a fork would lose, so only the children import it.
    spawner = """
import dask.array, signal, tqdm, zarr
for line in sys.stdin:
    if not os.fork():
        signal.alarm(60)
        write_forever(sys.argv[1], int(line))
    if os.wait()[1] != signal.SIGKILL:
        sys.exit("The writer failed or hung.")
"""
    rng = random.Random(0)
    with python(WRITER + spawner, store.location, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        for round_ in range(50):
            print(100 * round_ + 1, file=parent.stdin, flush=True)
            writer = int(parent.stdout.readline())
            try:
                assert_whole(store)
                time.sleep(rng.uniform(0, 0.1))
            finally:
                os.kill(writer, 9)
            assert_whole(hm.open(store.location))
    assert store.verify() == []


def test_four_processes_lose_none_of_a_hundred_commits(tmp_path):
    check_four_writers(tmp_path / "s.hm")


def test_a_full_disk_leaves_the_last_commit_whole(store, data):
    pytest.importorskip("resource")
    code = """
import resource, signal, sys
import hmstore as hm
from stores import sessions
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    hm.open(sys.argv[1]).write(sessions(["a", "new"], [50, 9000], seed=1))
except hm.errors.StoreError as error:
    print(error)
"""
    message = python(code, store.location, stdout=subprocess.PIPE).communicate()[0]
    assert "disk space" in message
    assert len(message.splitlines()) == 1
    same(store["motion"], data.motion)
    assert store.write(sessions(["new"], [9000])).verify() == []
    assert np.isfinite(store["motion"].sel(session="new")).all()
