"""Exact fits and tied responses."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from sm_robust.exceptions import ExactFitWarning
from tests.support import GM, HIGH_BREAKDOWN, METHODS, fit_case

PLAIN = smr.methods.MM(adapt=False)


def ratings(n, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.integers(1, 6, n), "g": rng.permutation(list("ab") * (n // 2))})
    return data.assign(y=(data.x * 0.5 + rng.normal(size=n)).round().clip(1, 5))


@pytest.mark.parametrize("method", HIGH_BREAKDOWN)
@pytest.mark.parametrize(
    ("name", "params", "rejected"),
    [
        ("exact_fit_majority", [0.3, 0.7], 14),
        ("tied_response", [1, 0], 18),
        ("constant_response", [7.3, 0, 0], 0),
    ],
)
def test_exact_fits(method, name, params, rejected):
    if (name, method) == ("tied_response", "mm"):
        method = PLAIN
    with pytest.warns(ExactFitWarning):
        fit = fit_case(name, method)
    assert_allclose(fit.params, params, atol=1e-12)
    assert (fit.exact_fit, fit.scale, fit.n_rejected) == (True, 0, rejected)
    assert fit.pvalues.isna().all()
    assert "Exact fit" in str(fit.summary())


def test_the_advice_on_ties_works():
    with pytest.warns(ExactFitWarning, match="Use method='mm'"):
        fit_case("tied_response", PLAIN)
    assert fit_case("tied_response", "mm").scale > 0


@pytest.mark.parametrize("method", METHODS)
def test_few_rows_are_no_exact_fit(method):
    if method in ("lts", "lms", *GM):
        with pytest.raises(ValueError, match="n = 7 for p = 5"):
            fit_case("n7_p5", method)
    else:
        assert 0.04 < fit_case("n7_p5", PLAIN if method == "mm" else method).scale < 1.5


def test_few_rows_widen_the_default_scale():
    assert fit_case("n7_p5").scale == pytest.approx(5 * fit_case("n7_p5", PLAIN).scale)


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.UndeterminedLevelWarning")
@pytest.mark.parametrize(("n", "seed", "formula"), [(12, 97, "y ~ g"), (8, 36, "y ~ x")])
def test_a_mad_that_collapses_is_an_exact_fit(n, seed, formula):
    with pytest.warns(ExactFitWarning):
        fit = smr.rlm(formula, ratings(n, seed), method="m").fit()
    assert (fit.converged, fit.scale) == (True, 0)


def test_the_largest_root_where_every_small_scale_is_one():
    y = np.append(np.zeros(11), [1, -1, 1, -1, 2, -2, 1, -1, 1, -1])
    scales = [smr.RLM(y, np.ones(21)).fit(rng=seed).scale for seed in range(5)]
    assert_allclose(scales, 1 / smr.methods.S().fitted_norm.c, rtol=1e-10)
