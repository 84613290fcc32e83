"""S and MM: published values, options and hard designs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import r_reference
import sm_robust as smr
from benchmarks import regression_quality as quality
from benchmarks.recipes import design, leverage_data, panel_data
from sm_robust.exceptions import ConvergenceWarning
from sm_robust.methods import MM, S
from tests.support import read_in_place


def test_shock_data():
    # lmrob with refine.tol = 1e-13. Its default stops early, at the scale 0.940481.
    fit = smr.rlm("time ~ n_shocks", read_in_place("shock.csv")).fit()
    assert_allclose([*fit.params, fit.scale], [7.836991023, -0.397937560, 0.940463631], rtol=2e-7)
    assert_allclose(fit.weights[[0, 1, 3]], [0.12, 0, 0], atol=0.005)


@pytest.mark.r
@pytest.mark.parametrize("method", ["s", MM(efficiency=0.85)])
def test_shock_data_in_r(method):
    fit = smr.rlm("time ~ n_shocks", read_in_place("shock.csv"), method=method).fit()
    assert r_reference.check(fit).verdict == r_reference.AGREES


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


class OwnBisquare(smr.norms.TukeyBiweight):
    pass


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


def test_a_panel_with_200_firms():
    fit = smr.rlm("y ~ x1 + x2 + firm", panel_data(200, 10)).fit()
    assert_allclose(fit.params[["x1", "x2"]], 1, atol=0.08)


@pytest.mark.parametrize("n", [3000, 80_000])
def test_rare_levels_in_many_rows(n):
    y, x = leverage_data(n, 3)
    level = np.zeros(n, dtype=int)
    level[np.flatnonzero(x[:, 1] < 2)[-9:]] = [1, 2, 2, 2, 3, 3, 3, 3, 3]
    fit = smr.RLM(y + 100 * level, np.hstack([x, np.eye(4)[level, 1:]])).fit()
    assert_allclose(fit.params, [1, 1, 1, 100, 200, 300], atol=3)
    assert (fit.weights[level > 0] > 0).all()


@pytest.mark.parametrize("size", [1e4, 1e8])
def test_a_far_good_leverage_point_keeps_full_precision(size):
    rng = np.random.default_rng(0)
    x, y = design(60, 3, rng), rng.standard_normal(60)
    x[0, 1:], y[0] = size, 0.0
    fit = smr.RLM(y, x, method="m").fit()
    # That row forces the slopes to cancel, which leaves one free slope.
    constrained = np.column_stack([x[:, 0], x[:, 1] - x[:, 2]])
    constrained[0] = 0.0
    limit = smr.RLM(y, constrained, method=smr.methods.M(scale=fit.scale)).fit()
    assert_allclose(fit.params[:2], limit.params, atol=10 / size)
    assert np.isfinite(fit.bse).all()


def test_a_polynomial_in_years():
    rng = np.random.default_rng(0)
    year = rng.uniform(1980, 2020, 100)
    y = 0.01 * (year - 2000) ** 2 + rng.standard_normal(100)
    raw, centred = (smr.RLM(y, np.vander(year - shift, 4)).fit() for shift in (0, 2000))
    assert_allclose(raw.resid, centred.resid, atol=1e-6)
    assert raw.bse[0] == pytest.approx(centred.bse[0], rel=1e-6)


@pytest.mark.simulation
@pytest.mark.parametrize(("kind", "p", "share"), quality.CLUSTERS)
def test_no_cluster_captures_the_fit(kind, p, share):
    assert quality.captured(kind, p, share, runs=10) == 0


@pytest.mark.simulation
@pytest.mark.parametrize(("errors", "n", "p"), quality.DESIGNS)
def test_intervals_cover(errors, n, p):
    assert 0.93 <= quality.coverage(errors, n, p, samples=5000 // p) <= 0.97


@pytest.mark.simulation
@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.UndeterminedLevelWarning")
def test_rare_levels_are_covered():
    assert quality.rare_level_coverage(1000).min() >= 0.9


@pytest.mark.simulation
def test_the_small_sample_option_gains_efficiency():
    plain, widened = (
        quality.efficiency(MM(small_sample=flag), 25, 5, 1000) for flag in (False, True)
    )
    assert widened > plain + 0.02
