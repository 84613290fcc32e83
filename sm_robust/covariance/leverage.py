"""Weights that fall with a row's robust distance among the regressors."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from sm_robust.core.distributions import chi2_quantile
from sm_robust.core.standardize import centers_and_spreads, centers_and_units, standardized_columns
from sm_robust.covariance.exhaustive import MOST_SUBSETS
from sm_robust.covariance.hybrid import Hybrid
from sm_robust.covariance.mcd import MCD
from sm_robust.covariance.mve import MVE
from sm_robust.covariance.scatter import Estimate, Estimator, Scatter, estimate_scatter
from sm_robust.inputs.options import Seed, check_choice
from sm_robust.inputs.variables import complete_rows
from sm_robust.kernels.arrays import Array, Indices

EXACT_ROWS, EXACT_VARIABLES = 40, 5  # Beyond these, the exact MVE is too slow for a default.

# The squared size beyond which a row is drawn in, though the ellipsoid does not see it.
UNSEEN = 100.0


class _ExactIfSmall(MVE):
    def solve(self, columns: Array, rng: Generator) -> Estimate:
        p, n = len(columns) - 1, columns.shape[1]
        small = p <= EXACT_VARIABLES and n <= EXACT_ROWS
        exact = small and math.comb(n, (n + p + 1) // 2) <= MOST_SUBSETS
        return MVE(search="exact").solve(columns, rng) if exact else super().solve(columns, rng)


SOLVERS = {"mve": _ExactIfSmall(), "mcd": MCD(), "hybrid": Hybrid()}


def regressor_scatter(
    exog: Array, estimator: Estimator, rng: Generator
) -> tuple[Scatter, Indices] | None:
    """The robust scatter of the columns that can make leverage points, and their numbers."""
    kept = np.flatnonzero(~centers_and_spreads(exog)[2])
    while 0 < len(kept) <= len(exog) - 2:
        scatter = estimate_scatter(exog[:, kept], estimator, rng)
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
    exog: Array, estimator: str, rng: Generator, var_weights: Array | None = None
) -> Array:
    found = regressor_scatter(exog, SOLVERS[estimator], rng)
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

    Parameters
    ----------
    X
        An array or frame with a column for each variable. Incomplete rows are dropped.
    estimator
        "mve", "mcd" or "hybrid".
    rng
        The seed or generator. The default is fixed.

    Returns
    -------
    ndarray or Series
        A weight from 0 to 1 for each complete row.

    Examples
    --------
    >>> import sm_robust as smr
    >>> weights = smr.leverage_weights(smr.datasets.load("gesell")[["age"]])
    >>> int(weights.idxmin())
    18
    """
    check_choice("estimator", estimator, SOLVERS)
    data = complete_rows(X)
    weights = weights_from_distances(data.table, estimator, np.random.default_rng(rng))
    return data.by_row(weights, "leverage weight")
