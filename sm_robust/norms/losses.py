"""Each norm's rho, weight and psi', written once for the compiled loops.

As in statsmodels, psi(u) = u weight(u). rho(u) is u^2 / 2 near zero, except in the
families OUT_HUBER, ROCKE and PLATEAU.
"""

import math
from functools import singledispatch
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from statsmodels.robust import norms

from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import in_kernels, kernel, leaf
from sm_robust.kernels.products import TILE
from sm_robust.kernels.threads import map_blocks, sum_blocks

BISQUARE, HUBER, HAMPEL, ANDREWS, TRIMMED, ROCKE, PLATEAU = range(7)
ASYMMETRIC, OUT_HUBER, LQQ, OPTIMAL = range(7, 11)

NORMAL_QUARTILE = 0.6744897501960817

# Norms written in NumPy overflow long before a double does, so they see no u beyond this.
SAFE = 1e30

Terms = tuple[float, float, float]


class Loss(NamedTuple):
    """A norm as kernels take it: its family and its tuning constants."""

    family: int
    a: float
    b: float = 0.0
    c: float = 0.0


# A norm with no compiled form is called through NumPy.
AnyLoss: TypeAlias = Loss | norms.RobustNorm


class Family(NamedTuple):
    """A class of norm's loss, the names of its constants, and how many of them are lengths."""

    number: int
    constants: tuple[str, ...]
    lengths: int = 1


# The norms that have a compiled form. Ours add themselves.
COMPILED: dict[type, Family] = {
    norms.TukeyBiweight: Family(BISQUARE, ("c",)),
    norms.HuberT: Family(HUBER, ("t",)),
    norms.Hampel: Family(HAMPEL, ("a", "b", "c"), 3),
    norms.AndrewWave: Family(ANDREWS, ("a",)),
    norms.TrimmedMean: Family(TRIMMED, ("c",)),
}


def loss_of(norm: norms.RobustNorm) -> AnyLoss:
    """The compiled form of a norm, if it has one. A subclass may differ, so it has none."""
    if type(norm) not in COMPILED:
        return norm
    family = COMPILED[type(norm)]
    return Loss(family.number, *(float(getattr(norm, name)) for name in family.constants))


@leaf
def bisquare_terms(t: float) -> Terms:
    """At t = u / c. Its rho is in units of c^2 / 6, and so rises to 1."""
    t = t * t if t * t < 1.0 else 1.0
    return t * (3 + t * (t - 3)), (1 - t) * (1 - t), (1 - t) * (1 - 5 * t)


@leaf
def bisquare_sums(resid: Array, reach: float) -> tuple[float, float]:
    """The sums of rho and of t^2 weight, at t = resid / reach."""
    total = moment = 0.0
    for i in range(len(resid)):
        t = resid[i] / reach
        rho, weight, _ = bisquare_terms(t)
        total += rho
        moment += weight * (t * t if weight else 0.0)
    return total, moment


@leaf
def _lqq(size: float, b: float, c: float, s: float) -> Terms:
    a = (2 * c + 2 * b - b * s) / (s - 1)
    first, bend = min(size, b + c), min(max(size - c, 0.0), b)
    left = max(min(a + b + c - size, a), 0.0)
    rho = (
        first * first / 2
        - s * bend**3 / (6 * b)
        + (s - 1) * (a - left) * (a * a + a * left + left * left) / (6 * a)
    )
    if size <= b + c:
        return rho, 1 - s * bend * bend / (2 * b * max(size, c)), 1 - s * bend / b
    return rho, (s - 1) * left * left / (2 * a * size), (1 - s) * left / a


@leaf
def _optimal(size: float, c: float) -> Terms:
    t = min(size / c, 3.0) ** 2
    if t <= 4:
        return size * size / 2, 1.0, 1.0
    if t >= 9:
        return 3.25 * c * c, 0.0, 0.0
    rho = c * c * (1.792 + t * (-0.972 + t * (0.432 + t * (-0.052 + t * 0.002))))
    weight = max(-1.944 + t * (1.728 + t * (-0.312 + t * 0.016)), 0.0)
    return rho, weight, -1.944 + t * (5.184 + t * (-1.56 + t * 0.112))


@leaf
def _hampel(size: float, a: float, b: float, c: float) -> Terms:
    if size <= a:
        return size * size / 2, 1.0, 1.0
    if size <= b:
        return a * size - a * a / 2, a / size, 0.0
    left, slope = max(c - size, 0.0), a / (c - b)
    rho = a * (b + c - a) / 2 - slope * left * left / 2
    return rho, slope * left / size, -slope if size <= c else 0.0


