"""The choice among covariances of the coefficients."""

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats import sandwich_covariance as stock

from sm_robust.core.problem import Problem
from sm_robust.core.rank import matrix_root
from sm_robust.inference.bootstrap import replicate_changes
from sm_robust.inference.sandwich import Sandwich
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.methods import Method, Solution
from sm_robust.methods.base import INFLATED

HUBER_COV_TYPES = ("H1", "H2", "H3")

# The keywords of each covariance. The first is required, except for the bootstrap.
KEYWORDS = {
    "cluster": ("groups", "use_correction", "df_correction"),
    "HAC": ("maxlags", "kernel", "weights_func", "use_correction"),
    "bootstrap": ("replicates",),
}


def checked_cov_type(method: Method, cov_type: str | None, cov_kwds: dict[str, Any]) -> str:
    """The covariance's own name, once it is known to apply."""
    offered = (*method.own_cov_types, *method.general_cov_types)
    names = {name.lower(): name for name in offered}
    name = method.default_cov_type if cov_type is None else names.get(str(cov_type).lower())
    if name is None:
        raise ValueError(
            f"cov_type {cov_type!r} does not apply to the {method.name} estimate. "
            f"Use one of {', '.join(offered)}."
        )
    allowed = KEYWORDS.get(name, ())
    if unknown := [word for word in cov_kwds if word not in allowed]:
        raise ValueError(
            f"The cov_kwds of {name!r} are {', '.join(allowed) or 'none'}; got "
            f"{', '.join(unknown)}."
        )
    if name in ("cluster", "HAC") and allowed[0] not in cov_kwds:
        raise ValueError(f"cov_type {name!r} needs cov_kwds={{{allowed[0]!r}: ...}}.")
    return name


def group_codes(groups: np.ndarray) -> Indices:
    """One or two columns of labels, as a column of codes for each."""
    table = groups.reshape(len(groups), -1)
    if table.shape[1] > 2:
        raise ValueError(f"groups must be one or two columns; got {table.shape[1]}.")
    codes = np.column_stack([pd.factorize(column)[0] for column in table.T])
    if (codes < 0).any() or (codes.max(axis=0) == 0).any():
        raise ValueError("groups must hold at least two clusters, and no missing values.")
    return codes


def covariance_root(
    problem: Problem, method: Method, solution: Solution, cov_type: str,
    cov_kwds: dict[str, Any], rng: np.random.Generator,
) -> Array:  # fmt: skip
    """C with C C' the covariance of the problem's coefficients."""
    if solution.exact_fit and cov_type != "none":
        return np.zeros((problem.p, problem.p))
    if cov_type in method.own_cov_types:
        return method.covariance(problem, solution, cov_type)
    if cov_type == "bootstrap":
        changes = replicate_changes(problem, method, solution, cov_kwds.get("replicates"), rng)
        return matrix_root(np.atleast_2d(np.cov(changes.T)))
    sandwich = Sandwich.of(problem.columns, solution)
    if cov_type in KEYWORDS:
        root = sandwich.around(_dependent_meat(sandwich, cov_type, cov_kwds))
    elif cov_type in HUBER_COV_TYPES:
        root = sandwich.huber(int(cov_type[-1]))
    else:
        root = sandwich.heteroscedastic(int(cov_type[-1]))
    return root * method.error_inflation(problem.n, problem.p) if cov_type in INFLATED else root


def _dependent_meat(sandwich: Sandwich, cov_type: str, kwds: dict[str, Any]) -> Array:
    """The covariance of the sum of the scores, by statsmodels' estimators."""
    arrays = ((sandwich.whitened * sandwich.solution.psi).T, np.eye(len(sandwich.root)))
    if cov_type == "HAC":
        if kwds["maxlags"] not in range(len(arrays[0])):
            raise ValueError(
                "maxlags must be a whole number from 0 up, and below the number of rows."
            )
        window = kwds.get("weights_func", kwds.get("kernel", "bartlett"))
        if not callable(window) and window not in stock.kernel_dict:
            raise ValueError(f"kernel must be a function or one of {', '.join(stock.kernel_dict)}.")
        window = window if callable(window) else stock.kernel_dict[window]
        return stock.cov_hac_simple(
            arrays, int(kwds["maxlags"]), window, kwds.get("use_correction", False)
        )
    groups, correct = kwds["groups"], kwds.get("use_correction", True)
    if groups.shape[1] == 1:
        return stock.cov_cluster(arrays, groups[:, 0], correct)
    both = pd.factorize(groups[:, 0] * len(groups) + groups[:, 1])[0]
    first, second, shared = (
        stock.cov_cluster(arrays, codes, correct) for codes in (*groups.T, both)
    )
    return first + second - shared
