"""Deviances of counts, and sums over their laws."""

import math

import numpy as np

from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import kernel, leaf

EDGE = 1e-15  # A probability stays this far from 0 and 1.

# A negative binomial with less extra variance than this is Poisson's law.
POISSON_BELOW = 1e-9

# Sums over counts reach so many deviations.
REACH = 10.0

# Up to this count, adding up its chances is quicker than the incomplete gamma or beta function.
MOST_SUMMED = 100

# Nodes are whole counts until about this many times their rate of growth.
WHOLE_NODES = 16.0

# At the slowest growth, so many nodes reach beyond 1e20.
MOST_NODES = 2_000


@leaf
def _count_deviance(y: float, mean: float, alpha: float) -> float:
    own = y * math.log(y / mean) if y > 0 else 0.0
    if alpha == 0:
        return 2 * (own - y + mean)
    return 2 * (own - (y + 1 / alpha) * math.log1p(alpha * (y - mean) / (1 + alpha * mean)))


@kernel
def count_deviances(totals: Array, means: Array, alpha: float) -> Array:
    out = np.empty(len(means))
    for i in range(len(means)):
        out[i] = max(_count_deviance(totals[i], means[i], alpha), 0.0)
    return out


@leaf
def _stirling_error(y: float) -> float:
    """log(y!) - y log(y) + y, which keeps its digits for any y."""
    if y > 1 / POISSON_BELOW**0.5:
        return 0.5 * math.log(2 * math.pi * y) + 1 / (12 * y)
    return math.lgamma(y + 1) - y * math.log(y) + y if y > 0 else 0.0


@leaf
def _add_node(mass: float, r: float, d: float, a: float, sums: Array) -> None:
    """The sums of w, w r, w r^2 and w d, and last of the chances, which need not add up to 1."""
    w = mass * math.exp(-a * d / 2)
    sums[0] += w
    sums[1] += w * r
    sums[2] += w * r * r
    sums[3] += w * d
    sums[4] += mass


@leaf
def _peak_chance(y: float, alpha: float) -> float:
    """The chance of y if it is the mean, up to a constant. Any other mean costs exp(-d / 2)."""
    if alpha == 0:
        return math.exp(-_stirling_error(y))
    return math.exp(_stirling_error(y + 1 / alpha) - _stirling_error(y)) / (1 + alpha * y)


@leaf
def _deviance_parts(y: float, alpha: float) -> tuple[float, float]:
    """g and h, where half the deviance is y (g(mean) - g(y)) + h(mean) - h(y)."""
    if y == 0:
        return 0.0, 0.0
    if alpha == 0:
        return -math.log(y), y
    return math.log1p(1 / (alpha * y)), math.log1p(alpha * y) / alpha


@kernel
def tilted_counts(means: Array, alpha: float, a: float) -> Array:
    """A smooth function's sum over counts equals that over sparser nodes, times their spacing.

    The means rise, and those that reach down to 0 share their nodes as far as they can.
    """
    table, nodes = np.zeros((len(means), 5)), np.empty((MOST_NODES, 4))
    rate, count = 0.0, 0
    for i, mean in enumerate(means):
        deviation = math.sqrt(mean * (1 + alpha * mean))
        low, high = mean - REACH * deviation, mean + REACH * (deviation + 3 * (1 + alpha * mean))
        if low > 0:
            for t in range(int(2 * (high - low) / deviation) + 1):
                y = low + t * deviation / 2
                d = _count_deviance(y, mean, alpha)
                mass = _peak_chance(y, alpha) * math.exp(-d / 2)
                _add_node(mass, (y - mean) / deviation, d, a, table[i])
            continue
        needed = max(3.0, 2 * mean / deviation)
        if rate < needed:
            rate, count = 1.5 * needed, 0
        g, h = _deviance_parts(mean, alpha)
        for t in range(MOST_NODES):
            if t == count:
                spacing = 1 + math.exp(t / rate - WHOLE_NODES) * (t > 0)
                y, count = t + rate * (spacing - 1), t + 1
                nodes[t, 0], nodes[t, 1] = y, spacing * _peak_chance(y, alpha)
                nodes[t, 2], nodes[t, 3] = _deviance_parts(y, alpha)
            y = nodes[t, 0]
            d = 2 * (y * (g - nodes[t, 2]) + (h - nodes[t, 3]))
            _add_node(nodes[t, 1] * math.exp(-d / 2), (y - mean) / deviation, d, a, table[i])
            if y >= high:
                break
    return table


@kernel
def summed_chances(means: Array, counts: Array, alpha: float) -> Array:
    """The chances of each count or less, and of the count itself."""
    out = np.zeros((2, len(means)))
    for i, mean in enumerate(means):
        if 0 <= counts[i] <= MOST_SUMMED:
            total = edge = math.exp(-math.log1p(alpha * mean) / alpha if alpha > 0 else -mean)
            rate = mean / (1 + alpha * mean)
            for k in range(int(counts[i])):
                edge *= rate * (1 + alpha * k) / (k + 1)
                total += edge
            out[0, i], out[1, i] = total, edge
    return out


@kernel
def interpolated(table: Array, places: Array) -> Array:
    """Lagrange's polynomial through six rows. Setting up a spline would cost more than a step."""
    out = np.empty((4, len(places)))
    for i, place in enumerate(places):
        k = np.uintp(int(place) - 2)
        t = place - k
        low, middle, high = t * (t - 1), (t - 2) * (t - 3), (t - 4) * (t - 5)
        w0, w1 = (1 - t) * middle * high / 120, t * middle * high / 24
        w2, w3 = low * (3 - t) * high / 12, low * (t - 2) * high / 12
        w4, w5 = low * middle * (5 - t) / 24, low * middle * (t - 4) / 120
        rows = table[k:]
        for j in range(4):
            out[j, i] = w0 * rows[0, j] + w1 * rows[1, j] + w2 * rows[2, j]
            out[j, i] += w3 * rows[3, j] + w4 * rows[4, j] + w5 * rows[5, j]
    return out


@leaf
def _trial_deviance(y: float, trials: float, mean: float) -> float:
    return _count_deviance(y, mean, 0.0) + _count_deviance(
        trials - y, max(trials - mean, EDGE), 0.0
    )


@kernel
def tilted_trials(means: Array, trials: Array, a: float) -> Array:
    table = np.zeros((len(means), 5))
    for i, mean in enumerate(means):
        m = trials[i]
        deviation = math.sqrt(mean * (1 - mean / m))
        low, high = (
            math.ceil(mean - REACH * (deviation + 1)),
            math.floor(mean + REACH * (deviation + 1)),
        )
        spacing = max(int(deviation / 2), 1) if low > 0 and high < m else 1
        for y in range(max(low, 0), int(min(high, m)) + 1, spacing):
            d = _trial_deviance(y, m, mean)
            mass = math.exp(
                _stirling_error(m) - _stirling_error(y) - _stirling_error(m - y) - d / 2
            )
            _add_node(mass, (y - mean) / deviation, d, a, table[i])
    return table
