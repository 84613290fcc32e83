"""Estimates with absorbed effects.

With many small levels the S-objective has countless minima, and its scale is too small. So the
slopes start from differences within levels, and the effects from medians. The scale solves the
S-estimate's equation at the M-step's own residuals, each divided by sqrt(1 - h) for its level.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from statsmodels.robust.norms import LeastSquares, RobustNorm

from sm_robust.adaptation import spread, ties
from sm_robust.adaptation.levels import level_widths, tied_rows
from sm_robust.core.design import ByRow, Column, known
from sm_robust.core.problem import Problem
from sm_robust.core.scales import ScaleModel
from sm_robust.core.solution import Adaptation, Details, LevelFit, Scores, Solution
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.select import median_size
from sm_robust.norms.losses import HUBER, NORMAL_QUARTILE, Loss, loss_of, terms
from sm_robust.scale.rules import m_scale_rule
from sm_robust.search.differences import start_from_differences
from sm_robust.search.planes import on_plane
from sm_robust.search.s import ScaleSearch
from sm_robust.solvers.descent import Descent, Schedule
from sm_robust.solvers.panel import Panel, Rule

# Once the slopes are within so many standard errors, the effects start again from medians, so
# that a level with two minima ends in the same one from any start.
SETTLED = 0.03

# The last step is in standard errors. It is taken, and leaves a twentieth of itself.
LAST_STEP = 1e3


def compiled_loss(norm: RobustNorm) -> Loss | None:
    loss = Loss(HUBER, math.inf) if type(norm) is LeastSquares else loss_of(norm)
    return loss if isinstance(loss, Loss) else None


def panel_resid(rows: Problem, beta: Array, effects: Array) -> Array:
    assert rows.absorbed is not None
    return rows.residuals(beta) - rows.ones * effects[rows.absorbed.codes].sum(axis=0)


def _scores(
    rows: Problem, resid: Column, loss: Loss, scale: float, shrink: Column | None
) -> Scores:
    values = resid(rows)
    if scale == 0:
        weights = on_plane(rows, values).astype(float)
        return Scores(values * (1 - weights), weights, np.zeros(rows.n), weights)
    shrunk = values if shrink is None else values * shrink(rows)
    _, weights, slope = terms(loss, shrunk, scale)
    return Scores(values, weights, weights * shrunk / scale, slope)


def descended(
    panel: Panel, loss: Loss, rule: Rule | None, start: Descent, schedule: Schedule,
    counted_in: Array | None = None,
) -> Descent:  # fmt: skip
    panel.restart(start.beta, start.scale)
    end = start
    for tol in (SETTLED, LAST_STEP * schedule.tol):
        if end.scale > 0:
            end = panel.descend(
                loss, rule, end.beta, end.scale, schedule._replace(tol=tol), counted_in
            )
        if tol == SETTLED or end.scale == 0:
            panel.restart(end.beta, end.scale, sweeps=0)
    return end


def solution_of(
    problem: Problem, panel: Panel, loss: Loss, end: Descent, shrink: Column | None = None
) -> Solution:
    if end.scale > 0:
        panel.profile(loss, end.beta, end.scale, problem.resolution)
    effects = panel.total_effects(end.beta)
    scores = ByRow(_scores, ByRow(panel_resid, end.beta, effects), loss, end.scale, shrink)
    weights = scores(problem).weights * (1.0 if shrink is None else shrink(problem) ** 2)
    return Solution(
        end.beta, end.scale, end.scale, scores, end.converged, end.iterations, Details(()),
        shrink=shrink, levels=LevelFit.of(problem, effects, weights),
    )  # fmt: skip


def least_squares_start(panel: Panel) -> Descent:
    weights = panel.counts * panel.lengths**2
    rows = panel.problem.with_columns(panel.x, panel.problem.discrete, panel.y)
    beta = replace(rows, counts=None).solve(known(weights), known(panel.y)).beta
    sizes = np.abs(rows.residuals(beta) * panel.lengths)
    sizes = sizes[sizes > rows.resolution]
    return Descent(beta, median_size(sizes) / NORMAL_QUARTILE if len(sizes) else 0.0, 0, True)


def mm_solution(
    problem: Problem, search: ScaleSearch, loss: Loss, schedule: Schedule, adapt: bool,
    last_loss: Loss | None = None,
) -> Solution:  # fmt: skip
    """With a `last_loss`, one more descent under it follows at the same scale."""
    panel = Panel(problem)
    beta, scale = start_from_differences(panel, search)
    start, adaptations = Descent(beta, scale, 0, True), []

    def rule(df: float) -> Any:
        return m_scale_rule(search.loss, search.breakdown, df)

    end = _among_ties(panel, loss, rule, start, schedule) if adapt else None
    if end is None:
        end = descended(panel, loss, rule, start, schedule)
    else:
        note = (
            "The response repeats within so many levels that the scale would shrink to fit those "
            "rows, so it was taken from the others."
        )
        adaptations.append(Adaptation("ties", note))
    if last_loss is not None and end.scale > 0:
        loss = last_loss
        end = panel.descend(loss, None, end.beta, end.scale, schedule)
    solution = solution_of(problem, panel, loss, end)
    if solution.exact_fit:
        return solution
    model, widths = None, None
    if adapt:
        model, widths, places = _wider(problem, panel, solution, search)
        if places:
            shrink = ByRow(_shrink, model, widths)
            panel.lengths = panel.lengths * panel.sorted(shrink(problem))
            solution = solution_of(
                problem, panel, loss, descended(panel, loss, None, end, schedule), shrink
            )
            adaptations.append(spread.Wider(model, places, np.zeros(0)).adaptation())  # type: ignore[arg-type]
    return replace(
        solution,
        details=Details((), adaptations=(*adaptations,), scale_model=model, level_widths=widths),
    )


def _among_ties(
    panel: Panel, loss: Loss, rule: Rule, start: Descent, schedule: Schedule
) -> Descent | None:
    """The fit at the scale of the rows that do not tie, if that is far above the start's."""
    problem = panel.problem
    y = panel.sorted(problem.endog)
    tied = tied_rows(y, panel.absorbed.codes[0], panel.bounds)
    if tied.mean() <= ties.FOLLOWED:
        return None
    plain = least_squares_start(panel)
    if plain.scale == 0:
        return None
    wide = replace(start, scale=max(plain.scale, start.scale))
    end = descended(panel, loss, rule, wide, schedule, (~tied).astype(float))
    return end if end.scale > ties.LEAST_RATIO * start.scale else None


