"""L1 and Boscovich against quantreg."""

from functools import partial
from typing import Any

import numpy as np

from r_reference.norms import in_r
from r_reference.regression import RegressionCheck
from r_reference.report import EQUATION
from sm_robust import RLMResults

# A vertex's objective is exact.
VERTEX = 1e-9


def check_l1(fit: RLMResults) -> RegressionCheck:
    method: Any = fit.method
    comparison = RegressionCheck(fit, "rq")
    ask = partial(comparison.ask, "l1_fit", q=method.quantile, rows=comparison.rows)
    answer = comparison.searched(lambda start: ask(start=start), fit.params, VERTEX)
    if "ker" in answer and fit.cov_type != "ker" and not comparison.clipped:
        problem = fit.model.problem
        ours = problem.standard_errors(method.covariance(problem, fit.solution, "ker"))[
            comparison.kept
        ]
        comparison.report.compare(
            "std err (ker)", ours, comparison.errors(answer["ker"]), "summary.rq"
        )
    return comparison.finish(answer, objective_tolerance=VERTEX)


def check_boscovich(fit: RLMResults) -> RegressionCheck:
    method: Any = fit.method
    if method.norm is not None or method.constraint is not None:
        return _check_general(fit, method)
    comparison = RegressionCheck(fit, "its equations in R")
    answer = comparison.searched(
        lambda start: comparison.ask("boscovich_fit", start=start, rows=comparison.rows),
        fit.params,
        VERTEX,
    )
    if "multiplier" in answer:
        comparison.report.compare(
            "multiplier",
            fit.multiplier,
            answer["multiplier"],
            EQUATION,
            floor=1.0,
            tolerance=VERTEX,
        )
        comparison.report.compare(
            "symmetry z", fit.symmetry_test().statistic, answer["symmetry"], EQUATION, floor=1.0
        )
    return comparison.finish(answer, objective_tolerance=VERTEX)


def _check_general(fit: RLMResults, method: Any) -> RegressionCheck:
    comparison = RegressionCheck(fit, "optim")
    norms = {
        name: getattr(method, name) and in_r(getattr(method, name))
        for name in ("norm", "constraint")
    }
    median = comparison.ask("l1_fit", q=0.5, start=None)
    answer = comparison.ask(
        "constrained_fit",
        scale=fit.scale / comparison.y_unit,
        start=comparison.for_r(fit.params),
        **norms,
    )
    comparison.report.notes.append(
        "R has no such function. It searched along the constraint from our solution."
    )
    scale = median["scale"] if not median["warnings"] else np.array(fit.scale / comparison.y_unit)
    return comparison.finish(answer | {"scale": scale})
