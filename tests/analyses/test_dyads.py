import tomllib

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from simulated_dyads import FPS, simulate, stored
from statsmodels.stats.multitest import multipletests

import hmstore as hm
from hmstore.analyses.partners import pairing
from hmstore.analyses.stats.means import t_test
from hmstore.errors import InputError, NotEnoughDataError


def test_the_videoconference_dyads_match_their_authors_values(shared, tmp_path):
    folder = shared / "data" / "tables" / "mea"
    published = pd.read_csv(folder / "vc_1080p_published.csv")
    store = hm.ingest(folder / "vc_1080p", tmp_path / "s.hm", people=["A", "B"], fps=30)
    sessions = hm.analyses.dyads(store, smooth=0.5, protocol="paper").sessions.set_index("session")
    ours = sessions.loc[published["file"].str.removesuffix(".csv")]
    theirs = published[["global_synchrony", "lag_zero", "peak_synchrony", "peak_lag"]] / [1, 1, 1, 30]
    np.testing.assert_allclose(ours[["synchrony", "lag_zero", "peak", "peak_lag"]], theirs, atol=1e-9)
    assert ours["leader"].tolist() == published["lead"].tolist()


def test_a_flash_that_both_share_is_no_synchrony(tmp_path):
    clean = simulate(3, groups=1)
    flashes = clean.frame.isin([200, 600, 1000])
    store = stored(tmp_path, clean.assign(energy=clean.energy.where(~flashes, 500)))
    without = stored(tmp_path, clean.assign(energy=clean.energy.where(~flashes)))
    raw, result = hm.analyses.dyads(store, outliers=0, smooth=0.5), hm.analyses.dyads(store, smooth=0.5)
    expected = hm.analyses.dyads(without, outliers=0, smooth=0.5)
    pd.testing.assert_frame_equal(result.sessions, expected.sessions)
    assert (raw.sessions["lag_zero"] > 5 * result.sessions["lag_zero"]).all()
    assert "over 10 standard deviations" in result.methods and "Beforehand" not in raw.methods


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    coupling = np.tile([0.6, 2.0], 12)
    scores = np.random.default_rng(0).normal(size=(24, 2, 2, 1))
    scores[:, 0, 0, 0] += 8 * coupling
    data = simulate(0, coupling=coupling).assign(
        condition=("session", ["apart", "close"] * 12),
        scores=(("session", "spouse", "code", "rater"), scores),
    )
    store = stored(
        tmp_path_factory.mktemp("dyads"), data.assign_coords(code=["warmth", "noise"], rater=["r"])
    )
    return store, hm.analyses.dyads(store)


def test_planted_following_is_found_with_its_lag_leader_and_correlates(planted):
    _, result = planted
    tests, relations = result.tests.set_index("test"), result.relations.query("measure == 'excess'")
    assert (tests.loc[["excess", "lead"], "ci_low"] > 0).all()
    assert (result.sessions["peak_lag"].median(), set(result.sessions["leader"])) == (1, {"a"})
    assert set(relations.query("p_holm < 0.01")["variable"]) == {"condition", "warmth (a)"}
    assert (
        "24 people (12 groups, 24 sessions), the motion energy of a and b was more in step" in result.answer()
    )
    assert "in the same condition" in result.methods


def test_the_analysis_and_the_operators_agree(planted):
    store, result = planted
    summary = hm.ops.synchrony_summary(hm.ops.synchrony(hm.ops.remove_outliers(store["energy"])))
    np.testing.assert_allclose(summary.sel(summary="overall"), result.sessions["synchrony"], rtol=1e-5)


def test_the_order_of_sessions_changes_nothing(planted, tmp_path):
    store, result = planted
    backward = stored(tmp_path, store.dataset().compute().isel(session=slice(None, None, -1)))
    pd.testing.assert_frame_equal(hm.analyses.dyads(backward).tests, result.tests)


def test_each_figure_draws_with_labelled_axes(planted):
    panels = [panel for figure in planted[1].figures() for panel in figure.panels]
    assert len(panels) == 5
    for panel in panels:
        ax = panel(ax=Figure().subplots())
        assert "(" in ax.get_xlabel()
        assert "(" in ax.get_ylabel()


