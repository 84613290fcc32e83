"""The covariance estimators: stored answers, consistency and options."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from sm_robust.covariance import mcd, mve, s
from tests.support import CASES, case_data, each_estimator


def test_mcd_has_the_stored_values():
    result = mcd(case_data("cov_control"))
    stored = CASES["cov_control"]["reference"]["covMcd_nsamp20000"]
    assert list(np.flatnonzero(result.support)) == stored["best_0based"]
    assert result.objective == pytest.approx(stored["logdet"])
    assert_allclose(result.location, stored["center"])
    assert_allclose(result.covariance, stored["cov"], rtol=1e-8)


@each_estimator
def test_planted_rows_are_the_outliers(estimator):
    result = estimator(case_data("cov_control"))
    assert set(result.distances.nlargest(8).index) == set(result.outliers().index) == set(range(8))


@each_estimator
@pytest.mark.parametrize("rows", [11, 8, 6])
def test_few_rows_give_a_positive_definite_estimate(estimator, rows):
    assert np.linalg.eigvalsh(estimator(case_data("cov_n11_p4").head(rows)).covariance).min() > 0


@each_estimator
@pytest.mark.parametrize("p", [1, 4])
def test_consistent_at_the_normal(estimator, p):
    result = estimator(np.random.default_rng(0).standard_normal((20_000, p)))
    assert_allclose(result.covariance, np.eye(p), atol=0.12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mcd(x.assign(site="a")), "'site' must hold numbers"),
        (lambda x: mcd(x.assign(trend=np.inf)), r"inf.*'trend'"),
        (lambda x: mcd(x.head(4)), "n = 4 for p = 3"),
        (lambda x: mcd(x, h=10), "from 15 to 28"),
        (lambda x: mcd(x, starts=0), "starts must be"),
        (lambda x: s(x, search="exact"), "search must be one of"),
        (lambda x: mve(x, ellipsoids="any"), "ellipsoids must be one of"),
        (lambda x: mcd(x).outliers(5), "alpha"),
        (lambda x: mcd(x).mahalanobis(x[["trend"]]), "lack the columns"),
    ],
)
def test_refusals(salinity, call, message):
    with pytest.raises(ValueError, match=message):
        call(salinity)


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ConvergenceWarning")
def test_rockes_weights_may_leave_too_few_rows():
    table = np.random.default_rng(13).normal(size=(6, 4))
    assert np.isfinite(smr.covariance.s(table, norm="rocke").objective)


@pytest.mark.parametrize("name", ["s", "mm", "hybrid"])
def test_nearly_equal_columns_converge(name):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(70, 1)) + 1e-4 * rng.normal(size=(70, 3))
    assert getattr(smr.covariance, name)(table).converged


def test_rockes_own_hybrid_iterates_from_the_mcd():
    x = smr.datasets.load("bushfire").to_numpy()
    from_rows = smr.covariance.s(x, start=np.flatnonzero(smr.covariance.mcd(x).support))
    np.testing.assert_array_equal(smr.covariance.s(x, start="mcd").covariance, from_rows.covariance)
