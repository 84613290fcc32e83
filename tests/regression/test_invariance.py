"""Results depend on neither units, offsets, row order nor thread count."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sm_robust as smr
from benchmarks.recipes import leverage_data

pytestmark = [
    pytest.mark.parametrize("method", smr.methods.BY_NAME),
    # The data have bad leverage points, which some methods follow.
    pytest.mark.filterwarnings("ignore::sm_robust.exceptions.FarRowsWarning"),
]

problems = st.builds(leverage_data, st.integers(30, 90), st.integers(2, 5), st.integers(0, 10_000))
powers = st.integers(-100, 100).map(lambda k: 1.7 * 10.0**k)


def fit(y, x, method, **options):
    return smr.RLM(y, x, method=method, **options).fit()


@given(problems, powers, powers)
def test_units(method, problem, y_unit, x_unit):
    y, x = problem
    units = np.ones(x.shape[1])
    units[-1] = x_unit
    base, other = fit(y, x, method), fit(y * y_unit, x * units, method)
    assert_allclose(other.params * units / y_unit, base.params, rtol=1e-6, atol=1e-8)
    assert_allclose(other.bse * units / y_unit, base.bse, rtol=1e-6)
    assert_allclose(other.weights, base.weights, atol=1e-6)


@given(problems, st.floats(-1e7, 1e7), st.floats(-1e6, 1e6))
def test_offsets(method, problem, y_offset, x_offset):
    y, x = problem
    shifted = x + x_offset * (np.arange(x.shape[1]) == 1)
    base, other = fit(y, x, method), fit(y + y_offset, shifted, method)
    assert_allclose(other.params[1:], base.params[1:], atol=1e-6)
    assert_allclose(other.bse[1:], base.bse[1:], rtol=1e-5)


@given(problems, st.floats(-1e4, 1e4))
def test_adding_a_plane_to_y(method, problem, size):
    y, x = problem
    assert_allclose(
        fit(y + size * x.sum(axis=1), x, method).params - size, fit(y, x, method).params, atol=1e-6
    )


@given(st.builds(leverage_data, st.integers(40, 300), st.integers(2, 12), st.integers(0, 10_000)))
def test_row_order(method, problem):
    y, x = problem
    order = np.random.default_rng(0).permutation(len(y))
    base, other = fit(y, x, method), fit(y[order], x[order], method)
    assert_allclose(other.params, base.params, atol=1e-7)
    assert_allclose(other.weights, base.weights[order], atol=1e-6)


@given(problems)
def test_variance_weights_have_no_unit(method, problem):
    y, x = problem
    weights = np.linspace(0.5, 3, len(y))
    base, other = (fit(y, x, method, var_weights=weights * unit) for unit in (1, 1e10))
    assert_allclose(other.params, base.params, atol=1e-7)
    assert_allclose(other.bse, base.bse, rtol=1e-6)
    assert other.scale == pytest.approx(base.scale * 1e5)


def test_thread_count(method, monkeypatch):
    y, x = leverage_data(140_000, 3)
    fits = []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        fits.append(fit(y, x, method))
    assert_array_equal(fits[0].params, fits[1].params)
    assert_array_equal(fits[0].bse, fits[1].bse)


def test_memory_layouts(method):
    y, x = leverage_data(60, 3)
    frozen = x.copy()
    frozen.flags.writeable = False
    expected = fit(y, x, method).params
    for layout in (np.asfortranarray(x), np.repeat(x, 2, axis=1)[:, ::2], frozen, x.tolist()):
        assert_array_equal(fit(np.repeat(y, 2)[::2], layout, method).params, expected)
