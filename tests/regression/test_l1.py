"""L1, regression quantiles and Boscovich's estimator."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import sm_robust as smr
from benchmarks.recipes import design
from sm_robust.methods import L1, Boscovich
from sm_robust.norms import HuberT, LeastSquares
from tests.support import CASES, ENGEL, by_r_name, case_data, fit_case, read_in_place

pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")

UNITS = {"y_units_1e5": 1e5, "y_units_1e-150": 1e-150, "y_units_1e150": 1e150}
NO_STORED_VALUE = ("inf_response", "outlier_x_1e300")


def highs(y, x, q, constrained=False, cost=None, ceiling=None):
    n, p = x.shape
    loss = np.concatenate([np.zeros(p), np.full(n, 2 * q), np.full(n, 2 - 2 * q)])
    rows, targets = np.hstack([x, np.eye(n), -np.eye(n)]), y
    if constrained:
        rows = np.vstack([rows, np.append(x.sum(axis=0), np.zeros(2 * n))])
        targets = np.append(y, y.sum())
    bounds = [(None, None)] * p + [(0, None)] * 2 * n
    if cost is None:
        return linprog(loss, A_eq=rows, b_eq=targets, bounds=bounds).fun
    return linprog(np.append(cost, np.zeros(2 * n)), [loss], [ceiling], rows, targets, bounds).fun


@st.composite
def degenerate_problems(draw):
    """Small integers, a factor, and duplicated rows."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, levels, top = draw(st.integers(7, 40)), draw(st.integers(1, 3)), draw(st.integers(2, 6))
    table = np.hstack(
        [np.eye(levels)[np.arange(n) % levels], rng.integers(0, top, (n, draw(st.integers(1, 3))))]
    )
    table = np.repeat(table, rng.integers(1, draw(st.integers(2, 4)), n), axis=0)
    return table[:, -1], table[:, :-1]


def test_the_shock_data_have_many_solutions():
    fit = smr.rlm("time ~ n_shocks", read_in_place("shock.csv"), method="l1").fit()
    assert (fit.objective, fit.unique) == (pytest.approx(23.4), False)
    assert "not unique" in str(fit.summary())


@pytest.mark.parametrize(
    "name", [n for n, c in CASES.items() if "L1" in c["reference"] and n not in NO_STORED_VALUE]
)
def test_stored_values(name):
    fit, stored = fit_case(name, "l1"), CASES[name]["reference"]["L1"]
    moved = case_data(name).y.max() - 1e3 if name.startswith("outlier_y") else 0
    assert fit.objective == pytest.approx(
        stored["sum_abs_resid"] * UNITS.get(name, 1) + moved,
        rel=1e-9,
        abs=1e-13 * UNITS.get(name, 1),
    )
    if fit.unique and name not in ("x_units_mixed", "timestamp_seconds"):
        ours = by_r_name(fit.params)[list(stored["coef"])] / UNITS.get(name, 1)
        assert_allclose(ours, list(stored["coef"].values()), rtol=1e-9, atol=1e-12)


@settings(max_examples=150)
@given(degenerate_problems(), st.sampled_from([0.5, 0.25, 0.9]))
def test_l1_equals_highs(problem, q):
    y, x = problem
    fit = smr.RLM(y, x, method=L1(q)).fit()
    least = highs(y, x, q)
    assert fit.converged
    assert fit.objective == pytest.approx(least, abs=1e-9)
    assert fit.objective == pytest.approx(2 * fit.resid @ (q - (fit.resid < 0)), abs=1e-9)
    if not fit.aliased:
        cost = np.sin(np.arange(1.0, x.shape[1] + 1))
        extent = -highs(y, x, q, cost=cost, ceiling=least + 1e-9) - highs(
            y, x, q, cost=-cost, ceiling=least + 1e-9
        )
        assert fit.unique == (extent < 1e-5)


@settings(max_examples=150)
@given(degenerate_problems())
def test_boscovich_equals_highs(problem):
    y, x = problem
    fit = smr.RLM(y, x, method="boscovich").fit()
    assert fit.converged
    assert (fit.objective, fit.resid.sum()) == pytest.approx(
        (highs(y, x, 0.5, constrained=True), 0), abs=1e-9
    )


@pytest.mark.parametrize("q", [0.01, 0.5, 0.8])
@pytest.mark.parametrize("rounded", [False, True])
def test_many_rows_meet_the_conditions_of_a_quantile(q, rounded):
    rng = np.random.default_rng(0)
    x = np.column_stack([design(80_000, 2, rng) ** 3, np.arange(80_000) < 3])
    y = x[:, 1] + rng.standard_cauchy(80_000)
    y, x = (y.round(), x.round()) if rounded else (y, x)
    fit = smr.RLM(y, x, method=L1(q)).fit()
    assert fit.converged
    for change in 1e-5 * rng.standard_normal((20, 3)):
        resid = fit.resid - x @ change
        assert 2 * resid @ (q - (resid < 0)) >= fit.objective * (1 - 1e-13)


def test_boscovich_with_weights_and_no_intercept(frame):
    fit = smr.rlm("y ~ 0 + x + z", frame, method="boscovich", var_weights="w").fit()
    root = np.sqrt(frame.w.to_numpy())
    assert fit.sresid.sum() == pytest.approx(0, abs=1e-10)
    assert fit.objective == pytest.approx(
        highs(fit.model.endog * root, fit.model.exog * root[:, None], 0.5, True)
    )


def test_the_general_form():
    huber = smr.rlm(*ENGEL, method=Boscovich(HuberT())).fit()
    scores = np.clip(huber.sresid, -1.345, 1.345) + huber.multiplier
    assert_allclose([huber.resid.sum(), *(scores @ huber.model.exog)], 0, atol=1e-6)
    squares = smr.rlm(*ENGEL, method=Boscovich(LeastSquares(), LeastSquares())).fit(cov_type="iid")
    ols = sm.OLS(huber.model.endog, huber.model.exog).fit()
    assert_allclose([*squares.params, *squares.bse], [*ols.params, *ols.bse], rtol=0.005)
    clipped = smr.rlm(*ENGEL, method=Boscovich(constraint=HuberT())).fit()
    assert np.clip(clipped.sresid, -1.345, 1.345).sum() == pytest.approx(0, abs=1e-9)


def test_what_belongs_to_other_methods_says_so(stars):
    fit = smr.rlm("light ~ temperature", stars).fit()
    with pytest.raises(ValueError, match="method='boscovich'"):
        fit.symmetry_test()
    with pytest.raises(AttributeError, match="belongs to Boscovich fits"):
        _ = fit.multiplier
