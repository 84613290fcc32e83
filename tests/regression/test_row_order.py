"""Searches on many real rows end at one fit in any order."""

import numpy as np
import pytest

import sm_robust as smr
from benchmarks.real_speed import design
from benchmarks.recipes import leverage_data
from sm_robust.search import budgets

pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")


@pytest.mark.parametrize("name", ["mathpnl", "jtrain3"])
@pytest.mark.parametrize("method", ["mm", "s", "lts", "lms"])
def test_the_order_of_many_rows_changes_nothing(name, method):
    y, x = design(name)
    options = {} if method == "lms" else {"cov_type": "HC0"}
    first, second = (smr.RLM(y[::k], x[::k], method=method).fit(**options) for k in (1, -1))
    np.testing.assert_allclose(second.params, first.params, rtol=1e-6, atol=1e-7 * first.scale)


@pytest.mark.parametrize("fit", [smr.covariance.mcd, smr.covariance.hybrid, smr.covariance.s])
def test_nor_does_it_change_a_covariance(fit):
    x = design("mathpnl")[1][:, -3:]
    np.testing.assert_allclose(fit(x[::-1]).covariance, fit(x).covariance, rtol=1e-7)


def test_lts_finds_the_better_of_two_distant_minima_from_any_seed():
    model = smr.RLM(*design("airfare"), method="lts")
    objectives = [model.fit(rng=seed, cov_type="HC0").objective for seed in range(10)]
    assert max(objectives) < 1.002 * min(objectives)


def test_a_strip_fitted_by_its_edge_is_that_of_all_rows(monkeypatch):
    model = smr.RLM(*leverage_data(budgets.EDGE_FITS_FROM + 1, 3), method="lms")
    by_edge = model.fit().objective
    monkeypatch.setattr(budgets, "EDGE_FITS_FROM", np.inf)
    assert by_edge == pytest.approx(model.fit().objective, rel=1e-9)
