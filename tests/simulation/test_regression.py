"""Capture, coverage and efficiency, over many data sets."""

import functools

import pytest

from benchmarks import regression_quality
from sm_robust.methods import MM
from tests.support import known_miss

pytestmark = pytest.mark.simulation


@pytest.mark.parametrize(("kind", "p", "share"), regression_quality.CLUSTERS)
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


TOO_WIDE = known_miss("97.2% in 2,000 samples: the doubt about trimmed rows serves unequal spread")
TRIMMED = [(method, n) for method in ("lts", "mallows", "schweppe") for n in (50, 200)]


@functools.cache
def trimmed_coverage(method, n):
    return regression_quality.coverage("normal", n, 5, 400, method)


@pytest.mark.xdist_group("trimmed")
@pytest.mark.parametrize(("method", "n"), TRIMMED)
def test_lts_and_gm_intervals_cover(method, n):
    assert trimmed_coverage(method, n) >= 0.93


@pytest.mark.xdist_group("trimmed")
@pytest.mark.parametrize(("method", "n"), [pytest.param("lts", 50, marks=TOO_WIDE), *TRIMMED[1:]])
def test_lts_and_gm_intervals_are_not_too_wide(method, n):
    assert trimmed_coverage(method, n) <= 0.97
