"""Covariances depend on neither units, offsets, row order nor thread count."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.recipes import variables_data
from tests.support import case_data, each_estimator

tables = st.builds(
    lambda *args: variables_data(*args)[0],
    st.integers(30, 120),
    st.integers(2, 5),
    st.integers(0, 9999),
)


@each_estimator
@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("cov_units_1e-5", 1e-5),
        ("cov_units_1e-150", 1e-150),
        ("cov_units_1e150", 1e150),
        ("cov_outlier_1e300", 1),
    ],
)
def test_equals_its_plain_twin(estimator, name, unit):
    result, twin = (estimator(case_data(name, twin)) for twin in (False, True))
    assert_allclose(result.location / unit, twin.location, atol=1e-7)
    assert_allclose(result.covariance / unit / unit, twin.covariance, rtol=1e-6)
    assert_array_equal(result.outliers().index, twin.outliers().index)


@each_estimator
@given(tables, st.integers(-100, 100), st.floats(-1e5, 1e5))
def test_units_offsets_and_row_order(estimator, x, power, offset):
    units = np.append(np.ones(x.shape[1] - 1), 3 * 10.0**power)
    order = np.random.default_rng(0).permutation(len(x))
    base, other = estimator(x), estimator((x[order] + offset) * units)
    assert_allclose(other.distances, base.distances[order], rtol=1e-5)
    assert other.objective == pytest.approx(base.objective + 2 * np.log(units).sum(), abs=1e-6)


@each_estimator
def test_thread_count(estimator, monkeypatch):
    (x,), results = variables_data(140_000, 2), []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        results.append(estimator(x).covariance)
    assert_array_equal(*results)
