"""Tuning a norm to an efficiency or a breakdown point."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sm_robust import norms
from tests.support import Cauchy


@pytest.mark.parametrize(
    "norm", [norms.LQQ(), norms.Optimal(), norms.AMT(), norms.Hampel(), norms.RamsayE()]
)
def test_a_bounded_norm_reaches_any_breakdown_point(norm):
    assert norms.breakdown(norms.tuned(norm, breakdown=0.3)) == pytest.approx(0.3, abs=1e-5)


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
            norms.TukeyBiweight(),
            norms.HuberT(),
            norms.Hampel(),
            norms.AndrewWave(),
            norms.TrimmedMean(),
            norms.AMT(),
            norms.LQQ(),
            norms.Optimal(),
            norms.RamsayE(),
            Cauchy(),
        ]
    ),
)
def test_any_norm_reaches_any_efficiency(goal, norm):
    assert norms.efficiency(norms.tuned(norm, efficiency=goal)) == pytest.approx(goal, abs=2e-4)
