import numpy as np
import pytest

import hmstore as hm
from hmstore import parallel
from hmstore.catalogs import demo
from hmstore.errors import InputError


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The demo cut down to two couples and an infant; the command line's test runs all of it."""
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch, parallel.using(workers=1):
        patch.setattr(demo, "COUPLES", 2)
        patch.setattr(demo, "INFANTS", 1)
        return hm.ingest(demo.render_demo(folder / "catalog"), folder / "study.hm")


def test_it_is_labelled_as_simulated_and_goes_in_whole(store):
    assert store.attrs["simulated"] and not store.failures
    assert store.spouses == ["wife", "husband", "infant"] and len(store.sessions) == 6
    assert set(store.attrs["analyses"]) == {"compare", "xiao", "dyads", "responses", "hammal"}
    assert (store.select(spouse="infant", condition="toy").coverage("ratings") == 1).all()


def test_the_tracker_recovers_the_rendered_poses(store):
    sessions = [*demo._couples(0), *demo._infants(0)]
    for session in [session for session in sessions if session.name in store.sessions]:
        for spouse, head in session.heads.items():
            pose = store["pose"].sel(session=session.name, spouse=spouse).values
            assert (pose - head.pose).std(axis=0).max() < 1.5
            assert np.diff(pose - head.pose, axis=0).std() < 0.25 * np.diff(head.pose, axis=0).std()


def test_couples_nod_in_support_and_shake_in_conflict(store):
    speed = store["pose"].sel(spouse=["wife", "husband"]).diff("frame").std("frame").mean("spouse")
    means = speed.groupby(store["topic"].load()).mean()
    ratio = means.sel(topic="support") / means.sel(topic="conflict")
    assert ratio.sel(angle="pitch") > 1.3 and ratio.sel(angle="yaw") < 1 / 1.3


def test_husbands_answer_their_wives_nods_at_the_planted_lag(store):
    hm.derive(store)
    assert hm.analyses.gestures(store).events.query("label == 'nod'")["frequency"].median() == pytest.approx(
        2, abs=0.3
    )
    (row,) = hm.analyses.responses(
        store, event="nod", by="wife", response="nod", after=1
    ).summary.itertuples()
    assert row.probability > row.probability_shifted + 0.2
    assert row.median_latency == pytest.approx(demo.LAG, abs=0.15)


def test_it_does_not_write_into_a_folder_of_other_files(tmp_path):
    (tmp_path / "recordings.csv").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        demo.render_demo(tmp_path)
    assert (tmp_path / "recordings.csv").read_text() == "mine"
