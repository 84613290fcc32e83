"""The levels of tests and intervals, over many data sets."""

import numpy as np
import pandas as pd
import pytest

import sm_robust as smr
from benchmarks import inference_quality as quality
from benchmarks.inference_quality import alarm, rate

pytestmark = pytest.mark.simulation


@pytest.mark.parametrize("n", [25, 200])
def test_levels(n):
    rates = pd.DataFrame(
        [
            {name: event(fit) for name, event in quality.EVENTS.items()}
            for fit in quality.clean_fits(n, 5, 1000)
        ]
    ).mean()
    assert 0.03 <= rates["outliers() is not empty"] <= 0.08
    assert rates["there is a rival"] <= 0.05
    assert rates.filter(like="rejects").max() <= 0.08
    assert rates.filter(like="covers").between(0.93, 0.97).all()
    assert quality.planted_found(n, 5, 500) >= 0.99


@pytest.mark.parametrize("p", [5, 20, 40])
def test_rivals_show_the_clean_fit(p):
    captured, shown = quality.rivals_shown(p, 20)
    assert shown >= 0.9 * captured > 0


def test_clusters_cover():
    assert quality.dependent_coverage("one-way", "cluster", 1000) >= 0.93


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ModelWarning")
def test_few_rows_for_each_column_raise_few_alarms():
    assert rate(alarm, 30, 20, 100) < 0.17
    sets = np.random.default_rng(0).normal(size=(100, 12, 10))
    assert np.mean([len(smr.covariance.hybrid(table).outliers()) > 0 for table in sets]) < 0.17


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ModelWarning")
def test_false_alarms_hold_their_level_with_few_rows_for_each_column():
    assert np.mean([len(fit.outliers()) > 0 for fit in quality.clean_fits(30, 20, 100)]) <= 0.08


@pytest.mark.parametrize(("n", "p", "samples"), [(50, 5, 1000), (50, 10, 300), (200, 5, 1000)])
def test_compare_ls_rejects_at_least_half_as_often_as_its_level(n, p, samples):
    assert rate(lambda fit: fit.compare_ls().test.pvalue < 0.05, n, p, samples) >= 0.025
