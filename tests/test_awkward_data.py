"""Ties, codes for missing values, and other things that real tables hold."""

import pickle

import numpy as np
import pandas as pd
import pytest

import r_reference
import sm_robust as smr
from sm_robust.sklearn import RobustCovariance

CODE = 99999999


def ratings(seed, n=200):
    rng = np.random.default_rng(seed)
    return np.clip(np.round(3 + rng.normal(size=(n, 1)) + 0.7 * rng.normal(size=(n, 4))), 1, 5)


def line(seed, n=100):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.gamma(2, 1, n) * (rng.random(n) < 0.3)})
    return data.assign(y=1 + 2 * data.x + data.z + rng.normal(size=n))


@pytest.mark.parametrize("seed", [26, 46, 59])
def test_ratings_are_no_exact_fit(seed):
    assert not smr.covariance.mcd(ratings(seed)).exact_fit
    result = smr.covariance.hybrid(ratings(seed))
    assert result.converged
    assert result.outliers().empty


def test_an_exact_fit_holds_most_rows():
    with pytest.warns(smr.exceptions.ExactFitWarning):
        assert smr.covariance.mcd(ratings(53)).support.sum() > 100


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ExactFitWarning")
@pytest.mark.parametrize("seed", [8, 41])
@pytest.mark.parametrize("name", ["s", "mm"])
def test_binary_columns_are_an_exact_fit(name, seed):
    table = np.random.default_rng(seed).integers(0, 2, (40, 4))
    assert getattr(smr.covariance, name)(table).exact_fit


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ConvergenceWarning")
def test_rockes_weights_may_leave_too_few_rows():
    table = np.random.default_rng(13).normal(size=(6, 4))
    assert np.isfinite(smr.covariance.s(table, norm="rocke").objective)


@pytest.mark.parametrize("name", ["s", "mm", "hybrid"])
def test_nearly_equal_columns_converge(name):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(70, 1)) + 1e-4 * rng.normal(size=(70, 3))
    assert getattr(smr.covariance, name)(table).converged


def test_rugged_objectives_ignore_order_and_seed_in_many_rows():
    table = ratings(0, 3000)
    first, second = smr.covariance.mve(table), smr.covariance.mve(table[::-1], rng=1)
    assert first.objective == pytest.approx(second.objective, abs=1e-9)
    data = line(0, 3000)
    first = smr.rlm("y ~ x + z", data, method="lms").fit()
    second = smr.rlm("y ~ x + z", data[::-1], method="lms").fit(rng=1)
    np.testing.assert_allclose(first.params, second.params, rtol=1e-7)


@pytest.mark.parametrize("p", [1, 2, 9])
def test_latex_of_any_width(p):
    table = np.random.default_rng(0).normal(size=(50, p))
    assert "std dev" in smr.covariance.mcd(table).summary().as_latex()
    assert "coef" in smr.rlm("y ~ x", line(p), method="lms").fit().summary().as_latex()


def test_sklearn_distances_in_mixed_units():
    table = np.random.default_rng(0).normal(size=(200, 2)) * [1e8, 0.1]
    estimator = RobustCovariance().fit(table)
    np.testing.assert_allclose(estimator.mahalanobis(table), estimator.dist_)


def test_columns_of_one_name():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "a", "b"])
    result = smr.covariance.mcd(frame)
    np.testing.assert_allclose(result.mahalanobis(frame), result.distances)


def test_groups_by_month_of_unsorted_rows():
    data = line(0, 60).assign(t=pd.date_range("2020-01-01", "2020-02-29")[::-1])
    data["y"] = np.where(data.t.dt.month == 1, 50, -50) * data.x + data.y
    fits = smr.fit_groups("y ~ x", data, by=pd.Grouper(key="t", freq="MS"))
    np.testing.assert_allclose(fits.params["x"], [52, -48], atol=1)


def test_groups_with_missing_keys_pickle():
    data = line(0, 80).assign(g=["a", None] * 40, k=np.repeat([0, 1], 40))
    fits = pickle.loads(pickle.dumps(smr.fit_groups("y ~ np.exp(x)", data, by=["g", "k"])))
    for key, params in fits.params.iterrows():
        np.testing.assert_allclose(fits[key].params, params)
    alone = smr.rlm("y ~ np.exp(x)", data[data.g.isna() & (data.k == 0)]).fit()
    np.testing.assert_allclose(fits[np.nan, 0].params, alone.params)


