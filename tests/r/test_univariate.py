"""R confirms the estimators of location and scale."""

from functools import partial

import numpy as np
import pytest

import r_reference
import sm_robust as smr
from sm_robust import scale
from tests.support import UNIVARIATE, each

pytestmark = pytest.mark.r


@each(
    UNIVARIATE
    | {
        "tau, small": partial(scale.tau, small_sample=True),
        "m_scale": partial(scale.m_scale, ddof=2),
    }
)
def test_r_agrees(estimator):
    rng = np.random.default_rng(0)
    for x in (
        *(rng.standard_t(2, n) for n in (*range(5, 15), 201)),
        *smr.datasets.stigler()[0].values(),
    ):
        report = r_reference.check(estimator, x)
        assert report.ok, report


def test_a_wrong_estimator_is_caught():
    def qn(x):
        return scale.qn(x) * 1.0001

    qn.__module__ = scale.qn.__module__
    assert not r_reference.check(qn, np.arange(9.0)).ok
