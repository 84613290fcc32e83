"""How a regression re-estimates its scale from residuals: not at all, MAD or M-scale."""

import math
from collections.abc import Callable
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import in_kernels, interpreted, jitable, leaf
from sm_robust.kernels.select import median_size
from sm_robust.norms.losses import BISQUARE, NORMAL_QUARTILE, TRIMMED, AnyLoss, Loss, rho_sums
from sm_robust.norms.tuning import largest_rho, remembered
from sm_robust.scale.ordered import expected_clipped_square

FIXED, MAD, M_SCALE = range(3)

# Newton's method has a scale in a few steps, unless there is none. Bisection needs the rest.
USUAL_STEPS, MOST_STEPS = 4, 200

# The longest step in log(scale), and the share within which sums of rho count as equal.
LONGEST_STEP, EQUAL = 32.0, 1e-7


class ScaleRule(NamedTuple):
    """A scale estimator. An M-scale solves sum(rho(r / s)) = `total`, with rho <= `bound`.

    If just total / bound residuals are not zero, every small s is a root. The scale is
    then 0, unless `edge` says where rho reaches its bound, which gives the largest root.
    """

    kind: int
    loss: AnyLoss = Loss(BISQUARE, 1.0)
    total: float = 0.0
    bound: float = 0.0
    edge: float = 0.0


AnyRule = ScaleRule | Callable[[Array], float]


@leaf
def _beyond_here(resid: Array, size: float) -> tuple[int, float]:
    count, least = 0, math.inf
    for i in range(len(resid)):
        if abs(resid[i]) > size:
            count, least = count + 1, min(least, abs(resid[i]))
    return count, least


@in_kernels(interpreted(_beyond_here), as_leaf=True)
@singledispatch
def beyond(resid: Array, size: float) -> tuple[int, float]:
    """How many residuals exceed a size, and the least of them."""
    return _beyond_here(resid, size)


@jitable
def solve_m_scale(
    rule: ScaleRule, resid: Array, guess: float, resolution: float, tol: float
) -> float:
    """Newton's method on log(scale), kept inside a bracket. Zero for an exact fit."""
    low, high, reach = -math.inf, math.inf, 1.0
    log_scale, allowed = math.log(guess), rule.total / rule.bound
    fewest = allowed - EQUAL if rule.edge else allowed + EQUAL
    for attempt in range(MOST_STEPS):
        # With this few residuals off the plane, the equation has no positive root.
        if attempt == USUAL_STEPS and beyond(resid, resolution)[0] < fewest:
            return 0.0
        total, moment = rho_sums(resid, rule.loss, math.exp(log_scale))
        excess = total - rule.total
        if rule.edge and moment + abs(excess) < EQUAL * rule.total:
            count, least = beyond(resid, max(resolution, EQUAL * math.exp(log_scale)))
            if abs(count - allowed) < EQUAL:
                return least / rule.edge
        if excess > 0:
            low = log_scale
        else:
            high = log_scale
        if abs(excess) < reach * moment:
            step = excess / moment
            if step * step < 0.01 * tol:
                return math.exp(log_scale + step)
        else:
            step = reach if excess > 0 else -reach
            reach = min(2 * reach, LONGEST_STEP)
        log_scale += step
        if not low < log_scale < high:
            log_scale = (low + high) / 2
    return math.exp(log_scale)


@jitable
def _apply_rule(
    rule: ScaleRule, resid: Array, scale: float, resolution: float, tol: float
) -> float:
    if rule.kind == FIXED:
        return scale
    if rule.kind == MAD:
        scale = median_size(resid) / NORMAL_QUARTILE
    else:
        scale = solve_m_scale(rule, resid, scale, resolution, tol)
    return scale if scale > resolution else 0.0


@in_kernels(_apply_rule, as_leaf=True)
def rescale(rule: AnyRule, resid: Array, scale: float, resolution: float, tol: float) -> float:
    """The scale of `resid`, given the last one; zero if it is below the resolution."""
    if isinstance(rule, ScaleRule):
        return _apply_rule(rule, resid, scale, resolution, tol)
    scale = float(rule(resid))
    return scale if scale > resolution else 0.0


def paper_mad(resid: Array) -> float:
    """The MAD about the median, with the constant rounded as Velilla has it."""
    return 1.483 * median_size(resid - np.median(resid))


def m_scale_rule(loss: AnyLoss, breakdown: float, df_resid: float, edge: float = 0.0) -> ScaleRule:
    """The M-scale with this breakdown point."""
    bound = largest_rho(loss)
    return ScaleRule(M_SCALE, loss, breakdown * df_resid * bound, bound, edge)


@remembered
def s_scale_rule(loss: AnyLoss, breakdown: float, df_resid: float) -> ScaleRule:
    """That of an S-estimate. Its objective must not jump to 0 on rounding error."""
    edge = loss.a if isinstance(loss, Loss) and loss.family == BISQUARE else 0.0
    return m_scale_rule(loss, breakdown, df_resid, edge)


def proposal_2_rule(k: float, df_resid: float) -> ScaleRule:
    """Huber's proposal 2: the M-scale whose rho is psi^2 / 2."""
    return ScaleRule(
        M_SCALE, Loss(TRIMMED, float(k)), df_resid * expected_clipped_square(k) / 2, k * k / 2
    )
