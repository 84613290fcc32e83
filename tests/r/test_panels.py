"""R confirms absorbed effects and sampling weights."""

import numpy as np
import pytest

import sm_robust as smr
from benchmarks import real_data
from r_reference import AGREES, CONFIRMED, DIFFERS, check
from tests.panels.test_absorbed import FORMULA, SQUARES, unbalanced

pytestmark = pytest.mark.r

WEIGHTS = [None, "var_weights", "sampling_weights", "freq_weights"]


def weighted(kind, data):
    return {kind: 1 + np.arange(len(data)) % 3} if kind else {}


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("method", ["mm", "m", "s"])
def test_r_with_dummies_stays_at_our_solution(method, kind):
    data = unbalanced()
    fit = smr.rlm(FORMULA, data, method=method, **weighted(kind, data))
    fit = fit.fit(cov_type="HC1" if method == "s" else None)
    assert check(fit).verdict == CONFIRMED, check(fit)
    fit._results.params = fit._results.params * 1.0001
    assert check(fit).verdict == DIFFERS


@pytest.mark.parametrize(
    ("cov_type", "kwds"),
    [
        ("HC4", {}), ("cluster", {"groups": ["firm", "year"]}),
        ("hac-panel", {"maxlags": 2, "time": "year"}),
        ("hac-groupsum", {"maxlags": 1, "time": "year"}),
    ],
)  # fmt: skip
def test_other_errors_of_a_panel(cov_type, kwds):
    report = check(smr.rlm(FORMULA, unbalanced()).fit(cov_type=cov_type, cov_kwds=kwds))
    assert report.ok, report
    assert (f"std err ({cov_type})", "x1") in report.table.index


@pytest.mark.parametrize("kind", WEIGHTS[:3])
@pytest.mark.parametrize("effects", ["firm", "firm + year", "year + firm", "firm + industry^year"])
def test_least_squares_is_fixests(effects, kind):
    data = unbalanced()
    data = data[(data.firm > 3) | (data.year == 1)]
    report = check(
        smr.rlm(f"y ~ x1 + x2 | {effects}", data, M=SQUARES, **weighted(kind, data)).fit()
    )
    assert report.verdict == AGREES, report
    assert ("std err by feols", "x1") in report.table.index


@pytest.mark.parametrize("options", [{}, {"cov_type": "cluster", "cov_kwds": {"groups": "g"}}])
def test_weighted_least_squares_is_surveys(frame, options):
    report = check(smr.rlm("y ~ x + z", frame, M=SQUARES, sampling_weights="w").fit(**options))
    assert report.verdict == AGREES, report
    assert ("std err by svyglm", "x") in report.table.index


@pytest.mark.parametrize(
    "method", ["mm", "s", "m", smr.methods.M(scale="huber"), smr.methods.L1(0.7)]
)
@pytest.mark.parametrize("kind", ["sampling_weights", "freq_weights"])
def test_weighted_fits(frame, method, kind):
    model = smr.rlm("y ~ x + z + g", frame, method=method, **{kind: (frame.w * 1e5).round()})
    report = check(model.fit(cov_type=model.method.default_cov_type))
    assert report.ok, report
    assert any(quantity.startswith("std err") for quantity, _ in report.table.index)


def test_a_weighted_fit_that_adapts():
    formula, data = real_data.regression("wage1")
    fit = smr.rlm(formula, data, sampling_weights=1 + data.numdep, eval_env=real_data.NAMES).fit()
    assert fit.adaptations
    assert check(fit).ok, check(fit)
