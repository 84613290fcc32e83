"""A response with so many ties that the S-scale is theirs, and not that of the errors."""

import math
from typing import NamedTuple

import numpy as np

from sm_robust.adaptation.scale_regression import ScaleEquation
from sm_robust.core.design import ByRow
from sm_robust.core.problem import Problem
from sm_robust.core.solution import ON_PLANE, Adaptation, ScaleScores
from sm_robust.kernels.arrays import Array
from sm_robust.norms.losses import AnyLoss
from sm_robust.solvers.descent import Descent

# A value is tied if this share of the rows has it. Ties count if this share of the rows is tied
# and within one scale of the S-fit.
SHARED, FOLLOWED = 0.1, 0.15

# Under normal errors the rows beyond one scale have an M-scale of 2.3, as ratings do.
LEAST_RATIO = 3.0


class Ties(NamedTuple):
    """The tied values that the S-fit follows, the share of such rows, and the others' scale."""

    values: list[float]
    share: float
    scale: float
    scale_scores: ByRow[ScaleScores]

    def adaptation(self) -> Adaptation:
        values = " or ".join(f"{value:g}" for value in self.values)
        return Adaptation(
            "ties",
            f"The response is {values} in so many rows that the S-scale shrinks to fit them, so "
            f"the scale was taken from the other {1 - self.share:.0%}.",
        )


def _followed(rows: Problem, values: Array, start: Descent) -> np.ndarray:
    near = np.abs(rows.residuals(start.beta)) <= max(start.scale, ON_PLANE * rows.resolution)
    return near & np.isin(rows.endog, values)


def _counts(rows: Problem, values: Array, start: Descent) -> tuple[Array, Array]:
    matches = rows.counted(rows.endog == values[:, None])
    return matches.sum(axis=1), (matches * _followed(rows, values, start)).sum(axis=1)


def _others(rows: Problem, values: Array, start: Descent) -> tuple[Array, Array]:
    return rows.residuals(start.beta), 1.0 - _followed(rows, values, start)[None]


def find_ties(problem: Problem, start: Descent, loss: AnyLoss, share: float) -> Ties | None:
    """`start` is the S-fit, with the `loss` and the `share` of its scale's equation."""
    values, counts = np.unique(problem.endog, return_counts=True)
    # The rows at hand may be a sample, and one row alone is no tie.
    values, design = values[counts > max(SHARED * problem.n / 2, 1)], problem.design
    counts, followed = design.sum(_counts, values, start) if len(values) else (values, values)
    tied = counts > SHARED * design.n
    values, followed = values[tied], followed[tied]
    if followed.sum() <= FOLLOWED * design.n:
        return None
    equation = ScaleEquation(loss, share, ByRow(_others, values, start))
    resid, others = equation.table(problem)
    sizes = np.abs(resid[others[0] > 0])
    if np.count_nonzero(sizes > ON_PLANE * problem.resolution) <= share * len(sizes):
        return None
    coefs = equation.solve(design, np.log([np.median(sizes[sizes > 0])]))
    if (scale := math.exp(coefs[0])) <= LEAST_RATIO * start.scale:
        return None
    scores = ByRow(equation.scores, coefs)
    return Ties(values[followed > 0].tolist(), followed.sum() / design.n, scale, scores)
