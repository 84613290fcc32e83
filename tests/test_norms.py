"""Compiled losses, tuning and the M-scale."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import sm_robust as smr
from sm_robust import norms
from sm_robust.linalg.select import select_pair
from sm_robust.norms.losses import COMPILED, loss_of, terms
from tests.test_m import Cauchy


@pytest.mark.parametrize("family", COMPILED)
def test_compiled_losses_equal_statsmodels(family):
    norm, u = family(), np.linspace(-10, 10, 777)
    rho, weights, slope = terms(loss_of(norm), u)
    assert_allclose(rho, norm.rho(u) - norm.rho(np.zeros(1)), atol=1e-12)
    assert_allclose(weights, norm.weights(u), atol=1e-12)
    assert_allclose(slope, norm.psi_deriv(u), atol=1e-12)


def test_published_constants():
    assert norms.tuned(norms.HuberT(), efficiency=0.95).t == pytest.approx(1.345, abs=1e-4)
    assert norms.tuned(norms.AndrewWave(), efficiency=0.95).a == pytest.approx(1.339, abs=1e-3)
    assert norms.tuned(norms.TukeyBiweight(), breakdown=0.25).c == pytest.approx(2.937, abs=1e-3)
    assert norms.efficiency(norms.TukeyBiweight(1.54764)) == pytest.approx(0.287, abs=1e-3)


@given(
    st.floats(0.7, 0.99),
    st.sampled_from([*(family() for family in COMPILED), norms.RamsayE(), Cauchy()]),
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
