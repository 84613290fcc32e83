"""The norms and their compiled losses."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid

import sm_robust as smr
from sm_robust import norms
from sm_robust.norms.losses import loss_of, terms
from tests.support import EVERY_NORM, OUR_NORMS

each_norm = pytest.mark.parametrize("norm", EVERY_NORM, ids=lambda norm: type(norm).__name__)


@pytest.mark.parametrize(
    "family", [norms.TukeyBiweight, norms.HuberT, norms.Hampel, norms.AndrewWave, norms.TrimmedMean]
)
def test_compiled_losses_equal_statsmodels(family):
    norm, u = family(), np.linspace(-10, 10, 777)
    rho, weights, slope = terms(loss_of(norm), u)
    assert_allclose(rho, norm.rho(u) - norm.rho(np.zeros(1)), atol=1e-12)
    assert_allclose(weights, norm.weights(u), atol=1e-12)
    assert_allclose(slope, norm.psi_deriv(u), atol=1e-12)


def lqq_psi(u, b, c, s):
    a, size = (2 * c + 2 * b - b * s) / (s - 1), np.abs(u)
    past = size - b - c
    pieces = [
        size,
        size - s / (2 * b) * (size - c) ** 2,
        c + b - b * s / 2 + (s - 1) / a * (past**2 / 2 - a * past),
    ]
    return np.sign(u) * np.select([size <= c, past <= 0, past <= a], pieces)


def optimal_psi(u, c):
    t = u / c
    falling = c * (-1.944 * t + 1.728 * t**3 - 0.312 * t**5 + 0.016 * t**7)
    return np.select([np.abs(t) <= 2, np.abs(t) <= 3], [u, falling])


@pytest.mark.parametrize(
    ("norm", "psi"),
    [
        (norms.AMT(1.3), lambda u: 1.3 * np.sin(u / 1.3) * (np.abs(u) <= 1.3 * np.pi)),
        (norms.OutHuber(1.25, 0.3), lambda u: u - 0.3 * np.clip(u, -1.25, 1.25)),
        (norms.Asymmetric(0.8, 1.5), lambda u: np.clip(u, -0.6, 2.4)),
        (norms.LQQ(1.4, 0.9, 1.6), lambda u: lqq_psi(u, 1.4, 0.9, 1.6)),
        (norms.Optimal(1.1), lambda u: optimal_psi(u, 1.1)),
    ],
    ids=["AMT", "OutHuber", "Asymmetric", "LQQ", "Optimal"],
)
def test_our_norms_equal_their_definitions(norm, psi):
    u, step = np.linspace(-10, 10, 776), 1e-6
    assert_allclose(norm.psi(u), psi(u), atol=1e-12)
    assert_allclose(norm.weights(u), psi(u) / u, atol=1e-12)
    assert_allclose(norm.psi_deriv(u), (psi(u + step) - psi(u - step)) / (2 * step), atol=1e-7)
    for end in (-10, 10):
        u = np.linspace(0, end, 100_001)
        assert_allclose(norm.rho(u), cumulative_trapezoid(psi(u), u, initial=0), atol=1e-7)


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
