"""R confirms the covariance estimates."""

from functools import partial

import numpy as np
import pytest

import r_reference
import sm_robust as smr
from benchmarks.covariance_quality import ESTIMATORS
from benchmarks.recipes import variables_data
from benchmarks.timing import r_best
from r_reference import examples
from sm_robust.covariance import mcd, mm, mve, s
from tests.support import CASES, CODE, case_data

pytestmark = pytest.mark.r

may_be_exact = pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ExactFitWarning")


@pytest.mark.parametrize(
    "estimator",
    [
        partial(mcd, h=0.75), partial(mcd, h=60, reweight=False), partial(mcd, h=1.0),
        partial(mve, reweight=True), partial(mve, ellipsoids="elemental"), partial(mve, h=0.8),
        partial(s, norm="rocke"), partial(s, breakdown=0.25),
        partial(mm, efficiency=0.9, of="location"),
    ],
    ids=lambda estimator: f"{estimator.func.__name__}{estimator.keywords}",
)  # fmt: skip
@may_be_exact
def test_options(estimator):
    report = r_reference.check(estimator(smr.datasets.load("hbk").iloc[:, :3]))
    assert report.ok, report


@pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)
@pytest.mark.parametrize(
    "name", [*(name for name in CASES if name.startswith("cov_")), "one", "many"]
)
@may_be_exact
def test_hard_cases(estimator, name):
    special = {"one": case_data("cov_control").a, "many": variables_data(1000, 4)[0]}
    report = r_reference.check(estimator(special[name] if name in special else case_data(name)))
    assert report.ok, report


@pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)
@pytest.mark.parametrize("quantity", ["location", "covariance", "distances"])
@may_be_exact
def test_a_perturbed_result_is_caught(estimator, quantity):
    result = estimator(case_data("cov_control"))
    vars(result)[quantity] = getattr(result, quantity) + 1e-4
    assert r_reference.check(result).verdict == r_reference.DIFFERS


@may_be_exact
def test_a_weak_search_is_caught():
    result = mcd(case_data("cov_seed_dependent"), search="concentration", starts=1)
    assert r_reference.check(result).verdict == r_reference.DIFFERS


@pytest.mark.parametrize(("estimator", "peer"), [(mcd, "covMcd"), (mve, "CovMve"), (s, "CovSest")])
@pytest.mark.parametrize("name", examples.COVARIANCES)
@may_be_exact
def test_one_answer(name, estimator, peer):
    x = examples.variables(name).to_numpy()
    objectives = [estimator(x, rng=seed).objective for seed in range(10)]
    objectives += [
        estimator(np.random.default_rng(seed).permutation(x)).objective for seed in range(10)
    ]
    assert np.ptp(objectives) < 1e-7
    assert objectives[0] <= r_best(peer, x) + 1e-7


def test_r_confirms_a_subset_that_holds_codes():
    table = np.random.default_rng(0).normal(size=(50, 3))
    table[:3, 0] = table[3:5, 1] = CODE
    assert r_reference.check(smr.covariance.mcd(table, h=1.0)).verdict != "differs"
