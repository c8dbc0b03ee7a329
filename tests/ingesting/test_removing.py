"""Removing and compacting in a store that a catalog has changed."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from stores import intervals, same
from traces import traces

import hmstore as hm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def ingest(tmp_path):
    """Ingest a catalog of (session, role, number of the file)."""
    folder, time = tmp_path / "catalog", np.arange(60) / 30
    folder.mkdir()
    for number in range(3):
        pose = {"time": time, "pitch": np.sin(time + number), "yaw": 0.5, "roll": 0.25}
        pd.DataFrame(pose).to_csv(folder / f"{number}.csv", index=False)

    def run(*rows):
        listed = [(session, role, f"{number}.csv") for session, role, number in rows]
        pd.DataFrame(listed, columns=["session", "spouse", "file"]).to_csv(
            folder / "recordings.csv", index=False
        )
        events = [(session, f"event_of_{role}", 0, 1) for session, role, _ in rows]
        pd.DataFrame(events, columns=["session", "label", "start", "end"]).to_csv(
            folder / "events.csv", index=False
        )
        return hm.ingest(folder, tmp_path / "study.hm", workers=1)

    return run


@pytest.mark.parametrize("compacted", [False, True])
@pytest.mark.parametrize("withdrawn", [False, True])
def test_a_renamed_session_leaves_no_trace(ingest, withdrawn, compacted):
    store = ingest(("secret_one", "secret_aunt", 0), ("stays", "wife", 1))
    rms = store.apply(hm.ops.rms, "pose", "events").load()
    store.tag("first")
    ingest(("secret_two", "secret_niece", 0), ("stays", "wife", 1)).tag("second")
    if withdrawn:
        ingest(("stays", "wife", 1)).tag("third")
    store.compact(confirm=compacted)
    plan = store.remove("secret_two", confirm=True)
    assert (plan.tags, plan.aliases) == (["first", "second"], ["secret_one"])
    assert b"secret" not in traces(store.location)
    kept = rms.sel(session=["stays"], spouse=["wife"], event=["event_of_wife"])
    same(hm.open(store.location, version="first")["rms"], kept)
    assert store.verify() == [] and store.sessions == ["stays"]


def test_a_row_that_is_put_back_after_compacting_is_read_again(ingest):
    pose = ingest(("a", "wife", 0), ("b", "wife", 1))["pose"].load()
    assert ingest(("b", "wife", 1)).compact(confirm=True).sessions == ["a"]
    same(ingest(("a", "wife", 0), ("b", "wife", 1))["pose"], pose)


def test_compacting_does_not_delete_the_exclusions_of_a_withdrawn_session(ingest):
    mark = pd.DataFrame({"session": ["a"], "spouse": "wife", "start": 0.5, "end": 1.0})
    ingest(("a", "wife", 0), ("b", "wife", 1)).exclude(mark)
    with pytest.raises(hm.errors.StoreError, match="marks of a"):
        ingest(("b", "wife", 1)).compact(confirm=True)
    assert ingest(("a", "wife", 0), ("b", "wife", 1)).exclusions["end"].tolist() == [1]
    store = ingest(("b", "wife", 1))
    store.remove("a", confirm=True)
    assert store.compact(confirm=True).sessions == []


def test_a_role_goes_although_compacting_has_deleted_the_versions_that_had_it(ingest):
    ingest(("gone", "secret_aunt", 0), ("stays", "wife", 1))
    store = ingest(("gone", "wife", 0), ("stays", "wife", 1))
    store.compact(confirm=True)
    store.remove("gone", confirm=True)
    assert b"secret" not in traces(store.location)


def test_a_withdrawn_session_comes_back_with_its_marks_from_a_tag_that_a_removal_rewrote(ingest):
    store = ingest(("gone", "wife", 0), ("stays", "wife", 1), ("paused", "wife", 2))
    pose = store.exclude(intervals(("paused", "wife", 0, 1))).tag("paper")["pose"].load()
    ingest(("gone", "wife", 0), ("stays", "wife", 1))
    assert store.remove("gone", confirm=True).withdrawn == []
    same(ingest(("stays", "wife", 1), ("paused", "wife", 2))["pose"], pose[1:])


def test_an_export_of_the_whole_store_names_no_withdrawn_session(ingest, tmp_path):
    store = ingest(("secret_one", "secret_aunt", 0), ("stays", "wife", 1))
    store.write(xr.Dataset({"twin": ("session", ["secret_one"])}, {"session": ["stays"]}))
    store.save_models({"own": xr.Dataset({"weight": 1.0}, {"trained_on": store.sessions})})
    store.set_attrs(analyses={"dyads": {"select": {"session": store.sessions}}})
    path = ingest(("stays", "wife", 1)).export(tmp_path / "all.zarr")
    assert b"secret" not in traces(path) and hm.open(path).models == []
