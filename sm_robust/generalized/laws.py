"""The laws of a response, given its mean and a dispersion.

A row of size m is a count over m trials or m units of time, or a mean of m Gamma values.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.kernels.counts import (
    EDGE,
    MOST_SUMMED,
    POISSON_BELOW,
    count_deviances,
    interpolated,
    summed_chances,
    tilted_counts,
    tilted_trials,
)

# A mean stays within these, so that its square is finite.
LEAST_MEAN, MOST_MEAN = 1e-140, 1e140

# A count that is fitted this closely pulls no further, which ends a separation's drift.
SETTLED = 1e-9

# Sums over counts are tabled at this step of the log of the mean, up to where they reach limits.
GRID_STEP, LOWEST_LOG, HIGHEST_LOG = 0.1, -30.0, 23.0


class Tilted(NamedTuple):
    """The means of w, w r, w r^2 and w d, for w = exp(-a d / 2), deviance d and Pearson's r."""

    weight: Any
    first: Any
    second: Any
    deviance: Any


class Clipped(NamedTuple):
    """The means of psi(r), psi(r) r and psi(r)^2, for Huber's psi."""

    mean: Any
    slope: Any
    square: Any


@dataclass(frozen=True)
class Law(ABC):
    """`totals` are y times the sizes, and so are the means that the methods take."""

    totals: Array
    sizes: Array
    dispersion: float = 1.0

    outside = "below 0"

    def is_valid(self) -> Mask:
        return self.totals >= 0

    def allows(self, mu: Array) -> bool:
        return bool((mu >= 0).all())

    def means(self, mu: Array) -> Array:
        return self.sizes * mu.clip(LEAST_MEAN, MOST_MEAN)

    def unsettled(self, means: Array) -> Mask | bool:
        return np.abs(self.totals - means) > SETTLED

    def take(self, rows: Indices) -> "Law":
        return replace(self, totals=self.totals[rows], sizes=self.sizes[rows])

    @property
    def has_dispersion(self) -> bool:
        return True

    def excess(self, typical: float) -> float:
        """The log of the variance at a typical mean, over that without dispersion."""
        return math.log(self.dispersion)

    def with_excess(self, excess: float, typical: float) -> "Law":
        return replace(self, dispersion=math.exp(excess))

    @abstractmethod
    def variances(self, means: Array) -> Array: ...

    @abstractmethod
    def deviances(self, means: Array) -> Array:
        """Over the dispersion."""

    @abstractmethod
    def tilted(self, means: Array, a: float) -> Tilted: ...

    @abstractmethod
    def partial_moments(self, means: Array, limits: Array) -> tuple[Array, Array, Array]:
        """The means of 1, y - mean and its square, over y up to the limits."""

    @abstractmethod
    def tails(self, means: Array) -> tuple[Array, Array]:
        """The chances of each response or less, and of it or more."""

    def clipped(self, means: Array, c: float) -> Clipped:
        variances = self.variances(means)
        deviations = np.sqrt(variances)
        (p1, m1, s1), (p2, m2, s2) = (
            self.partial_moments(means, means + k * deviations) for k in (-c, c)
        )
        inside = (s2 - s1) / variances
        mean = c * (1 - p2 - p1) + (m2 - m1) / deviations
        return Clipped(mean, inside - c * (m1 + m2) / deviations, inside + c * c * (1 - p2 + p1))


def _discrete_moments(
    below: Array, edge: Array, j: Array, means: Array, growth: Array | float
) -> tuple[Array, Array, Array]:
    """From the chances of up to j and of j, where the variance is mean (1 + growth)."""
    first = -edge * (means + growth * j)
    return below, first, means * (1 + growth) * below + first * (growth + j + 1 - means)


