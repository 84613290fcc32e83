"""Errors that are much wider in some levels, or toward the ends of some regressors."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from sm_robust.adaptation import signs
from sm_robust.adaptation.scale_regression import ScaleEquation
from sm_robust.core.design import ByRow
from sm_robust.core.problem import Problem
from sm_robust.core.scales import FARTHEST, End, Level, ScaleModel
from sm_robust.core.solution import Adaptation, ScaleScores, Solution
from sm_robust.core.standardize import frame_rows
from sm_robust.covariance.ellipsoids import TIE_DIGITS
from sm_robust.inputs.options import listed
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.norms.losses import AnyLoss

# The chance that any set of rows passes for wider when none is.
ALPHA = 0.02

# A set is wider from the first of these means of clipped squares, on its lesser side, and gets
# its whole scale from the second. They are those of errors 1.2 and 1.75 times the scale.
WIDE, WIDEST = 1.35, 2.3

# The same in scales. Below it nothing is gained, and nearby outliers would only pull harder.
WIDER = 1.2

# With more rows than this, a sample of so many says whether the ends need a closer look, at
# sizes eased by this ratio for its noise.
SCREENED, SLACK = 4_000, 1.3

# A row's weight is heavy from this many times the median, where its error should be half.
HEAVY = 4.0

# A regressor needs this share of its variance to itself, to have a trend of its own.
OWN_SHARE = 0.5

MOST_NAMED = 4


class Wider(NamedTuple):
    """A model with no coefficients yet, and the words for where the errors are wider."""

    model: ScaleModel
    places: list[str]
    strengths: Array

    def __str__(self) -> str:
        return listed(self.places, MOST_NAMED)

    def adaptation(self) -> Adaptation:
        return Adaptation(
            "spread", f"The residuals are much wider {self}, so each row was given its own scale."
        )


class _Cell(NamedTuple):
    """A level of a factor, or with no factor the heavy rows, and their median residual."""

    factor: int | None
    level: int
    center: float

    def rows(self, problem: Problem) -> Mask:
        if self.factor is None:
            return problem.ones**2 > HEAVY
        return problem.factors[self.factor].codes == self.level


@functools.cache
def _critical(count: int) -> float:
    """Both sides of one of so many sets must pass this."""
    return float(-ndtri(math.sqrt(ALPHA / count)))


def _suspect_cells(problem: Problem, u: Array, slack: float) -> list[_Cell]:
    squares, cells = np.minimum(np.abs(u), math.sqrt(signs.CLIPPED)) ** 2, []
    groupings: list[tuple[int | None, Indices]] = [
        (k, factor.codes) for k, factor in enumerate(problem.factors) if factor.columns
    ]
    if problem.root_weights is not None:
        groupings.append((None, (problem.ones**2 > HEAVY).astype(np.intp)))
    for k, codes in groupings:
        sizes = np.bincount(codes)
        wide = (sizes >= signs.FEWEST) & (slack * np.bincount(codes, squares) >= WIDE * sizes)
        levels = [level for level in np.flatnonzero(wide).tolist() if level or k is not None]
        # The fit may sit on a chance cluster to one side of a noisy level.
        cells += [_Cell(k, level, float(np.median(u[codes == level]))) for level in levels]
    return cells


def _totals(rows: Problem, solution: Solution, cells: list[_Cell]) -> tuple[Any, ...]:
    u, counts = solution.sresid(rows), rows.counted(np.ones(rows.n))
    table, sums = signs.sided_squares(u, signs.WILD), np.empty((2, len(cells), 3))
    # A level counts its wild rows, so the rest must too, or long tails would widen every level.
    every = signs.sided_squares(u, math.inf) if cells else table
    for k, cell in enumerate(cells):
        marks = cell.rows(rows)
        sums[0, k] = signs.sided_squares(u[marks] - cell.center, math.inf) @ counts[marks]
        sums[1, k] = every @ (counts * ~marks)
    moments = signs.column_moments(rows.regressors, rows.counted(table[0]))
    return signs.row_totals(table, counts), signs.row_totals(every, counts), moments, sums


def _end_sums(rows: Problem, solution: Solution, *args: Any) -> tuple[Array]:
    table = rows.counted(signs.sided_squares(solution.sresid(rows), signs.WILD))
    return (signs.end_sums(rows.regressors, args[0], table, *args[1:]),)


def find_wider(
    problem: Problem, solution: Solution, by_level: bool = True, among: Mask | bool = True
) -> Wider | None:
    """Where the residuals of a fit are much wider than its scale, on both sides of it.

    Ends are looked for `among` these regressors.
    """
    design, factors, columns = problem.design, problem.factors, problem.regressors
    # The factors of a formula would be no columns if they were absorbed.
    skipped = 0 if by_level else len(problem.coded)
    varied = problem.varied & among
    if not (factors or problem.root_weights is not None or varied.any()):
        return None
    count = len(signs.ENDS) * np.count_nonzero(varied) + sum(
        [len(factor.labels) for factor in factors[skipped:]]
    )
    z = _critical(count + 1)
    if problem.n <= SCREENED:
        # So small a sample of a larger whole can rule nothing out.
        u = solution.sresid(problem)
        at_ends = problem.whole is not None or signs.has_wider_end(columns, varied, u, WIDE, z)
    else:
        rows = frame_rows(problem.n, SCREENED)
        u = solution.resid(problem)[rows] / solution.scale
        at_ends = signs.has_wider_end(
            np.ascontiguousarray(columns[:, rows]), varied, u, WIDE / SLACK, z / SLACK
        )
    cells = []
    if factors or problem.root_weights is not None:
        cells = _suspect_cells(problem, solution.sresid(problem), SLACK if problem.whole else 1.0)
        cells = [cell for cell in cells if cell.factor is None or cell.factor >= skipped]
    if not (at_ends or cells):
        return None

    totals, overall, moments, sums = design.sum(_totals, solution, cells)
    judged = [signs.lesser_side(own, rest, overall) for own, rest in zip(*sums, strict=True)]
    by_cell = _strengths(np.reshape(judged, (-1, 2)).T, z)
    by_end = np.zeros(len(signs.ENDS) * len(columns))
    if at_ends:
        (ends,) = design.sum(_end_sums, solution, varied, moments, totals[0])
        at_end = signs.judged(ends, totals)
        by_end = _strengths(at_end, z)
        sizes = (at_end[0] * (by_end > 0)).reshape(len(columns), -1).max(axis=1)
        by_end *= np.repeat(_distinct(columns, sizes), len(signs.ENDS))
    if not (by_cell.any() or by_end.any()):
        return None
    found = {cell: strength for cell, strength in zip(cells, by_cell, strict=True) if strength}
    return _described(
        problem, found, by_end.reshape(len(columns), 2, -1).max(axis=2), moments / totals[0]
    )


def _distinct(columns: Array, sizes: Array) -> Mask:
    """The regressors with a wider end, less those that mostly repeat wider ones, as x^2 does x.

    Their trends would cancel each other, and the lesser side of each would mean nothing.
    """
    order = np.argsort(-sizes.round(TIE_DIGITS), kind="stable")[: np.count_nonzero(sizes)]
    kept = sizes > 0
    if len(order) > 1:
        lines = np.arcsinh(columns[order].clip(-FARTHEST, FARTHEST))
        lines -= lines.mean(axis=1, keepdims=True)
        own = np.diag(np.linalg.qr(lines.T, mode="r")) ** 2
        kept[order] = own > OWN_SHARE * (lines * lines).sum(axis=1)
    return kept


def _strengths(judged: Array, z: float) -> Array:
    """From 0 at the thresholds to 1, so that the estimate does not jump there."""
    return np.minimum((judged[0] - WIDE) / (WIDEST - WIDE), judged[1] - z).clip(0, 1)


def _described(problem: Problem, cells: dict[_Cell, float], sides: Array, moments: Array) -> Wider:
    levels, ends, places, strengths, form = [], [], [], [], problem.standardizer
    for cell, strength in cells.items():
        if cell.factor is not None:
            factor = problem.factors[cell.factor]
            columns = [j for j, name in enumerate(problem.names) if name in factor.columns]
            levels.append(Level(columns, problem.exog[cell.rows(problem).argmax(), columns]))
            places.append(f"in {factor.labels[cell.level]}")
            strengths.append(strength)
    for j in np.flatnonzero(sides.any(axis=1)).tolist():
        mean = form.centers[j] + form.spreads[j] * moments[0, j]
        deviation = form.spreads[j] * math.sqrt(moments[1, j] - moments[0, j] ** 2)
        ends += [End(j, mean, deviation), End(j, mean, -deviation)]
        side = "both ends of" if sides[j].all() else "high" if sides[j, 0] else "low"
        places.append(f"toward {side} {problem.names[j]}")
        strengths += [sides[j].max()] * 2
    heavy = [strength for cell, strength in cells.items() if cell.factor is None]
    model = ScaleModel(tuple(levels), tuple(ends), bool(heavy), np.zeros(0))
    places += ["in the rows of heavy weight"] * len(heavy)
    return Wider(model, places, np.array(strengths + heavy))


def _by_side(rows: Problem, solution: Solution, model: ScaleModel) -> tuple[Array, Array]:
    """Each side has its own constant and its own trends, and they share the levels."""
    u, basis = solution.sresid(rows), model.basis(rows.exog, rows.var_weights)
    levels, trends = np.split(basis[1:], [len(model.levels)])
    return u, np.vstack([u > 0, u <= 0, levels, trends * (u > 0), trends * (u <= 0)])


def _given_trends(
    rows: Problem, solution: Solution, model: ScaleModel, trends: Array
) -> tuple[Array, Array]:
    levels, rest = np.split(model.basis(rows.exog, rows.var_weights), [1 + len(model.levels)])
    return solution.sresid(rows) * np.exp(-trends @ rest), levels


def _whole(rows: Problem, solution: Solution, model: ScaleModel) -> tuple[Array, Array]:
    return solution.sresid(rows), model.basis(rows.exog, rows.var_weights)


def fitted_model(
    problem: Problem, solution: Solution, wider: Wider, loss: AnyLoss, share: float
) -> tuple[ScaleModel, ByRow[ScaleScores]] | None:
    """The M-scale regression of a fit's residuals, if it makes any row's scale much wider.

    Outliers at one end of a regressor would pass for a trend, so each trend is the lesser of
    those of the positive and of the negative residuals.
    """
    design, model = problem.design, wider.model
    count = len(model.ends) + model.by_weight
    coefs, trends = np.zeros(1 + len(model.levels)), np.zeros(count)
    if count:
        equation = ScaleEquation(loss, share, ByRow(_by_side, solution, model))
        both = equation.solve(design, np.zeros(1 + len(coefs) + 2 * count), constants=2)
        trends = both[-2 * count :].reshape(2, count).min(axis=0)
        coefs = np.append(both[:2].mean(), both[2 : -2 * count])
    equation = ScaleEquation(loss, share, ByRow(_given_trends, solution, model, trends))
    model = model._replace(coefs=np.append(equation.solve(design, coefs), trends))
    equation = ScaleEquation(loss, share, ByRow(_whole, solution, model))
    strengths = np.append(wider.strengths.max(), wider.strengths)
    used = model._replace(coefs=model.coefs * strengths)
    # Outliers that pull the fit widen the middle of the regressors, which proves nothing.
    middle = math.exp(max(used.coefs[0], 0.0)) if count else 1.0
    if used.widths(problem.exog, problem.var_weights).max() < WIDER * middle:
        return None
    return used, ByRow(_scale_scores, equation, model.coefs, used)


def _scale_scores(
    rows: Problem, equation: ScaleEquation, coefs: Array, used: ScaleModel
) -> ScaleScores:
    scores = equation.scores(rows, coefs)
    assert scores.basis is not None
    effect = scores.basis * (used.coefs @ scores.basis > 0)
    # A row at the floor has the fit's scale, for which the constant stands.
    effect[0] = 1.0
    return scores._replace(effect=effect)
