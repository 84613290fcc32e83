"""L1 and Boscovich's estimator, over many data sets."""

import pytest

from benchmarks import paper_studies, regression_quality
from sm_robust.methods import Boscovich
from sm_robust.norms import HuberT

pytestmark = [
    pytest.mark.simulation,
    pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning"),
]


@pytest.mark.parametrize("errors", ["normal", "t5", "gamma"])
@pytest.mark.parametrize("method", ["l1", "boscovich", Boscovich(HuberT())])
def test_intervals_cover(method, errors):
    assert 0.93 <= regression_quality.coverage(errors, 200, 5, 1000, method) <= 0.97


def test_symmetry_test():
    rates = {law: paper_studies.symmetry_rejections(law, 2000) for law in paper_studies.LAWS}
    assert rates == pytest.approx(
        {"normal": 0.05, "t5": 0.05, "uniform": 0.05, "Laplace": 0.05, "exponential": 1}, abs=0.015
    )


def test_the_symmetry_test_holds_its_level_under_laplace_errors():
    assert paper_studies.symmetry_rejections("Laplace", 2000) < 0.07


def test_boscovich_predicts_a_pareto_mean_best():
    errors = paper_studies.pareto_errors(1000, 2000)
    assert errors["Boscovich"] < errors["least squares"] < errors["L1"]