@dataclass(frozen=True)
class Counts(Law):
    """The negative binomial, with variance mean (1 + dispersion mean). At 0 it is Poisson's law."""

    def excess(self, typical: float) -> float:
        return math.log1p(self.dispersion * typical)

    def with_excess(self, excess: float, typical: float) -> "Law":
        return replace(
            self, dispersion=math.expm1(excess) / typical if excess > POISSON_BELOW else 0.0
        )

    def variances(self, means: Array) -> Array:
        return means * (1 + self.dispersion * means)

    def deviances(self, means: Array) -> Array:
        return count_deviances(self.totals, means, self.dispersion)

    def tilted(self, means: Array, a: float) -> Tilted:
        logs = np.log(means).clip(LOWEST_LOG, HIGHEST_LOG)
        grid = GRID_STEP * np.arange(logs.min() // GRID_STEP - 4, logs.max() // GRID_STEP + 6)
        table = tilted_counts(np.exp(grid), self.dispersion, a)
        return Tilted(*interpolated(table / table[:, -1:], (logs - grid[0]) / GRID_STEP))

    def _law(self, means: Array) -> Any:
        alpha = self.dispersion
        return stats.nbinom(1 / alpha, 1 / (1 + alpha * means)) if alpha else stats.poisson(means)

    def partial_moments(self, means: Array, limits: Array) -> tuple[Array, Array, Array]:
        j, alpha = np.floor(limits), self.dispersion
        below, edge = summed_chances(means, j, alpha)
        if (long := j > MOST_SUMMED).any():
            law = self._law(means[long])
            below[long], edge[long] = law.cdf(j[long]), law.pmf(j[long])
        return _discrete_moments(below, edge, j, means, alpha * means)

    def tails(self, means: Array) -> tuple[Array, Array]:
        law = self._law(means)
        return law.cdf(np.ceil(self.totals)), law.sf(np.floor(self.totals) - 1)


@dataclass(frozen=True)
class Trials(Law):
    """The binomial. Its variance is multiplied by a dispersion, which is at least 1."""

    outside = "no share of whole successes in its trials"

    def is_valid(self) -> Mask:
        whole = np.isclose(self.totals, self.totals.round()) & (self.sizes % 1 == 0)
        return whole & (self.totals >= 0) & (self.totals.round() <= self.sizes)

    def allows(self, mu: Array) -> bool:
        return bool(((mu >= 0) & (mu <= 1)).all())

    def means(self, mu: Array) -> Array:
        return self.sizes * mu.clip(EDGE, 1 - EDGE)

    def with_excess(self, excess: float, typical: float) -> "Law":
        return super().with_excess(max(excess, 0.0), typical)

    def variances(self, means: Array) -> Array:
        return self.dispersion * means * (1 - means / self.sizes)

    def deviances(self, means: Array) -> Array:
        failures = count_deviances((self.sizes - self.totals).clip(0), self.sizes - means, 0.0)
        return (count_deviances(self.totals, means, 0.0) + failures) / self.dispersion

    def tilted(self, means: Array, a: float) -> Tilted:
        *sums, mass = tilted_trials(means, self.sizes, a).T
        return Tilted(*(line / mass for line in sums))

    def partial_moments(self, means: Array, limits: Array) -> tuple[Array, Array, Array]:
        j, p = np.floor(limits), means / self.sizes
        below, edge = stats.binom.cdf(j, self.sizes, p), stats.binom.pmf(j, self.sizes, p)
        return _discrete_moments(below, edge, j, means, -p)

    def tails(self, means: Array) -> tuple[Array, Array]:
        # Dispersion makes the trials count for fewer.
        y, others, p = (
            self.totals / self.dispersion,
            (self.sizes - self.totals) / self.dispersion,
            means / self.sizes,
        )
        return special.betainc(others, y + 1, 1 - p), special.betainc(y, others + 1, p)


@dataclass(frozen=True)
class Binary(Trials):
    """One trial a row, for which each mean is a sum of two terms."""

    outside = "neither 0 nor 1. For shares, give the trials as var_weights"

    @property
    def has_dispersion(self) -> bool:
        return False

    def deviances(self, means: Array) -> Array:
        return -2 * np.log(np.where(self.totals > 0, means, 1 - means))

    def tilted(self, means: Array, a: float) -> Tilted:
        others = 1 - means
        ones, zeros = np.exp(a * np.log(means)), np.exp(a * np.log(others))
        first = np.sqrt(means * others) * (ones - zeros)
        return Tilted(means * ones + others * zeros, first, others * ones + means * zeros, 0.0)

    def clipped(self, means: Array, c: float) -> Clipped:
        others = 1 - means
        odds = np.sqrt(others / means)
        up, down = np.minimum(odds, c), np.minimum(1 / odds, c)
        return Clipped(
            means * up - others * down, means * odds * (up + down), means * up**2 + others * down**2
        )


@dataclass(frozen=True)
class Gamma(Law):
    """Its variance is the dispersion times the squared mean."""

    outside = "not above 0"

    def is_valid(self) -> Mask:
        return self.totals > 0

    def allows(self, mu: Array) -> bool:
        return bool((mu > 0).all())

    def unsettled(self, means: Array) -> bool:
        return True

    @property
    def shapes(self) -> Array:
        return self.sizes / self.dispersion

    def variances(self, means: Array) -> Array:
        return means**2 / self.shapes

    def deviances(self, means: Array) -> Array:
        ratios = self.totals / means
        return 2 * self.shapes * (ratios - 1 - np.log(ratios))

    def tilted(self, means: Array, a: float) -> Tilted:
        """The weights turn the shape k into k (1 + a), and leave the mean."""
        k = self.shapes if np.ptp(self.sizes) else self.shapes[:1]

        def log_norm(k: Array) -> Array:
            return special.gammaln(k) + k - k * np.log(k)

        weight = np.exp(log_norm(k * (1 + a)) - log_norm(k)) * np.ones(len(means))
        deviance = 2 * k * (np.log(k * (1 + a)) - special.digamma(k * (1 + a)))
        return Tilted(weight, 0.0, weight / (1 + a), weight * deviance)

    def partial_moments(self, means: Array, limits: Array) -> tuple[Array, Array, Array]:
        k, t = self.shapes, np.maximum(limits / means, 0.0)
        below, edge = (
            special.gammainc(k, k * t),
            np.exp(special.xlogy(k, k * t) - k * t - special.gammaln(k + 1)),
        )
        return below, -means * edge, means**2 * (below / k - edge * (t - 1 + 1 / k))

    def tails(self, means: Array) -> tuple[Array, Array]:
        points = self.shapes * self.totals / means
        return special.gammainc(self.shapes, points), special.gammaincc(self.shapes, points)
