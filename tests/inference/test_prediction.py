"""Predictions and their intervals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr


@pytest.fixture
def fit(frame):
    return smr.rlm("y ~ x + np.log(z) + g", frame).fit()


def test_prediction_reduces_to_that_of_least_squares(squares, frame):
    ols = squares[1].fit(cov_type="HC1", use_t=True)
    ours = squares[0].fit(cov_type="HC1", scale_est=float(np.sqrt(ols.scale)))
    for new in (None, frame.tail(3)):
        assert_allclose(
            ours.get_prediction(new).summary_frame(0.1), ols.get_prediction(new).summary_frame(0.1)
        )
    assert list(ours.get_prediction(frame.tail(2)).summary_frame().index) == ["row78", "row79"]


def test_prediction_keeps_its_digits_at_timestamps(frame):
    base, moved = (
        smr.rlm("y ~ x", frame.assign(x=frame.x + offset)).fit().get_prediction()
        for offset in (0, 1.7e9)
    )
    assert_allclose(moved.se_mean, base.se_mean, rtol=1e-5)


def test_predict(fit, frame):
    new = frame.iloc[[5, 6, 7]].astype({"g": "category"}).convert_dtypes()
    new.loc["row6", "x"] = pd.NA
    expected = fit.fittedvalues[new.index].mask(new.x.isna())
    pd.testing.assert_series_equal(fit.predict(new), expected)
    assert_allclose(fit.predict({"x": 0, "z": 1, "g": "a"}), fit.params.Intercept)
    assert_allclose(fit.predict(fit.model.exog, transform=False), fit.predict())
    with pytest.raises(ValueError, match="no rows of 'g' with the levels q"):
        fit.predict(new.assign(g="q"))


def test_a_row_is_matched_by_name(frame):
    fit = smr.RLM(frame.y, frame[["x", "z"]]).fit()
    row = pd.Series({"z": 3.0, "x": 1.0})
    assert_allclose(fit.predict(row), fit.params @ row)
