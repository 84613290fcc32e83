"""Absorbed fixed effects."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.iolib.summary2 import summary_col

import sm_robust as smr
from benchmarks import panels
from sm_robust.methods import MM

SLOPES = ["x1", "x2", "x3"]
FORMULA = "y ~ x1 + x2 + x3 | firm + year"
SQUARES = smr.norms.LeastSquares()


def unbalanced(seed=0, share=0.1, levels=80):
    rng = np.random.default_rng(seed)
    data = panels.panel(levels, 6, share, rng).assign(y=lambda d: d.y + d.year)
    return data[rng.random(len(data)) < 0.85].assign(
        industry=lambda d: d.firm % 3, late=lambda d: d.year // 3
    )


@pytest.fixture
def data():
    return unbalanced()


@pytest.mark.parametrize(
    ("effects", "dummies"),
    [
        ("firm", "C(firm)"),
        ("year + firm", "C(firm) + C(year)"),
        ("firm^late", "0 + C(2 * firm + late)"),
    ],
)
def test_least_squares_is_that_of_the_dummies(data, effects, dummies):
    weights = 1 + data.x2**2
    fit = smr.rlm(f"y ~ x1 + x2 + x3 | {effects}", data, M=SQUARES, var_weights=weights).fit(
        cov_type="HC1"
    )
    wls = smf.wls(f"y ~ x1 + x2 + x3 + {dummies}", data, weights=weights).fit(cov_type="HC1")
    assert_allclose(fit.params, wls.params[SLOPES])
    assert_allclose(fit.bse, wls.bse[SLOPES], rtol=1e-6)
    assert fit.df_resid == wls.df_resid
    assert_allclose(fit.predict(data), wls.fittedvalues, atol=1e-6)


@pytest.mark.parametrize("method", ["mm", "m", "s"])
def test_both_spellings_give_one_fit(data, method):
    spelled = smr.rlm("y ~ x1 + x2 + x3 + C(firm) + C(year)", data, method=method).fit(rng=1)
    assert_allclose(
        smr.rlm(FORMULA, data, method=method).fit().params, spelled.params[SLOPES], rtol=1e-6
    )
    assert list(spelled.fixed_effects) == ["firm"]


def test_few_levels_give_the_ordinary_fit(data):
    few, dummies = (smr.rlm(f"y ~ x1 {term}", data).fit() for term in ("| year", "+ C(year)"))
    assert_allclose(few.bse, dummies.bse)
    assert_allclose(
        few.fixed_effects["year"][data.year] + few.params.x1 * data.x1.to_numpy(), few.fittedvalues
    )
    assert few.predict({"x1": [0, 0], "year": [1, 99]}).isna().tolist() == [False, True]


def test_yohais_estimate_keeps_its_dummies():
    assert (
        smr.rlm("y ~ x1 + C(firm)", unbalanced(levels=45), method=MM(adapt=False)).exog.shape[1]
        == 46
    )


@pytest.mark.parametrize("method", ["mm", "m", "s"])
@settings(max_examples=3)
@given(
    seed=st.integers(0, 99), unit=st.sampled_from([1e-9, 1e9]), levels=st.sampled_from([60, 450])
)
def test_units_offsets_order_and_seed_change_nothing(method, seed, unit, levels):
    data = unbalanced(seed, levels=levels)
    other = data.sample(frac=1, random_state=seed)
    other = other.assign(y=(other.y + 1e3) * unit, x2=other.x2 + 1e4, firm=-other.firm)
    first, second = (
        smr.rlm(FORMULA, data, method=method).fit(),
        smr.rlm(FORMULA, other, method=method).fit(rng=7),
    )
    assert_allclose(second.params / unit, first.params, rtol=1e-5)
    assert_allclose(second.bse / unit, first.bse, rtol=1e-4)


def test_what_follows_a_fit(data):
    fit = smr.rlm(FORMULA, data).fit()
    effects = fit.fixed_effects
    fitted = (
        data[SLOPES] @ fit.params + data.firm.map(effects["firm"]) + data.year.map(effects["year"])
    )
    for values in (
        fit.fittedvalues,
        fit.predict(data),
        fit.predict(),
        data.y - fit.resid,
        fit.get_prediction().predicted_mean,
    ):
        assert_allclose(values, fitted, atol=1e-9)
    assert_allclose(effects["year"], range(6), atol=0.5)
    assert fit.predict(data[:2].assign(firm=[0, 999])).isna().tolist() == [False, True]
    listed = fit.outliers()
    assert data.bad[listed.index].mean() > 0.9
    assert len(listed) > 0.8 * data.bad.sum()
    assert (listed.kind == "bad leverage").mean() > 0.8
    assert fit.compare_ls().test.pvalue < 1e-6
    assert_allclose(fit.bootstrap().bse, fit.bse, rtol=0.15)
    smaller = smr.rlm("y ~ x1 + x2 | firm + year", data).fit()
    assert_allclose(fit.compare_deviance(smaller).statistic, fit.drop1().deviance.x3, rtol=1e-6)
    assert "x3" in str(summary_col([fit, smaller]))
    assert fit.get_influence().summary_frame().hat_diag.sum() == pytest.approx(83, abs=1)
    assert len(fit.plot_diagnostics().axes) == 4
    assert [
        label.get_text() for label in fit.plot_coefficients().axes[0].get_yticklabels()
    ] == SLOPES
    assert_allclose(fit.tidy()[["lower", "upper"]], fit.conf_int())
    text = " ".join(str(fit.summary()).split())
    assert "firm (80 levels), year (6 levels)" in text
    assert "No. Clusters: 80" in text


def test_it_is_saved_whole(data):
    data["y"] += np.random.default_rng(0).normal(size=len(data)) * 30 * (data.firm < 10)
    fit = smr.rlm("y ~ x1 + x2 | firm + industry^year", data.astype({"industry": str})).fit()
    loaded, new = pickle.loads(pickle.dumps(fit)), data.astype({"industry": str})
    assert fit.adaptations == ("spread",)
    assert str(loaded.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(loaded.outliers(), fit.outliers())
    pd.testing.assert_frame_equal(*(f.get_prediction(new).summary_frame() for f in (loaded, fit)))
    loaded.remove_data()
    assert_allclose(pickle.loads(pickle.dumps(loaded)).predict(new), fit.fittedvalues)


def test_single_rows_and_pairs_that_disagree_do_not_move_the_slopes(data):
    formula = "y ~ x1 + x2 + x3 | firm"
    single = data[:5].assign(firm=range(100, 105), y=99.0)
    pair = data[:2].assign(firm=200, y=[0.0, 70.0])
    fit, more = (smr.rlm(formula, rows).fit() for rows in (data, pd.concat([data, single])))
    assert_allclose([more.params, more.bse], [fit.params, fit.bse], rtol=1e-6)
    assert more.df_resid == fit.df_resid
    assert "one row, which says nothing of the slopes: 5." in more.notes[1]
    split = smr.rlm(formula, pd.concat([data, pair])).fit()
    assert_allclose(split.params, fit.params, atol=1e-3)
    assert any("not determined" in note for note in split.notes)


def test_absorbed_regressors_and_disconnected_levels_are_named(data):
    data = data.assign(age=data.year - data.firm * 0.37, year=data.year + 10 * (data.firm < 40))
    with pytest.warns(
        smr.exceptions.AliasedColumnsWarning, match="absorbed effects.*industry, age"
    ):
        fit = smr.rlm("y ~ x1 + industry + age | firm + year", data).fit()
    assert fit.df_resid == len(data) - 1 - (80 + 12 - 2)
    assert any("2 disconnected sets" in note for note in fit.notes)


@pytest.mark.parametrize("code", [9999, -99, 1e20])
@pytest.mark.parametrize("columns", [["x2"], ["x1", "x2", "y"]])
def test_codes_are_set_aside(code, columns):
    data = unbalanced(share=0)
    coded = (np.arange(len(data)) % 12 == 0) | (data.firm == 3)
    clean = smr.rlm(FORMULA, data[~coded]).fit()
    data.loc[coded, columns] = code
    assert (abs(smr.rlm(FORMULA, data).fit().params - clean.params) < clean.bse).all()


def test_a_binary_response_is_no_exact_fit():
    data = unbalanced(share=0, levels=300)
    data["y"] = (data.x1 - data.x2 + data.firm % 5 > 3.5).astype(int)
    fit, squares = smr.rlm(FORMULA, data).fit(), smr.rlm(FORMULA, data, M=SQUARES).fit()
    assert "ties" in fit.adaptations
    assert (abs(fit.params - squares.params) < squares.bse).all()


def test_an_exact_fit_stays_one(data):
    with pytest.warns(smr.exceptions.ExactFitWarning):
        fit = smr.rlm("y ~ x2 | firm", data.assign(y=2 * data.x2 + data.firm + 50 * data.bad)).fit()
    assert_allclose(fit.params, [2])


def test_groups_absorb_as_a_single_fit_does():
    data = unbalanced(levels=150)
    fits = smr.fit_groups(FORMULA, data, by="industry")
    own = smr.rlm(FORMULA, data[data.industry == 1]).fit()
    assert_allclose(fits.tidy().loc[1], own.tidy())
    assert set(own.outliers().index) <= set(fits.outliers().index)


@pytest.mark.parametrize(
    ("formula", "method", "message"),
    [
        ("y ~ 1 | firm", "mm", "needs a regressor"),
        ("y ~ industry | firm", "mm", "No regressor varies"),
        ("y ~ x1 | firm", "lts", "needs the method"), ("y ~ x1 | firm | year", "mm", r"one \|"),
        ("y ~ x1 | firm:year", "mm", "crossed by"),
    ],
)  # fmt: skip
def test_refusals(data, formula, method, message):
    with pytest.raises(ValueError, match=message):
        smr.rlm(formula, data, method=method)


@pytest.mark.parametrize("cov_type", ["hac-panel", "hac-groupsum"])
def test_panel_hac_is_statsmodels(data, cov_type):
    ols = smf.ols("y ~ x1", data).fit(
        cov_type=cov_type,
        cov_kwds={"time": data.year.to_numpy(), "maxlags": 2, "groups": data.firm.to_numpy()},
    )
    kwds = {"time": "year", "maxlags": 2} | ({"groups": "firm"} if cov_type == "hac-panel" else {})
    shuffled = data.sample(frac=1, random_state=0)
    assert_allclose(
        smr.rlm("y ~ x1", shuffled, M=SQUARES).fit(cov_type=cov_type, cov_kwds=kwds).bse, ols.bse
    )


@pytest.mark.simulation
@pytest.mark.parametrize(("periods", "share"), [(2, 0.2), (3, 0.0), (5, 0.2), (10, 0.1)])
def test_accuracy_and_coverage(periods, share):
    ratio, covered = panels.accuracy(periods, share, 150)
    assert ratio < 1.15
    # Three standard errors below 95%.
    assert covered > 0.89


@pytest.mark.simulation
def test_twenty_uneven_clusters_are_covered():
    assert panels.cluster_coverage(400) >= 0.92
