from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from hmstore.analyses.prediction import ridge
from hmstore.analyses.prediction.clusters import cluster_tests
from hmstore.analyses.prediction.nested import validate
from hmstore.analyses.prediction.outcome import Outcome, of_people
from hmstore.analyses.prediction.validation import wilson


def couples(seed, count, widths, effect=0.0):
    """Features with a style per group, and a score with an unrelated level per group."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), rng.integers(1, 5, count))

    def grouped(width):
        return 0.8 * rng.normal(size=(count, width))[groups] + 0.6 * rng.normal(size=(len(groups), width))

    score = grouped(1)
    return [grouped(width) + effect * score for width in widths], score[:, 0], groups


def classes(score, quantile=0.5):
    return np.where(score > np.quantile(score, quantile), 1.0, -1.0)


def refit(features, y, train, test, classify):
    """scikit-learn's ridge, with the training rows' mean label replaced by the offset of `ridge.fit`."""
    model = Ridge(alpha=1).fit(features[train], y[train])
    explained = np.cov(model.predict(features[train]), y[train])[0, 1] / np.var(y[train], ddof=1)
    return model.predict(features[test]) - y[train].mean() + y.mean() * (explained if classify else 1)


def test_equal_classes_are_predicted_as_by_a_scikit_learn_pipeline():
    (features,), score, _ = couples(1, 20, [12])
    even = slice(len(score) // 2 * 2)
    features, y = features[even], classes(score[even])
    pipeline = make_pipeline(StandardScaler(with_std=False), Ridge(alpha=1, fit_intercept=False))
    expected = cross_val_predict(pipeline, scale(features), y, cv=LeaveOneOut())
    np.testing.assert_allclose(validate([features], y).predictions, expected)


@pytest.mark.parametrize("classify", [True, False])
def test_both_levels_give_the_predictions_of_refitting(classify):
    candidates, score, _ = couples(2, 6, [3, 8, 40], effect=0.3)
    groups = np.arange(len(score))
    y = classes(score, 0.65) if classify else score + 5
    weights = np.where(y > 0, np.sum(y < 0), np.sum(y > 0))

    def merit(features, outer):
        total = 0
        for inner in set(groups) - {outer}:
            test = groups == inner
            predicted = refit(features, y, ~test & (groups != outer), test, classify)
            total += (
                weights[test] @ (predicted * y[test] > 0) if classify else -np.sum((predicted - y[test]) ** 2)
            )
        return total

    scaled = [scale(features) for features in candidates]
    choices = [np.argmax([merit(features, outer) for features in scaled]) for outer in groups]
    expected = np.concatenate(
        [refit(scaled[k], y, groups != g, groups == g, classify) for g, k in enumerate(choices)]
    )
    found = validate(candidates, y, classify=classify)
    np.testing.assert_allclose(found.predictions, expected, atol=1e-9)
    assert found.choice == np.bincount(choices).argmax()
    assert found.score == pytest.approx(
        balanced_accuracy_score(y > 0, expected > 0) if classify else stats.pearsonr(y, expected)[0]
    )


def test_the_boundary_lies_midway_between_unequal_classes():
    (features,), score, _ = couples(3, 30, [6], effect=1)
    y = classes(score, 0.8)
    weights, offset = ridge.fit(scale(features), y, classify=True)
    fitted = scale(features) @ weights + offset
    assert fitted[y > 0].mean() == pytest.approx(-fitted[y < 0].mean())


def test_a_scikit_learn_classifier_is_refitted_with_weighted_classes():
    (features,), score, _ = couples(4, 5, [5], effect=0.5)
    y, classifier = classes(score, 0.7), LogisticRegression(class_weight="balanced")
    expected = cross_val_predict(classifier, scale(features), y, cv=LeaveOneOut())
    found = validate([features], y, classifier=LogisticRegression())
    np.testing.assert_array_equal(found.predictions, expected)
    telling = np.c_[y, y]
    nested = validate([features, telling], y, classifier=LogisticRegression())
    assert (nested.choice, nested.score) == (1, pytest.approx(1))


@pytest.mark.parametrize(("count", "quantile"), [(100, 0.5), (30, 0.5), (70, 0.7)])
def test_with_no_effect_accuracy_is_chance_and_p_keeps_its_level(count, quantile):
    runs = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        candidates, score = [rng.normal(size=(count, width)) for width in (8, 20, 50)], rng.normal(size=count)
        runs.append(validate(candidates, classes(score, quantile), permutations=60, seed=seed))
    assert np.mean([run.score for run in runs]) == pytest.approx(0.5, abs=0.03)
    assert np.mean([run.p < 0.05 for run in runs]) <= 0.08
    assert np.mean([run.low <= 0.5 <= run.high for run in runs]) >= 0.9


def test_features_that_never_vary_score_exactly_chance():
    _, score, _ = couples(5, 20, [])
    found = validate([np.full((len(score), 4), 0.1)], classes(score, 0.6), permutations=20)
    assert (found.score, found.p) == (pytest.approx(0.5), 1)


def test_only_a_promising_cell_gets_more_permutations():
    for effect, tests, more in (3, 48, True), (0, 48, False):
        rng = np.random.default_rng(6)
        score = rng.normal(size=100)
        candidates = [rng.normal(size=(100, 4)) + effect * score[:, None]]
        found = validate(candidates, classes(score), permutations=100, tests=tests)
        assert (found.permutations > 100) == more == (found.p * tests < 0.02)


@given(seed=st.integers(0, 999))
def test_permutations_exchange_whole_groups_of_equal_size(seed):
    _, score, groups = couples(seed, 15, [])
    permuted = Outcome(score, groups, classify=False).permuted(5, np.random.default_rng(seed))

    def sets(values):
        return Counter(frozenset(values[groups == group]) for group in range(15))

    assert all(sets(column) == sets(score) and (column != score).any() for column in permuted.T)


@pytest.mark.parametrize("level", [["group"], ["group", "spouse"], ["session", "spouse"]])
def test_a_value_is_permuted_at_the_level_that_it_belongs_to(level):
    rows = [(f"s{g}{s}", spouse, f"g{g}") for g in range(8) for s in range(1 + g % 3) for spouse in "ab"]
    people = pd.DataFrame(rows, columns=["session", "spouse", "group"])
    flipped = people.groupby(level[0]).ngroup() + (people["spouse"] == "b") * (len(level) - 1)
    people = people.assign(side=1.0 - 2 * (flipped % 2)).set_index(["session", "spouse"])
    outcome, index = of_people(people, by_session=False)
    permuted = pd.DataFrame(outcome.permuted(20, np.random.default_rng(0)), index).join(people["group"])
    assert (permuted.groupby(level)[list(range(20))].nunique() == 1).all(axis=None)
    assert (permuted.groupby("session")[list(range(20))].nunique() == len(level)).all(axis=None)
    assert len(permuted.T.drop_duplicates()) > 10


def test_the_cluster_anova_is_scipys():
    (shares,), score, groups = couples(7, 30, [5], effect=0.4)
    y = classes(score)
    tests = cluster_tests(pd.DataFrame(shares), Outcome(y, groups), ("bottom", "top"), seed=0)
    np.testing.assert_allclose(tests[["F", "p_paper"]].T, stats.f_oneway(shares[y > 0], shares[y < 0]))


def test_wilsons_interval_is_scipys():
    assert wilson(70 / 112, 112) == pytest.approx(stats.binomtest(70, 112).proportion_ci(method="wilson"))
