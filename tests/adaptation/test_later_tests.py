"""Tests that follow a fit use its own covariance."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_robust as smr
from benchmarks import default_fit
from benchmarks.recipes import leverage_data
from tests.adaptation import samples
from tests.adaptation.samples import FORMULA, fitted, summary_text


@pytest.fixture(scope="module")
def panel():
    """Each of 60 people ten times, with little change from one time to the next."""
    people = samples.clean(60, seed=2).rename_axis("person")
    data = people.loc[people.index.repeat(10)].reset_index()
    noise = np.random.default_rng(0).normal(0, 0.2, len(data))
    return data.assign(y=data.x + 0.2 * data.z + data.e + noise)


def clustered(data, formula="y ~ x + z", method="mm"):
    return fitted(data, formula, method, cov_type="cluster", cov_kwds={"groups": data.person})


def test_the_deviance_uses_the_clusters(panel):
    fit, alone = clustered(panel), fitted(panel, "y ~ x + z")
    pvalue = fit.drop1().pvalue["z"]
    assert 0.5 < pvalue / fit.pvalues["z"] < 2
    assert alone.drop1().pvalue["z"] < pvalue / 100
    assert fit.compare_deviance(fitted(panel, "y ~ x")).pvalue == pytest.approx(pvalue, rel=1e-4)


@pytest.mark.parametrize("method", ["mm", "m"])
def test_the_bootstrap_uses_the_clusters(panel, method):
    fit = clustered(panel, method=method)
    assert_allclose(fit.bootstrap(300).bse, fit.bse, rtol=0.2)
    assert (fitted(panel, "y ~ x + z", method).bootstrap(100).bse < fit.bse / 2).all()


def test_compare_ls_uses_the_clusters(panel):
    squares = smf.ols("y ~ x + z", panel).fit(cov_type="cluster", cov_kwds={"groups": panel.person})
    versus = clustered(panel).compare_ls()
    assert_allclose(versus.table["LS std err"], squares.bse, rtol=1e-6)
    assert versus.test.statistic < fitted(panel, "y ~ x + z").compare_ls().test.statistic / 2


def test_the_bootstrap_error_of_a_level_with_one_row():
    data = samples.clean()
    data.loc[0, "g"] = "d"
    for method in ("mm", "m"):
        # That row's own error has a deviation of 1.
        assert fitted(data, method=method).bootstrap(200).bse["g[T.d]"] == pytest.approx(
            1, abs=0.25
        )


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.UndeterminedLevelWarning")
@pytest.mark.parametrize("method", ["m", "s", "lts"])
def test_other_methods_refit_where_a_level_is_noisy(method):
    data = samples.noisy_level()
    fit = fitted(data, method=method)
    assert fit.cov_type == "bootstrap"
    assert "much wider in g[T.c]" in summary_text(fit)
    assert "the standard errors come from 60 refits" in summary_text(fit)
    assert fit.bse["g[T.c]"] > 0.8 * smf.ols(FORMULA, data).fit(cov_type="HC3").bse["g[T.c]"]
    assert fitted(data, method=method, cov_type="HC4").cov_type == "HC4"


@pytest.mark.parametrize(
    "kind", [smr.methods.LTS, lambda h: smr.methods.Mallows(start=smr.methods.LTS(h))]
)
def test_a_count_of_rows_becomes_a_share_of_each_resample(panel, kind):
    uneven = panel[panel.index % 10 <= panel.person % 10][:200]
    by_count, by_share = (clustered(uneven, method=kind(h)).bootstrap(10) for h in (190, 0.95))
    assert_allclose(by_count.bse, by_share.bse, rtol=0.1)


def test_models_are_compared_at_the_scales_of_the_largest():
    data = samples.noisy_level()
    fit, smaller = fitted(data), fitted(data, "y ~ x + g")
    assert fit.rfpe(fit.scales) == pytest.approx(fit.rfpe())
    assert smaller.rfpe(fit.scales) == pytest.approx(fit.drop1().rfpe["z"])
    assert fit.rfpe(fit.scale) > fit.rfpe()
    for scale in (-1, np.nan, fit.scales[1:]):
        with pytest.raises(ValueError, match="positive number, or one for each row"):
            fit.rfpe(scale)


@pytest.mark.parametrize("method", ["m", "l1"])
def test_a_convex_fit_refits_only_where_few_rows_decide_a_slope(method):
    skewed = default_fit.proportional(500, np.random.default_rng(0))
    assert smr.RLM(*skewed, method=method).fit().cov_type == "bootstrap"
    assert smr.RLM(*leverage_data(1000, 10), method=method).fit().cov_type != "bootstrap"