@leaf
def _other_terms(family: int, a: float, b: float, c: float, u: float) -> Terms:
    size = abs(u)
    if family == HAMPEL:
        return _hampel(size, a, b, c)
    if family == LQQ:
        return _lqq(size, a, b, c)
    if family == OPTIMAL:
        return _optimal(size, a)
    if family == OUT_HUBER:
        inner = min(size, a)
        rho = size * size / 2 - b * inner * (size - inner / 2)
        return (rho, 1 - b, 1 - b) if size <= a else (rho, 1 - b * a / size, 1.0)
    if family == ROCKE:
        # A rho that rises only while u^2 is within a of 1.
        t = max(min((u * u - 1) / a, 1.0), -1.0)
        weight = 1.5 * (1 - t * t) / a
        return (
            0.5 + t * (3 - t * t) / 4,
            weight,
            weight - 6 * t * u * u / (a * a) if weight else 0.0,
        )
    if family == PLATEAU:
        # Full weight up to a, and then a biweight of width b. Only its weights are used.
        t = max(min((size - a) / b, 1.0), 0.0)
        return 0.0, (1 - t * t) ** 2, 0.0
    if family == ANDREWS:
        t = size / a
        if t > math.pi:
            return 2 * a * a, 0.0, 0.0
        return 2 * (a * math.sin(t / 2)) ** 2, math.sin(t) / t if t > 0 else 1.0, math.cos(t)
    return (u * u / 2, 1.0, 1.0) if size <= a else (a * a / 2, 0.0, 0.0)


@leaf
def fill_terms(
    loss: Loss, resid: Array, scale: float, rho: Array, weight: Array, slope: Array
) -> None:
    """Evaluate a loss at resid / scale. The two usual families get loops that vectorise."""
    family, a, b, c = loss
    if family == BISQUARE:
        for i in range(len(resid)):
            share, weight[i], slope[i] = bisquare_terms(resid[i] / (a * scale))
            rho[i] = a * a / 6 * share
    elif family == HUBER or family == ASYMMETRIC:  # noqa: SIM109
        below, above = (a, a) if family == HUBER else (2 * a * (1 - b), 2 * a * b)
        for i in range(len(resid)):
            size, knee = abs(resid[i] / scale), below if resid[i] < 0 else above
            inner = size if size < knee else knee
            rho[i] = inner * (size - inner / 2)
            weight[i], slope[i] = (1.0, 1.0) if size <= knee else (knee / size, 0.0)
    else:
        for i in range(len(resid)):
            rho[i], weight[i], slope[i] = _other_terms(family, a, b, c, resid[i] / scale)


def terms(loss: AnyLoss, resid: Array, scale: float = 1.0) -> Array:
    """rho, the weight and psi' at resid / scale, as three rows."""
    if not isinstance(loss, Loss):
        u = np.clip(resid, -SAFE * scale, SAFE * scale) / scale
        weight = loss.weights(u) * np.minimum(1.0, SAFE * scale / np.maximum(np.abs(resid), scale))
        return np.array([loss.rho(u), weight, loss.psi_deriv(u)], dtype=float)
    out = np.empty((3, len(resid)))

    def block(start: int, stop: int) -> None:
        rho, weight, slope = out[:, start:stop]
        fill_terms(loss, resid[start:stop], scale, rho, weight, slope)

    map_blocks(block, len(resid))
    return out


@leaf
def _rho_sums(loss: Loss, resid: Array, scale: float) -> tuple[float, float]:
    if loss.family != BISQUARE:
        return _tabled_sums(loss, resid, scale)
    total, moment = bisquare_sums(resid, loss.a * scale)
    return loss.a * loss.a / 6 * total, loss.a * loss.a * moment


@kernel
def _tabled_sums(loss: Loss, resid: Array, scale: float) -> tuple[float, float]:
    scratch = np.empty((3, min(len(resid), TILE)))
    rho, weight, slope = scratch[0], scratch[1], scratch[2]
    total = moment = 0.0
    for low in range(0, len(resid), TILE):
        tile = resid[low : low + TILE]
        fill_terms(loss, tile, scale, rho, weight, slope)
        for i in range(len(tile)):
            total += rho[i]
            moment += weight[i] * tile[i] * tile[i]
    return total, moment / scale / scale


@in_kernels(lambda resid, loss, scale: _rho_sums(loss, resid, scale), as_leaf=True)
@singledispatch
def rho_sums(resid: Array, loss: AnyLoss, scale: float) -> tuple[Any, ...]:
    """The sums of rho(u) and of u psi(u), at u = resid / scale."""
    if isinstance(loss, Loss):
        return sum_blocks(lambda start, stop: _rho_sums(loss, resid[start:stop], scale), len(resid))
    rho, weight, _ = terms(loss, resid, scale)
    return rho.sum(), (weight * resid / scale) @ resid / scale
