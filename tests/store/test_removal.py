import contextlib
import os
import shutil
import time
from pathlib import Path

import icechunk as ic
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from stores import events, intervals, peak, python, same, sessions
from traces import traces

import hmstore as hm
from hmstore.errors import InputError, StoreError, UnknownNameError
from hmstore.store.commits.dropping import remove_row
from hmstore.store.retention import sweeping
from hmstore.store.storage.location import Location

pytestmark = pytest.mark.filterwarnings("ignore:This version is less")
SECRETS = [b"withdrawn", b"private", b"grandmother", b"Dr Only", b"diagnosis", b"seizures"]


def add_withdrawn(store):
    """A session with a role, a rater, an event label and a column of its own."""
    data = sessions(["withdrawn"], [3000], spouses=["grandmother", "wife"], seed=1)
    scores = xr.DataArray([[[[1.0]], [[2]]]], dims=["session", "spouse", "code", "rater"])
    data = data.assign(scores=scores, diagnosis=("session", ["seizures"]))
    data = data.assign_coords(code=["Blame"], rater=["Dr Only"])
    store.write(data, events=events(("withdrawn", "private", 0, 1)))
    return data


def found(store):
    everything = traces(store.location)
    return [word for word in SECRETS if word in everything]


def tagged(store, name):
    return hm.open(store.location, version=name)


def test_removal_says_what_it_voids_and_then_leaves_no_trace(store, data):
    before = store.tag("before").version
    theirs = add_withdrawn(store)
    later = sessions(["later"], [200], spouses=["wife", "child"], seed=2)
    store.write(later, events=events(("later", "toy", 0, 3), ("a", "toy", 1, 2)))
    scores = xr.DataArray([[[[5.0]]]], dims=["session", "spouse", "code", "rater"], name="scores")
    store.write(scores.assign_coords(session=["a"], spouse=["wife"], code=["Blame"], rater=["Ann"]))
    store.exclude(intervals(("later", "child", 0, 1)))
    store.apply(hm.ops.spectrum, "motion")
    store.apply(hm.ops.rms, "pose", "events")
    store.apply(hm.ops.fit_codebook(store["spectrum"], k=2).label, "spectrum", name="cluster")
    store.apply(lambda labels: labels.max("window"), "cluster", name="top")
    store.apply(lambda pose, of: peak(pose), "pose", name="peak", of=store["age"].load())
    store.tag("with").set_attrs(analyses={"dyads": {"select": {"session": ["a", "withdrawn"]}}})
    rest = (
        store.select(session=["b", "a", "c", "later"], spouse=["wife", "husband", "child"]).dataset().load()
    )
    rest = rest.drop_vars(["cluster", "top", "diagnosis"]).drop_sel(rater="Dr Only", event="private")

    plan = store.remove("withdrawn")
    assert (plan.tags, plan.models, plan.variables) == (["with"], ["cluster"], ["cluster", "top"])
    assert found(store) == SECRETS
    values = theirs.pose.values[0, 1, :4].tobytes()
    assert values in traces(store.location)

    store.remove("withdrawn", confirm=True)
    assert found(store) == [] and values not in traces(store.location)
    for shown in (store, tagged(store, "with")):
        xr.testing.assert_equal(shown.dataset(), rest)
        assert shown.verify() == [] and not shown.provenance().outdated.any()
    assert tagged(store, "before").version == before
    same(tagged(store, "before")["motion"], data.motion)
    plain = xr.open_zarr(store.zarr, consolidated=False)
    assert plain.sizes["frame"] == 200 and list(plain.spouse) == ["wife", "husband", "child"]
    store.write(sessions(["next"], [3000], spouses=["aunt"], seed=3)[["pose"]])
    assert store["motion"].sel(session="next").count() == store["age"].sel(spouse="aunt").count() == 0


def test_a_result_about_a_role_that_only_it_had_goes_too(store):
    add_withdrawn(store)
    options = {"window": 2, "step": 1, "max_lag": 0.2}
    store.apply(hm.ops.synchrony, "motion", spouses=["wife", "grandmother"], name="theirs", **options)
    store.apply(lambda values: values.max("window"), "theirs", name="top")
    ours = store.apply(hm.ops.synchrony, "motion", spouses=["wife", "husband"], **options).load()
    store.tag("paper").remove("withdrawn", confirm=True)
    assert found(store) == [] and not {"theirs", "top"} & set(store)
    kept = tagged(store, "paper")["synchrony"]
    same(kept, ours.sel(kept.indexes))


