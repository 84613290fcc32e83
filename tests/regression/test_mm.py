"""S and MM: reference values and options."""

import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from benchmarks.recipes import leverage_data
from sm_robust.exceptions import ConvergenceWarning
from sm_robust.methods import MM, S
from tests.support import CASES, by_r_name, fit_case, read_in_place


class OwnBisquare(smr.norms.TukeyBiweight):
    pass


def test_shock_data():
    # lmrob with refine.tol = 1e-13. Its default stops early, at the scale 0.940481.
    fit = smr.rlm("time ~ n_shocks", read_in_place("shock.csv")).fit()
    assert_allclose([*fit.params, fit.scale], [7.836991023, -0.397937560, 0.940463631], rtol=2e-7)
    assert_allclose(fit.weights[[0, 1, 3]], [0.12, 0, 0], atol=0.005)


def test_the_giants_are_rejected(stars):
    fit = smr.rlm("light ~ temperature", stars).fit()
    assert list(stars.index[fit.weights == 0]) == [11, 20, 30, 34]


@pytest.mark.parametrize("breakdown", [0.5, 0.3, 0.1])
def test_s_solves_its_equations(breakdown):
    y, x = leverage_data(200, 4)
    fit = smr.RLM(y, x, method=S(breakdown=breakdown)).fit()
    norm = fit.model.M
    assert norm.rho(fit.sresid).sum() / norm.rho(1e3) == pytest.approx(breakdown * 196)
    assert_allclose(norm.psi(fit.sresid) @ x, 0, atol=1e-7)


def test_a_users_own_norm(stars):
    own, stock = (
        smr.rlm("light ~ temperature", stars, method=MM(norm)).fit()
        for norm in (OwnBisquare(), smr.norms.TukeyBiweight())
    )
    assert_allclose(own.params, stock.params, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"efficiency": 95}, "between 0 and 1"),
        ({"breakdown": 0.7}, "at most 0.5"),
        ({"norm": smr.norms.HuberT()}, "unbounded"),
        ({"breakdown": 0.1, "efficiency": 0.7}, "already has efficiency"),
        ({"maxiter": 0}, "positive integer"),
    ],
)
def test_impossible_options(options, message):
    with pytest.raises(ValueError, match=message):
        MM(**options)


def test_no_convergence_is_announced(stars):
    with pytest.warns(ConvergenceWarning, match="maxiter"):
        fit = smr.rlm("light ~ temperature", stars).fit(maxiter=1)
    assert not fit.converged
    assert "did not converge" in str(fit.summary())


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
