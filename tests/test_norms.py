"""Compiled losses, tuning and the M-scale."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import r_reference
import sm_robust as smr
from sm_robust import norms
from sm_robust.kernels.select import select_pair
from sm_robust.norms.losses import COMPILED, loss_of, terms
from tests.test_m import Cauchy


@pytest.mark.parametrize("family", COMPILED)
def test_compiled_losses_equal_statsmodels(family):
    norm, u = family(), np.linspace(-10, 10, 777)
    rho, weights, slope = terms(loss_of(norm), u)
    assert_allclose(rho, norm.rho(u) - norm.rho(np.zeros(1)), atol=1e-12)
    assert_allclose(weights, norm.weights(u), atol=1e-12)
    assert_allclose(slope, norm.psi_deriv(u), atol=1e-12)


OURS = [norms.AMT(), norms.OutHuber(), norms.Asymmetric(0.8, 1.0), norms.LQQ(), norms.Optimal()]
EVERY = [
    *OURS,
    norms.HuberT(),
    norms.TukeyBiweight(),
    norms.Hampel(),
    norms.tuned(Cauchy(), efficiency=0.9),
]
each_norm = pytest.mark.parametrize("norm", EVERY, ids=lambda norm: type(norm).__name__)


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


@pytest.mark.parametrize(("norm", "far_psi"), list(zip(OURS, [0, np.inf, 1.6, 0, 0], strict=True)))
def test_values_at_zero_and_infinity(norm, far_psi):
    assert (norm.rho(0.0), norm.psi(0.0), norm.weights(0.0)) == (0, 0, norm.psi_deriv(0.0))
    assert norm.psi(np.inf) == pytest.approx(far_psi)
    assert norm.rho(np.inf) == (norm.rho(100.0) if far_psi == 0 else np.inf)
    assert norm.weights(np.inf) == norm.psi_deriv(np.inf) == (far_psi == np.inf)
    assert np.isnan(norm.psi(np.nan))


@pytest.mark.parametrize("norm", OURS, ids=repr)
def test_our_norms_work_in_stock_rlm(norm, stackloss):
    formula = "loss ~ air_flow + temperature"
    stock = smf.rlm(formula, stackloss, M=norm).fit(conv="coefs", tol=1e-12, maxiter=5000)
    ours = smr.rlm(formula, stackloss, M=norm).fit(cov="H1")
    assert_allclose([*ours.params, *ours.bse], [*stock.params, *stock.bse], rtol=1e-6)


@pytest.mark.parametrize(
    "norm", [norms.LQQ(), norms.Optimal(), norms.AMT(), norms.Hampel(), norms.RamsayE()]
)
def test_a_bounded_norm_reaches_any_breakdown_point(norm):
    assert norms.breakdown(norms.tuned(norm, breakdown=0.3)) == pytest.approx(0.3, abs=1e-5)


@pytest.mark.r
@pytest.mark.parametrize("norm", EVERY[:-1], ids=repr)
def test_r_agrees(norm):
    report = r_reference.check(norm)
    assert report.ok, report


def test_published_constants():
    assert norms.tuned(norms.HuberT(), efficiency=0.95).t == pytest.approx(1.345, abs=1e-4)
    assert norms.tuned(norms.AndrewWave(), efficiency=0.95).a == pytest.approx(1.339, abs=1e-3)
    assert norms.tuned(norms.TukeyBiweight(), breakdown=0.25).c == pytest.approx(2.937, abs=1e-3)
    assert [norms.efficiency(norms.LQQ()), norms.efficiency(norms.Optimal())] == pytest.approx(
        [0.95, 0.95], abs=1e-4
    )
    assert norms.efficiency(norms.TukeyBiweight(1.54764)) == pytest.approx(0.287, abs=1e-3)


@given(
    st.floats(0.7, 0.99),
    st.sampled_from(
        [
            *(family() for family in COMPILED if family not in (norms.OutHuber, norms.Asymmetric)),
            norms.RamsayE(),
            Cauchy(),
        ]
    ),
)
def test_any_norm_reaches_any_efficiency(goal, norm):
    assert norms.efficiency(norms.tuned(norm, efficiency=goal)) == pytest.approx(goal, abs=2e-4)


def test_m_scale():
    x = np.random.default_rng(0).normal(0, 3, 100_000)
    assert smr.scale.m_scale(x) == pytest.approx(3, rel=0.01)
    assert smr.scale.m_scale(x * 1e-200) == pytest.approx(
        smr.scale.m_scale(x) * 1e-200, abs=0, rel=1e-9
    )
    assert smr.scale.m_scale([1, 2, 3, np.inf, 1e300]) == pytest.approx(
        smr.scale.m_scale([1, 2, 3, 1e3, 1e3])
    )
    assert smr.scale.m_scale([0, 0, 0, 1, 5]) == 0


@given(arrays(float, st.integers(1, 60), elements=st.integers(-4, 4).map(float) | st.floats(-9, 9)))
def test_selection(values):
    ordered = np.append(np.sort(values), np.inf)
    for k in range(len(values)):
        assert select_pair(values.copy(), k) == (ordered[k], ordered[k + 1])
