"""Which rows are outliers: exact tests against least squares on the rows that the fit trusts."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from sm_robust.core.distributions import chi2_quantile, sidak, truncation_factor
from sm_robust.core.problem import Rows
from sm_robust.core.rank import inverse_root
from sm_robust.covariance.leverage import regressor_scatter
from sm_robust.covariance.trimming import has_few_rows, readmitted
from sm_robust.inputs.options import check_alpha
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.kernels.products import moments, residuals, squared_distances
from sm_robust.search.rivals import FAR

# The trusted rows are those within 3 scales, and then those whose p-value is above its tail.
TRUSTED, TAIL = 3.0, 0.0027

KINDS = ["regular", "vertical outlier", "good leverage", "bad leverage"]


def _t_statistics(rows: Rows, resid: Array, kept: Mask) -> tuple[Array, Array]:
    """Deletion t for the kept rows and prediction t for the rest, with their degrees of freedom."""
    weights = kept.astype(float)
    root = inverse_root(rows.columns, weights)
    resid = residuals(rows.columns, resid, root @ moments(rows.columns, weights * resid) @ root)
    room = 1 + (1 - 2 * weights) * squared_distances(rows.columns, root)
    squares = np.where(room > 1e-9, resid * resid / np.maximum(room, 1e-9), 0.0)
    df = np.maximum(kept.sum() - rows.p - weights, 0.5)
    others = np.maximum((weights * resid) @ resid - weights * squares, rows.resolution**2)
    return np.sqrt(squares * df / others), df


def outlier_pvalues(rows: Rows, resid: Array, scale: float) -> Array:
    """Each row's p-value, adjusted for all n tests."""
    if scale == 0:
        return (resid == 0).astype(float)
    kept = np.abs(resid) < TRUSTED * scale
    for _ in range(10):
        t, df = _t_statistics(rows, resid, kept)
        # A row that the fit rejects outright stays out, or it could mask the next.
        deviation = max(scale, float(np.sqrt((kept * resid) @ resid / df.max())))
        passed = (t < -stdtrit(df.max(), TAIL / 2)) & (np.abs(resid) < FAR * deviation)
        if np.count_nonzero(passed != kept) <= rows.n // 5000 or passed.sum() <= rows.p + 1:
            break
        kept = passed
    if has_few_rows(rows.n, rows.p + 1):
        t, df = _t_statistics(
            rows, resid, readmitted(np.vstack([rows.columns, resid]), rows.p, kept)
        )
    # Cutting at 3 has shrunk the scale.
    t /= truncation_factor(1 - TAIL, 1) ** 0.5
    pvalues, large = np.ones(rows.n), t > (1.5 if rows.n < 1000 else 3.0)
    pvalues[large] = sidak(2 * stdtr(df[large], -t[large]), rows.n)
    return pvalues


def regressor_distances(exog: Array) -> tuple[Array, float]:
    """Each row's robust distance among the regressors, and the 97.5% distance."""
    return distances_under(regressor_scatter(exog, "hybrid", np.random.default_rng(0)), exog)


def distances_under(found: tuple[Any, Indices] | None, exog: Array) -> tuple[Array, float]:
    """The same, given what `regressor_scatter` found."""
    if found is None:
        return np.zeros(len(exog)), np.inf
    scatter, seen = found
    return scatter.distances(exog[:, seen]), float(np.sqrt(chi2_quantile(0.975, len(seen))))


def outlier_frame(
    resid: Array,
    weights: Array,
    leverage: tuple[Array, float],
    pvalues: Array,
    index: pd.Index,
    alpha: float,
) -> pd.DataFrame:
    """A row for every row, with its kind."""
    check_alpha(alpha)
    distances, limit = leverage
    kinds = pd.Categorical.from_codes((pvalues < alpha) + 2 * (distances > limit), KINDS)
    columns: dict[str, Any] = {
        "resid": resid,
        "weight": weights,
        "leverage": distances,
        "pvalue": pvalues,
        "kind": kinds,
    }
    return pd.DataFrame(columns, index, copy=False)
