"""R confirms what follows a fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import r_reference
import sm_robust as smr
from r_reference import examples, session

pytestmark = pytest.mark.r

DERIVED = """
derived <- function(x, y, kept, new) {
  fit <- function(x) robustbase::lmrob(
    y ~ ., data.frame(y, x), refine.tol = 1e-12, rel.tol = 1e-12, k.max = 5000, max.it = 5000
  )
  full <- fit(x)
  small <- fit(x[, kept, drop = FALSE])
  interval <- function(kind) predict(full, data.frame(new), interval = kind)
  list(
    rsquared = unlist(summary(full)[c("r.squared", "adj.r.squared")]),
    confidence = interval("confidence"), prediction = interval("prediction"),
    deviance = anova(full, small, test = "Deviance")$Test.Stat[2],
    wald = anova(full, small, test = "Wald")$Test.Stat[2]
  )
}
"""


def test_r_derives_the_same(stackloss):
    x = stackloss[["air_flow", "temperature", "acid"]]
    fit = smr.rlm("loss ~ air_flow + temperature + acid", stackloss).fit(cov_type="lmrob")
    session.define(DERIVED)
    theirs = session.call("derived", x=x, y=stackloss.loss, kept=[1, 2], new=x[:4])
    prediction = fit.get_prediction(x[:4])
    assert_allclose([fit.rsquared, fit.rsquared_adj], theirs["rsquared"], rtol=1e-6)
    assert_allclose(prediction.conf_int(), theirs["confidence"][:, 1:], rtol=1e-6)
    assert_allclose(prediction.conf_int(obs=True), theirs["prediction"][:, 1:], rtol=1e-6)
    assert_allclose(fit.drop1().deviance["acid"], theirs["deviance"], rtol=1e-6)
    assert_allclose(fit.f_test("acid = 0").fvalue, theirs["wald"], rtol=1e-6)


@pytest.mark.parametrize("method", ["mm", "l1", "mallows"])
@pytest.mark.parametrize(
    ("cov_type", "kwds"),
    [
        ("cluster", {"groups": np.arange(80) // 4}),
        ("cluster", {"groups": np.column_stack(divmod(np.arange(80), 8))}),
        ("HAC", {"maxlags": 3}),
    ],
)
def test_r_confirms_dependent_errors(frame, method, cov_type, kwds):
    fit = smr.rlm("y ~ x + z", frame, method=method, freq_weights=1 + np.arange(80) % 2).fit(
        cov_type=cov_type, cov_kwds=kwds
    )
    report = r_reference.check(fit)
    assert report.ok, report
    assert (f"std err ({cov_type})", "x") in report.table.index


def test_the_outliers_of_wood_stand_out_as_a_set():
    assert list(smr.RLM(*examples.regression("wood")).fit().outliers().index) == [3, 5, 7, 18]
