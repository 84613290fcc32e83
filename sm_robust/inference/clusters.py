"""The covariance of the sum of the scores, where rows depend on each other."""

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats import sandwich_covariance as stock

from sm_robust.core.problem import Problem
from sm_robust.core.sandwich import Sandwich
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import leaf
from sm_robust.kernels.levels import level_sums
from sm_robust.methods.base import Fit

Keywords = dict[str, Any]

# The jackknife sums a series, which does not end for a cluster that alone holds a coefficient.
MOST_TERMS, LAST_TERM = 30, 1e-8


def uses_jackknife(fit: Fit, kwds: Keywords) -> bool:
    by_default = kwds.get("use_correction", True) and not fit.method.is_least_squares
    return bool(kwds.get("jackknife", by_default))


def clustered(fit: Fit, sandwich: Sandwich, kwds: Keywords) -> Array:
    """For two ways, that of each less that of their intersection."""
    groups = kwds["groups"]
    ways = [np.ascontiguousarray(codes) for codes in groups.T]
    if len(ways) == 2:
        ways.append(pd.factorize(ways[0] * len(groups) + ways[1])[0])
    meats = [_one_way(fit, sandwich, codes, kwds) for codes in ways]
    return meats[0] if len(meats) == 1 else meats[0] + meats[1] - meats[2]


def _one_way(fit: Fit, sandwich: Sandwich, codes: Indices, kwds: Keywords) -> Array:
    problem, count = fit.problem, int(codes.max()) + 1
    (_, weights, psi, _), z = fit.solution.scores(problem), sandwich.whitened(problem)
    sums = level_sums(codes, count, z * problem.counted(psi))
    jackknife, (n, clusters, effects) = uses_jackknife(fit, kwds), _sizes(problem, codes)
    if jackknife:
        sums = _without_each(z, problem.counted(weights), codes, sums)
    if fit.solution.scale_scores is not None:
        sums -= (
            level_sums(codes, count, problem.counted(sandwich.scale_terms(problem)))
            @ sandwich.by_scale.T
        )
    if jackknife:
        factor = (clusters - 1) / clusters * (n - 1) / (n - max(effects, 1))
    elif not kwds.get("use_correction", True):
        factor = 1.0
    elif problem.sampled and not problem.absorbed:
        factor = clusters / (clusters - 1)
    else:
        factor = clusters / (clusters - 1) * (n - 1) / (n - problem.p - effects)
    return factor * sums.T @ sums


def _sizes(problem: Problem, codes: Indices) -> tuple[int, int, int]:
    """The rows and clusters, but for levels of one row, and the effects not nested in clusters."""
    if (absorbed := problem.absorbed) is None:
        return problem.design.n, int(codes.max()) + 1, 0
    totals = absorbed.sizes if problem.copies is None else absorbed.totals(problem.copies)
    rows: Any = slice(None) if (totals != 1).all() else (totals[absorbed.codes] > 1).all(axis=0)
    codes, effects = codes[rows], 1
    for line in absorbed.codes[:, rows]:
        owners = np.full(len(totals), -1)
        owners[line] = codes
        effects += 0 if (owners[line] == codes).all() else int(np.count_nonzero(owners >= 0)) - 1
    clusters = int(np.count_nonzero(np.bincount(codes)))
    return problem.design.n - (problem.n - len(codes)), max(clusters, 2), effects


@leaf
def _add_own_part(z: Array, weights: Array, codes: Indices, vectors: Array, out: Array) -> None:
    for i in range(len(codes)):
        along, cluster = 0.0, np.uintp(codes[i])
        for j in range(len(z)):
            along += z[j, i] * vectors[cluster, j]
        for j in range(len(z)):
            out[cluster, j] += weights[i] * along * z[j, i]


def _without_each(z: Array, weights: Array, codes: Indices, sums: Array) -> Array:
    """(I - H)^-1 g: each cluster's score g, as it moves a fit that lacks its part H of Z'WZ = I."""
    term, total = sums, sums.copy()
    for _ in range(MOST_TERMS):
        last, term = term, np.zeros_like(term)
        _add_own_part(z, weights, codes, last, term)
        total += term
        # The next term would be about this one times its ratio to the last.
        if np.linalg.norm(term) ** 2 <= LAST_TERM * np.linalg.norm(last) * np.linalg.norm(total):
            break
    return total


def _arrays(fit: Fit, sandwich: Sandwich, kwds: Keywords) -> tuple[tuple[Array, Array], int, Any]:
    """The scores as statsmodels' estimators take them, the lags and their window."""
    scores = fit.problem.counted(sandwich.scores(fit.problem))
    if kwds["maxlags"] not in range(scores.shape[1]):
        raise ValueError("maxlags must be a whole number from 0 up, and below the number of rows.")
    window = kwds.get("weights_func", kwds.get("kernel", "bartlett"))
    if not callable(window) and window not in stock.kernel_dict:
        raise ValueError(f"kernel must be a function or one of {', '.join(stock.kernel_dict)}.")
    window = window if callable(window) else stock.kernel_dict[window]
    return (scores.T, np.eye(len(scores))), int(kwds["maxlags"]), window


def lagged(fit: Fit, sandwich: Sandwich, kwds: Keywords) -> Array:
    return stock.cov_hac_simple(*_arrays(fit, sandwich, kwds), kwds.get("use_correction", False))


def lagged_within(fit: Fit, sandwich: Sandwich, kwds: Keywords) -> Array:
    """Newey and West's, within each unit of a panel."""
    (scores, bread), lags, window = _arrays(fit, sandwich, kwds)
    units = kwds["groups"][:, 0]
    order = np.lexsort((kwds.get("time", units), units))
    ends = np.bincount(units).cumsum().tolist()
    parts = list(zip([0, *ends], ends, strict=False))
    return stock.cov_nw_panel(
        (scores[order], bread), lags, parts, window, kwds.get("use_correction", "hac")
    )


def lagged_sums(fit: Fit, sandwich: Sandwich, kwds: Keywords) -> Array:
    """Driscoll and Kraay's: Newey and West's for the sums of the periods."""
    arrays, lags, window = _arrays(fit, sandwich, kwds)
    return stock.cov_nw_groupsum(
        arrays, lags, kwds["time"], window, kwds.get("use_correction", "cluster")
    )