def test_a_tag_says_what_it_has_lost_and_answers_to_its_old_id(store, data):
    store.apply(hm.ops.spectrum, "motion")
    store.apply(hm.ops.fit_codebook(store["spectrum"], k=2).label, "spectrum", name="cluster")
    cited = store.tag("paper").tag("poster").history().iloc[0]
    store.write(sessions(seed=1)).remove("a", confirm=True)
    store.remove("b", confirm=True)
    for version in ("paper", "poster", cited.version):
        with pytest.warns(UserWarning, match=r"less 2 sessions, .* less `cluster`"):
            paper = tagged(store, version)
        same(paper["pose"], data.pose[2:, :, :120])
    assert store.amendment == "" and paper.select(spouse="wife").amendment == paper.amendment
    assert list(store.history().tags) == ["", "paper, poster"]
    assert paper.history().iloc[0].tolist()[1:] == [cited.time, paper.amendment, "paper, poster"]


def test_files_from_the_future_and_half_written_ones_go_too(store):
    add_withdrawn(store)
    Path(store.location, "chunks", "ABC#1").write_text("withdrawn")
    for file in Path(store.location).rglob("*"):
        os.utime(file, (time.time() + 86_400,) * 2)
    store.remove("withdrawn", confirm=True)
    assert found(store) == []


def withdraw(store, name):
    store._commit(f"Withdraw {name}", lambda draft: remove_row(draft, draft.names.get_loc(name)))


def record(store, name, file, position="left"):
    origin = {"recipe": {"recordings": [{"file": file, "people": {"wife": position}}]}}
    store.write(sessions([name], [20], seed=ord(file[0])), origins={name: origin})


def test_a_session_that_only_the_history_holds_is_erased(store):
    add_withdrawn(store)
    withdraw(store.tag("with"), "withdrawn")
    withdraw(store.write(sessions(["paused"], [5])), "paused")
    store.tag("after")
    assert store.remove("withdrawn").withdrawn == store.compact().sessions == ["paused"]
    assert store.remove("withdrawn", confirm=True).tags == ["with"]
    assert found(store) == []
    assert tagged(store, "after").amendment == "" and tagged(store, "with").sessions == ["b", "a", "c"]


@pytest.mark.parametrize("compacted", [False, True])
def test_a_session_is_erased_under_every_name_that_it_had(store, compacted):
    record(store, "first_name", "x")
    record(store, "sibling", "x", "right")
    assert store.remove("sibling").sharing == ["first_name"]
    record(store.tag("paper"), "first_name", "y")
    withdraw(store, "first_name")
    record(store, "second_name", "y")
    store.compact(confirm=compacted)
    with pytest.raises(InputError, match="now called 'second_name'"):
        store.remove("first_name")
    store.remove("c", confirm=True)
    assert store.remove("second_name", confirm=True).aliases == ["first_name"]
    assert tagged(store, "paper").sessions == store.sessions == ["b", "a", "sibling"]
    assert b"t_name" not in traces(store.location) and b"d_name" not in traces(store.location)


def test_of_two_sessions_that_swapped_names_the_right_one_goes(store):
    record(store, "one", "x")
    record(store, "two", "y")
    record(store.tag("paper"), "one", "y")
    record(store, "two", "x")
    store.remove("one", confirm=True)
    same(tagged(store, "paper")["pose"].sel(session="one"), store["pose"].sel(session="two"))
    assert tagged(store, "paper").sessions == ["b", "a", "c", "one"]


def test_other_texts_that_name_it_are_pointed_out(store):
    add_withdrawn(store)
    store.write(xr.Dataset({"note": ("session", ["twin of withdrawn"])}, {"session": ["a"]}))
    assert store.remove("withdrawn").mentions == ["other sessions' `note`"]


def test_a_removal_that_fails_before_it_is_decided_deletes_nothing(store):
    add_withdrawn(store)
    chunks = Path(store.tag("paper").location, "chunks")
    before = set(chunks.iterdir())
    history = store.write(sessions(["last"], [20_000])[["pose"]]).history()
    max(set(chunks.iterdir()) - before, key=os.path.getsize).unlink()
    with pytest.raises(StoreError, match="of session last"):
        store.remove("withdrawn", confirm=True)
    pd.testing.assert_frame_equal(store.history(), history)
    assert "withdrawn" in tagged(store, "paper").sessions and tagged(store, "paper").verify() == []


KILLED = """
import os, sys, icechunk, hmstore as hm
owner = icechunk.Session if sys.argv[2] == "commit" else icechunk.Repository
setattr(owner, sys.argv[2], lambda *_, **__: os._exit(9))
hm.open(sys.argv[1]).remove("withdrawn", confirm=True)
"""


@pytest.mark.filterwarnings("ignore:A removal has not finished")
@pytest.mark.parametrize("step", ["commit", "delete_tag", "expire_snapshots", "garbage_collect"])
def test_a_killed_removal_is_finished_by_running_it_again(store, data, step):
    add_withdrawn(store)
    assert python(KILLED, store.tag("one").tag("two").location, step).wait() == 9
    with pytest.warns(UserWarning, match="has not finished"):
        hm.open(store.location)
    assert tagged(store, "one").verify() == tagged(store, "two").verify() == []
    store.write(sessions(["later"], [10])).remove("withdrawn", confirm=True)
    assert found(store) == []
    for name in ("one", "two"):
        same(tagged(store, name)["pose"], data.pose)
        assert "less 1 session," in tagged(store, name).amendment
    with pytest.raises(UnknownNameError):
        store.remove("withdrawn", confirm=True)


