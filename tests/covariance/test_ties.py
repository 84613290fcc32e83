"""Tied columns are ordinary data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import r_reference
import sm_robust as smr
from benchmarks import outlier_lists, real_data
from sm_robust.exceptions import CollapseWarning, ExactFitWarning

REPORTED = Path(__file__).parent.parent / "cases" / "reported"
each_kind = pytest.mark.parametrize("kind", outlier_lists.TIED)


def tied(kind):
    return outlier_lists.tied_data(kind, np.random.default_rng(2))


@each_kind
def test_the_hybrid_is_near_the_plain_covariance(kind):
    x = tied(kind)
    ratios = np.linalg.eigvals(np.linalg.solve(np.cov(x.T), smr.covariance.hybrid(x).covariance))
    np.testing.assert_allclose(ratios, 1, atol=0.15)


@each_kind
def test_its_list_is_short_and_holds_a_code(kind):
    alarms, found = outlier_lists.tied_alarms(kind, 30)
    assert alarms <= 0.1
    assert found == 1


@each_kind
def test_neither_units_nor_order_nor_seed_matter(kind):
    x, units = tied(kind), np.array([1e-8, -3.0, 1.0, 1e9])
    order = np.random.default_rng(0).permutation(len(x))
    other = smr.covariance.hybrid((x[order] + 7) * units, rng=5)
    np.testing.assert_allclose(other.distances, smr.covariance.hybrid(x).distances[order], 1e-6)


@pytest.mark.r
@each_kind
def test_r_confirms_it(kind):
    assert (report := r_reference.check(smr.covariance.hybrid(tied(kind)))).ok, report


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("estimator", ["hybrid", "mcd", "mve", "s", "mm"])
@pytest.mark.parametrize("name", ["likert_outliers", "zero_filled_returns", "setosa"])
def test_every_list_is_sound(estimator, name):
    if name == "setosa":
        data = real_data.load("datasets", "iris").iloc[:50, 1:5]
    else:
        data = pd.read_csv(REPORTED / f"{name}.csv")
    assert len(getattr(smr.covariance, estimator)(data).outliers()) <= 3


def test_a_collapsed_column_is_named():
    data = pd.read_csv(REPORTED / "zero_filled_returns.csv")
    with pytest.warns(CollapseWarning, match="one value of s1 "):
        smr.covariance.mcd(data)
    assert smr.covariance.hybrid(data).covariance.loc["s1", "s1"] == pytest.approx(0.75, abs=0.05)


def test_a_true_relation_among_ratings_is_an_exact_fit():
    x = tied("ratings")
    x = np.column_stack([x, x.sum(axis=1)])
    x[0, -1] = 60
    with pytest.warns(ExactFitWarning, match="299 of 300 rows"):
        assert smr.covariance.hybrid(x).outliers().index.tolist() == [0]


def test_a_cluster_is_found_beside_a_binary_column():
    x = tied("binary")
    x[:60, 1] += 9
    assert smr.covariance.hybrid(x).outliers().index.tolist() == list(range(60))
