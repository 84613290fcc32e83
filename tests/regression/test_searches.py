"""The regression searches find the optimum, whatever the seed."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import sm_robust as smr
from benchmarks.recipes import leverage_data
from sm_robust.methods import LMS, LTS
from tests.support import HIGH_BREAKDOWN, fit_case, known_miss


def minimax(y, x):
    ones = np.ones((len(y), 1))
    cost = np.append(np.zeros(x.shape[1]), 1)
    return linprog(
        cost, np.block([[x, -ones], [-x, -ones]]), np.append(y, -y), bounds=(None, None)
    ).fun


@pytest.mark.parametrize(
    "method",
    [
        *(name for name in HIGH_BREAKDOWN if name != "schweppe"),
        pytest.param("schweppe", marks=known_miss("its Huber step ends at a slope of -4.7")),
    ],
)
def test_every_seed_finds_the_clean_fit(method):
    slopes = [fit_case("seed_dependent", method, rng=seed).params.x1 for seed in range(10)]
    assert_allclose(slopes, 1, atol=0.4)


@given(st.integers(0, 9999), st.booleans())
def test_small_fits_equal_enumeration(seed, tied):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(8), rng.permutation(8) // 2 if tied else rng.normal(size=8)])
    y = rng.standard_t(2, 8)
    subsets = [list(rows) for rows in itertools.combinations(range(8), 6)]
    lms, lts = (smr.RLM(y, x, method=method(h=6)).fit().objective for method in (LMS, LTS))
    assert lms == pytest.approx(min(minimax(y[rows], x[rows]) for rows in subsets) ** 2)
    assert lts == pytest.approx(min(np.linalg.lstsq(x[rows], y[rows])[1][0] for rows in subsets))


@pytest.mark.parametrize("n", [300, 20_000])
def test_objectives_are_those_of_the_residuals(n):
    y, x = leverage_data(n, 4)
    lms, lts = (
        smr.RLM(y, x, method=method).fit()
        for method in (LMS(h=0.75), LTS(h=n - 50, reweight=False))
    )
    assert lms.objective == pytest.approx(np.sort(lms.resid**2)[3 * n // 4])
    assert lts.objective == pytest.approx(np.sort(lts.resid**2)[: n - 50].sum())
