"""The M-scale."""

import numpy as np
import pytest

import sm_robust as smr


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


def test_m_scale_by_column():
    table = np.random.default_rng(0).normal(size=(30, 2))
    assert smr.scale.m_scale(table).tolist() == [smr.scale.m_scale(x) for x in table.T]
