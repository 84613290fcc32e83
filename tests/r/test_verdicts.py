"""A verdict says what R did, and no wrong figure gets past it."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import r_reference
import sm_robust as smr
from r_reference import AGREES, CONFIRMED, DIFFERS, check, session
from sm_robust.covariance import CovarianceResults
from sm_robust.diagnostics import Influence

pytestmark = pytest.mark.r

FORMULA = "y ~ x + z + g"


def in_r(code):
    session.define(f"probe <- function() list(value = {code})")
    return session.call("probe")["value"]


@pytest.fixture
def workspace():
    """Runs code where a user's own R code runs."""
    r_reference.versions()
    from rpy2.rinterface import evalr

    yield evalr
    evalr("rm(list = ls(all.names = TRUE)); options(warn = 0)")


@pytest.mark.parametrize(
    ("method", "verdict"),
    [
        ("mm", AGREES),
        ("m", AGREES),
        ("l1", AGREES),
        ("mallows", CONFIRMED),
        ("boscovich", CONFIRMED),
    ],
)
def test_only_an_r_function_can_agree(stars, method, verdict):
    assert check(smr.rlm("light ~ temperature", stars, method=method).fit()).verdict == verdict


def test_the_hybrid_has_no_peer(stars):
    assert check(smr.covariance.hybrid(stars)).verdict == CONFIRMED


def test_a_figure_under_a_functions_name_is_that_functions():
    calls = in_r("MASS::phones$calls")
    report = check(smr.rlm("calls ~ 1", {"calls": calls}, method="lts").fit())
    assert report.verdict == CONFIRMED
    assert "ltsReg" not in set(report.table.source)
    assert_allclose(
        report.beside["ltsReg"].iloc[0],
        in_r("coef(robustbase::ltsReg(calls ~ 1, as.data.frame(MASS::phones)))"),
    )
    assert "another rule" in report.reason


def test_the_raw_mcd_of_few_rows_is_that_of_covmcd():
    table = np.random.default_rng(0).normal(size=(9, 3))
    assert check(smr.covariance.mcd(table, reweight=False)).verdict == AGREES
    report = check(smr.covariance.mcd(table))
    assert report.verdict == CONFIRMED
    assert "small-sample factor" in report.reason


def scaled(name):
    return lambda table: table.assign(**{name: table[name] * 1.01 + 0.001})


def wider(prediction):
    prediction.var_resid = prediction.var_resid * 1.01
    return prediction


CORRUPTIONS = [
    (smr.RLMResults, "rsquared", lambda value: value * 0.99, "R-squared"),
    (smr.RLMResults, "get_prediction", wider, "prediction intervals"),
    (smr.RLMResults, "outlier_table", scaled("pvalue"), "outlier p-values"),
    (smr.RLMResults, "drop1", scaled("deviance"), "drop1: statistic of x"),
    (smr.RLMResults, "drop1", scaled("pvalue"), "drop1: pvalue of g"),
    (smr.RLMResults, "drop1", scaled("rfpe"), "drop1: rfpe of z"),
    (
        smr.RLMResults,
        "compare_deviance",
        lambda t: replace(t, pvalue=0.5),
        "compare_deviance: pvalue of z",
    ),
    (Influence, "hat_matrix_diag", lambda h: h * 1.01, "hat values"),
    (Influence, "dfbeta", lambda d: d * 1.01, "dfbeta"),
    (Influence, "cooks_distance", lambda d: (d[0] * 1.01, d[1]), "Cook's distances"),
]


@pytest.mark.parametrize(("owner", "name", "change", "quantity"), CORRUPTIONS)
def test_a_wrong_derived_figure_differs(frame, monkeypatch, owner, name, change, quantity):
    model, right = smr.rlm(FORMULA, frame, var_weights="w"), vars(owner)[name]
    read = getattr(right, "fget", getattr(right, "func", None))

    def wrong(*args, **keywords):
        return change((read or right)(*args, **keywords))

    monkeypatch.setattr(owner, name, property(wrong) if read else wrong)
    report = check(model.fit())
    assert report.verdict == DIFFERS
    assert not report.table.loc[quantity].ok.all()


@pytest.mark.parametrize("method", [smr.methods.MM, smr.methods.S, smr.methods.LTS])
def test_r_does_not_take_our_factors(frame, monkeypatch, method):
    monkeypatch.setattr(method, "error_inflation", lambda *_: 100.0)
    assert check(smr.rlm(FORMULA, frame, method=method()).fit(cov_type="HC4")).verdict == DIFFERS


def test_a_hybrid_with_a_broken_search_differs(monkeypatch):
    table = np.random.default_rng(0).normal(size=(200, 3))
    table[:60] += 6
    assert check(smr.covariance.hybrid(table)).ok
    module = sys.modules["sm_robust.covariance.hybrid"]
    monkeypatch.setattr(
        module, "nearest", lambda columns, _, h: np.arange(columns.shape[1]) % 2 == 0
    )
    assert check(smr.covariance.hybrid(table)).verdict == DIFFERS


def test_wrong_p_values_of_a_covariance_differ(stars, monkeypatch):
    right = CovarianceResults.pvalues
    monkeypatch.setattr(CovarianceResults, "pvalues", lambda self: right(self) * 0.99)
    assert check(smr.covariance.mcd(stars)).verdict == DIFFERS


@pytest.mark.parametrize("quantity", [None, "params", "bse", "scale"])
def test_groups(frame, quantity):
    fits = smr.fit_groups("y ~ x + z", frame, by="g")
    if quantity:
        getattr(fits, quantity).loc["c"] *= 1.001
    assert check(fits).ok == (quantity is None)


@pytest.mark.parametrize("quantity", [None, "params", "bse", "scale", "rsquared"])
def test_a_dask_frame(frame, quantity):
    data = pytest.importorskip("dask.dataframe").from_pandas(frame.reset_index(), 3)
    fit = smr.rlm(FORMULA, data, var_weights="w").fit()
    if quantity:
        setattr(fit._results, quantity, getattr(fit._results, quantity) * 1.001)
    assert check(fit).ok == (quantity is None)


def failing(monkeypatch, fails):
    call = session.call

    def call_or_fail(function, **arguments):
        if function == "lmrob_fit" and fails(arguments):
            raise session.RError("out of subsets")
        return call(function, **arguments)

    monkeypatch.setattr(session, "call", call_or_fail)


def test_an_error_in_r_is_a_verdict(stars, monkeypatch):
    fit = smr.rlm("light ~ temperature", stars).fit()
    for fails, verdict in ((lambda given: given["start"] is None, CONFIRMED), (bool, DIFFERS)):
        failing(monkeypatch, fails)
        report = check(fit)
        assert report.verdict == verdict
        assert "out of subsets" in str(report)


def test_the_users_session_is_left_alone(stars, workspace):
    workspace("mad <- median <- tail <- c <- function(...) stop('mine'); options(warn = 2)")
    assert check(smr.rlm("light ~ temperature", stars).fit()).verdict == AGREES
    assert not workspace("exists('.Random.seed')")[0]
    assert workspace("getOption('warn')")[0] == 2
    workspace("set.seed(5); before <- .Random.seed")
    check(smr.covariance.mcd(stars))
    assert workspace("identical(before, .Random.seed)")[0]
