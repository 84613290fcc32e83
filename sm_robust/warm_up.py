"""Small runs of every feature, which between them compile every kernel."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod import families

from sm_robust import covariance, location, methods, norms, scale
from sm_robust.components import pca
from sm_robust.covariance.rocke_searches import STRATEGIES
from sm_robust.generalized.model import glm
from sm_robust.progress import progress
from sm_robust.quantiles.model import quantreg
from sm_robust.regression.model import RLM

# Each size takes paths of its own: exact searches, swaps, samples, and steps on many rows.
SIZES = 15, 120, 1_000, 12_000

WIDE_COLUMNS = 30


def _data(n: int, p: int = 8) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((n, p))).add_prefix("x")
    levels = {"g": rng.integers(3, size=n), "firm": rng.integers(n // 2 + 50, size=n) % 60}
    y = frame.x0 + rng.standard_t(3, n) * (1 + 4 * (levels["g"] == 1))
    counts = {"count": rng.poisson(np.exp(frame.x0)), "event": rng.integers(2, size=n)}
    return frame.assign(y=y, w=1 + rng.integers(3, size=n), **levels, **counts)


def _regression(formula: str, data: pd.DataFrame, **options: Any) -> None:
    fit = RLM.from_formula(formula, data, **options).fit()
    fit.summary()
    fit.outliers()
    if fit.method.has_fast_bootstrap:
        fit.bootstrap(2)
        fit.model.fit(cov_type="cluster", cov_kwds={"groups": "firm"})


def _glm(y: str, data: pd.DataFrame, family: Any, method: str) -> None:
    glm(f"{y} ~ x0 + x1", data, family=family, method=method).fit().outliers()


def _runs() -> Iterator[Callable[[], Any]]:
    wide = _data(SIZES[2], WIDE_COLUMNS)
    for data in map(_data, SIZES):
        table, many = data.filter(like="x"), "y ~ " + " + ".join(data.filter(like="x"))
        formulas = ["y ~ 1", "y ~ x0", "count ~ x0 + C(g)", *[many] * (len(data) > SIZES[0])]
        for method in methods.BY_NAME:
            yield from (partial(_regression, formula, data, method=method) for formula in formulas)
        for weights in ("var_weights", "freq_weights", "sampling_weights"):
            yield partial(_regression, "y ~ x0", data, **{weights: "w"})
        for fit in (
            covariance.hybrid,
            covariance.mcd,
            covariance.mve,
            covariance.s,
            covariance.mm,
            covariance.mrcd,
            pca,
        ):
            yield from (partial(fit, table.iloc[:, :p]) for p in (1, 2, 8))
        for function in (*location.STIGLER.values(), location.hodges_lehmann, location.m_estimate):
            yield partial(function, data.y)
        for function in (scale.qn, scale.sn, scale.tau, scale.proposal_2, scale.m_scale):
            yield partial(function, data.y)
    small, data = _data(SIZES[0], 2).filter(like="x"), _data(SIZES[2])
    yield from (partial(covariance.mcd, small, search=search) for search in (*STRATEGIES, "exact"))
    for kind in ("all", "subsets", "elemental"):
        yield from (
            partial(covariance.mve, small, ellipsoids=kind, search=search)
            for search in ("pooled", "exact")
        )
    yield from (partial(fit, wide.filter(like="x")) for fit in (covariance.hybrid, covariance.mve))
    for effects in ("firm", "firm + g"):
        yield from (
            partial(_regression, f"y ~ x0 | {effects}", data, method=m) for m in ("mm", "m", "s")
        )
    yield partial(_regression, "y ~ x0", data, method=methods.MM(norm=norms.LQQ()))
    yield partial(_regression, "event ~ x0 + C(g)", data)
    yield partial(quantreg("y ~ x0", data).fit, q=[0.1, 0.5])
    laws = {
        "event": families.Binomial(),
        "event + w": families.Binomial(),
        "count": families.Poisson(),
    }
    for y, family in laws.items():
        yield from (partial(_glm, y, data, family, method) for method in ("default", "mqle"))


def compile_all() -> None:
    runs = list(_runs())
    with warnings.catch_warnings(action="ignore"), progress(len(runs), "Compiling") as bar:
        for run in runs:
            run()
            bar.update()
