"""The covariance searches find the optimum, whatever the seed."""

import itertools
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sm_robust as smr
from benchmarks.recipes import variables_data
from sm_robust.covariance import hybrid, mcd, mve, s
from sm_robust.covariance.rocke_searches import STRATEGIES
from tests.support import CASES, HERE, case_data, each_estimator, line_data, rating_table


@pytest.mark.parametrize("search", [*STRATEGIES, "exact"])
def test_every_search_finds_the_enumerated_subset(search):
    result = mcd(case_data("cov_n11_p4"), search=search)
    stored = CASES["cov_n11_p4"]["reference"]["exhaustive_mcd"]
    assert list(np.flatnonzero(result.support)) == stored["rows_0based"]
    assert (result.search, result.objective) == (search, pytest.approx(stored["logdet"]))
    assert result.n_hits >= 1


@pytest.mark.parametrize("search", STRATEGIES)
@pytest.mark.parametrize("estimator", [mcd, mve, s, hybrid])
def test_every_search_serves_every_estimator_on_many_rows(search, estimator):
    (x,) = variables_data(6000, 3)
    assert_allclose(estimator(x, search=search).location, [1, 0, 0], atol=0.5)


@pytest.mark.parametrize("name", ["cov_seed_dependent", "cov_control"])
@each_estimator
def test_one_answer_for_every_seed(estimator, name):
    assert np.ptp([estimator(case_data(name), rng=seed).objective for seed in range(10)]) < 1e-7


@pytest.mark.parametrize("search", ["pooled", "exact"])
def test_the_exact_mve_of_salinity(salinity, search):
    result = mve(salinity, search=search)
    assert list(salinity.index[result.support]) == [
        1,
        7,
        8,
        9,
        12,
        13,
        14,
        18,
        19,
        20,
        21,
        22,
        25,
        26,
        27,
        28,
    ]
    assert_allclose(
        [*result.location, result.objective], [10.423216, 3.177329, 22.143594, 5.618136], atol=1e-6
    )


def test_the_classes_of_ellipsoid_are_nested(salinity):
    assert mve(salinity, ellipsoids="elemental", search="exact").objective == pytest.approx(
        5.835234
    )
    sizes = [
        mve(salinity.head(14), ellipsoids=kind, search="exact").objective
        for kind in ("all", "subsets", "elemental")
    ]
    assert sizes[0] < sizes[1] <= sizes[2]


@given(st.integers(0, 9999), st.integers(1, 3), st.integers(7, 10))
def test_exact_searches_equal_enumeration(seed, p, h):
    x = np.random.default_rng(seed).standard_t(2, (11, p))
    subsets = [x[list(rows)] for rows in itertools.combinations(range(11), h)]
    least = min(np.linalg.slogdet(np.atleast_2d(np.cov(rows.T)))[1] for rows in subsets)
    assert mcd(x, h=h, search="exact").objective == pytest.approx(least)
    if h == 10:
        least = min(mve(rows, h=h).objective for rows in subsets)
        assert mve(x, h=h, search="exact").objective == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("estimator", [mcd, mve, partial(mve, ellipsoids="subsets")])
def test_a_large_exact_search_is_refused(estimator):
    with pytest.raises(ValueError, match="An exact search takes at most"):
        estimator(case_data("cov_control"), search="exact")


def test_rugged_objectives_ignore_order_and_seed_in_many_rows():
    table = rating_table(0, 3000)
    first, second = smr.covariance.mve(table), smr.covariance.mve(table[::-1], rng=1)
    assert first.objective == pytest.approx(second.objective, abs=1e-9)
    data = line_data(0, 3000)
    first = smr.rlm("y ~ x + z", data, method="lms").fit()
    second = smr.rlm("y ~ x + z", data[::-1], method="lms").fit(rng=1)
    np.testing.assert_allclose(first.params, second.params, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ExactFitWarning")
def test_swaps_among_tied_rows_end():
    """Simulated rows that lie within rounding of a hyperplane, and repeat many times."""
    table = np.loadtxt(HERE / "cases" / "tied_rows.csv", delimiter=",")
    assert smr.covariance.mcd(table).support.sum() >= 352
