"""Residuals that are not in memory, with the four sums that a descent asks of them."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sm_robust.core.design import Design, Rows
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import moments, weighted_gram
from sm_robust.kernels.select import median_size
from sm_robust.norms.losses import AnyLoss, rho_sums, terms
from sm_robust.scale.rules import beyond
from sm_robust.solvers.equations import normal_equations

# A pass's sums are carried to a nearby scale by their derivatives, up to this change in its log.
NEARBY = 0.03

# The most residuals that a pass brings back in the search for their median.
MOST_LISTED = 2_000_000

# Over the root of a sample's size, this is five standard errors of its median's rank.
MARGIN = 2.5


class Sums(NamedTuple):
    """Sums over rows at one fit and scale. The last two say how the others move with the scale."""

    rho: float
    u_psi: float
    gradient: Array
    slope_gram: Array
    weight_gram: Array
    u2_slope: float
    u_slope: Array


def _sums(rows: Rows, beta: Array, loss: AnyLoss, scale: float) -> Sums:
    x, resid = rows.columns, rows.residuals(beta)
    (rho, weights, slope), u = terms(loss, resid, scale), resid / scale
    return Sums(
        rho.sum(), (weights * u) @ u, moments(x, weights * u), weighted_gram(x, slope),
        weighted_gram(x, weights), (slope * u) @ u, moments(x, slope * u),
    )  # fmt: skip


def _between(rows: Rows, beta: Array, low: float, high: float, stride: int) -> tuple[Any, ...]:
    sizes = np.abs(rows.residuals(beta))
    inside = sizes[(sizes > low) & (sizes < high)]
    return int(np.sum(sizes <= low)), int(np.sum(sizes < high)), np.sort(inside)[::stride]


@dataclass
class Residuals:
    """y - X beta over a design, which is read only when a sum is asked for."""

    design: Design
    sample: Rows
    beta: Array
    known: dict[tuple[Any, float], Sums] = field(default_factory=dict)

    def sums(self, loss: AnyLoss, scale: float) -> tuple[Sums, float]:
        """The sums at a scale near this one, and the log of this one over it."""
        for (known_loss, known_scale), sums in reversed(self.known.items()):
            if known_loss == loss and abs(change := math.log(scale / known_scale)) <= NEARBY:
                return sums, change
        sums = self.known[loss, scale] = Sums(*self.design.sum(_sums, self.beta, loss, scale))
        return sums, 0.0

    def between(self, low: float, high: float, stride: int) -> tuple[int, int, Array]:
        """How many sizes are up to `low` and below `high`, and some of those between, in order."""
        up_to, below, parts = zip(
            *self.design.map(_between, self.beta, low, high, stride), strict=True
        )
        return sum(up_to), sum(below), np.sort(np.concatenate(parts))


def _rho_sums(resid: Residuals, loss: AnyLoss, scale: float) -> tuple[float, float]:
    sums, change = resid.sums(loss, scale)
    bend = sums.u_psi + sums.u2_slope
    return sums.rho - change * sums.u_psi + change**2 * bend / 2, sums.u_psi - change * bend


def _normal_equations(
    resid: Residuals, _: Design, loss: AnyLoss, scale: float, damping: float, fresh: bool = True
) -> tuple[Any, ...]:
    sums, change = resid.sums(loss, scale)
    gram = (1 - damping) * sums.slope_gram + damping * sums.weight_gram
    return gram, sums.gradient - change * sums.u_slope, _rho_sums(resid, loss, scale)[0]


def _beyond(resid: Residuals, size: float) -> tuple[int, float]:
    within, _, least = resid.between(size, np.inf, resid.design.n)
    return resid.design.n - within, least.min(initial=np.inf)


def _median_size(resid: Residuals) -> float:
    """Bracket the middle from the sample, and list the residuals inside the bracket."""
    guide, n = np.abs(resid.sample.residuals(resid.beta)), resid.design.n
    ranks = np.array([(n - 1) // 2, n // 2])
    share, floor, ceiling, count = 0.5, -1.0, np.inf, n
    while True:
        margin = MARGIN / math.sqrt(len(guide))
        ends = np.clip([share - margin, share + margin], 0, 1)
        low, high = np.quantile(guide, ends, method="nearest")
        low, high = low if share > margin else floor, high if share < 1 - margin else ceiling
        stride = int(2 * margin * count // MOST_LISTED) + 1
        up_to_low, below_high, listed = resid.between(low, high, stride)
        if ranks[0] >= up_to_low and ranks[1] < below_high:
            if stride == 1:
                return float(listed[ranks - up_to_low].mean())
            guide, floor, ceiling, count = listed, low, high, below_high - up_to_low
            share = (ranks[0] - up_to_low) / count
            continue
        # The middle is at an end of the bracket, where values tie, or else beyond it.
        end = low if ranks[0] < up_to_low else high
        up_to_end, below_end, _ = resid.between(end, end, 1)
        if below_end <= ranks[0] and ranks[1] < up_to_end:
            return float(end)
        guide, share, floor, ceiling, count = guide[:1], 0.5, -1.0, np.inf, n


rho_sums.register(Residuals, _rho_sums)
normal_equations.register(Residuals, _normal_equations)
beyond.register(Residuals, _beyond)
median_size.register(Residuals, _median_size)
