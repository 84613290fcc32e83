"""Each norm's rho, weight and psi', written once for the compiled loops.

As in statsmodels, rho(u) is u^2 / 2 near zero, and psi(u) = u weight(u).
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from statsmodels.robust import norms

from sm_robust.linalg.blocks import map_blocks, sum_blocks
from sm_robust.linalg.compiled import Array, in_kernels, kernel, leaf

BISQUARE, HUBER, HAMPEL, ANDREWS, TRIMMED, ROCKE, PLATEAU = range(7)

Terms = tuple[float, float, float]


class Loss(NamedTuple):
    """A norm as kernels take it: its family and its tuning constants."""

    family: int
    a: float
    b: float = 0.0
    c: float = 0.0


# A norm with no compiled form is called through NumPy.
AnyLoss: TypeAlias = Loss | norms.RobustNorm

# statsmodels' norms that have a compiled form, with the names of their constants.
STOCK: dict[type, tuple[int, tuple[str, ...]]] = {
    norms.TukeyBiweight: (BISQUARE, ("c",)),
    norms.HuberT: (HUBER, ("t",)),
    norms.Hampel: (HAMPEL, ("a", "b", "c")),
    norms.AndrewWave: (ANDREWS, ("a",)),
    norms.TrimmedMean: (TRIMMED, ("c",)),
}


def loss_of(norm: norms.RobustNorm) -> AnyLoss:
    """The compiled form of a norm, if it has one. A subclass may differ, so it has none."""
    if type(norm) not in STOCK:
        return norm
    family, names = STOCK[type(norm)]
    return Loss(family, *(float(getattr(norm, name)) for name in names))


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
            t = resid[i] / (a * scale)
            t = t * t if t * t < 1.0 else 1.0
            rho[i] = a * a / 6 * t * (3 + t * (t - 3))
            weight[i], slope[i] = (1 - t) * (1 - t), (1 - t) * (1 - 5 * t)
    elif family == HUBER:
        for i in range(len(resid)):
            size = abs(resid[i] / scale)
            inner = size if size < a else a
            rho[i] = inner * (size - inner / 2)
            weight[i], slope[i] = (1.0, 1.0) if size <= a else (a / size, 0.0)
    else:
        for i in range(len(resid)):
            rho[i], weight[i], slope[i] = _other_terms(family, a, b, c, resid[i] / scale)


def terms(loss: AnyLoss, resid: Array, scale: float = 1.0) -> Array:
    """rho, the weight and psi' at resid / scale, as three rows."""
    if not isinstance(loss, Loss):
        # Norms written in NumPy overflow long before a double does.
        u = np.clip(resid, -1e30 * scale, 1e30 * scale) / scale
        weight = loss.weights(u) * np.minimum(1.0, 1e30 * scale / np.maximum(np.abs(resid), scale))
        return np.array([loss.rho(u), weight, loss.psi_deriv(u)], dtype=float)
    out = np.empty((3, len(resid)))

    def block(start: int, stop: int) -> None:
        rho, weight, slope = out[:, start:stop]
        fill_terms(loss, resid[start:stop], scale, rho, weight, slope)

    map_blocks(block, len(resid))
    return out


@kernel
def _rho_sums(loss: Loss, resid: Array, scale: float) -> tuple[float, float]:
    scratch = np.empty((3, min(len(resid), 512)))
    rho, weight, slope = scratch[0], scratch[1], scratch[2]
    total = moment = 0.0
    for low in range(0, len(resid), 512):
        tile = resid[low : low + 512]
        fill_terms(loss, tile, scale, rho, weight, slope)
        for i in range(len(tile)):
            total += rho[i]
            moment += weight[i] * tile[i] * tile[i]
    return total, moment / scale / scale


@in_kernels(lambda loss, resid, scale: _rho_sums(loss, resid, scale))
def rho_sums(loss: AnyLoss, resid: Array, scale: float) -> tuple[Any, ...]:
    """The sums of rho(u) and of u psi(u), at u = resid / scale."""
    if isinstance(loss, Loss):
        return sum_blocks(lambda start, stop: _rho_sums(loss, resid[start:stop], scale), len(resid))
    rho, weight, _ = terms(loss, resid, scale)
    return rho.sum(), (weight * resid / scale) @ resid / scale
