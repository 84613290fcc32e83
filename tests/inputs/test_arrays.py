"""Regressions on arrays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr


def test_arrays(frame):
    y, x = frame.y.to_numpy(copy=True), np.column_stack([np.ones(80), frame.x])
    expected = smr.RLM(y[1:], x[1:]).fit().params
    y[0] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*missing='drop'"):
        smr.RLM(y, x)
    assert_allclose(smr.RLM(y, x, missing="drop").fit().params, expected)
    assert_allclose(
        smr.RLM(np.ma.array(frame.y, mask=np.isnan(y)), x, missing="drop").fit().params, expected
    )
    with pytest.raises(ValueError, match="'g' must hold numbers"):
        smr.RLM(frame.y, frame[["x", "g"]])
    with pytest.raises(ValueError, match="not aligned"):
        smr.RLM(frame.y[::-1], frame[["x"]])
    with pytest.raises(ValueError, match="shapes"):
        smr.RLM(y[1:], x)
