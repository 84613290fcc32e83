"""A fit beside least squares, the null model and smaller models."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_robust as smr
from tests.support import each_method

FORMULA = "y ~ x + z + g"


@each_method
def test_beside_least_squares(stars, method):
    comparison = smr.rlm("light ~ temperature", stars, method=method).fit().compare_ls()
    ols = smf.ols("light ~ temperature", stars).fit()
    squares = smr.rlm("light ~ temperature", stars, M=smr.norms.LeastSquares()).fit(cov_type="HC4")
    assert_allclose(comparison.table["LS"], ols.params)
    assert_allclose(comparison.table["LS std err"], squares.bse)
    if method in ("lms", "mallows", "schweppe"):
        assert "There is no test" in str(comparison)
    else:
        # These four have a rising line, and least squares a falling one.
        assert (comparison.test.pvalue < 0.01) == (method in ("mm", "s", "lts", "boscovich"))


@pytest.mark.parametrize("kind", ["HC0", "HC3"])
def test_least_squares_has_the_same_kind_of_errors(stars, kind):
    comparison = smr.rlm("light ~ temperature", stars).fit(cov_type=kind).compare_ls()
    ols = smf.ols("light ~ temperature", stars).fit(cov_type=kind)
    assert_allclose(comparison.table[["LS", "LS std err"]], np.column_stack([ols.params, ols.bse]))


def test_rsquared_reduces_to_that_of_least_squares(squares, frame):
    ours, ols = (model.fit() for model in squares)
    assert (ours.rsquared, ours.rsquared_adj) == pytest.approx((ols.rsquared, ols.rsquared_adj))
    median = smr.quantreg(FORMULA, frame).fit()
    assert median.prsquared == pytest.approx(
        1 - median.objective / (frame.y - frame.y.median()).abs().sum()
    )


@pytest.mark.parametrize("method", ["mm", "m", "l1"])
def test_dropping_terms(frame, method):
    fit = smr.rlm("y ~ x * w + z + g", frame, method=method).fit()
    table, smaller = fit.drop1(), smr.rlm("y ~ x + w + z + g", frame, method=method).fit()
    assert table.df.to_dict() == {"<none>": 0, "g": 3, "x:w": 1, "z": 1}
    assert table.pvalue["z"] < 1e-6 < 0.05 < table.pvalue["x:w"]
    assert table.deviance["x:w"] == pytest.approx(fit.compare_deviance(smaller).statistic)
    assert table.rfpe["x:w"] == pytest.approx(smaller.rfpe(fit.scale))
    assert table.rfpe.idxmin() == "x:w"
