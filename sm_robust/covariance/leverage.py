"""Weights that fall with a row's robust distance among the regressors."""

import math
from typing import Any

import numpy as np
import pandas as pd

from sm_robust.core.distributions import chi2_quantile
from sm_robust.core.standardize import centers_and_spreads, centers_and_units, standardized_columns
from sm_robust.covariance.estimate import Estimate
from sm_robust.covariance.exhaustive import MOST_SUBSETS
from sm_robust.covariance.hybrid_estimator import solve_hybrid
from sm_robust.covariance.standard import Scatter, estimate_scatter
from sm_robust.covariance.subset_estimators import solve_mcd, solve_mve
from sm_robust.inputs.options import Seed, check_choice
from sm_robust.inputs.variables import complete_rows
from sm_robust.kernels.arrays import Array, Indices

SOLVERS = {"mve": solve_mve, "mcd": solve_mcd, "hybrid": solve_hybrid}


# The squared size beyond which a row is drawn in, though the ellipsoid does not see it.
UNSEEN = 100.0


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
        scatter = estimate_scatter(exog[:, kept], solver, rugged=estimator == "mve")
        if not scatter.planes:
            return scatter, kept
        kept = kept[scatter.free]
    return None


def unseen_sizes(exog: Array, seen: Indices, var_weights: Array | None) -> Array:
    """Each row's squared size in what the ellipsoid does not see: tied columns and its weight."""
    tied = np.delete(exog, seen, axis=1)
    z = standardized_columns(tied, *centers_and_units(tied, every_row=True))
    sizes = np.max(z * z, axis=0, initial=1.0)
    return sizes if var_weights is None else sizes * var_weights / np.median(var_weights)


def weights_from_distances(
    exog: Array, estimator: str, rng: np.random.Generator, var_weights: Array | None = None
) -> Array:
    found = regressor_scatter(exog, estimator, rng)
    weights = np.ones(len(exog))
    seen = np.empty(0, np.intp) if found is None else found[1]
    if found is not None:
        limit = chi2_quantile(0.95, len(seen))
        weights = limit / np.maximum(found[0].distances(exog[:, seen]) ** 2, limit)
    return weights * (UNSEEN / np.maximum(unseen_sizes(exog, seen, var_weights), UNSEEN))


def leverage_weights(X: Any, *, estimator: str = "mve", rng: Seed = 0) -> Any:
    """min(1, chi2_p(0.95) / D) for each row, with D its squared robust distance (Velilla).

    `estimator` is "mve", "mcd" or "hybrid". Up to 30 rows and 5 columns the MVE is exact.
    Constants, dummies, and any column so tied that the ellipsoid would be flat stay
    out of it, so `X` may be a design matrix. A value z > 10 median deviations out in such
    a column multiplies the row's weight by (10 / z)^2. Incomplete rows are dropped.

    >>> import sm_robust as smr
    >>> weights = smr.leverage_weights(smr.datasets.load("gesell")[["age"]])
    >>> int(weights.idxmin())
    18
    """
    check_choice("estimator", estimator, SOLVERS)
    data = complete_rows(X)
    weights = weights_from_distances(data.table, estimator, np.random.default_rng(rng))
    return weights if data.index is None else pd.Series(weights, data.index, name="leverage weight")
