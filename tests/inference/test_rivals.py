"""Rivals: clearly different fits that are nearly as good."""

import pickle

import numpy as np
from numpy.testing import assert_allclose

import sm_robust as smr
from benchmarks.recipes import clustered_data


def test_a_captured_fit_shows_the_clean_one():
    y, x, clean = clustered_data("one", 5, 0.3, seed=0, height=20)
    fit = smr.RLM(y, x).fit()
    for result in (fit, pickle.loads(pickle.dumps(fit))):
        assert list(result.rivals[0].rejected_rows) == list(np.flatnonzero(~clean))
        assert_allclose(result.rivals[0].params, np.linalg.lstsq(x[clean], y[clean])[0], atol=0.05)
        assert "clearly different fit" in str(result.summary())


def test_a_wild_slope_in_one_level_is_no_rival():
    fits = []
    for seed in range(40):
        x, y = np.random.default_rng(seed).normal(size=(2, 40))
        fits.append(smr.rlm("y ~ x * g", {"x": x, "y": y, "g": np.resize(list("abc"), 40)}).fit())
    assert sum(bool(fit.rivals) for fit in fits) <= 2
