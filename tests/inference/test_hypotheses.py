"""t, F and Wald tests."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import sm_robust as smr


@pytest.fixture
def fit(frame):
    return smr.rlm("y ~ x + np.log(z) + g", frame).fit()


def test_tests_and_intervals_use_t(fit):
    assert_allclose(fit.pvalues, 2 * stats.t.sf(np.abs(fit.params / fit.bse), 74))
    assert_allclose(fit.conf_int(0.1)[1], fit.params + stats.t.ppf(0.95, 74) * fit.bse)
    assert fit.t_test("x = 2").tvalue == pytest.approx((fit.params.x - 2) / fit.bse.x)
    assert fit.f_test("x = 0").fvalue == pytest.approx(fit.tvalues.x**2)
    terms = fit.wald_test_terms(scalar=True).table
    assert terms.statistic["g"] == pytest.approx(fit.f_test(np.eye(6)[1:4]).fvalue)
    assert fit.t_test_pairwise("g").result_frame.coef["b-a"] == pytest.approx(fit.params["g[T.b]"])


def test_joint_tests_ignore_units(frame):
    sets = (frame, frame.assign(x=frame.x * 1e12))
    base, other = (smr.rlm("y ~ x + z", data).fit().f_test("x = 0, z = 0") for data in sets)
    assert (other.fvalue, other.df_num) == (pytest.approx(base.fvalue), 2)
