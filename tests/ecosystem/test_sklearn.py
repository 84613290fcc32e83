"""The scikit-learn adapters."""

import numpy as np
import pytest
from sklearn.covariance import EllipticEnvelope
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import sm_robust as smr
from sm_robust.sklearn import RobustCovariance, RobustRegressor


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@parametrize_with_checks(
    [RobustRegressor(), RobustCovariance(), RobustCovariance("mrcd"), smr.sklearn.RobustPCA()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_sklearn_distances_in_mixed_units():
    table = np.random.default_rng(0).normal(size=(200, 2)) * [1e8, 0.1]
    estimator = RobustCovariance().fit(table)
    np.testing.assert_allclose(estimator.mahalanobis(table), estimator.dist_)


def test_sklearn_distances_are_squared_mahalanobis_distances():
    table = np.random.default_rng(0).normal(size=(200, 2)) @ [[1, 2], [0, 1]]
    estimator = RobustCovariance().fit(table)
    gaps = table - estimator.location_
    expected = np.einsum("ij,jk,ik->i", gaps, np.linalg.inv(estimator.covariance_), gaps)
    np.testing.assert_allclose(estimator.dist_, expected)


def test_it_stands_in_for_the_elliptic_envelope():
    x = np.random.default_rng(0).normal(size=(500, 3))
    x[:50] += 6
    ours, theirs = RobustCovariance("mcd").fit(x), EllipticEnvelope(random_state=0).fit(x)
    np.testing.assert_array_equal(ours.predict(x), theirs.predict(x))
    assert (ours.support_ == theirs.support_).mean() > 0.97
    assert ours.raw_support_.sum() == theirs.raw_support_.sum()
    np.testing.assert_allclose(ours.location_, x[ours.support_].mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(ours.decision_function(x), -ours.dist_ - ours.offset_)


def test_a_grid_search_reaches_the_methods_options():
    stars = smr.datasets.load("stars")
    regressor = RobustRegressor(random_state=np.random.RandomState(0))
    grid = {"method__efficiency": [0.85], "fit_intercept": np.array([True])}
    search = GridSearchCV(regressor, grid, cv=2, error_score="raise")
    best = search.fit(stars[["temperature"]], stars["light"]).best_estimator_
    assert best.coef_.round(2).tolist() == [2.74]
    assert best.get_params()["method__efficiency"] == 0.85
