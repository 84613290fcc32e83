"""One fit for each group."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import sm_robust as smr
from benchmarks.recipes import grouped_data
from sm_robust.exceptions import AliasedColumnsWarning, ExactFitWarning, FailedGroupsWarning


@pytest.mark.parametrize("method", smr.methods.BY_NAME)
@pytest.mark.parametrize(
    "formula",
    ["y ~ x1 + np.exp(x2)", "y ~ center(x1) + I(x2 - x2.mean())", "y ~ I(x1 / (x1 @ x1))"],
)
def test_each_group_equals_its_own_fit(method, formula):
    data = grouped_data(4, 30).sample(frac=1, random_state=0).assign(w=np.linspace(1, 2, 120))
    data.iloc[3, 0] = np.nan
    fits = smr.fit_groups(formula, data, by="group", method=method, var_weights="w")
    for key, rows in data.groupby("group"):
        own = smr.rlm(formula, rows, method=method, var_weights="w").fit()
        assert_allclose(
            [*fits.params.loc[key], *fits.bse.loc[key], fits.scale[key]],
            [*own.params, *own.bse, own.scale],
            rtol=1e-9,
        )
        assert_frame_equal(
            fits.outliers().query("group == @key").drop(columns="group"), own.outliers()
        )
        assert_allclose(
            fits.tidy().loc[key][["pvalue", "lower", "upper"]],
            np.column_stack([2 * stats.t.sf(own.tvalues.abs(), own.df_resid), own.conf_int()]),
            rtol=1e-7,
        )
        assert str(fits[key].summary()) == str(own.summary())


def test_workers_give_the_same_numbers():
    data = grouped_data(250, 20)
    one, two = (smr.fit_groups("y ~ x1 + x2", data, by="group", n_jobs=jobs) for jobs in (1, 2))
    # A process that compiles a kernel may order its sums unlike one that loads it.
    assert_frame_equal(one.tidy(), two.tidy(), rtol=1e-10, atol=0)


@pytest.mark.parametrize("term", ["x1", "center(x1)"])
@pytest.mark.parametrize("infinite", [False, True])
def test_groups_that_cannot_be_fitted_are_reported(term, infinite):
    data = grouped_data(5, 30).assign(g=["a", "b"] * 75).drop(range(2, 30))
    data.loc[data.group == 1, "g"] = "b"
    data.loc[100, "y"] = np.inf if infinite else 0.0
    with pytest.warns(FailedGroupsWarning, match=f"{1 + infinite} of 5"):
        fits = smr.fit_groups(f"y ~ {term} + g", data, by="group")
    assert "Too few rows" in fits.failures[0]
    assert list(fits) == ([1, 2, 4] if infinite else [1, 2, 3, 4])
    assert not infinite or "inf" in fits.failures[3]


def test_several_keys():
    data = grouped_data(4, 40).assign(side=pd.Categorical(["l", "r"] * 80, ["l", "r", "unused"]))
    fits = smr.fit_groups("y ~ x1", data, by=["group", "side"])
    assert fits.nobs.to_dict() == {(k, side): 20 for k in range(4) for side in "lr"}
    assert_allclose(fits[2, "r"].params, fits.params.loc[2, "r"])


@pytest.mark.parametrize(
    "terms", ["x1 + f", "center(x1) + f", "x1 * f", "x1 + C(f, Sum)", "0 + h + f + x1", "f * h"]
)
def test_no_column_mixes_reference_levels(terms):
    # Every group lies on one surface, so a coefficient with one meaning has one value.
    data = grouped_data(6, 60).assign(f=list("abc") * 120, h=list("uv") * 180)
    f, h = data.f.map({"a": 0, "b": 10, "c": 30}), data.h == "v"
    data["x1"] = np.tile([-1, -1, -1, -1, -1, -1, 1, 1, 1, 1, 1, 1], 30)
    data["y"] = f + data.x2 / 100
    data["y"] += {"x1 * f": f * data.x1, "f * h": (f + 5) * h}.get(terms, 0)
    data = data.query("(group != 0 or f != 'a') and (group != 1 or f != 'b')")
    fits = smr.fit_groups(f"y ~ {terms}", data, by="group", method="m")
    assert list(fits) == list(range(6))
    assert (fits.params.max() - fits.params.min()).max() < 0.1
    for key, rows in data.groupby("group"):
        own = smr.rlm(f"y ~ {terms}", rows, method="m").fit()
        assert_allclose(np.sort(fits.tidy().loc[key, "coef"]), np.sort(own.params), atol=1e-9)


@pytest.mark.parametrize("typo", ["A", "bb"])
def test_one_mistyped_level_costs_no_group(typo):
    data = grouped_data(20, 30).assign(f=list("abc") * 200)
    clean = smr.fit_groups("y ~ x1 + f", data, by="group")
    data.loc[100, "f"] = typo
    fits = smr.fit_groups("y ~ x1 + f", data, by="group")
    assert len(fits) == 20
    assert_frame_equal(fits.params.drop(3).dropna(axis=1, how="all"), clean.params.drop(3))
    assert ("Intercept (f from A)" in fits.params) == (typo == "A")


def test_dummies_that_lose_their_reference_give_no_coefficient():
    data = grouped_data(3, 30).assign(b=[0, 1, 0] * 30, c=[0, 0, 1] * 30, d=[0] * 85 + [1] * 5)
    with pytest.warns(AliasedColumnsWarning, match="2 of 3"):
        fits = smr.fit_groups(
            "y ~ x1 + b + c + d", data.query("group > 0 or b + c > 0"), by="group"
        )
    assert [list(row.dropna().index) for _, row in fits.params.iterrows()] == [
        ["x1"], ["Intercept", "x1", "b", "c"], ["Intercept", "x1", "b", "c", "d"],
    ]  # fmt: skip


def test_groups_by_time_in_any_row_order():
    data = grouped_data(3, 30).assign(day=pd.date_range("2020-01-01", periods=90))
    data = data.sample(frac=1, random_state=0)
    data.iloc[0, -1] = pd.NaT
    fits = smr.fit_groups("y ~ x1", data, by=pd.Grouper(key="day", freq="MS"), rng=None)
    assert len(fits) == 3
    assert "2020" not in fits
    for month, fit in fits.items():
        own = smr.rlm("y ~ x1", data[data.day.dt.month == month.month]).fit()
        assert_allclose([fits.params.loc[month], fit.params], [own.params] * 2, rtol=1e-7)


def test_exact_fits_and_gross_residuals_are_reported():
    data = grouped_data(3, 30).rename(columns={"group": "pvalue"})
    data.loc[:19, "y"], data.loc[40, "y"] = 2 * data.x1[:20], 1e200
    with pytest.warns(ExactFitWarning, match="1 of 3"):
        fits = smr.fit_groups("y ~ x1", data, by="pvalue")
    assert fits.exact_fit.tolist() == [True, False, False]
    assert fits.outliers().loc[40, ["group pvalue", "resid"]].tolist() == [1, 1e200]


def test_a_bootstrap_equals_that_of_the_single_fit():
    options = {"cov_type": "bootstrap", "cov_kwds": {"replicates": 50}}
    fits = smr.fit_groups("y ~ x1", grouped_data(3, 30), by="group", **options)
    assert_allclose(fits.bse, [fit.bse for fit in fits.values()], rtol=1e-9)
