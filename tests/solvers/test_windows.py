"""The best h sorted values, against trying every window."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from sm_robust.solvers.windows import least_variance_window, shortest_window

each_window = pytest.mark.parametrize(
    ("best", "spread"), [(least_variance_window, np.var), (shortest_window, np.ptp)]
)


@each_window
@pytest.mark.parametrize("n", [1, 2, 3, 10, 51])
@pytest.mark.parametrize("decimals", [0, 12])
def test_no_window_has_less_spread(best, spread, n, decimals):
    x = np.sort(np.random.default_rng(n).standard_t(2, n).round(decimals))
    for h in range(n // 2 + 1, n + 1):
        spreads = spread(sliding_window_view(x, h), axis=1)
        assert spreads[best(x, h)] == pytest.approx(spreads.min())


@each_window
def test_an_offset_and_gross_values_cost_no_digits(best, spread):
    x = np.sort(np.append(1e9 + np.random.default_rng(0).standard_normal(40), [-1e100, 1e100]))
    assert best(x, 25) == spread(sliding_window_view(x - 1e9, 25), axis=1).argmin()


@pytest.mark.parametrize("best", [least_variance_window, shortest_window])
def test_the_middle_of_equally_good_windows_wins(best):
    assert best(np.arange(11) / 10, 7) == 2
