"""A call of smf.rlm keeps its meaning."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.robust import norms
from statsmodels.robust.scale import HuberScale, mad

import sm_robust as smr
from sm_robust.exceptions import ConvergenceWarning
from tests.support import Cauchy

STACKLOSS = "loss ~ air_flow + temperature + acid"
TIGHT = {"conv": "coefs", "tol": 1e-13, "maxiter": 2000}
NORMS = [
    norms.HuberT(), norms.HuberT(2.0), norms.TukeyBiweight(), norms.Hampel(), norms.AndrewWave(),
    norms.RamsayE(), norms.TrimmedMean(), norms.LeastSquares(), Cauchy(),
]  # fmt: skip


@pytest.mark.parametrize("cov", ["H1", "H2", "H3"])
@pytest.mark.parametrize("norm", NORMS, ids=lambda norm: type(norm).__name__)
def test_equals_stock(stackloss, norm, cov):
    ours = smr.rlm(STACKLOSS, stackloss, M=norm).fit(cov=cov)
    stock = smf.rlm(STACKLOSS, stackloss, M=norm).fit(cov=cov, **TIGHT)
    for name in (
        "params",
        "scale",
        "bse",
        "pvalues",
        "weights",
        "sresid",
        "chisq",
        "bcov_unscaled",
    ):
        assert_allclose(
            getattr(ours, name), getattr(stock, name), rtol=1e-6, atol=1e-8, err_msg=name
        )


@pytest.mark.parametrize(
    "options",
    [
        {"scale_est": HuberScale(1.5, tol=1e-13, maxiter=1000)},
        {"scale_est": smr.scale.BisquareScale()},
        {"update_scale": False},
        {"update_scale": False, "start_params": [-40, 1, 1, 0]},
    ],
)
@pytest.mark.parametrize("norm", [norms.HuberT(), norms.Hampel()])
def test_stock_keywords(stackloss, norm, options):
    ours = smr.rlm(STACKLOSS, stackloss, M=norm).fit(**options)
    stock = smf.rlm(STACKLOSS, stackloss, M=norm).fit(**options, **TIGHT)
    assert_allclose([*ours.params, ours.scale], [*stock.params, stock.scale], rtol=1e-7)


@pytest.mark.parametrize("maxiter", [1, 2, 4])
def test_maxiter_takes_the_same_steps(stackloss, maxiter):
    with pytest.warns(ConvergenceWarning):
        ours = smr.rlm(STACKLOSS, stackloss, method="m").fit(maxiter=maxiter)
    assert_allclose(ours.params, smf.rlm(STACKLOSS, stackloss).fit(maxiter=maxiter).params)


def test_fixed_scale(stackloss):
    model = smr.rlm(STACKLOSS, stackloss, method="m")
    for fit in (model.fit(scale_est=2.0), model.fit(start_scale=2.0, update_scale=False)):
        assert fit.scale == pytest.approx(2)
        assert_allclose(np.clip(fit.resid / 2, -1.345, 1.345) @ model.exog, 0, atol=1e-6)


def test_scale_functions(stackloss):
    model = smr.rlm(STACKLOSS, stackloss, method="m")
    assert_allclose(
        model.fit(scale_est=lambda model, resid: mad(resid, center=0)).params, model.fit().params
    )
    fit = model.fit(scale_est=mad)
    assert fit.scale == pytest.approx(mad(fit.resid) * np.sqrt(21 / 17))


@pytest.mark.parametrize(
    ("model", "fit", "message"),
    [
        ({}, {"scale_est": "mad"}, "scale_est cannot apply to the MM.*method='m'"),
        ({"method": "s"}, {"start_params": [0] * 4}, "start_params cannot apply"),
        ({"method": "m"}, {"cov_type": "lmrob"}, "does not apply to the M estimate"),
        ({"method": "m"}, {"scale_est": "iqr"}, "must be 'mad'"),
        ({"method": "m"}, {"start_params": [0]}, "must hold 4"),
        ({"method": "mm", "M": norms.HuberT()}, {}, "M= asks for an M-estimate"),
        ({"method": "ols"}, {}, "must be one of 'mm'"),
        ({}, {"cov": "H1", "cov_type": "H2"}, "only one"),
        ({}, {"cov_kwds": {"groups": 1}}, "cov_kwds"),
    ],
)
def test_options_that_cannot_apply(stackloss, model, fit, message):
    with pytest.raises(ValueError, match=message):
        smr.rlm(STACKLOSS, stackloss, **model).fit(**fit)
