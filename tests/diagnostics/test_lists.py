"""Lists hold what the estimate found, and say what they do not hold."""

import numpy as np
import pandas as pd
import pytest

import sm_robust as smr
from benchmarks import outlier_lists, real_data
from tests.support import read_in_place


@pytest.mark.parametrize(
    ("kind", "n", "share", "shift", "least"),
    [
        ("covariance", 1000, 0.1, 6, 0.75),
        ("covariance", 10_000, 0.1, 7, 0.92),
        ("covariance", 100_000, 0.2, 8, 0.95),
        ("regression", 1000, 0.1, 6, 0.9),
        ("regression", 100_000, 0.2, 8, 0.99),
    ],
)
def test_a_cluster_does_not_mask_itself(kind, n, share, shift, least):
    assert outlier_lists.listed_share(kind, n, share, shift, 1) >= least


@pytest.mark.parametrize("kind", ["covariance", "regression"])
@pytest.mark.parametrize("share", [0.1, 0.3])
def test_the_list_grows_as_the_cluster_moves_away(kind, share):
    found = [outlier_lists.listed_share(kind, 1000, share, k, 2) for k in range(4, 11)]
    assert found == sorted(found)
    assert found[-1] == 1


def test_setosa_stands_apart():
    iris = real_data.load("datasets", "iris").iloc[:, 1:5]
    result = smr.covariance.hybrid(iris)
    assert len(result.outliers()) >= 45
    assert result.outliers().index.max() < 50
    assert "more than one group" in " ".join(str(result.summary()).split())


def test_yohais_cases_are_listed_or_called_downweighted():
    table = smr.rlm("time ~ n_shocks", read_in_place("shock.csv")).fit().outlier_table()
    kinds = ["downweighted", "vertical outlier", "regular", "vertical outlier"]
    assert table["kind"].tolist()[:4] == kinds


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("method", ["mm", "s", "m", "l1"])
def test_one_row_to_spare_gives_no_list(method):
    data = pd.DataFrame({"x": [1, 2, 3], "y": [1.1, 1.9, 3.2]})
    assert smr.rlm("y ~ x", data, method=method).fit().outliers().empty


@pytest.mark.parametrize("method", ["mm", "s", "lts", "mallows"])
def test_a_rejected_row_is_never_regular(method):
    fit = smr.rlm("loss ~ air_flow + temperature", smr.datasets.load("stackloss"), method=method)
    table = fit.fit().outlier_table()
    assert len(kinds := table["kind"][table["weight"] < 0.2])
    assert not kinds.isin(["regular", "good leverage"]).any()


def test_the_rarer_answer_of_a_binary_response_is_no_outlier():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=2000), "y": 1.0 * (rng.random(2000) < 0.05)})
    data.loc[3, "y"] = 99
    assert smr.rlm("y ~ x", data).fit().outliers().index.tolist() == [3]


def test_a_quantile_fit_lists_no_ordinary_tail():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=2000), "y": rng.normal(size=2000)})
    assert smr.rlm("y ~ x", data, method=smr.methods.L1(0.95)).fit().outliers().empty


@pytest.fixture
def curved():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=400), "z": rng.normal(size=400)})
    return data.assign(y=data.x + rng.normal(size=400), g=np.tile(["a", "b"], 200))


@pytest.mark.parametrize(
    "terms", ["bs(x, df=5) + z", "cr(x, df=4) + z - 1", "I(x**2) + x + z", "x * z", "g:x + z"]
)
def test_leverage_is_measured_in_the_variables(curved, terms):
    linear = smr.rlm("y ~ x + z", curved).fit().outlier_table()["leverage"]
    own = smr.rlm(f"y ~ {terms}", curved).fit().outlier_table()["leverage"]
    np.testing.assert_allclose(own, linear, rtol=1e-5)


def test_groups_measure_leverage_as_one_fit_does(curved):
    formula = "y ~ x + I(x**2) + z"
    listed = smr.fit_groups(formula, curved, by="g").outliers(good_leverage=True)
    alone = smr.rlm(formula, curved[curved.g == "a"]).fit().outliers(good_leverage=True)
    pd.testing.assert_frame_equal(listed[listed.g == "a"].drop(columns="g"), alone)


def test_new_rows_of_a_regression(curved):
    new = pd.DataFrame(
        {"x": [0, 0, np.nan, 30.0], "y": [1, 9, 50, 30.0]}, ["near", "off", "lacking", "far"]
    )
    fit = smr.rlm("y ~ x", curved).fit()
    assert fit.outliers(new=new).index.tolist() == ["off"]
    arrays = smr.RLM(fit.model.endog, fit.model.exog).fit()
    listed = arrays.outliers(new=(new.y.to_numpy(), np.column_stack([np.ones(4), new.x])))
    np.testing.assert_allclose(listed, fit.outliers(new=new))
    with pytest.raises(ValueError, match="lack the column 'y'"):
        fit.outliers(new=new[["x"]])


def test_new_rows_are_judged_at_their_own_scale(curved):
    curved["y"] *= np.where(curved.g == "b", 10, 1)
    new = pd.DataFrame({"g": ["a", "b"], "y": [12.0, 12.0]})
    assert smr.rlm("y ~ g", curved).fit().outliers(new=new).index.tolist() == [0]


def test_new_rows_allow_for_a_small_fitted_sample():
    assert 0.001 < outlier_lists.new_row_alarms(30, 5, 1500) < 0.006
