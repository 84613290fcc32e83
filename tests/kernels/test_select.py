"""Order statistics, against sorting."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sm_robust.kernels.select import select_pair


@given(arrays(float, st.integers(1, 60), elements=st.integers(-4, 4).map(float) | st.floats(-9, 9)))
def test_selection(values):
    ordered = np.append(np.sort(values), np.inf)
    for k in range(len(values)):
        assert select_pair(values.copy(), k) == (ordered[k], ordered[k + 1])
