"""The leverage corrections of HC2 to HC4, and the doubt about rejected rows."""

import math

from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import leaf

# HC4 inflates a score no further beyond this leverage, where it would grow without bound.
LEVERAGE_CAP = 0.9

# Cribari-Neto's (2004) limit on HC4's power of 1 - h.
MOST_POWER = 4

# A leverage within this of 1 is 1.
WHOLE = 1e-8

# A rejected row has no score, but in another sample the fit may move toward it, the more easily
# the fewer rows hold the fit there. So it counts by its leverage, and in full from this one on.
LOOSE = 0.25

# No fit moves so many scales, nor toward a row of many times the mean leverage.
BEYOND_REACH, REMOTE = 14.0, 3.0

# Below this, seven terms of a series are exact, and several times as fast as exp and log.
SMALL = 0.01


@leaf
def _exp(x: float) -> float:
    series = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720)))))
    return series if abs(x) < SMALL else math.exp(x)


@leaf
def _log_room(h: float) -> float:
    series = 1 + h * (1 / 2 + h * (1 / 3 + h * (1 / 4 + h * (1 / 5 + h * (1 / 6 + h / 7)))))
    return -h * series if h < SMALL else math.log1p(-h)


@leaf
def _doubt(u: float, weight: float, distance: float, rows_per_column: float) -> float:
    """How far a row that has lost over half of its weight counts, from 0 to 1."""
    h = distance / (1 + (distance * rows_per_column / REMOTE) ** 2)
    nearness = (1 - (u / BEYOND_REACH) ** 2) ** 2
    return (1 - 2 * weight) * min(h / LOOSE, 1.0) * nearness


@leaf
def correct_scores(
    kind: int, peak: float, rows_per_column: float, pooled: float, mean_slope: float,
    psi: Array, weights: Array, u: Array, own: Array, squares: Array,
) -> None:  # fmt: skip
    """Turn x'(X'WX)^-1 x in `own` into each row's corrected psi, and fill in its variance.

    A row that the fit must pass through says nothing of its own variance, so the `pooled`
    psi^2 stands in. Its error reaches the fit whole, not shrunk by the mean slope. A
    rejected row counts as up to `peak` times the pooled psi^2, by its standardised residual `u`.
    """
    growth = -2 * math.log(mean_slope)
    for i in range(len(psi)):
        h = min(own[i] * weights[i], 1.0)
        if kind == 4:
            power, lent = min(MOST_POWER, h * rows_per_column), h
            factor = (1 - h) * _exp(-power * _log_room(min(h, LEVERAGE_CAP)))
        else:
            lent = 0.0 if h < 1 - WHOLE else 1.0
            factor = (1 - lent) / max(1 - h, WHOLE) ** (kind - 1)
        doubted = peak > 0 and 2 * weights[i] < 1 and abs(u[i]) < BEYOND_REACH
        doubt = peak * _doubt(u[i], weights[i], own[i], rows_per_column) if doubted else 0.0
        own[i] = psi[i] * math.sqrt(factor)
        squares[i] = own[i] * own[i] + pooled * (
            lent * _exp(growth * h * h) * weights[i] ** 2 + doubt
        )
