"""R confirms the regressions, and notices when it should not."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.robust.scale import HuberScale

import r_reference
import sm_robust as smr
from benchmarks.recipes import clustered_data
from benchmarks.timing import r_best
from r_reference import examples
from sm_robust.methods import L1, LTS, MM, Boscovich, M, Mallows, S, Schweppe
from sm_robust.norms import HuberT
from tests.support import CASES, CODE, Cauchy, case_data, line_data, read_in_place, with_factor

pytestmark = pytest.mark.r

FORMULA = "y ~ x + z + g"
quiet = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")


@pytest.mark.parametrize(
    ("method", "cov_type"),
    [
        *[("mm", name) for name in ("lmrob", "HC0", "HC1", "HC2", "HC3", "H1", "H2", "H3")],
        ("s", "lmrob"),
        (MM(efficiency=0.8, breakdown=0.4), None),
        (MM(small_sample=True), None),
        (MM(smr.norms.Hampel(1.5, 3.5, 8)), "lmrob"),
        (S(breakdown=0.25), None),
        (M(smr.norms.TukeyBiweight()), None),
        (M(smr.norms.Hampel(), scale="huber"), None),
        (M(scale=HuberScale(2.0)), None),
        (M(scale=0.7), None),
        (M(scale=smr.scale.BisquareScale()), None),
        (M(Cauchy()), None),
        (MM(smr.norms.LQQ()), "lmrob"),
        (MM(smr.norms.Optimal()), None),
        (LTS(h=0.75), None),
        (LTS(reweight=False), None),
        (Mallows(steps=None, leverage="mcd"), None),
        (Schweppe(steps=None, start="mm"), None),
        (L1(0.8), "iid"),
        (L1(0.3), "ker"),
        ("l1", "HC1"),
        ("boscovich", None),
    ],
)
def test_options(frame, method, cov_type):
    model = smr.rlm("y ~ x + z + g", frame, method=method, var_weights="w")
    # By name, so that refits never stand in for the formula.
    report = r_reference.check(model.fit(cov_type=cov_type or model.method.default_cov_type))
    assert report.verdict in (r_reference.AGREES, r_reference.CONFIRMED), report
    assert any(quantity.startswith("std err") for quantity, _ in report.table.index)


@quiet
@pytest.mark.parametrize(
    "name", [n for n, c in CASES.items() if "~" in c["call"] and n != "inf_response"]
)
def test_hard_cases(name):
    fit = smr.rlm(
        CASES[name]["call"], case_data(name), var_weights=CASES[name].get("weights")
    ).fit()
    report = r_reference.check(fit)
    assert report.ok, report


@pytest.mark.parametrize("method", smr.methods.BY_NAME)
@pytest.mark.parametrize("factor", [1 + 1e-4, 1 - 1e-4])
@pytest.mark.parametrize("quantity", ["params", "scale", "objective", "weights"])
def test_a_perturbed_result_is_caught(stars, method, quantity, factor):
    fit = smr.rlm("light ~ temperature", stars, method=method).fit()
    setattr(fit._results, quantity, getattr(fit._results, quantity) * factor)
    assert r_reference.check(fit).verdict == r_reference.DIFFERS


def test_perturbed_errors_are_caught(stars):
    fit = smr.rlm("light ~ temperature", stars).fit()
    fit._results.bse *= 1.0001
    assert not r_reference.check(fit).ok


def test_r_confirms_a_better_objective():
    y, x, _ = clustered_data("one", 30, 0.3, seed=0)
    assert r_reference.check(smr.RLM(y, x).fit()).verdict == r_reference.BETTER


@quiet
@pytest.mark.parametrize("name", examples.REGRESSIONS)
@pytest.mark.parametrize(("method", "peer"), [("mm", "lmrob.fit"), ("lts", "ltsReg")])
def test_one_answer(name, method, peer):
    y, x = (part.to_numpy() for part in examples.regression(name))
    orders = (np.random.default_rng(seed).permutation(len(y)) for seed in range(10))
    objectives = [smr.RLM(y, x, method=method).fit(rng=seed).objective for seed in range(10)]
    objectives += [smr.RLM(y[order], x[order], method=method).fit().objective for order in orders]
    slack = 0.002 if method == "lts" and len(y) > 100 else 1e-8
    assert max(objectives) <= min(*objectives, r_best(peer, x, y)) * (1 + slack)


@pytest.mark.parametrize("norms", [(HuberT(), None), (None, HuberT()), (HuberT(0.5), HuberT(3.0))])
def test_the_general_boscovich_form(frame, norms):
    fit = smr.rlm("y ~ x + z", frame, method=Boscovich(*norms)).fit()
    assert r_reference.check(fit).ok, r_reference.check(fit)
    fit._results.params = fit._results.params + np.array([0, 0.01, 0])
    assert not r_reference.check(fit).ok


@pytest.mark.parametrize("method", ["s", MM(efficiency=0.85)])
def test_shock_data_in_r(method):
    fit = smr.rlm("time ~ n_shocks", read_in_place("shock.csv"), method=method).fit()
    assert r_reference.check(fit).verdict == r_reference.AGREES


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ModelWarning")
@pytest.mark.parametrize("seed", [0, 2, 3, 6, 14, 34])
@pytest.mark.parametrize("method", ["mm", "s", "boscovich"])
def test_r_confirms_ratings(method, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.integers(1, 6, 60), "g": rng.choice(list("abc"), 60)})
    data["y"] = (data.x * 0.5 + rng.normal(size=60)).round().clip(1, 5)
    assert r_reference.check(smr.rlm("y ~ x + g", data, method=method).fit()).ok


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.FarRowsWarning")
@pytest.mark.parametrize("method", ["m", "mallows", "l1", "boscovich"])
def test_r_confirms_a_fit_that_codes_pull(method):
    data = line_data(0)
    data.loc[:4, "x"] = CODE
    assert r_reference.check(smr.rlm("y ~ x", data, method=method).fit()).verdict != "differs"


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.UndeterminedLevelWarning")
def test_r_confirms_a_step_without_curvature():
    wagner = smr.datasets.load("wagner_growth")
    formula = "growth ~ PA + GPA + HS + GHS + C(region) + C(period)"
    assert r_reference.check(smr.rlm(formula, wagner, method="schweppe").fit()).verdict != "differs"


@pytest.mark.parametrize("seed", range(4))
def test_r_confirms_an_l1_fit_with_codes_that_is_not_unique(seed):
    data = with_factor(80, seed)
    data.loc[:6, "y"] = 99999999
    assert r_reference.check(smr.rlm(FORMULA, data, method="l1").fit()).ok
