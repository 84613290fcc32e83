"""Columns that are collinear, or nearly so."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from sm_robust.exceptions import AliasedColumnsWarning, ExactFitWarning, UndeterminedLevelWarning
from tests.support import METHODS, fit_case, with_factor


@pytest.mark.parametrize("method", METHODS)
def test_collinear(method):
    with pytest.warns(AliasedColumnsWarning, match="x3"):
        fit = fit_case("collinear", method)
    twin = fit_case("collinear", method, twin=True)
    assert (fit.aliased, fit.df_resid) == (["x3"], 57)
    assert_allclose(fit.fittedvalues, twin.fittedvalues, rtol=1e-7)
    assert_allclose(fit.bse[:3], twin.bse, rtol=1e-6)


@pytest.mark.parametrize("method", ["mm", "s", "lts"])
def test_columns_that_differ_in_five_rows_of_many(method):
    data = with_factor(30_000, 0)
    data["u"] = data.x + 3 * (data.index < 5)
    data.loc[:4, "y"] += 15
    fit = smr.rlm("y ~ x + z + u", data, method=method).fit()
    assert fit.params["u"] == pytest.approx(5, abs=0.7)
    assert fit.bse["u"] > 0.05


def test_a_coefficient_whose_rows_are_all_rejected():
    data = with_factor(60, 0)
    data["u"] = data.x + np.append([1, 1.2], np.zeros(58))
    data.loc[:1, "y"] += [30, -30]
    with pytest.warns(UndeterminedLevelWarning, match="bears on u"):
        fit = smr.rlm("y ~ x + u", data, M=smr.norms.TukeyBiweight()).fit()
    assert fit.bse["u"] > 0.5


def test_a_total_in_single_precision():
    data = with_factor(80, 0).eval("t = x + z").astype(dict.fromkeys("xzt", "float32"))
    for method in ("mm", "mallows"):
        with pytest.warns(AliasedColumnsWarning):
            assert smr.rlm("y ~ x + z + t", data, method=method).fit().aliased == ["t"]
    for name in ("hybrid", "mcd", "mve", "s", "mm"):
        with pytest.warns(ExactFitWarning):
            assert getattr(smr.covariance, name)(data[["x", "z", "t"]]).support.all()
