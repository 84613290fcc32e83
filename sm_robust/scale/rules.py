"""How a regression re-estimates its scale from residuals: not at all, MAD or M-scale."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sm_robust.linalg.compiled import Array, in_kernels, jitable, leaf
from sm_robust.linalg.elsewhere import Elsewhere
from sm_robust.linalg.select import median_size
from sm_robust.norms.losses import BISQUARE, TRIMMED, AnyLoss, Loss, rho_sums
from sm_robust.norms.tuning import largest_rho
from sm_robust.scale.ordered import expected_clipped_square

FIXED, MAD, M_SCALE = range(3)

NORMAL_QUARTILE = 0.6744897501960817


class ScaleRule(NamedTuple):
    """A scale estimator. An M-scale solves sum(rho(r / s)) = `total`, with rho <= `bound`."""

    kind: int
    loss: AnyLoss = Loss(BISQUARE, 1.0)
    total: float = 0.0
    bound: float = 0.0


AnyRule = ScaleRule | Callable[[Array], float]


@leaf
def _count_here(resid: Array, size: float) -> int:
    count = 0
    for i in range(len(resid)):
        count += abs(resid[i]) > size
    return count


@in_kernels(lambda resid, size: _count_here(resid, size), as_leaf=True)
def _count_above(resid: Array, size: float) -> int:
    return resid.count_above(size) if isinstance(resid, Elsewhere) else _count_here(resid, size)


@jitable
def solve_m_scale(
    rule: ScaleRule, resid: Array, guess: float, resolution: float, tol: float
) -> float:
    """Newton's method on log(scale), kept inside a bracket. Zero for an exact fit."""
    low, high, reach = -math.inf, math.inf, 1.0
    log_scale = math.log(guess)
    for attempt in range(200):
        # With this few residuals off the plane, the equation has no positive root.
        if attempt == 4 and _count_above(resid, resolution) * rule.bound <= rule.total * (
            1 + 1e-12
        ):
            return 0.0
        total, moment = rho_sums(rule.loss, resid, math.exp(log_scale))
        excess = total - rule.total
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
            reach = min(2 * reach, 32.0)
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


def m_scale_rule(loss: AnyLoss, breakdown: float, df_resid: float) -> ScaleRule:
    """The M-scale of an S-estimate."""
    bound = largest_rho(loss)
    return ScaleRule(M_SCALE, loss, breakdown * df_resid * bound, bound)


def proposal_2_rule(k: float, df_resid: float) -> ScaleRule:
    """Huber's proposal 2: the M-scale whose rho is psi^2 / 2."""
    return ScaleRule(
        M_SCALE, Loss(TRIMMED, float(k)), df_resid * expected_clipped_square(k) / 2, k * k / 2
    )
