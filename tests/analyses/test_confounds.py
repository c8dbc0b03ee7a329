import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import hmstore as hm
from hmstore import schema
from hmstore.analyses.confounds import source_confounds, version_notes

NAMES, PAIR = [f"s{n:02}" for n in range(20)], ["wife", "husband"]


@pytest.fixture
def described(tmp_path):
    """A store of twenty couples that holds nothing but these columns."""

    def make(**columns):
        columns = {"face_width": np.ones((20, 2))} | columns
        arrays = {
            name: (schema.PERSON[: np.ndim(values)], values, schema.VARIABLES[name].attrs)
            for name, values in columns.items()
        }
        return hm.create(tmp_path / "s.hm").write(xr.Dataset(arrays, {"session": NAMES, "spouse": PAIR}))

    return make


def test_a_tracker_that_goes_with_the_outcome_is_reported_with_cramers_v(described):
    source, outcome = ["mesh"] * 10 + ["openface"] * 10, ["a"] * 8 + ["b"] * 9 + ["a"] * 3
    (note,) = source_confounds(described(source=source), pd.Series(outcome, NAMES, name="task"))
    v = stats.contingency.association(pd.crosstab(np.array(source), np.array(outcome)).to_numpy())
    assert f"The tracker (mesh, openface) is confounded with task (r = {v:.2f})" in note


def test_a_frame_rate_that_goes_with_a_persons_score_is_reported_with_pearsons_r(described):
    rates = np.repeat([12.0, 15, 25, 30], 5)
    people = pd.MultiIndex.from_product([NAMES, PAIR])
    score = pd.Series(np.repeat(rates, 2) + np.random.default_rng(0).normal(0, 5, 40), people)
    (note,) = source_confounds(described(source_fps=rates), score)
    assert f"(r = {stats.pearsonr(np.repeat(rates, 2), score)[0]:.2f})" in note


def test_a_persons_own_rate_counts_and_not_their_partners(described):
    own = np.column_stack([np.repeat([15.0, 30], 10), np.full(20, 15.0)])
    store, task = (
        described(source_fps=own.min(axis=1), person_fps=own),
        pd.Series(np.repeat(["a", "b"], 10), NAMES),
    )
    (note,) = source_confounds(store.select(spouse="wife"), task)
    assert "(15 to 30 fps) is confounded with the outcome (r = 1.00)" in note
    assert source_confounds(store.select(spouse="husband"), task) == []


@pytest.mark.parametrize(
    "columns", [{"source": ["mesh", "mea"] * 10}, {"source_fps": [29.97] * 10 + [30.0] * 10}, {}]
)
def test_balanced_equal_or_unknown_sources_are_no_confound(described, columns):
    store = described(**columns)
    assert source_confounds(store, pd.Series(["a"] * 10 + ["b"] * 10, NAMES)) == []
    assert version_notes(store) == []


def test_a_version_that_goes_with_the_outcome_is_a_confound_and_a_table_has_none(described):
    store = described(source=["mesh"] * 20, tracker_version=np.repeat([np.nan, 2], 10))
    (note,) = source_confounds(store, pd.Series(np.repeat(["a", "b"], 10), NAMES))
    assert note.startswith("The tracker's version is confounded")
    store.write(xr.Dataset({"source": ("session", ["openface"] * 10)}, {"session": NAMES[:10]}))
    assert version_notes(store) == []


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
