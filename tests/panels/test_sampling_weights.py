"""Rows that count several times, or stand for several."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from benchmarks import panels
from sm_robust.sklearn import RobustRegressor
from tests.support import HERE

FORMULA = "y ~ x + z + g"
each_method = pytest.mark.parametrize("method", ["mm", "s", "m", "l1"])


@each_method
def test_a_billion_observations_are_not_repeated(frame, method):
    counts = 1 + np.arange(80) % 3
    huge, large = (
        smr.rlm(FORMULA, frame, method=method, freq_weights=counts * k).fit(cov_type="HC0")
        for k in (10**7, 10**5)
    )
    assert huge.nobs == counts.sum() * 10**7
    assert huge.model.problem.n == len(huge.resid) == 80
    assert_allclose(huge.params, large.params, atol=1e-3)
    assert "row0" in huge.outliers().index


@each_method
def test_neither_the_weights_unit_nor_the_order_matters(frame, method):
    fit = smr.rlm(FORMULA, frame, method=method, sampling_weights="w").fit()
    other = smr.rlm(FORMULA, frame[::-1], method=method, sampling_weights=frame.w * 1e6).fit()
    assert_allclose([other.params, other.bse], [fit.params, fit.bse], rtol=1e-6)
    assert fit.nobs == 80


@pytest.mark.parametrize("method", ["mm", "s", "m"])
def test_equal_weights_are_none(frame, method):
    fits = (
        smr.rlm(FORMULA, frame, method=method, sampling_weights=w).fit(cov_type="HC4")
        for w in (None, np.full(80, 7))
    )
    assert_allclose(*([fit.params, fit.bse] for fit in fits), rtol=1e-6)


def test_the_weighted_median_regression():
    fit = smr.rlm(
        "y ~ x",
        pd.read_csv(HERE / "cases/reported/survey_weights.csv"),
        method="l1",
        sampling_weights="w",
    ).fit()
    assert_allclose(fit.params, [1.79382, 1.56298], atol=1e-5)


@each_method
def test_what_follows_a_weighted_fit(frame, method):
    fit = smr.rlm(FORMULA, frame, method=method, sampling_weights="w").fit()
    assert list(fit.outliers().index[:5]) == list(frame.index[:5])
    assert_allclose(fit.bootstrap(200).bse, fit.bse, rtol=0.6)
    squares = smr.rlm(FORMULA, frame, M=smr.norms.LeastSquares(), sampling_weights="w").fit()
    assert_allclose(fit.compare_ls().table.LS, squares.params)
    loaded = pickle.loads(pickle.dumps(fit))
    assert str(loaded.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(loaded.outliers(), fit.outliers())
    assert_allclose(
        smr.fit_groups(
            FORMULA, frame.assign(k=0), "k", method=method, sampling_weights="w"
        ).bse.loc[0],
        fit.bse,
    )


def test_frequency_weights_with_absorbed_effects():
    data = panels.panel(60, 4, 0.1, np.random.default_rng(0))
    counts, formula = 1 + np.arange(240) % 3, "y ~ x1 + x2 | firm + year"
    method = smr.methods.MM(adapt=False)
    counted = smr.rlm(formula, data, method=method, freq_weights=counts).fit()
    repeated = smr.rlm(formula, data.loc[data.index.repeat(counts)], method=method).fit()
    assert_allclose([counted.params, counted.bse], [repeated.params, repeated.bse], rtol=1e-5)


def test_the_regressor_takes_both_kinds(frame):
    for values, kind in ((frame.w, "sampling_weights"), (frame.w.round() + 1, "freq_weights")):
        regressor = RobustRegressor().fit(frame[["x"]], frame.y, sample_weight=values)
        assert_allclose(regressor.coef_, smr.rlm("y ~ x", frame, **{kind: values}).fit().params.x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "w"}, "three kinds"), ({"freq_weights": "w"}, "sampling_weights"),
        ({"sampling_weights": "w", "method": "lts"}, "takes var_weights and freq_weights"),
        ({"sampling_weights": "w", "freq_weights": np.ones(80)}, "not both"),
        ({"sampling_weights": "v"}, "no column"),
    ],
)  # fmt: skip
def test_refusals(frame, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        smr.rlm(FORMULA, frame, **options)


@pytest.mark.simulation
def test_a_stratified_sample_recovers_the_population():
    assert panels.stratified_coverage("mm", 100).min() >= 0.93
    assert panels.stratified_coverage("mm", 10, weighted=False).min() < 0.5
