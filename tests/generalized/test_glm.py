"""Robust logistic, Poisson and Gamma regression."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit

import sm_robust as smr
from benchmarks import glm as benchmark
from benchmarks import real_data
from benchmarks.glm import BINOMIAL, GAMMA, POISSON
from r_reference.real_data import load
from sm_robust.exceptions import FailedGroupsWarning, SeparationWarning

MODELS = {"event": BINOMIAL, "count": POISSON, "cost": GAMMA}

each_model = pytest.mark.parametrize("y", MODELS)
each_method = pytest.mark.parametrize("method", ["default", "mqle"])


def clinic(n=400, seed=0):
    rng = np.random.default_rng(seed)
    x, z, days = rng.normal(size=n), rng.lognormal(size=n), rng.uniform(1, 3, n)
    return pd.DataFrame({
        "x": x, "z": z, "days": days, "g": rng.choice(list("abcd"), n), "ward": np.arange(n) // 8,
        "event": rng.binomial(1, expit(x)), "count": rng.poisson(days * np.exp(0.5 + 0.5 * x)),
        "cost": rng.gamma(3, np.exp(0.5 * x) / 3),
    })  # fmt: skip


def fitted(y, data, **options):
    return smr.glm(f"{y} ~ x + z + g", data, family=MODELS[y], **options).fit()


@each_model
@each_method
def test_clean_data_give_about_maximum_likelihood(y, method):
    options = {"exposure": clinic().days} if y == "count" else {}
    fit = fitted(y, clinic(), method=method, **options)
    best = smf.glm(f"{y} ~ x + z + g", clinic(), family=MODELS[y], **options).fit()
    assert (abs(fit.params - best.params) < best.bse).all()
    assert_allclose(fit.bse, best.bse, rtol=0.35)


@each_model
@each_method
@settings(max_examples=4, derandomize=True, deadline=None)
@given(seed=st.integers(0, 99), unit=st.sampled_from([1e-6, 1e7]), offset=st.floats(-1e3, 1e3))
def test_units_offsets_and_order_do_not_matter(y, method, seed, unit, offset):
    data = clinic(200, seed)
    moved = data.assign(x=unit * (data.x + offset)).sample(frac=1, random_state=seed)
    own, other = fitted(y, data, method=method), fitted(y, moved, method=method)
    assert_allclose(other.fittedvalues.sort_index(), own.fittedvalues, rtol=1e-5)
    assert other.bse["x"] * unit == pytest.approx(own.bse["x"], rel=1e-5)


@pytest.mark.parametrize(
    ("y", "column"), [("event", "x"), ("count", "x"), ("cost", "z"), ("count", "count")]
)
def test_a_code_of_9999_moves_nothing(y, column):
    data = clinic()
    clean = fitted(y, data[5:])
    data.loc[:4, column] = 9999
    fit = fitted(y, data)
    assert (abs(fit.params - clean.params) < 0.1 * clean.bse).all()
    assert fit.weights[:5].max() < 1e-6


@each_model
def test_frequency_weights_repeat_the_rows(y):
    data, counts = clinic(), 1 + np.arange(400) % 3
    weighted = fitted(y, data, freq_weights=counts, method="mqle")
    repeated = fitted(y, data.loc[data.index.repeat(counts)], method="mqle")
    assert_allclose([weighted.params, weighted.bse], [repeated.params, repeated.bse], atol=1e-6)


def test_every_spelling_of_a_binary_response():
    data = clinic().assign(flag=lambda d: d.event > 0, other=lambda d: 1 - d.event)
    data["word"], data["nullable"] = np.where(data.flag, "ill", "well"), data.event.astype("Int64")
    before = data.copy()
    for y in ("flag", "word", "nullable", "event + other"):
        fit = smr.glm(f"{y} ~ x + z + g", data, family=BINOMIAL).fit()
        assert_allclose(fit.params, fitted("event", data).params, atol=1e-6, err_msg=y)
    assert_frame_equal(data, before)


@pytest.mark.parametrize(("y", "value"), [("event", 2), ("count", -1), ("cost", 0)])
def test_a_response_out_of_range_names_its_row(y, value):
    data = clinic().rename(index="case {}".format)
    data.loc["case 7", y] = value
    with pytest.raises(ValueError, match="row 'case 7'"):
        fitted(y, data)


@each_method
@pytest.mark.parametrize("y", ["event", "count"])
def test_a_level_of_zeros_is_named_and_spares_the_rest(y, method):
    data = clinic()
    data.loc[data.g == "b", y] = 0
    with pytest.warns(SeparationWarning, match=r"g\[T.b\]"):
        fit = fitted(y, data, method=method)
    rest = fitted(y, data[data.g != "b"], method=method)
    assert fit.bse.isna().tolist() == [name == "g[T.b]" for name in fit.bse.index]
    assert abs(fit.params["x"] - rest.params["x"]) < 0.2 * rest.bse["x"]


def test_separation_that_the_weights_create_is_named():
    data = clinic().assign(event=lambda d: (d.x > 0) ^ (d.x > 2.5))
    with pytest.warns(SeparationWarning):
        assert smr.glm("event ~ x", data, family=BINOMIAL).fit().separated == ["Intercept", "x"]


def test_far_rows_stay_if_they_are_most_of_a_level():
    fit = smr.glm(*real_data.regression("ShipAccidents"), family=POISSON).fit()
    assert fit.converged
    assert not fit.separated


def test_counts_in_the_millions():
    data, rng = clinic(), np.random.default_rng(1)
    data["count"] = rng.poisson(rng.gamma(100, np.exp(15 + 0.5 * data.x) / 100))
    fit = fitted("count", data)
    assert (fit.params["x"], fit.dispersion) == pytest.approx((0.5, 0.01), rel=0.15)


def test_predictions_keep_the_exposure():
    data = clinic()
    fit = fitted("count", data, exposure="days")
    for own in (fit.predict(data), *(fit.get_prediction(*new).predicted for new in ((), (data,)))):
        assert_allclose(own, fit.fittedvalues)


def test_marginal_effects_and_tests():
    fit = fitted("event", clinic())
    slopes = fit.fittedvalues * (1 - fit.fittedvalues) * fit.params["x"]
    assert fit.get_margeff().summary_frame().loc["x", "dy/dx"] == pytest.approx(slopes.mean())
    assert fit.drop1().loc["z", "pvalue"] == pytest.approx(fit.pvalues["z"])
    assert len(fit.plot_diagnostics().axes) == 4


def test_clusters_of_copies_count_once():
    data = clinic()
    model = smr.glm("event ~ x", copies := data.loc[data.index.repeat(4)], family=BINOMIAL)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": copies.index.to_numpy()})
    assert_allclose(fit.bse, smr.glm("event ~ x", data, family=BINOMIAL).fit().bse, rtol=0.05)


@each_model
@each_method
def test_a_saved_fit_opens_whole(y, method):
    fit = fitted(y, clinic(), method=method, offset="days")
    opened = pickle.loads(pickle.dumps(fit))
    assert str(opened.summary()) == str(fit.summary())
    assert_allclose(opened.predict(clinic(9, 1)), fit.predict(clinic(9, 1)))
    assert_frame_equal(opened.outlier_table(), fit.outlier_table())


def test_groups_are_their_own_fits():
    data = clinic()
    data.loc[data.g == "d", "count"] = -1
    data.loc[data.g.eq("a").idxmax(), "count"] = 500
    with pytest.warns(FailedGroupsWarning, match="1 of 4"):
        fits = smr.fit_groups("count ~ x", data, "g", family=POISSON, exposure=data.days.to_numpy())
    own = smr.glm("count ~ x", data[data.g == "b"], family=POISSON, exposure="days").fit()
    assert_allclose(fits.tidy().loc["b", ["lower", "upper"]], own.conf_int())
    assert fits.failures.index.tolist() == ["d"]
    assert ("a", data.g.eq("a").idxmax()) in fits.outliers().index
    assert_frame_equal(pickle.loads(pickle.dumps(fits)).params, fits.params)


def test_a_family_that_statsmodels_has_used():
    family = sm.families.Binomial()
    smf.glm("event + count ~ x", clinic(50).assign(count=3), family=family).fit()
    assert smr.glm("event ~ x", clinic(), family=family).fit().deviance == pytest.approx(
        smf.glm("event ~ x", clinic(), family=BINOMIAL).fit().deviance, rel=1e-3
    )


def test_other_families_are_refused():
    with pytest.raises(ValueError, match=r"smr\.rlm"):
        smr.glm("cost ~ x", clinic(), family=sm.families.Gaussian())


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("law", "moved", "target"),
    [("logistic", "x", 1.6), ("Poisson", "x", 1.2), ("Poisson", "y", 1.2)],
)
def test_a_tenth_of_bad_rows_costs_little(law, moved, target):
    assert benchmark.accuracy(law, 0.1, moved, 200)[0] < target


def test_the_options_of_statsmodels_are_taken_or_refused():
    model = smr.glm("count ~ x", clinic(), family=POISSON)
    assert_allclose(model.fit(scale="X2", method="bfgs", disp=0).bse, model.fit().bse)
    for options in ({"scale": 2.0}, {"method": "mqle"}, {"covtype": "HC0"}):
        with pytest.raises((TypeError, ValueError), match=next(iter(options))):
            model.fit(**options)


def test_a_dispersion_that_overshoots_still_converges():
    trips = load("AER", "RecreationDemand")
    fit = smr.glm("trips ~ quality + ski + income + userfee + costS", trips, family=POISSON).fit()
    assert fit.converged
    assert fit.dispersion == pytest.approx(0.9455, abs=1e-3)


def test_the_order_of_many_rows_does_not_choose_the_far_ones():
    data, formula = load("wooldridge", "fertil2"), "children ~ educ + age + agesq + urban"
    first, second = (smr.glm(formula, rows, family=POISSON).fit() for rows in (data, data[::-1]))
    np.testing.assert_allclose(second.params, first.params, rtol=1e-6)


def test_rows_without_a_key_are_a_group():
    data = clinic().assign(key=lambda d: np.where(d.index % 2, 1.0, np.nan))
    assert len(smr.fit_groups("count ~ x", data, "key", family=POISSON)) == 2
