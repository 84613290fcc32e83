"""The outliers of a regression, and their kinds."""

import numpy as np
import statsmodels.api as sm

import sm_robust as smr
from tests.support import each_method

FORMULA = "y ~ x + z + g"


def test_the_kinds_of_outlier_in_hbk():
    table = smr.rlm("y ~ x1 + x2 + x3", smr.datasets.load("hbk")).fit().outliers(good_leverage=True)
    assert table.kind.to_dict() == dict.fromkeys(range(1, 11), "bad leverage") | dict.fromkeys(
        range(11, 15), "good leverage"
    )


@each_method
def test_outliers_with_factors(frame, method):
    table = smr.rlm(FORMULA, frame, method=method).fit().outliers()
    assert list(table.index) == list(frame.index[:5])
    assert list(table) == ["resid", "weight", "leverage", "pvalue", "kind"]
    assert (table.kind == "vertical outlier").sum() >= 4


def test_outliers_of_arrays_are_at_the_users_positions(stars):
    y = stars.light.to_numpy(copy=True)
    y[0] = np.nan
    fit = smr.RLM(y, sm.add_constant(stars.temperature.to_numpy()), missing="drop").fit()
    assert list(fit.outliers().index) == [10, 19, 29, 33]
