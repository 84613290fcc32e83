"""Sandwich, clustered, HAC and bootstrap standard errors."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.robust import norms

import sm_robust as smr
from benchmarks.recipes import leverage_data

STACKLOSS = "loss ~ air_flow + temperature + acid"
FORMULA = "y ~ x + z + g"


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_sandwiches_reduce_to_those_of_least_squares(stackloss, kind):
    ours = smr.rlm(STACKLOSS, stackloss, M=norms.LeastSquares()).fit(cov_type=kind)
    assert_allclose(
        ours.cov_params(), smf.ols(STACKLOSS, stackloss).fit(cov_type=kind).cov_params()
    )


@pytest.mark.parametrize(
    ("cov_type", "kwds"),
    [
        ("cluster", {"groups": np.arange(80) // 4}),
        ("cluster", {"groups": np.arange(80) // 4, "use_correction": False}),
        ("HAC", {"maxlags": 3}),
        ("HAC", {"maxlags": 5, "kernel": "bartlett", "use_correction": True}),
    ],
)
def test_dependent_errors_reduce_to_those_of_least_squares(squares, cov_type, kwds):
    ours, ols = (model.fit(cov_type=cov_type, cov_kwds=dict(kwds), use_t=True) for model in squares)
    assert_allclose(ours.conf_int(), ols.conf_int())


def test_clusters_follow_their_rows(frame):
    frame["firm"], frame.loc["row3", "x"] = [f"f{k // 5}" for k in range(80)], np.nan
    options = (frame.firm, frame.firm[::-1], frame.firm.to_numpy(), frame.dropna().firm.to_list())
    errors = [
        smr.rlm(FORMULA, frame).fit(cov_type="cluster", cov_kwds={"groups": groups}).bse
        for groups in options
    ]
    assert_allclose(errors, [errors[0]] * 4)


@pytest.mark.parametrize("method", ["mm", "m", "l1", "lts", "boscovich"])
def test_the_bootstrap_agrees_with_the_formula(method):
    y, x = leverage_data(400, 3)
    model = smr.RLM(y[x[:, 1] < 3], x[x[:, 1] < 3], method=method)
    fit = model.fit(cov_type="bootstrap", cov_kwds={"replicates": 200})
    assert_allclose(fit.bse, model.fit().bse, rtol=0.35)
    assert_allclose(fit.bootstrap(200).bse, fit.bse, rtol=0.25)