def test_files_that_survive_are_noticed(store, monkeypatch):
    collect = ic.Repository.garbage_collect
    monkeypatch.setattr(ic.Repository, "garbage_collect", lambda r, t, **_: collect(r, t, dry_run=True))
    with pytest.raises(StoreError, match=r"not finished.*could not be deleted"):
        store.remove("a", confirm=True)


def test_another_tools_branch_stops_a_removal(store):
    Location.of(store.location).repository().create_branch("mine", store.version)
    with pytest.raises(StoreError, match=r"Nothing was removed.*'mine'"):
        store.remove("a", confirm=True)
    assert "a" in store.sessions


def test_a_tag_of_the_first_release_keeps_its_results(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("release_0_1_0.zip"), tmp_path / "old.hm")
    store = hm.open(tmp_path / "old.hm")
    rms = tagged(store, "submitted")["rms"].load()
    store.write(store["pose"].isel(session=[0]).assign_coords(session=["c"])).remove("a", confirm=True)
    xr.testing.assert_identical(tagged(store, "submitted")["rms"], rms.drop_sel(session="a"))
    assert tagged(store, "submitted").verify() == []


def test_an_event_label_goes_from_a_tag_of_format_1(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), tmp_path / "old.hm")
    store = hm.open(tmp_path / "old.hm").set_attrs(name="Now in format 2")
    assert b"play" in traces(store.location)
    store.remove("a", confirm=True)
    assert b"play" not in traces(store.location)
    assert tagged(store, "first").sessions == ["b"]


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_removed_the_others_read_as_before_in_every_tag(tmp_path, seed):
    rng, store, states = np.random.default_rng(seed), hm.create(tmp_path / "s.hm"), {}
    for step in range(10):
        if len(store.sessions) > 1 and rng.random() < 0.4:
            gone = rng.choice(store.sessions)
            store.remove(gone, confirm=True)
            states = {tag: table[table.session != gone] for tag, table in states.items()}
        else:
            roles = rng.choice(list("vwxyz"), rng.integers(1, 4), replace=False).tolist()
            store.write(sessions([f"s{step}"], [rng.integers(5, 40)], spouses=roles, seed=step))
            store.apply(hm.ops.velocity, "pose")
            states[f"t{step}"] = (
                store.tag(f"t{step}").to_dataframe("pose", "velocity").dropna(subset="pose_yaw")
            )
        store.compact(confirm=rng.random() < 0.3)
    for tag, table in states.items():
        shown = tagged(store, tag)
        assert set(shown.spouses) == set(table.spouse) and shown.sessions == list(table.session.unique())
        if len(table):
            now = shown.to_dataframe("pose", "velocity").dropna(subset="pose_yaw")
            assert now.to_csv(index=False, float_format="%g") == table.to_csv(index=False, float_format="%g")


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


@pytest.mark.parametrize("fails", [False, True])
def test_results_that_are_written_during_a_removal_do_not_stay_on_disk(store, fails):
    add_withdrawn(store)
    store.write(sessions(["longest"], [4000]))  # That one is computed first.
    noise = np.random.default_rng(0).random(5000)

    def note(pose):
        is_theirs = pose.session.item() == "withdrawn"
        if is_theirs:
            hm.open(store.location).remove("withdrawn", confirm=True)
        elif fails and "withdrawn" not in store.sessions:
            raise ZeroDivisionError
        return xr.DataArray(noise + is_theirs, dims="sample")

    with pytest.raises(ZeroDivisionError) if fails else contextlib.nullcontext():
        store.apply(note, "pose", workers=1)
    assert "withdrawn" not in store.sessions and store.verify() == []
    assert sweeping.garbage(Location.of(store.location)) == 0
    assert fails or (store["note"] == noise).all()


@pytest.mark.parametrize("removes", [False, True])
def test_a_result_is_stored_even_if_its_writer_may_not_sweep(store, monkeypatch, recwarn, removes):
    add_withdrawn(store)
    before = store.version

    def size(pose):
        if store.version == before:
            colleague = hm.open(store.location)
            if removes:
                colleague.remove("withdrawn", confirm=True)
            else:
                colleague.exclude([{"session": "a"}])
            monkeypatch.setattr(sweeping.folders, "locked_parts", lambda path: [path / "refs"])
        return abs(pose)

    store.apply(size, "pose", workers=1)
    same(store["size"], abs(store["pose"]))
    assert any("until `hmstore compact`" in str(each.message) for each in recwarn) == removes
