"""LMS, LTS, the GM-estimates and modified residuals."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import sm_robust as smr
from benchmarks import paper_studies, regression_quality
from benchmarks.recipes import leverage_data, panel_data
from sm_robust.methods import LMS, LTS, Mallows, Schweppe

GESELL = ("score ~ age", smr.datasets.load("gesell"))
SALINITY = ("salinity ~ lagged_salinity + trend + discharge", smr.datasets.load("salinity"))


@pytest.mark.parametrize(
    ("example", "method", "params"),
    [
        (GESELL, "lms", [118.92308, -1.46154]),
        (GESELL, "mallows", [101.90135, -0.47571]),
        (GESELL, "schweppe", [107.99071, -1.06758]),
        (SALINITY, "lms", [37.36712, 0.36183, -0.08625, -1.32665]),
        (SALINITY, "mallows", [28.43849, 0.61387, -0.22121, -1.02118]),
        (SALINITY, "schweppe", [21.76077, 0.69003, -0.15555, -0.76835]),
    ],
)
def test_the_papers_fits(example, method, params):
    assert_allclose(smr.rlm(*example, method=method).fit().params, params, atol=6e-6)


@pytest.mark.parametrize(
    ("example", "terms", "cases"),
    [
        (GESELL, ["age"], {19: 3.06, 18: -0.92}),
        (SALINITY, ["discharge", "lagged_salinity"], {16: 6.09, 5: -0.14}),
    ],
)
def test_the_papers_modified_residuals(example, terms, cases):
    resid = smr.rlm(*example, method="mallows").fit().modified_resid(standardized=True)
    assert resid.attrs["terms"] == terms
    assert_allclose(resid[list(cases)], list(cases.values()), atol=0.005)


@pytest.mark.parametrize("method", smr.methods.BY_NAME)
def test_fully_modified_residuals_are_those_of_least_squares(frame, method):
    formula = "y ~ x + np.log(z) + g"
    fit = smr.rlm(formula, frame, method=method, var_weights="w").fit()
    expected = smf.wls(formula, frame, weights=frame.w).fit().resid
    assert_allclose(fit.modified_resid(["g", "x", "np.log( z )"]), expected, atol=1e-9)
    with pytest.raises(ValueError, match=r"no term z\. Its terms are g, x"):
        fit.modified_resid("z")


def minimax(y, x):
    ones = np.ones((len(y), 1))
    cost = np.append(np.zeros(x.shape[1]), 1)
    return linprog(
        cost, np.block([[x, -ones], [-x, -ones]]), np.append(y, -y), bounds=(None, None)
    ).fun


@given(st.integers(0, 9999), st.booleans())
def test_small_fits_equal_enumeration(seed, tied):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(8), rng.permutation(8) // 2 if tied else rng.normal(size=8)])
    y = rng.standard_t(2, 8)
    subsets = [list(rows) for rows in itertools.combinations(range(8), 6)]
    lms, lts = (smr.RLM(y, x, method=method(h=6)).fit().objective for method in (LMS, LTS))
    assert lms == pytest.approx(min(minimax(y[rows], x[rows]) for rows in subsets) ** 2)
    assert lts == pytest.approx(min(np.linalg.lstsq(x[rows], y[rows])[1][0] for rows in subsets))


@pytest.mark.parametrize("n", [300, 20_000])
def test_objectives_are_those_of_the_residuals(n):
    y, x = leverage_data(n, 4)
    lms, lts = (
        smr.RLM(y, x, method=method).fit()
        for method in (LMS(h=0.75), LTS(h=n - 50, reweight=False))
    )
    assert lms.objective == pytest.approx(np.sort(lms.resid**2)[3 * n // 4])
    assert lts.objective == pytest.approx(np.sort(lts.resid**2)[: n - 50].sum())


@pytest.mark.parametrize("method", ["lts", "lms", "mallows", "schweppe"])
@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.UndeterminedLevelWarning")
def test_a_panel(method):
    assert smr.rlm(
        "y ~ x1 + x2 + firm", panel_data(30, 10), method=method
    ).fit().params.x2 == pytest.approx(1, abs=0.4)


def test_lms_invents_no_errors():
    fit = smr.rlm(*GESELL, method="lms").fit()
    for text in (str(fit.summary()), str(fit.summary2())):
        assert "no normal limit" in text
        assert "nan" not in text.lower()
    assert fit.bse.isna().all()
    with pytest.raises(ValueError, match="no standard errors"):
        fit.t_test("age = 0")


def test_leverage_weights_leave_out_what_would_be_flat(frame):
    x = frame[["x", "z"]]
    tied = x.assign(one=1, dummy=frame.g == "a", rare=(frame.g == "b") * frame.w, twice=2 * frame.x)
    assert_allclose(smr.leverage_weights(tied), smr.leverage_weights(x), rtol=1e-5)
    assert (smr.leverage_weights(tied[["one", "dummy"]]) == 1).all()


def test_own_leverage_weights_follow_their_rows(frame):
    frame.loc["row7", "x"] = np.nan
    v = smr.leverage_weights(frame[["x", "z"]], estimator="mcd")
    own, built_in = (
        smr.rlm("y ~ x + z", frame, method=Mallows(leverage=source)).fit()
        for source in (v[::-1], "mcd")
    )
    assert_allclose(own.params, built_in.params)
    pd.testing.assert_series_equal(own.leverage_weights, v, check_names=False)


@pytest.mark.parametrize("family", [Mallows, Schweppe])
def test_converged_gm_solves_its_equation(family):
    fit = smr.rlm(*SALINITY, method=family(steps=None, start="mm")).fit()
    v = fit.leverage_weights.to_numpy()
    u = fit.sresid.to_numpy() / (v if family is Schweppe else 1)
    assert_allclose(v * fit.model.M.psi(u) @ fit.model.exog, 0, atol=1e-7)


def test_the_plot_array():
    figure = smr.rlm(*SALINITY, method="mallows").fit().plot_residuals()
    assert len(figure.axes) == 15
    assert all("16" in {text.get_text() for text in ax.texts} for ax in figure.axes)
    pyplot.close(figure)


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("method", "low", "high"), [("m", 0, 0.06), ("mallows", 0.13, 0.29), ("schweppe", 0.18, 0.34)]
)
def test_the_papers_simulation(method, low, high):
    assert low <= paper_studies.misleading_share(method, 300) <= high


@pytest.mark.simulation
@pytest.mark.parametrize("n", [50, 200])
@pytest.mark.parametrize("method", ["lts", "mallows", "schweppe"])
def test_intervals_cover(method, n):
    assert 0.93 <= regression_quality.coverage("normal", n, 5, 400, method) <= 0.97
