"""The scikit-learn adapters."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import sm_robust as smr
from sm_robust.sklearn import RobustCovariance


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@parametrize_with_checks([smr.sklearn.RobustRegressor(), smr.sklearn.RobustCovariance()])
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
