"""Weights that fall with a row's robust distance among the regressors."""

import math
from typing import Any

import numpy as np
import pandas as pd

from sm_robust.covariance.estimate import Estimate
from sm_robust.covariance.exhaustive import MOST_SUBSETS
from sm_robust.covariance.hybrid_estimator import solve_hybrid
from sm_robust.covariance.standard import Scatter, estimate_scatter
from sm_robust.covariance.subset_estimators import solve_mcd, solve_mve
from sm_robust.covariance.tuning import chi2_quantile
from sm_robust.inputs.variables import complete_rows
from sm_robust.linalg.compiled import Array, Indices
from sm_robust.linalg.standardize import centers_and_spreads

SOLVERS = {"mve": solve_mve, "mcd": solve_mcd, "hybrid": solve_hybrid}


def regressor_scatter(
    exog: Array, estimator: str, rng: np.random.Generator
) -> tuple[Scatter, Indices] | None:
    """The robust scatter of the columns that can make leverage points, and their numbers."""
    n = len(exog)
    kept = np.flatnonzero(~centers_and_spreads(exog)[2])

    def solver(columns: Array, rows: Indices) -> Estimate:
        p, m = len(columns) - 1, columns.shape[1]
        small = (
            estimator == "mve"
            and p <= 5
            and m <= 40
            and math.comb(m, (m + p + 1) // 2) <= MOST_SUBSETS
        )
        return SOLVERS[estimator](columns, rng, search="exact" if small else "pooled")  # type: ignore[operator]

    while 0 < len(kept) <= n - 2:
        scatter = estimate_scatter(exog[:, kept], solver)
        if not scatter.planes:
            return scatter, kept
        kept = kept[scatter.free]
    return None


def weights_from_distances(exog: Array, estimator: str, rng: np.random.Generator) -> Array:
    found = regressor_scatter(exog, estimator, rng)
    if found is None:
        return np.ones(len(exog))
    scatter, table = found[0], exog[:, found[1]]
    limit = chi2_quantile(0.95, table.shape[1])
    return limit / np.maximum(scatter.distances(table) ** 2, limit)


def leverage_weights(
    X: Any, *, estimator: str = "mve", rng: int | np.random.Generator | None = 0
) -> Any:
    """min(1, chi2_p(0.95) / D) for each row, with D its squared robust distance (Velilla).

    `estimator` is "mve", "mcd" or "hybrid". Up to 30 rows and 5 columns the MVE is exact.
    Constants, dummies, and any column so tied that the ellipsoid would be flat stay
    out, so `X` may be a design matrix. Incomplete rows are dropped.

    >>> import sm_robust as smr
    >>> weights = smr.leverage_weights(smr.datasets.load("gesell")[["age"]])
    >>> int(weights.idxmin())
    18
    """
    if estimator not in SOLVERS:
        raise ValueError(
            f"estimator must be one of {', '.join(map(repr, SOLVERS))}; got {estimator!r}."
        )
    data = complete_rows(X)
    weights = weights_from_distances(data.table, estimator, np.random.default_rng(rng))
    return weights if data.index is None else pd.Series(weights, data.index, name="leverage weight")
