"""Fits that are clearly different from the result, and nearly as good."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sm_robust.kernels.products import residuals
from sm_robust.search.rivals import disputed


@dataclass(frozen=True, eq=False)
class Rival:
    """Another solution, with the rows that the two dispute.

    Attributes
    ----------
    params, objective
        As on the result.
    rows
        The labels of the rows that the rival follows, and the result rejects.
    rejected_rows
        The labels of the rows that the result follows, and the rival rejects.
    """

    params: Any
    objective: float
    rows: pd.Index
    rejected_rows: pd.Index


def rivals_of(fit: Any) -> list[Rival]:
    model, solution, rivals = fit.model, fit.solution, []
    for k, ratio in enumerate(fit.details["rival_ratios"]):
        problem, beta = model.problem, solution.other_betas[f"rival {k}"]
        u = residuals(problem.columns, problem.y, beta) / (ratio * solution.scale)
        lost, gained = (
            model.sample.labels[model.sample.collapse(rows)]
            for rows in disputed(np.abs(solution.resid) / solution.scale, np.abs(u))
        )
        params = model.data.wrap_output(np.asarray(problem.params(beta)), how="columns")
        rivals.append(Rival(params, ratio * fit.objective, gained, lost))
    return rivals
