"""The norms and their compiled losses."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sm_robust as smr
from sm_robust.norms.losses import COMPILED, loss_of, terms
from tests.support import EVERY_NORM, OUR_NORMS

each_norm = pytest.mark.parametrize("norm", EVERY_NORM, ids=lambda norm: type(norm).__name__)


@pytest.mark.parametrize("family", COMPILED)
def test_compiled_losses_equal_statsmodels(family):
    norm, u = family(), np.linspace(-10, 10, 777)
    rho, weights, slope = terms(loss_of(norm), u)
    assert_allclose(rho, norm.rho(u) - norm.rho(np.zeros(1)), atol=1e-12)
    assert_allclose(weights, norm.weights(u), atol=1e-12)
    assert_allclose(slope, norm.psi_deriv(u), atol=1e-12)


@each_norm
@given(st.floats(-12, 12), st.floats(-12, 12))
def test_each_function_is_the_derivative_of_the_last(norm, low, high):
    u = np.linspace(low, high, 20_001)
    middles, step = (u[1:] + u[:-1]) / 2, (high - low) / 20_000
    assert np.diff(norm.rho(u[[0, -1]])) == pytest.approx(norm.psi(middles).sum() * step, abs=1e-5)
    assert np.diff(norm.psi(u[[0, -1]])) == pytest.approx(
        norm.psi_deriv(middles).sum() * step, abs=3e-3
    )
    assert_allclose(norm.weights(u) * u, norm.psi(u), atol=1e-12)


@pytest.mark.parametrize(
    ("norm", "far_psi"), list(zip(OUR_NORMS, [0, np.inf, 1.6, 0, 0], strict=True))
)
def test_values_at_zero_and_infinity(norm, far_psi):
    assert (norm.rho(0.0), norm.psi(0.0), norm.weights(0.0)) == (0, 0, norm.psi_deriv(0.0))
    assert norm.psi(np.inf) == pytest.approx(far_psi)
    assert norm.rho(np.inf) == (norm.rho(100.0) if far_psi == 0 else np.inf)
    assert norm.weights(np.inf) == norm.psi_deriv(np.inf) == (far_psi == np.inf)
    assert np.isnan(norm.psi(np.nan))


@pytest.mark.parametrize("norm", OUR_NORMS, ids=repr)
def test_our_norms_work_in_stock_rlm(norm, stackloss):
    formula = "loss ~ air_flow + temperature"
    stock = smf.rlm(formula, stackloss, M=norm).fit(conv="coefs", tol=1e-12, maxiter=5000)
    ours = smr.rlm(formula, stackloss, M=norm).fit(cov="H1")
    assert_allclose([*ours.params, *ours.bse], [*stock.params, *stock.bse], rtol=1e-6)
