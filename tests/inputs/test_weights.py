"""Variance and frequency weights."""

import pickle

import numpy as np
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import sm_robust as smr
from tests.support import each_method, params_of

FORMULA = "y ~ x + z + g"


@each_method
def test_frequency_weights_repeat_the_rows(frame, method):
    counts = np.arange(80) % 3
    weighted = smr.rlm(FORMULA, frame, method=method, freq_weights=counts, var_weights="w").fit()
    repeated = smr.rlm(
        FORMULA, frame.loc[frame.index.repeat(counts)], method=method, var_weights="w"
    ).fit()
    for name in ("params", "bse", "scale", "nobs", "rsquared_adj"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), err_msg=name)
    assert_frame_equal(
        weighted.outliers(),
        repeated.outliers()
        .drop(columns="position")
        .loc[lambda t: ~t.index.duplicated(keep="last")],
    )
    assert list(weighted.modified_resid().index) == list(frame.index[counts > 0])
    assert_frame_equal(pickle.loads(pickle.dumps(weighted)).outliers(), weighted.outliers())


def test_weights_follow_their_rows(frame):
    frame.loc["row3", "x"] = np.nan
    expected = params_of(frame.dropna(), var_weights=frame.dropna().w.to_numpy())
    for weights in ("w", frame.w[::-1], frame.w.to_numpy()):
        assert_series_equal(params_of(frame, var_weights=weights), expected)


def test_weights_rescale_the_rows(frame):
    x, root = np.column_stack([np.ones(80), frame.x]), np.sqrt(frame.w.to_numpy())
    weighted = smr.RLM(frame.y, x, var_weights=frame.w).fit()
    scaled = smr.RLM(frame.y * root, x * root[:, None]).fit()
    for name in ("params", "bse", "scale", "sresid", "normalized_cov_params"):
        assert_allclose(getattr(weighted, name), getattr(scaled, name), rtol=1e-6)
    assert_allclose(weighted.resid, frame.y - weighted.fittedvalues)
