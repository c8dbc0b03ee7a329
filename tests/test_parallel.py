import os
import threading

import pytest
from stores import python

from hmstore import parallel
from hmstore.errors import InputError


def test_one_worker_is_this_thread_and_takes_the_items_in_order():
    seen = []
    with parallel.using(workers=1):
        parallel.run(
            lambda n: seen.append((n, os.getpid(), threading.get_ident())), range(20), processes=True
        )
    assert seen == [(n, os.getpid(), threading.get_ident()) for n in range(20)]


def test_items_that_look_like_dask_keys_stay_items():
    items = [("task", 1), "task", (abs, -1)]
    assert parallel.run(lambda item: item, items) == items


def test_processes_need_no_main_guard(tmp_path):
    code = """
import os
from hmstore import parallel
with parallel.using(workers=2):
    print(os.getpid() in parallel.run(lambda _: os.getpid(), range(4), processes=True))
"""
    assert python(code, stdout=-1).communicate()[0] == "False\n"


def test_workers_and_a_scheduler_exclude_each_other():
    with pytest.raises(InputError, match="either"), parallel.using(workers=2, scheduler="tcp://127.0.0.1:1"):
        pass
