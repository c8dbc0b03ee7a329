import shutil
from pathlib import Path

import pytest
from stores import intervals, peak, same, sessions

import hmstore as hm
from hmstore.errors import InputError, StoreError
from hmstore.store.storage.location import Location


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


@pytest.mark.parametrize("name", ["", " ", "a/b"])
def test_a_name_that_no_tag_can_have_is_refused(store, name):
    with pytest.raises(InputError, match="cannot be a tag"):
        store.tag(name)


def test_the_name_of_a_deleted_tag_can_be_used_again(store, data):
    store.tag("paper é#1")
    Location.of(store.location).repository().delete_tag("paper é#1")
    assert not store.history().tags.any()
    store.write(data.assign(pose=-data.pose)).tag("paper é#1").write(data)
    same(hm.open(store.location, version="paper é#1")["pose"], -data.pose)
    assert list(store.history().tags[:2]) == ["", "paper é#1"]
    with pytest.raises(InputError, match="in use"):
        store.tag("paper é#1")


def test_tagging_computes_what_is_outdated_and_names_what_it_cannot(store):
    store.apply(hm.ops.rms, "pose")
    store.apply(peak, "pose")
    store.exclude(intervals(("a", "wife", 0, 2)))
    with pytest.warns(UserWarning, match="'paper' cannot show peak:"):
        store.tag("paper")
    same(hm.open(store.location, version="paper")["rms"], store.compute(hm.ops.rms, "pose"))


def test_motion_types_keep_their_numbers_until_they_are_fitted_again(tmp_path):
    store = hm.create(tmp_path / "s.hm").write(sessions(["a"], [3000]))
    assert hm.derive(store) == []
    labels = store["cluster"].load()
    store.write(sessions(["b", "c"], [3000] * 2, seed=1))
    assert "fitted to 1 of the 3 sessions" in hm.derive(store)[0]
    same(store["cluster"][:1], labels)
    assert hm.derive(store, refit=True) == []
    same(store["cluster"], hm.ops.fit_codebook(store["spectrum"]).label(store["spectrum"]))


def test_superseded_results_are_tagged_as_they_are_unless_they_are_outdated_too(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("release_0_1_0.zip"), tmp_path / "old.hm")
    store = hm.open(tmp_path / "old.hm")
    assert store.version == store.tag("as it was").version
    with pytest.warns(UserWarning, match="cannot show size, cluster, own_types"):
        store.exclude(intervals(("a", "", 0, 2))).tag("masked")
    same(hm.open(store.location, version="masked")["rms"], store.compute(hm.ops.rms, "pose"))
