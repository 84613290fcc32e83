"""Adapted fits depend on neither units, offsets nor row order."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.adaptation.samples import KINDS, each_sample, fitted

pytestmark = each_sample

few = settings(max_examples=8, deadline=None)
seeds = st.integers(0, 10_000)
units = st.builds(
    lambda k, sign: sign * 10.0**k, st.integers(-100, 100), st.sampled_from([1.7, -3])
)


def assert_same(sample, seed, change, y_unit=1.0, x_unit=1.0):
    data = sample(seed=seed)
    base = fitted(data)
    assume(KINDS[sample] in base.adaptations)
    other = fitted(change(data))
    # The slopes are those of two levels, x and z.
    factors = np.array([1, 1, x_unit, x_unit]) / y_unit
    assert other.adaptations == base.adaptations
    assert_allclose(other.params[1:] * factors, base.params[1:], atol=1e-6)
    assert_allclose(other.bse[1:] * abs(factors), base.bse[1:], rtol=1e-5)
    assert_allclose(other.weights.sort_index(), base.weights, atol=1e-6)
    assert_allclose(other.scales.sort_index() / abs(y_unit), base.scales, rtol=1e-6)


@few
@given(seeds, units, units)
def test_units(sample, seed, y_unit, x_unit):
    def change(data):
        return data.assign(y=data.y * y_unit, x=data.x * x_unit, z=data.z * x_unit)

    assert_same(sample, seed, change, y_unit, x_unit)


@few
@given(seeds, st.floats(-1e7, 1e7), st.floats(-1e6, 1e6))
def test_offsets(sample, seed, y_offset, x_offset):
    def change(data):
        return data.assign(y=data.y + y_offset, x=data.x + x_offset, z=data.z - x_offset)

    assert_same(sample, seed, change)


@few
@given(seeds)
def test_row_order(sample, seed):
    assert_same(sample, seed, lambda data: data.sample(frac=1, random_state=0))
