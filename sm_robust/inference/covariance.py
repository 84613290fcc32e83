"""The choice among covariances of the coefficients."""

from typing import Any

import numpy as np

from sm_robust.inference.sandwich import Sandwich
from sm_robust.linalg.compiled import Array
from sm_robust.linalg.problem import Problem
from sm_robust.methods import Method, Solution

HUBER = ("H1", "H2", "H3")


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
    if cov_kwds:
        raise ValueError(f"cov_type {name!r} takes no cov_kwds; got {', '.join(cov_kwds)}.")
    return name


def covariance_root(problem: Problem, method: Method, solution: Solution, cov_type: str) -> Array:
    """C with C C' the covariance of the problem's coefficients."""
    if solution.exact_fit:
        return np.zeros((problem.p, problem.p))
    if cov_type in method.own_cov_types:
        return method.covariance(problem, solution, cov_type)
    sandwich = Sandwich.of(problem.columns, solution)
    kind = int(cov_type[-1])
    if cov_type in HUBER:
        return sandwich.huber(kind)
    inflation = method.error_inflation(problem.n, problem.p) if kind == 4 else 1.0
    return inflation * sandwich.heteroscedastic(kind)
