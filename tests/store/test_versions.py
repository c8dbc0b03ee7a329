import os
import subprocess

from stores import peak, same

import hmstore as hm

OTHER_SIDE = """
import sys
import hmstore as hm
given, made = hm.open(sys.argv[1]), hm.create(sys.argv[2])
made.write(given.dataset().drop_vars("peak")).apply(abs, "pose", name="size")
given.apply(abs, "motion", name="size")
given.remove("c", confirm=True)
"""


def test_stores_pass_both_ways_between_pythons_and_icechunks(store, data, tmp_path, need):
    other = os.environ.get("HMSTORE_TEST_OTHER_PYTHON")
    need(other, "HMSTORE_TEST_OTHER_PYTHON names no second Python with hmstore")
    store.apply(peak, "pose")
    subprocess.run([other, "-c", OTHER_SIDE, store.location, "made.hm"], cwd=tmp_path, check=True)
    made = hm.open(tmp_path / "made.hm")
    same(made["size"], abs(data.pose))
    same(store["size"], abs(data.motion[:2]))
    same(store["peak"], peak(data.pose[:2]))
    assert made.write(data.assign(pose=-data.pose)).verify() == store.verify() == []
