"""What works on statsmodels' results works on ours."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.robust.robust_linear_model import RLM, RLMResults, RLMResultsWrapper

import sm_robust as smr


@pytest.fixture
def fit(frame):
    return smr.rlm("y ~ x + np.log(z) + g", frame).fit()


def test_types(fit):
    assert type(fit) is RLMResultsWrapper
    assert isinstance(fit._results, RLMResults)
    assert isinstance(fit.model, RLM)


def test_frames_give_labels_and_arrays_give_arrays(fit, frame):
    plain = smr.RLM(fit.model.endog, fit.model.exog).fit()
    for name in (
        "resid",
        "sresid",
        "weights",
        "fittedvalues",
        "params",
        "bse",
        "tvalues",
        "pvalues",
    ):
        index = frame.index if len(getattr(plain, name)) == 80 else fit.model.exog_names
        assert list(getattr(fit, name).index) == list(index)
        assert type(getattr(plain, name)) is np.ndarray
        assert_allclose(getattr(plain, name), getattr(fit, name))
    assert plain.model.exog_names == ["const", "x1", "x2", "x3", "x4", "x5"]


def test_a_second_fit_leaves_the_first_alone(frame):
    model = smr.rlm("y ~ x", frame, method="m")
    first = model.fit()
    model.fit(scale_est=50.0, cov="H2")
    assert first.weights.min() < 0.5
    assert "HC4" in str(first.summary())
