import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.preprocessing import scale

from hmstore.analyses.prediction.evidence import weigh
from hmstore.analyses.prediction.outcome import Outcome
from hmstore.analyses.prediction.validation import can_pass
from hmstore.analyses.prediction.vectors import Vectors


def couples(seed, count, width):
    """Features, a score and a covariate that are unrelated, each with a level per group."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), rng.integers(1, 5, count))
    values = 0.8 * rng.normal(size=(count, width + 2))[groups] + 0.6 * rng.normal(
        size=(len(groups), width + 2)
    )
    return values[:, 2:], values[:, 0], values[:, 1:2], groups


def block(features):
    width = features.shape[1]
    return Vectors(features, np.full(width, 1 / width), np.zeros(width))


@pytest.mark.parametrize("width", [5, 80])
@pytest.mark.parametrize("classify", [True, False])
def test_the_evidence_is_that_of_refitting_scikit_learns_ridge(width, classify):
    features, score, _, groups = couples(1, 14, width)
    y = np.where(score > np.quantile(score, 0.65), 1.0, -1.0) if classify else score
    x, expected = scale(features) / width**0.5, np.empty(len(y))
    for train, test in LeaveOneGroupOut().split(x, groups=groups):
        model = Ridge(alpha=3).fit(x[train], y[train])
        explained = np.cov(model.predict(x[train]), y[train])[0, 1] / np.var(y[train], ddof=1)
        expected[test] = model.predict(x[test]) - y[train].mean() + y.mean() * (explained if classify else 1)
    found = weigh(block(features), Outcome(y, groups, classify), permutations=0)
    np.testing.assert_allclose(found.predictions, expected, atol=1e-9)


def test_covariates_are_taken_out_within_each_fold():
    features, y, z, groups = couples(2, 14, 60)
    x, expected = scale(features) / 60**0.5, np.empty(len(y))
    for train, test in LeaveOneGroupOut().split(x, groups=groups):
        net = x - LinearRegression().fit(z[train], x[train]).predict(z)
        expected[test] = Ridge(alpha=3, fit_intercept=False).fit(net[train], y[train]).predict(net[test])
    found = weigh(block(features), Outcome(y, groups, False), covariates=z, permutations=0)
    np.testing.assert_allclose(found.predictions - y.mean(), expected, atol=1e-9)
    assert found.score == pytest.approx(
        stats.pearsonr(expected, y - LinearRegression().fit(z, y).predict(z))[0]
    )


def test_another_classifier_gives_its_decision_function():
    features, score, _, groups = couples(3, 9, 4)
    y, model = np.sign(score), LogisticRegression(class_weight="balanced", tol=1e-10)
    expected = cross_val_predict(
        model, scale(features) / 2, y, groups=groups, cv=LeaveOneGroupOut(), method="decision_function"
    )
    found = weigh(block(features), Outcome(y, groups), permutations=0, classifier=model)
    np.testing.assert_allclose(found.predictions, expected, atol=1e-4)


@pytest.mark.parametrize("classify", [True, False])
def test_a_confound_passes_raw_and_keeps_the_level_once_adjusted(classify):
    raw, adjusted = [], []
    for seed in range(200):
        features, score, z, groups = couples(seed, 24, 20)
        y = score + z[:, 0]
        outcome = Outcome(np.sign(y) if classify else y, groups, classify)
        for found, covariates in (raw, None), (adjusted, z):
            found.append(weigh(block(features + z), outcome, covariates=covariates, permutations=59).p)
    assert np.mean(np.less(raw, 0.05)) > 0.6
    assert np.mean(np.less(adjusted, 0.05)) <= 0.08


def test_an_outcome_that_is_the_covariate_has_no_adjusted_finding():
    features, score, _, groups = couples(4, 12, 5)
    y = np.sign(score)
    found = weigh(block(features), Outcome(y, groups), covariates=20 + 5 * y[:, None], permutations=20)
    assert np.isnan([found.score, found.low, found.p]).all()


@pytest.mark.parametrize("seed", range(6))
def test_the_smallest_p_is_the_share_of_permutations_that_change_nothing(seed):
    rng = np.random.default_rng(seed)
    y, groups = rng.permutation([1.0, -1.0] * 4), np.array([0, 0, 1, 1, 2, 3, 4, 5])
    outcome = Outcome(y, groups)
    distinct = np.unique(outcome.permuted(5000, rng), axis=1)
    assert outcome.smallest_p() == pytest.approx(np.mean(abs(y @ distinct) == len(y)))


def test_ten_sessions_can_pass_one_test_but_not_twenty_four():
    outcome = Outcome(np.repeat([-1.0, 1.0], 5), np.arange(10))
    assert outcome.smallest_p() == pytest.approx(2 / 252)
    assert can_pass(outcome, 1, 1000) and not can_pass(outcome, 24, 1000)
    assert not can_pass(outcome, 1, 10, LogisticRegression())


def test_every_k_counts_alike_and_an_unused_cluster_is_not_blown_up():
    labels = [(k, cluster) for k in (2, 6) for cluster in range(k)]
    columns = pd.MultiIndex.from_tuples(labels, names=["k", "cluster"])
    shares = pd.DataFrame(np.random.default_rng(0).random((30, 8)), columns=columns)
    variances = Vectors.of_shares(shares).standardised()[0].var(axis=0)
    assert [variances[a:b].sum() for a, b in itertools.pairwise([0, 2, 8])] == pytest.approx([0.5, 0.5])
    shares[6, 0] *= 1e-9
    assert Vectors.of_shares(shares).standardised()[0][:, 2].var() < 1e-12