def test_rounding_is_no_error_in_a_comparison():
    comparison = smr.compare_estimators(
        {"a": [0.1, 0.2, 0.3], "b": [0.7] * 3}, {"a": 0.2, "b": 0.7}
    )
    assert (comparison.relative_errors == 1).all(axis=None)


def test_short_of_an_infinite_value():
    assert smr.location.short([1, 2, 3, np.inf]) == np.inf


def test_m_scale_by_column():
    table = np.random.default_rng(0).normal(size=(30, 2))
    assert smr.scale.m_scale(table).tolist() == [smr.scale.m_scale(x) for x in table.T]


@pytest.mark.parametrize("method", ["schweppe", "mallows"])
def test_gm_bounds_a_code_in_a_tied_column_and_a_huge_weight(method):
    data = line(29)
    data.loc[0, "z"] = CODE
    fit = smr.rlm("y ~ x + z", data, method=method).fit()
    np.testing.assert_allclose(fit.params, [1, 2, 1], atol=0.5)
    data = line(13).assign(w=[1e6] + [1.0] * 99)
    data.loc[0, "y"] = 1 + 2 * data.x[0] + data.z[0]
    fit = smr.rlm("y ~ x + z", data, method=method, var_weights="w").fit()
    np.testing.assert_allclose(fit.params, [1, 2, 1], atol=0.5)


@pytest.mark.parametrize("code", [CODE, 10 * CODE])
def test_whole_rows_of_codes_converge(code):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"x": rng.normal(40, 10, 200).round(), "z": rng.normal(size=200)})
        data["y"] = 0.5 * data.x + data.z + rng.normal(size=200)
        data.iloc[:10] = code
        assert smr.rlm("y ~ x + z", data).fit().converged


def test_a_wild_slope_in_one_level_is_no_rival():
    fits = []
    for seed in range(40):
        x, y = np.random.default_rng(seed).normal(size=(2, 40))
        fits.append(smr.rlm("y ~ x * g", {"x": x, "y": y, "g": np.resize(list("abc"), 40)}).fit())
    assert sum(bool(fit.rivals) for fit in fits) <= 2


@pytest.mark.parametrize("term", ["I(count > 0)", "C(count + 1 > 1)", "I(word == 'a')"])
def test_a_missing_value_is_not_false(term):
    data = line(0, 80).assign(count=pd.array([0, 1, 2, None] * 20, dtype="Int64"))
    data["word"] = pd.array(["a", "b", "a", None] * 20, dtype="string")
    fit = smr.rlm(f"y ~ {term}", data).fit()
    assert fit.nobs == 60
    assert fit.predict(data[:4]).isna().tolist() == [False, False, False, True]


@pytest.mark.r
@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ModelWarning")
@pytest.mark.parametrize("seed", [0, 2, 3, 6, 14, 34])
@pytest.mark.parametrize("method", ["mm", "s", "boscovich"])
def test_r_confirms_ratings(method, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.integers(1, 6, 60), "g": rng.choice(list("abc"), 60)})
    data["y"] = (data.x * 0.5 + rng.normal(size=60)).round().clip(1, 5)
    assert r_reference.check(smr.rlm("y ~ x + g", data, method=method).fit()).ok


@pytest.mark.r
@pytest.mark.parametrize("method", ["m", "mallows", "l1", "boscovich"])
def test_r_confirms_a_fit_that_codes_pull(method):
    data = line(0)
    data.loc[:4, "x"] = CODE
    assert r_reference.check(smr.rlm("y ~ x", data, method=method).fit()).verdict != "differs"


@pytest.mark.r
def test_r_confirms_a_subset_that_holds_codes():
    table = np.random.default_rng(0).normal(size=(50, 3))
    table[:3, 0] = table[3:5, 1] = CODE
    assert r_reference.check(smr.covariance.mcd(table, h=1.0)).verdict != "differs"


@pytest.mark.r
@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.UndeterminedLevelWarning")
def test_r_confirms_a_step_without_curvature():
    wagner = smr.datasets.load("wagner_growth")
    formula = "growth ~ PA + GPA + HS + GHS + C(region) + C(period)"
    assert r_reference.check(smr.rlm(formula, wagner, method="schweppe").fit()).verdict != "differs"
