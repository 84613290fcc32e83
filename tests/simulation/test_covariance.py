"""Clusters found and false alarms, over many data sets."""

import pytest

from benchmarks import covariance_quality as quality
from sm_robust.covariance import hybrid, mcd

pytestmark = pytest.mark.simulation


@pytest.mark.parametrize("whitened", [False, True])
@pytest.mark.parametrize(
    ("estimator", "spread", "least"), [(mcd, 1, 0.85), (hybrid, 1, 0.96), (hybrid, 0.1, 0.97)]
)
def test_shifted_clusters_are_found(estimator, spread, least, whitened):
    assert quality.success(estimator, spread, whitened) >= least


@pytest.mark.parametrize(("n", "p"), quality.SIZES[:4])
def test_false_alarms(n, p):
    assert 0.03 <= quality.false_alarms(hybrid, n, p, 500) <= 0.08
    assert quality.planted_found(hybrid, n, p, 100) >= 0.99


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ModelWarning")
def test_false_alarms_hold_their_level_with_few_rows_for_each_column():
    assert quality.false_alarms(hybrid, 12, 10, 300) <= 0.08
