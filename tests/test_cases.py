"""The regression inputs in cases/, on which other tools fail."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from sm_robust.exceptions import AliasedColumnsWarning, ExactFitWarning, UndeterminedLevelWarning
from tests.support import CASES, case_data

METHODS = list(smr.methods.BY_NAME)
# Boscovich's estimate fits a mean, which feels every outlier.
RESISTANT = [name for name in METHODS if name != "boscovich"]
GM = ("mallows", "schweppe")
HIGH_BREAKDOWN = [name for name in METHODS if smr.methods.resolve(name).breakdown_point(100, 2) > 0]


def fit_case(name, method="mm", twin=False, **options):
    case = CASES[name]
    formula = case.get("twin_formula", case["call"]) if twin else case["call"]
    weights = None if twin else case.get("weights")
    return smr.rlm(formula, case_data(name, twin), method=method, var_weights=weights).fit(
        **options
    )


def by_r_name(values):
    names = values.index.str.replace(r"\[T\.(.*)\]", r"\1", regex=True)
    return values.set_axis(names.str.replace("Intercept", "(Intercept)"))


@pytest.mark.parametrize(
    "name",
    [
        "control", "factor_rare_levels", "outlier_y_1e300", "outlier_y_99999999", "outlier_x_1e300",
        "nan_rows", "no_intercept", "intercept_only", "uint8_columns", "nullable_Int64",
        "zero_weights", "seed_dependent", "clean_slow_convergence",
    ],
)  # fmt: skip
def test_mm_has_the_stored_lmrob_values(name):
    fit, stored = fit_case(name, cov_type="lmrob"), CASES[name]["reference"]["lmrob"]
    terms = list(stored["coef"])
    assert fit.converged
    assert_allclose(
        by_r_name(fit.params)[terms], list(stored["coef"].values()), rtol=1e-6, atol=1e-7
    )
    assert_allclose(by_r_name(fit.bse)[terms], list(stored["se"].values()), rtol=1e-6)
    # The scale stored for no_intercept is from an lmrob that stopped short of the root.
    scale = {"no_intercept": 0.45547494644}.get(name, stored["scale"])
    assert fit.scale == pytest.approx(scale, rel=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("name", "y_unit", "x_units"),
    [
        ("y_units_1e5", 1e5, 1), ("y_units_1e-150", 1e-150, 1), ("y_units_1e150", 1e150, 1),
        ("x_units_mixed", 1, [1, 1e-150, 1e150]), ("nan_rows", 1, 1), ("zero_weights", 1, 1),
        ("uint8_columns", 1, 1), ("nullable_Int64", 1, 1),
    ],
)  # fmt: skip
def test_equals_its_plain_twin(method, name, y_unit, x_units):
    fit, twin = fit_case(name, method), fit_case(name, method, twin=True)
    units = y_unit / np.array(x_units)
    assert fit.nobs == twin.nobs
    assert_allclose(fit.params, twin.params * units, rtol=1e-7)
    assert_allclose(fit.bse, twin.bse * units, rtol=1e-6)
    assert fit.scale == pytest.approx(twin.scale * y_unit, rel=1e-7, abs=0)


@pytest.mark.parametrize("method", METHODS)
def test_timestamps(method):
    fit, twin = (fit_case("timestamp_seconds", method, twin) for twin in (False, True))
    assert_allclose(
        [fit.params.x1, fit.bse.x1, fit.scale], [twin.params.x1, twin.bse.x1, twin.scale], rtol=1e-7
    )
    assert_allclose(fit.resid, twin.resid, atol=1e-8)


@pytest.mark.parametrize("method", RESISTANT)
@pytest.mark.parametrize("name", ["outlier_y_1e300", "outlier_y_99999999"])
def test_the_size_of_a_vertical_outlier_does_not_matter(method, name):
    assert_allclose(
        fit_case(name, method).params, fit_case(name, method, twin=True).params, rtol=1e-7
    )


@pytest.mark.parametrize("method", HIGH_BREAKDOWN)
def test_the_size_of_a_bad_leverage_point_does_not_matter(method):
    fit, twin = (fit_case("outlier_x_1e300", method, twin) for twin in (False, True))
    # A GM-estimate's weight falls with the distance, but is never zero.
    assert_allclose(fit.params, twin.params, rtol=0.02 if method in GM else 1e-7)
    assert_allclose(fit.bse, twin.bse, rtol=0.05 if method in GM else 1e-7)


@pytest.mark.parametrize("method", HIGH_BREAKDOWN)
@pytest.mark.parametrize(
    ("name", "params", "rejected"),
    [
        ("exact_fit_majority", [0.3, 0.7], 14),
        ("tied_response", [1, 0], 18),
        ("constant_response", [7.3, 0, 0], 0),
    ],
)
def test_exact_fits(method, name, params, rejected):
    with pytest.warns(ExactFitWarning):
        fit = fit_case(name, method)
    assert_allclose(fit.params, params, atol=1e-12)
    assert (fit.exact_fit, fit.scale, fit.n_rejected) == (True, 0, rejected)
    assert not (fit.pvalues[fit.params == 0] < 1).any()
    assert "Exact fit" in str(fit.summary())


def test_the_advice_on_ties_works():
    with pytest.warns(ExactFitWarning, match=r"MM\(breakdown=0.33\)"):
        fit_case("tied_response")
    assert fit_case("tied_response", smr.methods.MM(breakdown=0.33)).scale > 0


@pytest.mark.parametrize("method", RESISTANT)
def test_one_row_levels_are_fitted_exactly(method):
    fit, data = fit_case("factor_rare_levels", method), case_data("factor_rare_levels")
    assert fit.params.x1 == pytest.approx(2, abs=0.1)
    assert_allclose(fit.resid[data.groupby("g").y.transform("size") == 1], 0, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_a_level_of_outliers_is_named(method):
    with pytest.warns(UndeterminedLevelWarning, match=r"g\[T.e\]"):
        fit = fit_case("factor_level_all_outliers", method)
    assert fit.params.x1 == pytest.approx(1.91, abs=0.15)
    assert "g[T.e] (" in str(fit.summary())


@pytest.mark.parametrize("method", METHODS)
def test_collinear(method):
    with pytest.warns(AliasedColumnsWarning, match="x3"):
        fit = fit_case("collinear", method)
    twin = fit_case("collinear", method, twin=True)
    assert (fit.aliased, fit.df_resid) == (["x3"], 57)
    assert_allclose(fit.fittedvalues, twin.fittedvalues, rtol=1e-7)
    assert_allclose(fit.bse[:3], twin.bse, rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_infinite_response(method):
    with pytest.raises(ValueError, match=r"inf.*'y'"):
        fit_case("inf_response", method)


@pytest.mark.parametrize("method", METHODS)
def test_few_rows_are_no_exact_fit(method):
    if method in ("lts", "lms", *GM):
        with pytest.raises(ValueError, match="n = 7 for p = 5"):
            fit_case("n7_p5", method)
    else:
        assert 0.04 < fit_case("n7_p5", method).scale < 1.5


@pytest.mark.parametrize("method", [name for name in HIGH_BREAKDOWN if name != "schweppe"])
def test_every_seed_finds_the_clean_fit(method):
    slopes = [fit_case("seed_dependent", method, rng=seed).params.x1 for seed in range(10)]
    assert_allclose(slopes, 1, atol=0.4)
