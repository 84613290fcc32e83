"""How far each row's regressors lie from the others'."""

from dataclasses import replace
from typing import Any

import numpy as np

from sm_robust.core.design import ByRow, Column, known
from sm_robust.core.distributions import chi2_quantile
from sm_robust.core.problem import Problem
from sm_robust.core.solution import ROUGH
from sm_robust.covariance.hybrid import Hybrid
from sm_robust.covariance.leverage import regressor_scatter
from sm_robust.kernels.arrays import Array
from sm_robust.search.population import in_proportion

# A row is a leverage point beyond the distance that holds this share of normal rows.
ORDINARY = 0.975


def _distances(rows: Problem, scatter: Any, variables: Array) -> Array:
    return scatter.distances(rows.exog @ variables) if variables.size else np.zeros(rows.n)


def regressor_distances(
    problem: Problem, variables: Array | None, weights: Column | None = None
) -> tuple[ByRow[Array], float]:
    """Each row's robust distance, and that of a leverage point.

    `variables` makes a formula's variables of the columns. Without it, each column is one.
    With absorbed effects, they are measured from their levels' means under the fit's `weights`.
    """
    variables = np.eye(len(problem.names)) if variables is None else variables
    variables = variables[:, variables[~problem.aliased].any(axis=0)]
    if problem.absorbed and weights is not None:
        lines = np.ascontiguousarray((problem.exog @ variables).T)
        lines = lines[[len(np.unique(line)) > 2 for line in lines]]
        within = problem.absorbed.less(
            lines, problem.absorbed.regress(weights(problem), lines * weights(problem), ROUGH)
        )
        rows = replace(
            problem,
            exog=within.T,
            absorbed=None,
            counts=None,
            aliased=np.zeros(len(lines), bool),
            names=range(len(lines)),
        )
        distances, limit = regressor_distances(rows, None)
        return known(distances(rows)), limit
    exog = (problem if problem.counts is None else in_proportion(problem)).exog
    found = regressor_scatter(exog @ variables, Hybrid(), np.random.default_rng(0))
    if found is None:
        return ByRow(_distances, None, variables[:, :0]), np.inf
    limit = float(np.sqrt(chi2_quantile(ORDINARY, len(found[1]))))
    return ByRow(_distances, found[0], variables[:, found[1]]), limit
