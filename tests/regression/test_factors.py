"""Factors with rare, spoilt or many levels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from benchmarks.recipes import leverage_data, panel_data
from sm_robust.exceptions import UndeterminedLevelWarning
from tests.support import METHODS, RESISTANT, case_data, fit_case


@pytest.mark.parametrize("method", RESISTANT)
def test_one_row_levels_are_fitted_exactly(method):
    fit, data = fit_case("factor_rare_levels", method), case_data("factor_rare_levels")
    assert fit.params.x1 == pytest.approx(2, abs=0.1)
    assert_allclose(fit.resid[data.groupby("g").y.transform("size") == 1], 0, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_a_level_of_outliers_is_named(method):
    with pytest.warns(UndeterminedLevelWarning, match=r"g\[T.e\]"):
        fit = fit_case("factor_level_all_outliers", method)
    assert fit.params.x1 == pytest.approx(1.91, abs=0.15)
    assert "g[T.e] (" in str(fit.summary())


def test_a_panel_with_200_firms():
    fit = smr.rlm("y ~ x1 + x2 + firm", panel_data(200, 10)).fit()
    assert_allclose(fit.params[["x1", "x2"]], 1, atol=0.08)


@pytest.mark.parametrize("n", [3000, 80_000])
def test_rare_levels_in_many_rows(n):
    y, x = leverage_data(n, 3)
    level = np.zeros(n, dtype=int)
    level[np.flatnonzero(x[:, 1] < 2)[-9:]] = [1, 2, 2, 2, 3, 3, 3, 3, 3]
    fit = smr.RLM(y + 100 * level, np.hstack([x, np.eye(4)[level, 1:]])).fit()
    assert_allclose(fit.params, [1, 1, 1, 100, 200, 300], atol=3)
    assert (fit.weights[level > 0] > 0).all()


@pytest.mark.parametrize("method", ["lts", "lms", "mallows", "schweppe"])
@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.UndeterminedLevelWarning")
def test_a_panel(method):
    assert smr.rlm(
        "y ~ x1 + x2 + firm", panel_data(30, 10), method=method
    ).fit().params.x2 == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize("level", ["a", "z"], ids=["the baseline", "another"])
def test_a_level_of_three_scattered_rows_does_not_follow_its_gross_one(level):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=200), "g": rng.choice(["m", "n"], 200)})
    data = data.assign(h=rng.choice(["u", "v"], 200), y=data.x + rng.normal(size=200))
    data.loc[:2, "g"], data.loc[:2, "y"] = level, np.add(data.x[:3], [0.0, 2.5, 1e4])
    for seed in range(8):
        resid = smr.rlm("y ~ x + g + h", data).fit(rng=seed).resid
        assert resid[2] > 9990
