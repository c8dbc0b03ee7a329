import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import hmstore as hm
from hmstore import schema
from hmstore.analyses import Cohort, checks
from hmstore.analyses.checks import check_recording

COUNT = 40
NAMES, PAIR = pd.Index([f"s{n:02}" for n in range(COUNT)], name="session"), ["wife", "husband"]
HALVES = pd.Series(np.repeat(["a", "b"], COUNT // 2), NAMES, name="task")


@pytest.fixture
def cohort_of(tmp_path):
    """Forty couples with this much noise and these columns, who sit still unless given a `movement`."""

    def make(noise=1.0, groups=tuple(NAMES), movement=0, **columns):
        motion = np.random.default_rng(0).normal(size=(COUNT, 2, 1200, 2)) * np.reshape(noise, (-1, 1, 1, 1))
        data = schema.recording(np.arange(1200) / 30, PAIR).assign_coords(
            session=list(NAMES), axis=["x", "y"]
        )
        for name, values in (columns | {"motion": motion + movement, "group": groups}).items():
            declared = schema.VARIABLES[name]
            data[name] = (declared.dims, np.asarray(values), declared.attrs)
        return Cohort.of(hm.create(tmp_path / "s.hm").write(data))

    return make


def test_noise_that_goes_with_a_score_is_adjusted_for_after_correcting_across_the_checks(cohort_of):
    rng = np.random.default_rng(1)
    score = pd.Series(rng.normal(size=COUNT), NAMES, name="blame")
    noise, widths = np.exp(0.3 * (score + rng.normal(size=COUNT))), rng.uniform(50, 90, (COUNT, 2))
    found = check_recording(cohort_of(noise.to_numpy(), face_width=widths), score)
    table = found.table.set_index("measure")
    assert table["action"].to_dict() == {"noise_at_rest": "adjusted", "face_width": ""}
    assert table["r"]["noise_at_rest"] == pytest.approx(stats.pearsonr(np.log(noise), score)[0], abs=0.05)
    np.testing.assert_allclose(table["p_holm"], multipletests(table["p"], method="holm")[1])
    assert found.covariates["log_noise_at_rest"].corr(np.log(noise)) > 0.98
    assert found.notes[0].startswith("Noise at rest is confounded with blame")
    assert "face size and noise at rest" in checks.methods([found])


def test_what_can_be_behaviour_is_stated_and_not_adjusted_for(cohort_of):
    frames = np.where(HALVES == "a", 600, 1100) + np.random.default_rng(0).integers(100, size=COUNT)
    cohort = cohort_of()
    store = hm.open(cohort.store.location).exclude(pd.DataFrame({"session": NAMES, "start": frames / 30}))
    found = check_recording(Cohort.of(store), HALVES)
    assert [note.partition(" (")[0] for note in found.notes] == ["Duration goes with task"]
    assert found.covariates.columns.empty


def test_motion_energy_is_not_adjusted_for_its_own_flicker(tmp_path):
    energy = (
        np.random.default_rng(0).gamma(2, size=(COUNT, 2, 300)) * np.where(HALVES == "a", 1, 2)[:, None, None]
    )
    data = schema.recording(np.arange(300) / 30, PAIR).assign_coords(session=list(NAMES))
    store = hm.create(tmp_path / "s.hm").write(data.assign(energy=(schema.ENERGY.dims, energy)))
    found = check_recording(Cohort.of(store), HALVES)
    assert (found.adjusted_for, found.notes[0].partition(" (")[0]) == ("", "Flicker at rest goes with task")


def test_a_frame_rate_that_is_the_outcome_cannot_be_told_from_it(cohort_of):
    found = check_recording(cohort_of(source_fps=np.where(HALVES == "a", 25.0, 30)), HALVES)
    assert (found.adjusted_for, found.inseparable) == ("frame rate", True)


def test_a_camera_that_each_couple_keeps_is_found_though_scores_vary_within_couples(cohort_of):
    rates = np.repeat([25.0, 30], COUNT // 2)
    score = pd.Series(rates + np.random.default_rng(0).normal(0, 2, COUNT), NAMES)
    cohort = cohort_of(groups=np.repeat(NAMES[::2], 2), source_fps=rates)
    assert check_recording(cohort, score).adjusted_for == "frame rate"


def test_a_difference_too_small_to_explain_anything_is_let_pass_however_significant(cohort_of):
    widths = np.repeat(np.geomspace(40, 200, COUNT // 2), 2) * np.tile([1, 1.02], COUNT // 2)
    cohort = cohort_of(
        groups=np.repeat(NAMES[::2], 2), face_width=np.column_stack([widths, widths]) + np.eye(COUNT, 2)
    )
    found = check_recording(cohort, pd.Series(["a", "b"] * (COUNT // 2), NAMES))
    assert found.table.set_index("measure")["p_holm"]["face_width"] < 0.001
    assert found.notes == []


def test_a_persons_own_rate_counts_and_not_their_partners(cohort_of):
    own = np.column_stack([np.where(HALVES == "a", 25.0, 30), np.full(COUNT, 25.0)])
    cohort = cohort_of(source_fps=own.min(axis=1), person_fps=own)
    outcomes = [pd.concat({who: HALVES}, names=["spouse", "session"]).swaplevel() for who in PAIR]
    assert [check_recording(cohort, own).adjusted_for for own in outcomes] == ["frame rate", ""]


def test_with_too_few_groups_for_a_test_a_strong_link_is_still_stated(cohort_of):
    cohort = cohort_of(groups=HALVES.to_numpy(), source_fps=np.where(HALVES == "a", 25.0, 30))
    found = check_recording(cohort, HALVES)
    assert "Frame rate is confounded with task (r = 1.00; too few groups for a test)" in found.notes[0]
    assert found.covariates.columns.empty


@pytest.mark.parametrize(
    ("columns", "subject"),
    [
        ({"source": ["mesh"] * 18 + ["openface"] * 20 + ["mesh"] * 2}, "The tracker"),
        (
            {"source": ["mesh"] * COUNT, "tracker_version": np.repeat([np.nan, 2], 20)},
            "The tracker's version",
        ),
    ],
)
def test_a_source_that_goes_with_the_outcome_is_stated(cohort_of, columns, subject):
    (note,) = check_recording(cohort_of(**columns), HALVES).notes
    assert note.startswith(f"{subject} is confounded with task")


@pytest.mark.parametrize(
    "columns", [{"source": ["mesh", "mea"] * 20}, {"source_fps": np.repeat([29.97, 30], 20)}]
)
def test_balanced_or_equal_sources_are_no_confound(cohort_of, columns):
    assert check_recording(cohort_of(**columns), HALVES).notes == []


def test_outcomes_unrelated_to_the_recording_seldom_get_a_note(cohort_of):
    rng = np.random.default_rng(2)
    columns = {"face_width": rng.uniform(40, 90, (COUNT, 2)), "source_fps": rng.choice([25.0, 30], COUNT)}
    cohort = cohort_of(rng.lognormal(0, 0.5, COUNT), **columns)
    noted = sum(
        bool(check_recording(cohort, pd.Series(rng.normal(size=COUNT), NAMES)).notes) for _ in range(100)
    )
    assert noted <= stats.binom.ppf(0.99, 100, 0.05)


def swaying(cohort_of, *, jitter, sway):
    """People who never rest. Both arguments are the second half's factor."""
    rng = np.random.default_rng(3)
    sizes = np.where(HALVES == "a", 1, [[jitter], [sway]]) * rng.lognormal(0, 0.1, (2, COUNT))
    wave = 10 * np.sin(2 * np.pi * np.arange(1200) / 30)[:, None]
    return cohort_of(sizes[0], movement=sizes[1][:, None, None, None] * wave)


@pytest.mark.parametrize(("jitter", "sway"), [(2, 2), (1.3, 2)])
def test_jitter_that_grows_with_the_movement_is_stated_and_not_adjusted_for(cohort_of, jitter, sway):
    found = check_recording(swaying(cohort_of, jitter=jitter, sway=sway), HALVES)
    (note,) = found.notes
    assert note.startswith("Noise at rest goes with task") and "nothing is adjusted" in note
    assert found.covariates.columns.empty


@pytest.mark.parametrize("sway", [1, 1.3, 0.5])
@pytest.mark.parametrize("outcome", [HALVES, (HALVES == "b") + np.linspace(0, 0.1, COUNT)])
def test_noise_that_outgrows_the_movement_is_adjusted_for(cohort_of, sway, outcome):
    assert check_recording(swaying(cohort_of, jitter=2, sway=sway), outcome).adjusted_for == "noise at rest"


def test_movement_in_one_condition_does_not_excuse_noise_in_another(cohort_of):
    tasks = pd.Series([*"abcc"] * (COUNT // 4), NAMES)
    wave = 10 * np.sin(2 * np.pi * np.arange(1200) / 30)[:, None]
    sway = tasks.map({"a": 1, "b": 8, "c": 8}).to_numpy()[:, None, None, None]
    cohort = cohort_of(np.where(tasks == "c", 2.0, 1), movement=sway * wave)
    assert check_recording(cohort, tasks).adjusted_for == "noise at rest"
