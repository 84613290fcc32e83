"""What each warning says, and that its advice works. Any other warning fails a test."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from sm_robust import exceptions
from tests.adaptation import samples
from tests.adaptation.samples import PLAIN, fitted, summary_text
from tests.support import METHODS

OTHERS = [pytest.param(PLAIN, id="plain mm"), *(name for name in METHODS if name != "mm")]
SEARCHES = [pytest.param(PLAIN, id="plain mm"), "s", "lts", "lms"]


@pytest.mark.parametrize("method", OTHERS)
def test_far_rows(method):
    data = samples.coded()
    if method in ("mallows", "schweppe"):
        # These bound the pull of far rows, which then decide nothing.
        assert fitted(data, method=method).params["x"] > 0.1
        return
    with pytest.warns(exceptions.FarRowsWarning, match="16 rows with x = 9999.*NaN.*method='mm'"):
        fit = fitted(data, method=method)
    assert abs(fit.params["x"]) < 0.01
    assert "x = 9999" in summary_text(fit)
    assert fitted(data.replace(9999, np.nan), method=method).params["x"] > 0.1
    assert fitted(data, method="mm").params["x"] == pytest.approx(0.3, abs=0.15)


@pytest.mark.parametrize("method", SEARCHES)
def test_ties(method):
    with pytest.warns(exceptions.ExactFitWarning, match="ties in the response. Use method='mm'"):
        fitted(samples.zero_heavy(), method=method)
    assert (fitted(samples.zero_heavy(), method="mm").bse > 0.1).all()


def test_a_real_plane_gets_no_advice():
    data = samples.clean()
    data["y"] -= data.e * (data.index >= 50)
    for method in ("mm", PLAIN):
        with pytest.warns(exceptions.ExactFitWarning, match=r"150 of 200 .* no tests\.$"):
            fitted(data, method=method)


@pytest.mark.parametrize("method", ["mm", "m"])
def test_too_few_steps(method):
    with pytest.warns(exceptions.ConvergenceWarning, match="Raise maxiter, or leave it"):
        fitted(samples.clean(), method=method, maxiter=1)
    assert fitted(samples.clean(), method=method, maxiter=500).converged
    assert fitted(samples.clean(), method=method).converged


def split_level():
    data = samples.clean()
    data.loc[:3, "g"] = "d"
    data.loc[:3, "y"] += [-90, -30, 30, 90]
    return data


def test_an_undetermined_level():
    with pytest.warns(exceptions.UndeterminedLevelWarning, match=r"g\[T.d\].*merge the level"):
        fitted(split_level())
    assert not fitted(split_level().replace({"g": {"d": "a"}})).findings


def test_a_column_whose_rows_are_all_rejected():
    data = samples.clean().assign(u=0.0)
    data.loc[:3, ["u", "y"]] = [[1, -90], [2, 45], [1.1, 90], [2.1, -45]]
    method = smr.methods.M(smr.norms.TukeyBiweight())
    with pytest.warns(exceptions.UndeterminedLevelWarning, match="bears on u.*method='mm'"):
        fitted(data, "y ~ x + z + u", method)
    assert fitted(data, "y ~ x + z + u").weights[:4].max() > 0.5


def test_a_rare_level_in_the_bootstrap():
    data = samples.clean()
    data.loc[:7, "g"] = list("defhijkl")
    with pytest.raises(ValueError, match="Merge the rare levels, or use a sandwich"):
        fitted(data, method="m").bootstrap(20)
    assert (fitted(data, method="m", cov_type="HC4").bse > 0).all()
    merged = data.assign(g=data.g.mask(data.index < 8, "d"))
    assert (fitted(merged, method="m").bootstrap(20).bse > 0).all()


def two_planes():
    """Both hold the 60 rows of level a, and then 22 and 18 of level b."""
    x, k = np.random.default_rng(0).normal(size=100), np.arange(100)
    return pd.DataFrame(
        {"x": x, "g": np.where(k < 60, "a", "b"), "y": x + 3 * (k >= 60) + (k >= 82)}
    )


@pytest.mark.parametrize("method", ["mm", *SEARCHES])
def test_an_exact_fit_takes_the_fullest_plane_and_has_no_tests(method):
    for seed in range(6):
        with pytest.warns(exceptions.ExactFitWarning, match="82 of 100"):
            fit = fitted(two_planes(), "y ~ x + g", method, rng=seed)
        assert_allclose(fit.params, [0, 3, 1], atol=1e-12)
    assert fit.tvalues.isna().all()
    assert fit.pvalues.isna().all()
    for text in (str(fit.summary()), str(fit.summary2())):
        assert "P>|" not in text
        assert "nan" not in text
