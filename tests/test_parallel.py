import contextlib
import os
import threading
import time

import psutil
import pytest
from stores import python, sessions

import hmstore as hm
from hmstore import parallel
from hmstore.errors import InputError


def test_loky_takes_the_room_that_a_worker_is_given_to_grow():
    def room(_):
        from loky import process_executor

        return process_executor._MAX_MEMORY_LEAK_SIZE

    assert parallel.run(room, [0], isolated=True) == [1.5e9]


def test_one_worker_is_this_thread_and_takes_the_items_in_order():
    seen = []
    with parallel.using(workers=1):
        parallel.run(
            lambda n: seen.append((n, os.getpid(), threading.get_ident())), range(20), processes=True
        )
    assert seen == [(n, os.getpid(), threading.get_ident()) for n in range(20)]


@pytest.mark.parametrize("processes", [False, True])
def test_each_worker_starts_the_earliest_item_that_is_left(processes):
    def start(item):
        began = time.monotonic()
        time.sleep(0.01)
        return began, (os.getpid(), threading.get_ident()), item

    with parallel.using(workers=2):
        results = parallel.run(start, range(12), processes=processes)
    assert [item for *_, item in results] == list(range(12))
    for worker in {worker for _, worker, _ in results}:
        items = [item for _, other, item in sorted(results) if other == worker]
        assert items == sorted(items)


def test_a_failure_keeps_the_waiting_items_from_starting():
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.05 / item)

    with parallel.using(workers=2), pytest.raises(ZeroDivisionError):
        parallel.run(work, [0, *[1] * 200])
    assert len(started) < 100


def test_isolated_work_leaves_this_process_even_for_one_item():
    assert parallel.run(lambda _: os.getpid(), [0], isolated=True) != [os.getpid()]


def test_items_that_look_like_dask_keys_stay_items():
    items = [("task", 1), "task", (abs, -1)]
    assert parallel.run(lambda item: item, items) == items


def test_processes_need_no_main_guard(tmp_path):
    code = """
import os
import hmstore as hm
from hmstore import parallel
with parallel.using(workers=2):
    print(os.getpid() in parallel.run(lambda _: os.getpid(), range(4), processes=True))
"""
    assert python(code, stdout=-1).communicate()[0] == "False\n"


def test_workers_and_a_scheduler_exclude_each_other():
    with pytest.raises(InputError, match="either"), parallel.using(workers=2, scheduler="tcp://127.0.0.1:1"):
        pass


@pytest.mark.parametrize("ending", ["kill", "terminate"])
@pytest.mark.parametrize("seconds", [0, 600], ids=["idle", "busy"])
def test_workers_end_with_their_parent(ending, seconds):
    code = f"""
import os, time
import hmstore as hm
from hmstore import parallel
def work(_):
    os.write(1, b"started\\n")
    time.sleep({seconds})
with parallel.using(workers=2):
    parallel.run(work, range(2), processes=True)
time.sleep(600)
"""
    with python(code, stdout=-1) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == ["started\n"] * 2
        children = psutil.Process(parent.pid).children(recursive=True)
        getattr(parent, ending)()
        try:
            assert len(children) >= 2
            parent.communicate(timeout=20)  # The output stays open for as long as any of them lives.
        finally:
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()


@pytest.mark.parametrize("workers", [1, 2])
def test_an_operators_warning_comes_once_in_each_call(tmp_path, workers):
    def pitching(pose):
        return hm.ops.velocity(pose.sel(angle="pitch", drop=True))

    store = hm.create(tmp_path / "s.hm").write(sessions(list("abcd"), [30] * 4))
    for call in (store.apply, store.compute):
        with pytest.warns(UserWarning, match="lacks some of pitch") as given:
            call(pitching, "pose", workers=workers)
        assert [warning.filename for warning in given] == [__file__]
