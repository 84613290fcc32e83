"""Capture, coverage and efficiency, over many data sets."""

import pytest

from benchmarks import regression_quality
from sm_robust.methods import MM

pytestmark = pytest.mark.simulation


@pytest.mark.parametrize(
    ("kind", "p", "share"), [*regression_quality.CLUSTERS, ("diffuse", 40, 0.3)]
)
def test_no_cluster_captures_the_fit(kind, p, share):
    assert regression_quality.captured(kind, p, share, runs=10) == 0


@pytest.mark.parametrize(("errors", "n", "p"), regression_quality.DESIGNS)
def test_intervals_cover(errors, n, p):
    assert 0.93 <= regression_quality.coverage(errors, n, p, samples=5000 // p) <= 0.97


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.UndeterminedLevelWarning")
def test_rare_levels_are_covered():
    assert regression_quality.rare_level_coverage(1000).min() >= 0.9


def test_the_small_sample_option_gains_efficiency():
    plain, widened = (
        regression_quality.efficiency(MM(small_sample=flag), 25, 5, 1000) for flag in (False, True)
    )
    assert widened > plain + 0.02


@pytest.mark.parametrize("n", [50, 200])
@pytest.mark.parametrize("method", ["lts", "mallows", "schweppe"])
def test_lts_and_gm_intervals_cover(method, n, request):
    if (method, n) == ("lts", 50):
        assert regression_quality.coverage("normal", n, 5, 400, method) >= 0.93
        reason = "97.2% in 2,000 samples: the doubt about trimmed rows serves unequal variances"
        request.applymarker(pytest.mark.xfail(strict=True, reason=reason))
    assert 0.93 <= regression_quality.coverage("normal", n, 5, 400, method) <= 0.97
