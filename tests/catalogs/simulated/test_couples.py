import numpy as np

import hmstore as hm


def test_pieces_hold_the_same_sessions_as_the_whole():
    whole = hm.catalogs.simulate_couples(12, seconds=5, effect=1)
    assert hm.catalogs.simulate_couples(5, seconds=5, effect=1, first=7).identical(
        whole.isel(session=slice(7, 12))
    )


def test_a_corpus_has_groups_uneven_lengths_and_the_stated_gaps():
    corpus = hm.catalogs.simulate_couples(100, seconds=60, gaps=0.1)
    assert set(corpus.group.to_series().value_counts()) == set(range(1, 7))
    assert corpus.n_frames.min() < 0.85 * 1800 < corpus.n_frames.max() <= 1800
    np.testing.assert_allclose((corpus.pose[..., 0].count("frame") / corpus.n_frames).mean(), 0.9, atol=0.015)


def test_motion_is_the_step_of_the_pose_with_the_schemas_signs():
    person = hm.catalogs.simulate_couples(1, seconds=10, gaps=0).isel(session=0, spouse=0, frame=slice(200))
    for axis, angle in ("x", "yaw"), ("y", "pitch"):
        assert (
            np.corrcoef(person.motion.sel(axis=axis)[1:], np.diff(person.pose.sel(angle=angle)))[0, 1]
            < -0.999
        )
