"""Removing and compacting in a store that a catalog has changed."""

import numpy as np
import pandas as pd
import pytest
from stores import same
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
