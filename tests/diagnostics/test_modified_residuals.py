"""Modified residuals."""

import numpy as np  # noqa: F401  The formula calls it.
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_robust as smr


@pytest.mark.parametrize("method", smr.methods.BY_NAME)
def test_fully_modified_residuals_are_those_of_least_squares(frame, method):
    formula = "y ~ x + np.log(z) + g"
    fit = smr.rlm(formula, frame, method=method, var_weights="w").fit()
    expected = smf.wls(formula, frame, weights=frame.w).fit().resid
    assert_allclose(fit.modified_resid(["g", "x", "np.log( z )"]), expected, atol=1e-9)
    with pytest.raises(ValueError, match=r"no term z\. Its terms are g, x"):
        fit.modified_resid("z")
