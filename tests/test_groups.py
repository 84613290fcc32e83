"""One fit for each group."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sm_robust as smr
from benchmarks.recipes import grouped_data
from sm_robust.exceptions import FailedGroupsWarning


@pytest.mark.parametrize("method", smr.methods.BY_NAME)
@pytest.mark.parametrize("formula", ["y ~ x1 + np.exp(x2)", "y ~ center(x1) + I(x2 - x2.mean())"])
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
            fits.outliers().query("group == @key").drop(columns="group"),
            own.outliers()[["resid", "weight", "pvalue"]],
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
    with pytest.warns(FailedGroupsWarning, match=f"{2 + infinite} of 5"):
        fits = smr.fit_groups(f"y ~ {term} + g", data, by="group")
    assert "Too few rows" in fits.failures[0]
    assert "g[T.b]: a level is missing" in fits.failures[1]
    assert list(fits.params.index) == [2, 3, 4] if not infinite else "inf" in fits.failures[3]


def test_several_keys():
    data = grouped_data(4, 40).assign(side=pd.Categorical(["l", "r"] * 80, ["l", "r", "unused"]))
    fits = smr.fit_groups("y ~ x1", data, by=["group", "side"])
    assert fits.nobs.to_dict() == {(k, side): 20 for k in range(4) for side in "lr"}
    assert_allclose(fits[2, "r"].params, fits.params.loc[2, "r"])
