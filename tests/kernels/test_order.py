"""The order of many rows, whose sort keeps only the first bits of each key."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sm_robust.search.sampling import canonical_order


@pytest.mark.parametrize("jitter", [0.0, 1e-12, 1.0])
def test_equal_and_nearly_equal_values_come_in_order(jitter):
    rng = np.random.default_rng(0)
    line = rng.integers(-3, 4, 70_000) + jitter * rng.integers(0, 50, 70_000)
    order = canonical_order(line[None])
    assert_array_equal(np.sort(order), np.arange(len(line)))
    assert_array_equal(line[order], np.sort(line))
