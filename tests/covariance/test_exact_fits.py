"""Rows on a hyperplane, and rows that only seem to be."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sm_robust as smr
from sm_robust.exceptions import ExactFitWarning
from sm_robust.sklearn import RobustCovariance
from tests.support import case_data, each_estimator, rating_table


def assert_on_plane(estimator, name, count, plane):
    with pytest.warns(ExactFitWarning, match=f"{count} of 80 rows"):
        result = estimator(case_data(name))
    assert (result.exact_fit, result.objective, result.support.sum()) == (True, -np.inf, count)
    assert_allclose(result.hyperplane, plane, atol=1e-9)
    assert_allclose(result.covariance @ plane[:3], 0, atol=1e-9)
    assert set(result.outliers().index) == set(range(8))
    assert "Exact fit" in str(result.summary())


@each_estimator
def test_a_hyperplane_of_all_rows(estimator):
    assert_on_plane(estimator, "cov_hyperplane_all", 80, np.array([2, -1, -1, 1]) / 6**0.5)


@each_estimator
def test_a_binary_column_is_a_hyperplane_to_all_but_the_hybrid(estimator):
    if estimator is smr.covariance.hybrid:
        assert set(estimator(case_data("cov_binary_column")).outliers().index) == set(range(8))
    else:
        assert_on_plane(estimator, "cov_binary_column", 64, [0, 0, 1, 0])


@each_estimator
@pytest.mark.parametrize("n", [60, 5000])
def test_a_slanted_hyperplane_of_a_bare_majority(estimator, n):
    x = np.random.default_rng(0).standard_normal((n, 3))
    x[: n * 3 // 5, 2] = 5 + x[: n * 3 // 5, :2] @ [1, 2]
    with pytest.warns(ExactFitWarning):
        assert estimator(x).support.sum() == n * 3 // 5


@each_estimator
def test_most_rows_equal(estimator):
    x = np.random.default_rng(0).standard_normal((30, 2))
    x[:20] = [1, 2]
    x[29] = 99
    if estimator is smr.covariance.hybrid:
        result = estimator(x)
    else:
        with pytest.warns(ExactFitWarning, match="hybrid allows for tied columns"):
            result = estimator(x)
        assert_allclose(result.location, [1, 2])
    assert_array_equal(result.outliers().index, [29])


@pytest.mark.parametrize("seed", [26, 46, 59])
def test_ratings_are_no_exact_fit(seed):
    assert not smr.covariance.mcd(rating_table(seed)).exact_fit
    result = smr.covariance.hybrid(rating_table(seed))
    assert result.converged
    assert result.outliers().empty


def test_an_exact_fit_holds_most_rows():
    with pytest.warns(smr.exceptions.ExactFitWarning):
        assert smr.covariance.mcd(rating_table(53)).support.sum() > 100


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ExactFitWarning")
@pytest.mark.parametrize("seed", [8, 41])
@pytest.mark.parametrize("name", ["s", "mm"])
def test_binary_columns_are_an_exact_fit(name, seed):
    table = np.random.default_rng(seed).integers(0, 2, (40, 4))
    assert getattr(smr.covariance, name)(table).exact_fit


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ExactFitWarning")
def test_options_hold_within_a_hyperplane():
    table = np.random.default_rng(0).normal(size=(60, 3))
    table[:50, 2] = table[:50, 0]
    result = smr.covariance.mcd(table, reweight=False)
    assert_allclose(result.covariance, result.raw_covariance)
    adapter = RobustCovariance().fit(table)
    assert_allclose(adapter.mahalanobis(table), adapter.dist_)
    assert np.isnan(smr.RLM(table[:, 2], table[:, :2], method="lms").fit().bse).all()


def test_gross_rows_do_not_make_an_ellipsoid_look_flat():
    table = np.array([
        6962204.932797909, 2.3357568346163813, 6971566.922777865, 0.14168833155473476,
        6980019.83800134, -1.8405065393797713, 9467.464034343644, -1.0421237483281227,
        9391.602511500725, -1.0252838541886418, -4308.537766086749, 2.187219229723053,
        3882.0866403437426, 0.2668362852295158, 12075.191609933248, -1.6542332194912845,
        11966.839780477492, -1.6290378850036351, 52.38464863345362, 1.164034817451883,
        1331.979255771674, 0.8646408127681083, -524.8443292905057, 1.2997288875289046,
    ]).reshape(-1, 2)  # fmt: skip
    assert smr.covariance.mve(table).objective == pytest.approx(2 * np.log(2.187877), abs=1e-3)
