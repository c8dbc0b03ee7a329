from pathlib import Path

import pytest
from stores import check_compacting_beside_writers, same, sessions

import hmstore as hm
from hmstore import parallel
from hmstore.errors import StoreError


def size(store):
    return sum(file.stat().st_size for file in Path(store.location).rglob("*") if file.is_file())


def version(seed):
    return sessions(lengths=[3000] * 3, seed=seed)


def test_compacting_keeps_the_tags_and_frees_what_it_said(store):
    for seed in range(5):
        store.write(version(seed))
        if seed == 1:
            store.tag("paper")
    before, reading = size(store), store["pose"]
    plan = store.compact()
    assert (len(plan.versions), plan.tags, size(store)) == (5, ["paper"], before)
    freed = store.compact(confirm=True).size
    assert plan.size == pytest.approx(freed, rel=0.01) == pytest.approx(before - size(store), rel=0.02)
    assert freed > 0.55 * before
    same(reading, version(4).pose)
    same(hm.open(store.location, version="paper")["pose"], version(1).pose)
    assert list(store.history().tags) == ["", "", "paper"]
    assert store.verify() == [] and not store.compact()


def test_a_reader_of_a_deleted_version_is_told_why(store):
    reading = store.write(version(0))["pose"]
    store.write(version(1)).compact(confirm=True)
    with pytest.raises(StoreError, match="deleted by `compact`"):
        reading.load()


@pytest.mark.parametrize("overwritten", [False, True])
def test_results_that_were_swept_before_their_commit_are_computed_again(store, overwritten):
    calls, path = [], store.write(version(0)).location

    def size(pose):
        calls.append(pose.session.item())
        if len(calls) == 2:
            hm.open(path).write(version(int(overwritten))).compact(confirm=True)
        return abs(pose)

    with parallel.using(workers=1):
        store.apply(size, "pose")
    assert len(calls) > 3 and store.verify() == []
    same(store["size"], abs(version(int(overwritten)).pose))


def test_compacting_harms_no_writer(tmp_path):
    check_compacting_beside_writers(tmp_path / "s.hm")