def test_shared_style_task_and_gaps_pass_for_synchrony_only_without_the_correction():
    def p_values(seed):
        data = simulate(seed, groups=8, seconds=150, style=True, task=0.3, gaps=True).isel(
            session=slice(0, 16, 2)
        )
        energy = data["energy"].assign_coords(time=("frame", np.arange(750) / FPS))
        plan = hm.ops.CrossCorrelation.of(
            energy, window=30, step=10, max_lag=5, min_overlap=hm.ops.MIN_OVERLAP
        )
        pairs = energy.values
        rows = [
            pairing._measure(plan, "", pairs[n], list(pairs[[n - 1, n - 2, n - 3], 1])).row for n in range(8)
        ]
        return t_test([row["excess"] for row in rows])["t"], t_test(
            [r["overall"] - r["pseudo"] for r in rows]
        )["t"]

    corrected, plain = np.transpose([p_values(seed) for seed in range(150)])
    assert np.mean(abs(corrected) > 2.365) <= 0.08  # t(7) at 5%
    assert abs(corrected.mean()) < 0.25 < plain.mean()


def test_pseudo_dyads_never_come_from_one_group(tmp_path):
    data = simulate(0, groups=4)
    data["energy"][1::2] = data["energy"].values[::2]  # a group's sessions are copies
    data["energy"][:, 1] = 2 * data["energy"].values[:, 0]
    assert hm.analyses.dyads(stored(tmp_path, data)).sessions["pseudo"].max() < 0.2


def test_without_groups_it_describes_and_says_what_it_skipped(tmp_path):
    store = stored(tmp_path, simulate(0, groups=3).drop_vars("group").assign(age=("session", np.arange(6))))
    result = hm.analyses.dyads(store)
    assert (len(result.sessions), len(result.tests), len(result.relations)) == (6, 0, 0)
    assert 'group="session"' in result.notes[0]
    assert "pseudo" not in result.methods
    assert hm.analyses.dyads(store, group="session").tests["groups"].tolist() == [6, 6, 6]


def test_sessions_that_cannot_be_measured_are_listed(tmp_path):
    data = simulate(0, groups=3)
    data["energy"][0, 0], data["energy"][1, 1], data["n_frames"][2] = np.nan, 5, 100
    store = stored(tmp_path, data)
    result = hm.analyses.dyads(store)
    assert result.sessions["session"].tolist() == ["s03", "s04", "s05"]
    assert all(name in " ".join(result.notes) for name in ("s00", "s01", "s02", "needs 4 groups"))
    assert len(hm.analyses.dyads(store.select(session="s03")).figures()) == 2
    with pytest.raises(NotEnoughDataError, match="shorter `window`"):
        hm.analyses.dyads(store, window=600)
    with pytest.raises(NotEnoughDataError, match="two people"):
        hm.analyses.dyads(store.select(spouse="a"))
    with pytest.raises(InputError, match="must name two"):
        hm.analyses.dyads(store, spouses=["a", "c"])


def test_motion_enters_as_speed(tmp_path):
    store = stored(tmp_path, hm.catalogs.simulate_couples(2, seconds=100, fps=FPS, gaps=0))
    speed = (store["motion"].load() ** 2).sum("axis", skipna=False) ** 0.5
    expected = hm.ops.synchrony_summary(hm.ops.synchrony(speed)).sel(summary="overall")
    np.testing.assert_allclose(hm.analyses.dyads(store).sessions["synchrony"], expected, rtol=1e-5)


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    """b follows a, and c, who is in the first five groups only, follows nobody."""
    store = stored(tmp_path_factory.mktemp("trio"), simulate(0, groups=6, seconds=90, coupling=2))
    third = simulate(1, groups=5, seconds=90)[["energy"]].isel(spouse=[0]).assign_coords(spouse=["c"])
    return store.write(third)


def test_each_pair_of_roles_is_analysed_on_the_sessions_that_it_shares(trio):
    result = hm.analyses.dyads(trio)
    counts = result.sessions["pair"].value_counts().to_dict()
    assert counts == {"a and b": 12, "a and c": 10, "b and c": 10}
    excess = result.tests.query("test == 'excess'")
    assert excess.query("p_holm < 0.05")["pair"].tolist() == ["a and b"]
    np.testing.assert_allclose(excess["p_holm"], multipletests(excess["p"], method="holm")[1])
    alone = hm.analyses.dyads(trio, spouses=["b", "c"])
    own = result.sessions.query("pair == 'b and c'").reset_index(drop=True)
    pd.testing.assert_frame_equal(own, alone.sessions)
    assert "and not a" in " ".join(alone.notes)
    for panel in (panel for figure in result.figures() for panel in figure.panels):
        assert panel(ax=Figure().subplots()).get_xlabel()


