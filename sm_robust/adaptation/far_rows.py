"""Rows that decide a slope from beyond a gap in one regressor, as codes for missing values do."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from sm_robust.adaptation import signs
from sm_robust.core.design import ByRow
from sm_robust.core.problem import Problem
from sm_robust.core.sandwich import Sandwich
from sm_robust.core.solution import Adaptation, Gap, Scores, Solution
from sm_robust.core.standardize import FRAME_ROWS, sorted_sample
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.products import moments
from sm_robust.kernels.threads import map_blocks

# A gap counts from this many times the span below it. A sample is let off with the second.
WIDE_GAP, SAMPLE_GAP = 3.0, 2.0

# Among a dozen rows or fewer, a gap must be wider still. One of g times the span of k spacings
# has the chance g^-k, and must be as rare as one in so many.
ODDS = 1000.0

# Far rows decide a slope if the other rows put them over this many standard errors away.
DECISIVE = 2.5


class Suspicions(NamedTuple):
    """The columns and sides that may have a gap, and the share of the commonest response."""

    sides: list[tuple[int, int]]
    tie_share: float


class FarRows(NamedTuple):
    """Rows that the fit rejects, or else that `decides` a slope. A code is one value."""

    gap: Gap
    size: int
    nearest: float
    is_code: bool
    decides: bool

    def described(self, problem: Problem) -> str:
        sign = "=" if self.is_code else ">=" if self.gap.side > 0 else "<="
        rows = "The row" if self.size == 1 else f"The {self.size} rows"
        return f"{rows} with {problem.names[self.gap.place]} {sign} {self.nearest:g}"

    def adaptation(self, problem: Problem) -> Adaptation:
        harm = "decide that slope" if self.decides else "swell the scale"
        return Adaptation(
            "far rows",
            f"{self.described(problem)}, far beyond the rest, would {harm}, and "
            f"{'was' if self.size == 1 else 'were'} set aside.",
        )


def suspicions(problem: Problem) -> Suspicions:
    ordered = problem.ordered
    ordered = sorted_sample(problem.exog, problem.endog) if ordered is None else ordered
    is_sample, limits = problem.n > FRAME_ROWS, np.empty((len(ordered) - 1, 2))
    found, tie_share = signs.suspect_columns(ordered, SAMPLE_GAP if is_sample else WIDE_GAP, limits)
    if not (found or is_sample):
        return Suspicions([], tie_share)
    if is_sample:
        form, columns = problem.standardizer, problem.regressors
        lows, highs = (limits.T - form.centers[:-1]) / form.spreads[:-1]
        places = np.flatnonzero(problem.varied)

        def outside(start: int, stop: int) -> list[int]:
            return [signs.count_outside(columns[j, start:stop], lows[j], highs[j]) for j in places]

        limits[places[np.sum(map_blocks(outside, problem.n), axis=0) > 0]] = np.nan
    return Suspicions(
        [(j, 2 * k - 1) for j, k in np.argwhere(np.isnan(limits)).tolist()], tie_share
    )


def is_near(rows: Problem, gaps: tuple[Gap, ...]) -> Mask:
    return np.all([side * rows.exog[:, j] <= side * edge for j, side, edge in gaps], axis=0)


def _tail(rows: Problem, j: int, side: int, edge: float) -> Array:
    values = side * rows.exog[:, j]
    return np.unique(values[values >= edge])


def _gaps(problem: Problem, j: int, side: int) -> Iterator[Gap]:
    """From the outermost in."""
    values = np.sort(side * problem.exog[:, j])
    origin, upper = values[int(signs.BULK * len(values))], values[len(values) // 2 :]

    least = max(WIDE_GAP, ODDS ** (1 / max((1 - signs.BULK) * problem.design.n - 2, 1.0)))

    def edges(ordered: Array) -> Array:
        spans = ordered[:-1] - np.where(ordered[:-1] > origin, origin, values[0])
        return ordered[:-1][(spans > 0) & (np.diff(ordered) / least > spans)]

    found = edges(upper)
    if len(found) and problem.whole:
        found = edges(np.unique(np.concatenate(problem.whole.map(_tail, j, side, found[0]))))
    return (Gap(j, side, side * edge) for edge in found[::-1].tolist())


def near_scores(rows: Problem, solution: Solution, gap: Gap) -> Scores:
    (resid, *rest), near = solution.scores(rows), is_near(rows, (gap,))
    return Scores(resid, *(values * near for values in rest))


def _far_sums(rows: Problem, solution: Solution, gap: Gap) -> tuple[Any, ...]:
    """The far rows' count, weight, weighted sum and values, and the others' sum of scores."""
    (_, weights, psi, _), near = solution.scores(rows), is_near(rows, (gap,))
    values, x = rows.exog[~near, gap.place], solution.columns(rows)
    far, pull = rows.counted(weights * ~near), rows.counted(psi * near)
    extremes = [values.min(), values.max()] if len(values) else []
    repeated = rows.tally(~near & (rows.exog[:, gap.place] == rows.endog))
    return rows.tally(~near), repeated, far.sum(), moments(x, far), moments(x, pull), extremes


def far_sets(
    problem: Problem, solution: Solution, sides: list[tuple[int, int]]
) -> Iterator[FarRows]:
    """The rows beyond a gap that decide a slope, and the codes that the fit rejects."""
    design = problem.design
    for gap in (
        gap for j, side in sides if not problem.aliased[j] for gap in _gaps(problem, j, side)
    ):
        *sums, extremes = zip(*design.map(_far_sums, solution, gap), strict=True)
        size, repeated, weight, place, pull = (sum(part[1:], part[0]) for part in sums)
        df, values = design.n - size - design.p, np.concatenate(extremes)
        nearest, is_code = gap.side * (gap.side * values).min(), values.min() == values.max()
        far = FarRows(gap, int(size), nearest, is_code, bool(weight > 0))
        if df < 1 or not (weight or (is_code and size > 1)):
            continue
        if not design.precise_root(ByRow(is_near, (gap,))).any(axis=1).all():
            # The other rows alone do not determine every coefficient.
            continue
        if problem.absorbed:
            # Through their levels' effects far rows reach the others, so only a refit can tell.
            yield far._replace(
                decides=far.is_code
                and far.decides
                and (repeated == size or _is_flat(problem, solution, far))
            )
        elif not weight or _decide(problem, solution, far, repeated == size, place / weight, pull):
            yield far


def _decide(
    problem: Problem, solution: Solution, far: FarRows, in_response: bool, place: Array, pull: Array
) -> bool:
    """The score test of the far rows' fitted value, by one Newton step without them."""
    design, gap = problem.design, far.gap
    near = replace(solution, scores=ByRow(near_scores, solution, gap), scale_scores=None)
    sandwich = Sandwich.of(design, near)
    if sandwich.solution is not near:
        # Of the rows that bear on some coefficient, the fit follows only far ones.
        return True
    change = place @ sandwich.bread @ sandwich.back.T @ pull
    error = np.hypot.reduce(place @ sandwich.heteroscedastic(design, 4))
    # A code pins its slope at 0 with a tiny error, even where the others cannot refute that.
    # Where the response has the same code, it pins a sum of slopes at 1.
    pins = error > solution.scale * min(DECISIVE / np.sqrt(far.size), 1)
    if far.is_code and (in_response or (pins and _is_flat(problem, solution, far))):
        return True
    return abs(change) > stdtrit(design.n - far.size - design.p, ndtr(DECISIVE)) * error


def _is_flat(problem: Problem, solution: Solution, far: FarRows) -> bool:
    """Whether the fit hardly rises across the gap."""
    rise = problem.params(solution.beta)[far.gap.place] * (far.nearest - far.gap.edge)
    scale = solution.scale * np.median(problem.resid_units)
    return bool(abs(rise) < scale * max(DECISIVE / np.sqrt(far.size), 1))


def moves_a_slope(problem: Problem, solution: Solution, other: Solution, far: FarRows) -> bool:
    """Whether the fit with the far rows is decisively other. For a code, one error is enough."""
    errors = problem.standard_errors(
        Sandwich.of(problem.design, solution).heteroscedastic(problem.design, 4)
    )
    moved = np.abs(problem.params(other.beta) - problem.params(solution.beta)) > errors * (
        1 if far.is_code else DECISIVE
    )
    return bool(moved[np.arange(len(moved)) != problem.constant].any())
