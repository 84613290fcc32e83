"""The rows that principal components can trust, and the test of all rows against them.

The steps are those of ROBPCA (Hubert, Rousseeuw and Vanden Branden 2005): the least outlying
half, then the rows near its subspace, then a robust covariance of their scores.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sm_robust.core.distributions import chi2_quantile, sidak, sidak_level
from sm_robust.core.outlier_test import MOST_REFITS, TAIL
from sm_robust.core.standardize import LARGEST, centers_and_units, standardized_columns
from sm_robust.covariance.hybrid import ROWS_PER_VARIABLE, Hybrid
from sm_robust.covariance.scatter import estimate_scatter
from sm_robust.covariance.starts import FEWEST_RANDOM
from sm_robust.covariance.subspace import ON_SUBSPACE, Components, Law, Squares, squares
from sm_robust.covariance.ties import tie_noise
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.norms.losses import NORMAL_QUARTILE
from sm_robust.progress import progress
from sm_robust.scale import qn
from sm_robust.search import directions
from sm_robust.search.sampling import canonical_order

# Unasked, there are as many components as explain this share of the variance, up to so many.
EXPLAINED, MOST_CHOSEN = 0.8, 10

# The first stages run on a sample of so many rows, and project on so many lines through two.
SAMPLE_ROWS, LINES = 1_000, 250

# Each cluster of outliers can take the place of a component, so the search has some to spare.
# With fewer rows than this for each, a covariance of the scores would find chance clusters.
SPARE, ROWS_PER_SCORE = 3, 5

# A squared score distance so many times the median one would round the other rows away.
GROSS = 1e4

# Beside the components, a half of the rows needs so many more to test each by the others.
FURTHER_ROWS = 4


@dataclass(frozen=True)
class _Rough(Hybrid):
    """The hybrid as a start, which needs no swaps."""

    polished_rows = 0


def column_scales(table: Array) -> Array:
    """Qn, or where ties make that 0 the median of the deviations that are not. 0 if constant."""
    scales = np.atleast_1d(qn(table))
    if (tied := (scales == 0) & (table != table[0]).any(axis=0)).any():
        scales[tied] = centers_and_units(table[:, tied], every_row=True)[1]
    return scales


def standardized(table: Array, centers: Array, scales: Array) -> Array:
    with np.errstate(over="ignore"):
        return ((table - centers) / scales).clip(-LARGEST, LARGEST)


class ComponentTests(NamedTuple):
    """Each row's `sizes` against the components of the other `kept` rows, and their `law`.

    `noise` is the further variance that tied columns are judged to have.
    """

    kept: Mask
    sizes: Squares
    law: Law
    noise: Array
    center: Array
    axes: Array
    variances: Array

    @property
    def per_row(self) -> int:
        """The number of tests. With all components there is no orthogonal distance."""
        return 1 + (self.law.k < len(self.center))

    def new_sizes(self, table: Array) -> Squares:
        within = self.noise @ self.axes**2
        score, orthogonal = squares(table - self.center, self.axes, self.variances)
        score = score + within @ (1 / self.variances)
        beyond = self.noise.sum() - within.sum()
        return Squares(score, orthogonal + beyond * (beyond > ON_SUBSPACE * self.noise.sum()))

    def pvalues(self) -> Array:
        """Adjusted for the tests of all rows."""
        return sidak(self.law.tails(self.sizes).min(axis=0), self.per_row * len(self.kept))

    def new_pvalues(self, table: Array) -> Array:
        return sidak(self.law.tails(self.new_sizes(table)).min(axis=0), self.per_row)

    def limits(self, alpha: float, rows: int) -> Squares:
        return self.law.limits(sidak_level(alpha, self.per_row * rows))


def component_tests(table: Array, k: int | None, rng: Generator) -> ComponentTests:
    """Without k, the explained variance chooses it."""
    n, p = table.shape
    centers, units = centers_and_units(table, every_row=False)
    columns = standardized_columns(table, centers, units, constant=True)
    order, noise = canonical_order(columns), tie_noise(columns)[1:] * units**2
    rows, tied = table.take(order, axis=0), np.flatnonzero(noise)
    # As in the hybrid: half of a tied column is tight, and the rest is ordinary all the same.
    rows[:, tied] += np.sqrt(noise[tied]) * rng.standard_normal((n, len(tied)))
    most = k or most_components(n, p)
    width = max(min(most + SPARE * bool(k), n // ROWS_PER_SCORE, p), most)
    size = max(SAMPLE_ROWS, ROWS_PER_VARIABLE * width)
    sample = np.arange(n) if n <= size else np.sort(rng.choice(n, size, replace=False))
    passed = np.zeros(n, bool)
    with progress(MOST_REFITS + 1, "Components") as bar:
        passed[sample] = _start(rows[sample], width, rng)
        for _ in range(MOST_REFITS):
            bar.update()
            fit = Components.of(rows.compress(kept := passed, axis=0))
            count = min(k or _explaining(fit.sums, most), len(fit.sums))
            sizes = fit.all_squares(rows, kept, count)
            law = Law.of(fit, sizes.orthogonal[kept], count)
            limits = law.limits(TAIL)
            passed = (sizes.score <= limits.score) & (sizes.orthogonal <= limits.orthogonal)
            # So many rows lie beyond the limits by chance, and change sides by chance too.
            if np.count_nonzero(passed != kept) <= TAIL * n or passed.sum() < _half(n, count):
                break
    back = np.empty_like(order)
    back[order] = np.arange(n)
    sizes, ellipsoid = (
        Squares(*np.take(sizes, back, axis=1)),
        (fit.axes(count), fit.variances[:count]),
    )
    tests = ComponentTests(kept[back], sizes, law, noise, fit.center, *ellipsoid)
    # No row is listed for the noise that it happened to get.
    return tests._replace(sizes=tests.new_sizes(table)) if len(tied) else tests


def most_components(n: int, p: int) -> int:
    return max(min(MOST_CHOSEN, n // ROWS_PER_SCORE, p), 1)


def _half(n: int, k: int) -> int:
    return (n + k + 2) // 2


def _explaining(sums: Array, most: int) -> int:
    return min(int(np.searchsorted(sums.cumsum(), EXPLAINED * sums.sum())) + 1, most)


def _start(table: Array, width: int, rng: Generator) -> Mask:
    n, half = len(table), _half(len(table), width)
    first = rng.integers(n, size=LINES)
    lines = table[first] - table[(first + rng.integers(1, n, size=LINES)) % n]
    lines /= np.abs(lines).max(axis=1, keepdims=True, initial=1 / LARGEST)
    kept = directions.smallest(directions.outlyingness(lines @ table.T)[None], half)[0]
    fit = Components.of(table[kept])
    if not len(fit.sums):
        raise ValueError("Most rows are the same, so they have no components.")
    sizes = fit.all_squares(table, kept, width)
    near = _near(sizes.orthogonal) & (sizes.score <= GROSS * np.median(sizes.score))
    if near.sum() < half:
        return kept
    # A cluster among them is now a component, and shows in the scores.
    scores = Components.of(table[near]).scores[:, :width]
    scatter = estimate_scatter(scores, _Rough(starts=FEWEST_RANDOM), rng)
    distances = np.full(n, np.inf)
    distances[near] = scatter.distances(scores) ** 2
    return distances <= max(
        chi2_quantile(1 - TAIL, scores.shape[1]), np.sort(distances[near])[half - 1]
    )


def _near(sizes: Array) -> Mask:
    """Cube roots of squares are nearly normal (Wilson and Hilferty 1931)."""
    roots = np.cbrt(sizes) - np.median(np.cbrt(sizes))
    return (
        roots
        <= np.sqrt(chi2_quantile(1 - 2 * TAIL, 1)) * np.median(np.abs(roots)) / NORMAL_QUARTILE
    )