def test_a_pair_that_cannot_be_measured_is_named_and_stops_no_other(tmp_path):
    data = simulate(0, groups=2, seconds=60).reindex(spouse=["a", "b", "c"])
    data["energy"][:, 2, :20] = data["energy"].values[:, 0, 20:40]
    result = hm.analyses.dyads(stored(tmp_path, data))
    assert list(result.pairs) == ["a and b"]
    assert all(
        f"{pair}: This pair was not analysed" in " ".join(result.notes) for pair in ("a and c", "b and c")
    )


@pytest.mark.parametrize("operator", [hm.ops.synchrony, hm.ops.coherence])
def test_an_operator_never_picks_two_of_three_people_itself(trio, operator):
    with pytest.raises(InputError, match=r"\['a', 'b', 'c'\]. Name two"):
        trio.compute(operator, "energy")
    named = trio.compute(operator, "energy", spouses=["c", "a"])
    assert named.attrs["spouses"] == ["c", "a"]
    assert named.notnull().any(named.dims[1:]).values.tolist() == [True] * 10 + [False] * 2


def test_smoothing_makes_no_peak_at_lag_zero_unless_it_pads_with_zeros(tmp_path):
    data = simulate(0, groups=8, seconds=60)
    store = stored(tmp_path, data.assign(energy=data["energy"] + 20))
    ours, paper = (
        hm.analyses.dyads(store, smooth=2, protocol=name).sessions for name in ("default", "paper")
    )
    assert (paper["peak_lag"] == 0).mean() > 0.7
    assert (ours["peak_lag"] == 0).mean() < 0.2
    assert stats.ttest_rel(ours["lag_zero"], ours["synchrony"]).pvalue > 0.05


def test_the_lines_for_short_sessions_run_the_analysis(tmp_path):
    store = stored(tmp_path, simulate(0, groups=4, seconds=12))
    with pytest.raises(NotEnoughDataError) as refusal:
        hm.analyses.dyads(store)
    result = hm.analyses.dyads(store, **tomllib.loads(refusal.value.lines)["analyses"]["dyads"])
    assert len(result.sessions) == 8
    text = " ".join([*result.findings(), result.methods])
    assert "motion energy" in text and "head" not in text and "no difference" not in text


def test_everyone_who_is_left_out_has_a_row_with_the_reason(tmp_path):
    data = simulate(0, groups=3)
    data["energy"][0, 0, 50:], data["n_frames"][2] = np.nan, 100
    result = hm.analyses.dyads(stored(tmp_path, data))
    assert result.left_out[["session", "spouse", "reason"]].to_numpy().tolist() == [
        ["s00", "a", "`energy` in under 50% of the frames"],
        ["s00", "b", "the partner is left out"],
        ["s02", "a", "shorter than 35 s"],
        ["s02", "b", "shorter than 35 s"],
    ]


def test_a_relation_that_is_the_frame_rates_is_adjusted_with_the_raw_one_beside_it(tmp_path):
    rng = np.random.default_rng(0)
    rate = rng.uniform(10, 30, 40)
    data = simulate(0, groups=20, coupling=(rate - 10) / 14).assign(
        source_fps=("session", rate),
        age=("session", rate + rng.normal(0, 3, 40)),
        task=("session", [*"xyzz"] * 10),
    )
    result = hm.analyses.dyads(stored(tmp_path, data), max_lag=1)
    row = result.relations.query("variable == 'age'").iloc[0]
    assert (row.measure, "frame rate" in row.adjusted_for) == ("excess", True)
    assert row.p_raw < 0.001 < 0.05 < row.p
    assert "did not clearly go with age in 40 sessions, adjusted for frame rate" in " ".join(
        result.findings()
    )
    levels = result.contrasts.query("measure == 'excess'")
    assert levels[["contrast", "n_a", "n_b"]].to_numpy().tolist() == [
        ["y - x", 10, 10],
        ["z - x", 10, 20],
        ["z - y", 10, 20],
    ]
    assert levels["mean_a"].iloc[0] == pytest.approx(result.sessions["excess"][::4].mean())


def test_a_caution_that_holds_for_every_pair_is_given_once(trio):
    result = hm.analyses.dyads(trio.select(session=trio.sessions[:2]))
    assert len(result.pairs) == 3
    assert [note[:35] for note in result.cautions] == ["The test against chance needs 4 gro"]
