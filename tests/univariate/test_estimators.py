"""Estimators of location, scale and shape."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import stats

import sm_robust as smr
from sm_robust import location, scale
from tests.support import (
    CASES,
    LOCATIONS,
    RESISTANT_LOCATIONS,
    SCALES,
    SHAPES,
    UNIVARIATE,
    case_data,
    each,
)

# The mean of the upper 5% of a normal, over that of its upper half.
NORMAL_Q = (stats.norm.pdf(stats.norm.isf(0.05)) / 0.05) / (stats.norm.pdf(0) / 0.5)

samples = st.builds(
    lambda n, seed: np.random.default_rng(seed).standard_t(2, n),
    st.integers(1, 80),
    st.integers(0, 9999),
)


@each(LOCATIONS | SCALES)
@given(samples, st.integers(-150, 150), st.floats(-1e4, 1e4), st.sampled_from([-1, 1]))
def test_units_offsets_and_order(estimator, x, power, offset, sign):
    unit = sign * 10.0**power
    moved = estimator((x[::-1] + offset) * unit)
    back = moved / abs(unit) if estimator in SCALES.values() else moved / unit - offset
    assert back == pytest.approx(estimator(x), abs=1e-8)


@each(UNIVARIATE)
def test_axes_and_missing_values(estimator):
    x = np.random.default_rng(0).standard_normal((3, 12, 4))
    x[0, :2, 0] = x[1, 5, 3] = np.nan
    before, one_by_one = x.copy(), np.apply_along_axis(lambda v: estimator(v[~np.isnan(v)]), 1, x)
    assert_allclose(estimator(x, axis=1, nan_policy="omit"), one_by_one)
    assert_allclose(estimator(x, axis=-2), np.where(np.isnan(x).any(axis=1), np.nan, one_by_one))
    assert estimator(x[2], axis=None) == pytest.approx(estimator(x[2].ravel()))
    np.testing.assert_array_equal(x, before)
    with pytest.raises(ValueError, match="NaN"):
        estimator(x, nan_policy="raise")


@each(UNIVARIATE)
def test_pandas_and_the_bootstrap(estimator, frame):
    grouped = frame.convert_dtypes().groupby("g").y.agg(estimator)
    assert grouped["b"] == pytest.approx(estimator(frame.y[frame.g == "b"].to_numpy()))
    assert stats.bootstrap([frame.y], estimator, n_resamples=50, method="basic").standard_error > 0


@each(UNIVARIATE)
def test_one_value_equal_values_and_none(estimator):
    # Equal values get the normal's shape, and any error is infinitely many deviations.
    shapes = {"skewness": 0, "kurtosis": 3, "q": NORMAL_Q, "bias": np.inf, "short": 4}
    expected = dict.fromkeys(LOCATIONS.values(), 4) | dict.fromkeys(SCALES.values(), 0)
    expected |= {SHAPES[name]: value for name, value in shapes.items()}
    tolerance = 1e-4 if estimator is location.hogg_q else None
    for x in ([4.0], [4.0] * 7):
        assert estimator(x) == pytest.approx(expected[estimator], abs=tolerance)
    with pytest.warns(RuntimeWarning, match="no values"):
        assert np.isnan(estimator([]))


@each(UNIVARIATE)
def test_ties(estimator):
    value = estimator(case_data("uni_ties").x)
    assert np.isfinite(value)
    if estimator in (scale.qn, scale.sn, scale.tau):
        assert value == 0
    if estimator in (
        location.median,
        location.huber_p15,
        location.andrews_amt,
        location.tukey_biweight,
        location.m_estimate,
    ):
        assert value == 4


@each(RESISTANT_LOCATIONS | SCALES)
@pytest.mark.parametrize(("name", "unit"), [("uni_units_1e-150", 1e-150), ("uni_outlier_1e300", 1)])
def test_equals_its_plain_twin(estimator, name, unit):
    x = case_data(name).x
    assert estimator(x) / unit == pytest.approx(estimator(case_data(name, twin=True).x))
    assert estimator(x.replace(1e300, np.inf)) == pytest.approx(estimator(x), abs=0, rel=1e-9)


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("uni_")])
def test_stored_values(name):
    x, stored = case_data(name, twin="twin" in CASES[name]).x, CASES[name]["reference"]
    assert location.median(x) == pytest.approx(stored["median"])
    assert scale.qn(x, small_sample=False) / 2.21914 == pytest.approx(stored["Qn_order_statistic"])
    assert np.isfinite([scale.sn(x), scale.tau(x), location.hodges_lehmann(x)]).all()
    if huber := stored.get("huber_proposal2_k1.5"):
        assert (location.proposal_2(x), scale.proposal_2(x)) == pytest.approx(
            (huber["mu"], huber["s"])
        )


@given(
    arrays(
        float, st.integers(2, 300), elements=st.integers(-3, 3).map(float) | st.floats(-1e6, 1e6)
    )
    | st.builds(
        lambda n, seed: np.random.default_rng(seed).standard_cauchy(n).round(seed % 4),
        st.integers(60, 900),
        st.integers(0, 999),
    )
)
def test_fast_selection_equals_the_definitions(x):
    n, gaps = len(x), np.abs(x[:, None] - x)
    assert location.hodges_lehmann(x) == pytest.approx(
        np.median((x[:, None] / 2 + x / 2)[np.triu_indices(n)])
    )
    assert (
        scale.qn(x, small_sample=False)
        == 2.21914 * np.sort(gaps[np.triu_indices(n, 1)])[(n // 2 + 1) * (n // 2) // 2 - 1]
    )
    assert (
        scale.sn(x, small_sample=False)
        == 1.1926 * np.sort(np.sort(gaps)[:, n // 2])[(n + 1) // 2 - 1]
    )


def test_text_is_refused():
    with pytest.raises(ValueError, match="'price' must hold numbers"):
        scale.qn(pd.Series(["1.5", "n/a"], name="price"))


def test_short_of_an_infinite_value():
    assert smr.location.short([1, 2, 3, np.inf]) == np.inf


def test_shapes_equal_their_definitions():
    x = np.sort(np.random.default_rng(0).gamma(2.0, size=40))
    gaps = np.abs(x - x.mean())
    expected = {
        "skewness": stats.skew(x),
        "kurtosis": stats.kurtosis(x, fisher=False),
        "q": (x[-2:].mean() - x[:2].mean()) / (x[20:].mean() - x[:20].mean()),
        "bias": (x.mean() - 0.5) / x.std(ddof=1),
        "short": np.mean([x.mean(), x[gaps <= 1].mean(), x[gaps <= 0.5].mean()]),
    }
    assert {name: shape(x[::-1]) for name, shape in SHAPES.items()} == pytest.approx(expected)