def _wider(
    problem: Problem, panel: Panel, solution: Solution, search: ScaleSearch
) -> tuple[ScaleModel | None, Array | None, list[str]]:
    """Where the errors are wider: toward the ends of regressors, and in the largest factor."""
    resid, model, places = solution.tested_resid(problem), None, []
    # A level's only row has no residual.
    informative = solution.rooms(problem) > 1 / 4
    rows = problem if informative.all() else problem.rows_at(informative)
    tested = Solution(solution.beta, solution.scale, 0.0, known(Scores(*[resid[informative]] * 4)))
    if rows.n and (wider := spread.find_wider(rows, tested, by_level=False)):
        own = spread.fitted_model(rows, tested, wider, search.loss, search.breakdown)
        model, places = (own[0], wider.places) if own else (None, [])
    u = resid / solution.scale * _shrink(problem, model, None)
    if (widths := level_widths(panel.sorted(u), panel.bounds)) is not None:
        count, name = int(np.count_nonzero(widths > 1)), panel.absorbed.names[0]
        places = [*places, f"in {count:,} level{'s' * (count > 1)} of {name}"]
    return model, widths, places


def _shrink(rows: Any, model: ScaleModel | None, widths: Array | None) -> Array:
    own = np.ones(rows.n) if model is None else model.widths(rows.exog, rows.var_weights)
    return 1 / (own if widths is None else own * widths[rows.absorbed.codes[0]])


def fixed_scale_fit(
    problem: Problem, norm: RobustNorm, beta: Array, scale: float
) -> tuple[Array, Array]:
    """The slopes and the residuals that a start leads to."""
    panel, loss = Panel(problem), compiled_loss(norm)
    assert loss is not None
    end = descended(panel, loss, None, Descent(beta, scale, 0, True), Schedule())
    panel.profile(loss, end.beta, scale, problem.resolution)
    return end.beta, panel_resid(problem, end.beta, panel.total_effects(end.beta))
