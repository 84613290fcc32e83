"""Quantile regression, for one quantile and for many."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import r_reference
import sm_robust as smr
from benchmarks import quantiles
from benchmarks.default_fit import hard_coverage
from tests.support import HERE

FORMULA, LEVELS = "foodexp ~ income", [0.1, 0.25, 0.5, 0.75, 0.9]


@pytest.fixture
def engel():
    return sm.datasets.engel.load().data


def reported(name):
    return pd.read_csv(HERE / "cases" / "reported" / f"{name}.csv")


@pytest.mark.parametrize(
    "keywords", [{"kernel": "epa"}, {"kernel": "gau", "bandwidth": "bofinger"}, {"vcov": "iid"}]
)
def test_it_replaces_statsmodels(engel, keywords):
    ours, theirs = (
        f(FORMULA, engel).fit(0.7, max_iter=5000, p_tol=1e-9, **keywords)
        for f in (smr.quantreg, smf.quantreg)
    )
    for name in ("params", "q", "sparsity", "bandwidth", "df_resid", "df_model", "nobs", "aic"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, err_msg=name)
    # Its rows on the fit fall to either side by rounding, and its constant is interpolated.
    assert_allclose(ours.bse, theirs.bse, rtol=0.02)
    assert_allclose(ours.prsquared, theirs.prsquared, rtol=1e-4)
    text = str(ours.summary())
    assert "Quantile:" in text
    assert "Norm" not in text


def test_a_list_gives_each_quantiles_own_fit(engel):
    model = smr.quantreg(FORMULA, engel)
    fits = model.fit(q=LEVELS[::-1])
    assert list(fits.params) == LEVELS
    joint = fits.cov_params()
    for q in LEVELS:
        own = model.fit(q=q)
        assert_allclose([fits.params[q], fits.bse[q]], [own.params, own.bse])
        assert_allclose(joint.loc[q, q], own.cov_params())
        assert_allclose(fits.tidy().loc[q], own.tidy())
    assert fits.test_equal_slopes().pvalue < 1e-3
    assert "q = 0.25" in str(fits.summary())
    assert [ax.get_title() for ax in fits.plot().axes] == ["Intercept", "income"]
    loaded = pickle.loads(pickle.dumps(fits))
    assert_allclose(loaded.cov_params(), joint)
    assert loaded[0.5].q == 0.5


def test_predictions_do_not_cross(engel):
    fits, new = smr.quantreg(FORMULA, engel).fit(q=LEVELS), pd.DataFrame({"income": [-500, 1000]})
    assert (np.diff(fits.predict(new, rearrange=False).iloc[0]) < 0).any()
    assert (np.diff(fits.predict(new)) >= 0).all()
    assert_allclose(fits.predict(new)[0.5][1], fits[0.5].predict(new)[1])


def test_weights_and_clusters(frame):
    options = {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(80) // 4}}
    fits = smr.quantreg("y ~ x + z", frame, sampling_weights="w").fit([0.3, 0.6], **options)
    own = smr.rlm("y ~ x + z", frame, method=smr.methods.L1(0.6), sampling_weights="w").fit(
        **options
    )
    assert_allclose(fits.cov_params().loc[0.6, 0.6], own.cov_params())
    assert fits.test_equal_slopes("x").distribution == "F(1, 19)"


def test_the_reported_cases():
    assert smr.quantreg("y ~ t", reported("count_median")).fit().pvalues.iloc[1] > 0.05
    fit = smr.quantreg("y ~ x", reported("extreme_quantile")).fit(q=0.99)
    assert_allclose(fit.params, [3.48747, 2.10526], atol=1e-5)
    assert 0.264 / 3 < fit.bse.x < 0.264 * 3


def test_beyond_the_last_row_there_is_no_error(engel):
    fit = smr.quantreg(FORMULA, engel).fit(q=0.999)
    assert fit.bse.isna().all()
    assert "no standard errors" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("method", ["l1", "m", "mallows", "schweppe"])
def test_one_gross_response_leaves_r_squared(frame, method):
    spoiled = frame.assign(y=frame.y.mask(frame.index == "row40", 1e9))
    fits = [smr.rlm("y ~ x + z", data, method=method).fit() for data in (frame[5:], spoiled[5:])]
    assert fits[1].rsquared == pytest.approx(fits[0].rsquared, abs=0.03)


@pytest.mark.parametrize("q", [0, 1.5, [], [0.5, 0.5], [0.5, np.nan]])
def test_other_quantiles_are_refused(engel, q):
    with pytest.raises(ValueError, match="quantile"):
        smr.quantreg(FORMULA, engel).fit(q=q)


@pytest.mark.r
def test_r_agrees(engel, monkeypatch):
    fits = smr.quantreg(FORMULA, engel).fit(q=LEVELS, cov_type="sandwich")
    report = r_reference.check(fits)
    assert report.verdict == r_reference.AGREES, report
    assert "anova.rq" in set(report.table.source)
    right = smr.QuantileProcess.__dict__["_root"].func
    monkeypatch.setattr(smr.QuantileProcess, "_root", property(lambda self: 1.001 * right(self)))
    assert not r_reference.check(fits).ok


@pytest.mark.r
@pytest.mark.parametrize(
    ("name", "formula", "q"), [("count_median", "y ~ t", 0.5), ("extreme_quantile", "y ~ x", 0.99)]
)
def test_r_confirms_the_errors_on_ties_and_in_tails(name, formula, q):
    report = r_reference.check(smr.quantreg(formula, reported(name)).fit(q))
    assert report.ok, report
    assert any(quantity == "std err (sandwich)" for quantity, _ in report.table.index)


@pytest.mark.simulation
@pytest.mark.parametrize("name", quantiles.GRIDS)
def test_tied_medians_differ_only_if_they_do(name):
    assert quantiles.rejections(quantiles.GRIDS[name], 400, 0, 200) <= 0.08
    assert quantiles.rejections(quantiles.GRIDS[name], 400, 2, 100) >= 0.6


@pytest.mark.simulation
@pytest.mark.parametrize("dummy", [False, True])
def test_tails(dummy):
    assert quantiles.in_the_tail(stats.expon(), 500, 0.99, dummy, 300)[0] >= 0.9
    assert 1 / 3 < quantiles.in_the_tail(stats.norm(), 200, 0.99, dummy, 200)[1] < 3


@pytest.mark.simulation
def test_boscovich_covers_under_unequal_variances():
    assert (
        hard_coverage(quantiles.HARD["variance 0.1 + 0.9 x1^2, 50 x 10"], 200, "boscovich")[0]
        >= 0.92
    )


@pytest.mark.simulation
@pytest.mark.parametrize("clustered", [False, True])
def test_equal_slopes_holds_its_level(clustered):
    assert 0.01 <= quantiles.unequal_slopes(300, 0.0, clustered, 300) <= 0.08
    assert quantiles.unequal_slopes(300, 0.5, clustered, 30) > 0.5
