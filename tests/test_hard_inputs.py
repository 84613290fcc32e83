"""Inputs on which rounding, ties or a small sample could give a wrong answer in silence."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import r_reference
import sm_robust as smr
from benchmarks.inference_quality import alarm, rate
from r_reference import examples
from sm_robust.exceptions import AliasedColumnsWarning, ExactFitWarning, UndeterminedLevelWarning
from sm_robust.sklearn import RobustCovariance
from tests.support import HERE

FORMULA = "y ~ x + z + g"


def with_factor(n, seed):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.normal(size=n), "z": rng.normal(size=n), "g": rng.choice(list("abc"), n)}
    data = pd.DataFrame(columns)
    return data.assign(y=1 + 2 * data.x - data.z + rng.normal(size=n))


def ratings(n, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.integers(1, 6, n), "g": rng.permutation(list("ab") * (n // 2))})
    return data.assign(y=(data.x * 0.5 + rng.normal(size=n)).round().clip(1, 5))


@pytest.mark.parametrize("method", ["mm", "s", "lts", "lms"])
@pytest.mark.parametrize("code", [99999999, 1e20, 9.96921e36])
@pytest.mark.parametrize(("n", "seed", "names"), [(200, 1, "x"), (60, 4, "x"), (60, 2, "xyz")])
def test_the_size_of_a_code_does_not_matter(method, code, n, seed, names):
    data = with_factor(n, seed)
    for k, name in enumerate(names):
        data.loc[3 * k : 3 * k + n // 20 - 1, name] = code
    fit, mild = (smr.rlm(FORMULA, d, method=method).fit() for d in (data, data.replace(code, 9999)))
    assert fit.objective == pytest.approx(mild.objective, rel=0.3 if method == "lms" else 1e-6)
    assert fit.params["x"] == pytest.approx(2, abs=1)


@pytest.mark.parametrize("method", ["mm", "s", "lts"])
def test_columns_that_differ_in_five_rows_of_many(method):
    data = with_factor(30_000, 0)
    data["u"] = data.x + 3 * (data.index < 5)
    data.loc[:4, "y"] += 15
    fit = smr.rlm("y ~ x + z + u", data, method=method).fit()
    assert fit.params["u"] == pytest.approx(5, abs=0.7)
    assert fit.bse["u"] > 0.05


def test_a_coefficient_whose_rows_are_all_rejected():
    data = with_factor(60, 0)
    data["u"] = data.x + np.append([1, 1.2], np.zeros(58))
    data.loc[:1, "y"] += [30, -30]
    with pytest.warns(UndeterminedLevelWarning, match="bears on u"):
        fit = smr.rlm("y ~ x + u", data, M=smr.norms.TukeyBiweight()).fit()
    assert fit.bse["u"] > 0.5


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.UndeterminedLevelWarning")
@pytest.mark.parametrize(("n", "seed", "formula"), [(12, 97, "y ~ g"), (8, 36, "y ~ x")])
def test_a_mad_that_collapses_is_an_exact_fit(n, seed, formula):
    with pytest.warns(ExactFitWarning):
        fit = smr.rlm(formula, ratings(n, seed), method="m").fit()
    assert (fit.converged, fit.scale) == (True, 0)


def test_the_largest_root_where_every_small_scale_is_one():
    y = np.append(np.zeros(11), [1, -1, 1, -1, 2, -2, 1, -1, 1, -1])
    scales = [smr.RLM(y, np.ones(21)).fit(rng=seed).scale for seed in range(5)]
    assert_allclose(scales, 1 / smr.methods.S().fitted_norm.c, rtol=1e-10)


def test_a_total_in_single_precision():
    data = with_factor(80, 0).eval("t = x + z").astype(dict.fromkeys("xzt", "float32"))
    for method in ("mm", "mallows"):
        with pytest.warns(AliasedColumnsWarning):
            assert smr.rlm("y ~ x + z + t", data, method=method).fit().aliased == ["t"]
    for name in ("hybrid", "mcd", "mve", "s", "mm"):
        with pytest.warns(ExactFitWarning):
            assert getattr(smr.covariance, name)(data[["x", "z", "t"]]).support.all()


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ExactFitWarning")
def test_options_hold_within_a_hyperplane():
    table = np.random.default_rng(0).normal(size=(60, 3))
    table[:50, 2] = table[:50, 0]
    result = smr.covariance.mcd(table, reweight=False)
    assert_allclose(result.covariance, result.raw_covariance)
    adapter = RobustCovariance().fit(table)
    assert_allclose(adapter.mahalanobis(table), adapter.dist_)
    assert np.isnan(smr.RLM(table[:, 2], table[:, :2], method="lms").fit().bse).all()


@pytest.mark.simulation
@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ModelWarning")
def test_few_rows_for_each_column_raise_few_alarms():
    assert rate(alarm, 30, 20, 100) < 0.17
    sets = np.random.default_rng(0).normal(size=(100, 12, 10))
    assert np.mean([len(smr.covariance.hybrid(table).outliers()) > 0 for table in sets]) < 0.17


@pytest.mark.r
def test_the_outliers_of_wood_stand_out_as_a_set():
    assert list(smr.RLM(*examples.regression("wood")).fit().outliers().index) == [3, 5, 7, 18]


@pytest.mark.r
@pytest.mark.parametrize("seed", range(4))
def test_r_confirms_an_l1_fit_with_codes_that_is_not_unique(seed):
    data = with_factor(80, seed)
    data.loc[:6, "y"] = 99999999
    assert r_reference.check(smr.rlm(FORMULA, data, method="l1").fit()).ok


def test_gross_rows_do_not_make_an_ellipsoid_look_flat():
    table = np.array([
        6962204.932797909, 2.3357568346163813, 6971566.922777865, 0.14168833155473476,
        6980019.83800134, -1.8405065393797713, 9467.464034343644, -1.0421237483281227,
        9391.602511500725, -1.0252838541886418, -4308.537766086749, 2.187219229723053,
        3882.0866403437426, 0.2668362852295158, 12075.191609933248, -1.6542332194912845,
        11966.839780477492, -1.6290378850036351, 52.38464863345362, 1.164034817451883,
        1331.979255771674, 0.8646408127681083, -524.8443292905057, 1.2997288875289046,
    ]).reshape(-1, 2)  # fmt: skip
    assert smr.covariance.mve(table).objective == pytest.approx(2 * np.log(2.187877), abs=1e-3)


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ExactFitWarning")
def test_swaps_among_tied_rows_end():
    """Simulated rows that lie within rounding of a hyperplane, and repeat many times."""
    table = np.loadtxt(HERE / "tied_rows.csv", delimiter=",")
    assert smr.covariance.mcd(table).support.sum() >= 352
