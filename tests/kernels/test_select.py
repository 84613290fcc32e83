"""Order statistics, against sorting."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from sm_robust.kernels.select import median_size, select_pair, select_size, smallest_marks


@given(arrays(float, st.integers(1, 60), elements=st.integers(-4, 4).map(float) | st.floats(-9, 9)))
def test_selection(values):
    ordered = np.append(np.sort(values), np.inf)
    for k in range(len(values)):
        assert select_pair(values.copy(), k) == (ordered[k], ordered[k + 1])


SIZES = {
    "distinct": lambda n, rng: np.abs(rng.standard_cauchy(n)),
    "tied": lambda n, rng: rng.integers(0, 4, n).astype(float),
    "zero": lambda n, rng: np.zeros(n),
    "sorted": lambda n, rng: np.arange(float(n)),
    "of every magnitude": lambda n, rng: 10.0 ** rng.integers(-300, 300, n),
    "partly infinite": lambda n, rng: np.where(np.arange(n) % 3 == 1, np.inf, rng.random(n)),
}


@pytest.fixture(params=SIZES)
def samples(request):
    rng = np.random.default_rng(0)
    return [SIZES[request.param](n, rng) for n in (1, 2, 3, 8, 33, 200)]


def test_the_median_size_equals_numpys(samples):
    for sizes in samples:
        values = sizes * np.resize([1, -1], len(sizes))
        assert median_size(values) == pytest.approx(np.median(sizes), rel=1e-15, abs=0)
        assert_array_equal(np.abs(values), sizes)


def test_each_selected_size_is_that_of_sorting(samples):
    for sizes in samples:
        assert_array_equal(
            [select_size(sizes.copy(), k) for k in range(len(sizes))], np.sort(sizes)
        )


def test_the_smallest_are_marked_and_earlier_rows_win_ties(samples):
    for sizes in samples:
        ranks = np.argsort(np.argsort(sizes, kind="stable"))
        for count in range(1, len(sizes) + 1):
            assert_array_equal(smallest_marks(sizes, count), ranks < count)
