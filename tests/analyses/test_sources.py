import numpy as np
import pandas as pd
import pytest

import hmstore as hm
from hmstore import schema


def mixed(path, data):
    """The first version tracked every third session."""
    count = data.sizes["session"]
    versions = np.where(np.arange(count) % 3, 2, np.nan)
    facts = {"source": ("session", ["mesh"] * count)}
    facts["tracker_version"] = ("session", versions, schema.TRACKER_VERSION.attrs)
    return hm.create(path, fps=schema.frame_rate(data)).write(data.assign(facts))


def says_mixed(result):
    return sum(note.startswith("Tracker versions are mixed: `mesh` version 1 in") for note in result.notes)


def test_every_analysis_says_once_that_versions_are_mixed(tmp_path):
    couples = mixed(tmp_path / "c.hm", hm.catalogs.simulate_couples(24, seconds=12))
    infants = mixed(tmp_path / "i.hm", hm.catalogs.simulate_infants(4, seconds=10))
    results = [
        hm.analyses.quality(couples),
        hm.analyses.compare(couples, "condition", permutations=0),
        hm.analyses.xiao(couples, ks=[4], permutations=0),
        hm.analyses.dyads(couples, window=4, step=4, max_lag=1, partners=1),
        hm.analyses.hammal(infants, positive="bubble", negative="toy"),
    ]
    assert [says_mixed(result) for result in results] == [1] * 5
    assert not says_mixed(hm.analyses.quality(couples.select(tracker_version=2)))


def test_one_role_of_mixed_sessions_is_still_mixed(tmp_path):
    store = mixed(tmp_path / "c.hm", hm.catalogs.simulate_couples(3, seconds=1))
    (note,) = store.select(spouse="wife").version_notes()
    assert "`mesh` version 1 in 1 session and `mesh` version 2 in 2 sessions" in note


def test_concurrent_validity_names_the_store_whose_versions_are_mixed(tmp_path):
    data = hm.catalogs.simulate_infants(4, seconds=10)
    both, one = mixed(tmp_path / "a.hm", data), hm.create(tmp_path / "b.hm", fps=schema.frame_rate(data))
    one.write(data)
    with pytest.warns(UserWarning, match=r"versions are mixed.*`\.$"):
        hm.analyses.concurrent_validity(both, one)
    with pytest.warns(UserWarning, match="versions are mixed.*second store"):
        hm.analyses.concurrent_validity(one, both)
    assert says_mixed(hm.analyses.hammal(one, positive="bubble", negative="toy", reference=both)) == 1


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_scorer_warns_of_tracks_unlike_those_that_it_learnt(tmp_path):
    store = mixed(tmp_path / "c.hm", hm.catalogs.simulate_couples(36, seconds=12))
    new, old = store.select(tracker_version=2), store.select(session=store.sessions[::3])
    result = hm.analyses.xiao(new, ks=[4], permutations=0, models="M2", features="spectrum", codes="Blame")
    scorer = result.scorer(spouse="husband")
    assert scorer.predict(new)["score"].notna().all()
    with pytest.warns(UserWarning, match="from `mesh` version 2, .* 12 sessions from `mesh` version 1"):
        scorer.predict(old)
    with pytest.warns(UserWarning, match="12 sessions from"), pytest.warns(UserWarning, match="are mixed"):
        scorer.predict(store)
    del scorer.dataset.attrs["sources"]
    scorer.predict(old)
    with pytest.warns(UserWarning, match=r"hmstore 0\.1\.0, .* 24 sessions from `mesh` version 2"):
        scorer.predict(new)


def test_methods_say_which_events_were_selected_and_which_a_review_corrected(tmp_path):
    store = hm.create(tmp_path / "s.hm").write(hm.catalogs.simulate_couples(24, seconds=20))
    store.apply(hm.ops.gestures, "pose")
    events = [
        {"session": session, "spouse": "wife", "label": "talk", "end": 15} for session in store.sessions
    ]
    store.set_events(pd.DataFrame(events).assign(start=0))
    mark = {"session": store.sessions[0], "spouse": "wife", "kind": "event"}
    store.mark([mark | {"label": label, "start": 16, "end": 17} for label in ("nod", "talk")])
    nods, talks = (f"corrected in review: of `{label}`, 1 confirmed or added" for label in ("nod", "talk"))
    quick = {"models": "M1", "features": "spectrum", "codes": "Blame", "ks": 4, "permutations": 0}
    husband = store.select(event="talk", by="wife", spouse="husband")

    whole = hm.analyses.compare(store, "condition", permutations=0).methods
    assert nods in whole and "talk" not in whole
    assert nods in hm.analyses.xiao(store, extra="gestures", **quick).methods
    for result in (
        hm.analyses.xiao(husband, **quick),
        hm.analyses.compare(husband, "condition", permutations=0),
    ):
        assert "Only the time within `talk by wife`" in result.methods
        assert talks in result.methods and nods not in result.methods
    assert talks in hm.analyses.dyads(store.select(event="talk", by="wife"), window=4, max_lag=1).methods
    assert talks in hm.analyses.gestures(husband).methods
