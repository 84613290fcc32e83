"""Published fits by Boscovich's estimator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from tests.support import ENGEL

pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")


@pytest.mark.parametrize(
    ("formula", "data", "params", "objective", "multiplier"),
    [
        (
            "arc ~ sin2_latitude",
            smr.datasets.load("arcs"),
            [51, 692.282973],
            339.3331497,
            -0.04420879,
        ),
        (
            "loss ~ air_flow + temperature + acid",
            smr.datasets.load("stackloss"),
            [-40.25569726, 0.83775873, 0.58289776, -0.05958603],
            42.44909053,
            0.20844658,
        ),
        (*ENGEL, [81.62181932, 0.55220680], 17623.61106, -0.09454318),
    ],
)
def test_published_boscovich_fits(formula, data, params, objective, multiplier):
    fit = smr.rlm(formula, data, method="boscovich").fit()
    assert_allclose(
        [*fit.params, fit.objective, fit.multiplier], [*params, objective, multiplier], rtol=1e-7
    )
    assert f"z = {fit.symmetry_test().statistic:.3f}" in str(fit.summary())


def test_one_regressor_gives_laplaces_weighted_median():
    x, y = (ENGEL[1][name] - ENGEL[1][name].mean() for name in ("income", "foodexp"))
    slope = np.quantile(y / x, 0.5, weights=np.abs(x), method="inverted_cdf")
    assert smr.rlm(*ENGEL, method="boscovich").fit().params.income == pytest.approx(
        slope, rel=1e-12
    )
