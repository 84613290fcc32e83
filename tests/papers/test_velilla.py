"""Velilla's fits, modified residuals and simulation."""

import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from benchmarks import paper_studies
from tests.support import GESELL, SALINITY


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


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("method", "low", "high"), [("m", 0, 0.06), ("mallows", 0.13, 0.29), ("schweppe", 0.18, 0.34)]
)
def test_the_papers_simulation(method, low, high):
    assert low <= paper_studies.misleading_share(method, 300) <= high
