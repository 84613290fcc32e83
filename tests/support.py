"""Data and helpers that several test files use."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import sm_robust as smr
from benchmarks.covariance_quality import ESTIMATORS
from sm_robust import location, norms, scale

HERE = Path(__file__).parent
CASES = {case["name"]: case for case in json.loads((HERE / "cases" / "cases.json").read_text())}


def case_data(name, twin=False):
    case = CASES[name]
    dtype = None if twin else case.get("dtype")
    return pd.read_csv(HERE / "cases" / case["twin" if twin else "file"], dtype=dtype)


def read_in_place(name):
    """A data set that may not be redistributed, from beside the checkout."""
    path = HERE.parent.parent / "shared" / "data" / "read_in_place" / name
    if not path.exists():
        pytest.skip(f"{name} may not be redistributed, and is not beside this checkout")
    return pd.read_csv(path)


class Cauchy(sm.robust.norms.RobustNorm):
    def rho(self, z):
        return 2.8 * np.log1p(z**2 / 5.6)

    def psi(self, z):
        return z * self.weights(z)

    def weights(self, z):
        return 1 / (1 + z**2 / 5.6)

    def psi_deriv(self, z):
        return (1 - z**2 / 5.6) * self.weights(z) ** 2


each_method = pytest.mark.parametrize("method", smr.methods.BY_NAME)
CODE = 99999999


def rating_table(seed, n=200):
    rng = np.random.default_rng(seed)
    return np.clip(np.round(3 + rng.normal(size=(n, 1)) + 0.7 * rng.normal(size=(n, 4))), 1, 5)


def line_data(seed, n=100):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.gamma(2, 1, n) * (rng.random(n) < 0.3)})
    return data.assign(y=1 + 2 * data.x + data.z + rng.normal(size=n))


METHODS = list(smr.methods.BY_NAME)
# Boscovich's estimate fits a mean, which feels every outlier.
RESISTANT = [name for name in METHODS if name != "boscovich"]
GM = ("mallows", "schweppe")
HIGH_BREAKDOWN = [
    name for name in METHODS if smr.methods.resolve(name).breakdown_point(100, 2) != 0
]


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


each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)


def with_factor(n, seed):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.normal(size=n), "z": rng.normal(size=n), "g": rng.choice(list("abc"), n)}
    data = pd.DataFrame(columns)
    return data.assign(y=1 + 2 * data.x - data.z + rng.normal(size=n))


ENGEL = ("foodexp ~ income", sm.datasets.engel.load().data)
OUR_NORMS = [
    norms.AMT(),
    norms.OutHuber(),
    norms.Asymmetric(0.8, 1.0),
    norms.LQQ(),
    norms.Optimal(),
]
EVERY_NORM = [
    *OUR_NORMS,
    norms.HuberT(),
    norms.TukeyBiweight(),
    norms.Hampel(),
    norms.tuned(Cauchy(), efficiency=0.9),
]
RESISTANT_LOCATIONS = {
    **{name: f for name, f in location.STIGLER.items() if name not in ("mean", "outmean")},
    **{
        f.__name__: f
        for f in (
            location.hodges_lehmann,
            location.hogg_t2,
            location.adaptive_huber,
            location.m_estimate,
            location.proposal_2,
        )
    },
    "lqq": partial(location.m_estimate, norm=smr.norms.LQQ()),
}
LOCATIONS = RESISTANT_LOCATIONS | {"mean": location.mean, "outmean": location.outmean}
SCALES = {"qn": scale.qn, "sn": scale.sn, "tau": scale.tau, "scale 2": scale.proposal_2}
SHAPES = {
    "skewness": location.skewness, "kurtosis": location.kurtosis, "q": location.hogg_q,
    "bias": partial(location.bias, truth=0.5), "short": location.short,
}  # fmt: skip
UNIVARIATE = LOCATIONS | SCALES | SHAPES


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators.values(), ids=estimators)


GESELL = ("score ~ age", smr.datasets.load("gesell"))
SALINITY = ("salinity ~ lagged_salinity + trend + discharge", smr.datasets.load("salinity"))


def params_of(data, formula="y ~ x + z + g", **options):
    return smr.rlm(formula, data, **options).fit().params


def known_miss(reason):
    """Marks a right assertion that fails today. Passing, or any other error, fails the test."""
    return pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)
