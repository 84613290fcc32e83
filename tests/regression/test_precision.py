"""Extreme units, offsets and types cost no digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from benchmarks.recipes import design
from tests.support import METHODS, fit_case


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("name", "y_unit", "x_units"),
    [
        ("y_units_1e5", 1e5, 1), ("y_units_1e-150", 1e-150, 1), ("y_units_1e150", 1e150, 1),
        ("x_units_mixed", 1, [1, 1e-150, 1e150]), ("nan_rows", 1, 1), ("zero_weights", 1, 1),
        ("uint8_columns", 1, 1), ("nullable_Int64", 1, 1),
    ],
)  # fmt: skip
def test_equals_its_plain_twin(method, name, y_unit, x_units):
    fit, twin = fit_case(name, method), fit_case(name, method, twin=True)
    units = y_unit / np.array(x_units)
    assert fit.nobs == twin.nobs
    assert_allclose(fit.params, twin.params * units, rtol=1e-7)
    assert_allclose(fit.bse, twin.bse * units, rtol=1e-6)
    assert fit.scale == pytest.approx(twin.scale * y_unit, rel=1e-7, abs=0)


@pytest.mark.parametrize("method", METHODS)
def test_timestamps(method):
    fit, twin = (fit_case("timestamp_seconds", method, twin) for twin in (False, True))
    assert_allclose(
        [fit.params.x1, fit.bse.x1, fit.scale], [twin.params.x1, twin.bse.x1, twin.scale], rtol=1e-7
    )
    assert_allclose(fit.resid, twin.resid, atol=1e-8)


@pytest.mark.parametrize("size", [1e4, 1e8])
def test_a_far_good_leverage_point_keeps_full_precision(size):
    rng = np.random.default_rng(0)
    x, y = design(60, 3, rng), rng.standard_normal(60)
    x[0, 1:], y[0] = size, 0.0
    fit = smr.RLM(y, x, method="m").fit()
    # That row forces the slopes to cancel, which leaves one free slope.
    constrained = np.column_stack([x[:, 0], x[:, 1] - x[:, 2]])
    constrained[0] = 0.0
    limit = smr.RLM(y, constrained, method=smr.methods.M(scale=fit.scale)).fit()
    assert_allclose(fit.params[:2], limit.params, atol=10 / size)
    assert np.isfinite(fit.bse).all()


def test_a_polynomial_in_years():
    rng = np.random.default_rng(0)
    year = rng.uniform(1980, 2020, 100)
    y = 0.01 * (year - 2000) ** 2 + rng.standard_normal(100)
    raw, centred = (smr.RLM(y, np.vander(year - shift, 4)).fit() for shift in (0, 2000))
    assert_allclose(raw.resid, centred.resid, atol=1e-6)
    assert raw.bse[0] == pytest.approx(centred.bse[0], rel=1e-6)
