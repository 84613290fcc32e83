"""The minimum regularised covariance determinant (Boudt et al. 2020), in the span of the rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from sm_robust.core.distributions import truncation_factor
from sm_robust.core.standardize import standardized_columns
from sm_robust.core.tolerances import TIED
from sm_robust.covariance import robpca
from sm_robust.covariance.ellipsoids import root_of_gram
from sm_robust.covariance.mcd import DeterminantSearch
from sm_robust.covariance.scatter import Estimate
from sm_robust.covariance.starts import MOST_RANDOM
from sm_robust.covariance.subspace import Components
from sm_robust.inputs.options import listed
from sm_robust.inputs.variables import Variables
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.products import weighted_gram
from sm_robust.kernels.select import smallest_marks
from sm_robust.progress import clock
from sm_robust.search.budgets import FINALISTS
from sm_robust.search.funnel import Effort
from sm_robust.search.sampling import canonical_order

CONDITION = 50  # The paper's bound on the condition number, in units of the columns' scales.
LEAST_RHO = 1e-6  # As in R. No subset is then flat.
FREE_TURNS = 4  # So many searches may look for a subset that is best at its own rho.
SAME_RIDGE = 0.4  # Swaps are not tried again at a ridge whose logarithm is this near.
FARTHEST = 1e3  # For finding the span, a row is drawn in to so many times the median length.


@dataclass(frozen=True)
class RegularizedScatter:
    """rho I + (1 - rho) c S, for the `rows` of the subset in units of the `spreads`.

    It stands in for a `Scatter`. Only `moments` forms a p x p matrix.
    """

    centers: Array
    spreads: Array
    estimate: Estimate
    rows: Array
    rho: float
    factor: float

    planes = ()

    @cached_property
    def _fit(self) -> Components:
        return Components.of(self.rows)

    @property
    def free(self) -> Indices:
        return np.arange(len(self.centers))

    @property
    def weight(self) -> float:
        return (1 - self.rho) * self.factor / (len(self.rows) - 1)

    def columns(self, table: Array) -> Array:
        return standardized_columns(table, self.centers, self.spreads, constant=True)

    def distances(self, table: Array) -> Array:
        rest = robpca.standardized(table, self.centers, self.spreads) - self._fit.center
        scores = rest @ (axes := self._fit.axes())
        rest -= scores @ axes.T
        within = scores**2 @ (1 / (self.rho + self.weight * self._fit.sums))
        return np.sqrt(within + np.einsum("ij,ij->i", rest, rest) / self.rho)

    def marginals(self) -> tuple[Array, Array]:
        variances = self.rho + self.weight * (self._fit.centered**2).sum(axis=0)
        return self.centers + self.spreads * self._fit.center, variances

    def moments(self, raw: bool = False, places: Any = slice(None)) -> tuple[Array, Array]:
        part = self._fit.centered[:, places]
        scatter = self.weight * (part.T @ part)
        scatter[np.diag_indices(len(scatter))] += self.rho
        return self.marginals()[0][places], scatter

    def log_determinant(self) -> float:
        growth = np.log1p(self.weight * self._fit.sums / self.rho).sum()
        return float(len(self.centers) * math.log(self.rho) + growth)


@dataclass(frozen=True)
class RidgeSearch(DeterminantSearch):
    """The MCD's search, with `ridge` added to every variance."""

    ridge: float

    def subset_size(self, columns: Array) -> int:
        return self.h

    def base(self, columns: Array) -> Array:
        sums = np.full(len(columns) - 1, self.ridge * (self.h - 1))
        return np.diag(np.append(0.0, sums))

    def point_of(self, columns: Array, marks: Array, near: Any = None) -> Array:
        root = np.zeros((len(columns), len(columns)))
        root_of_gram(weighted_gram(columns, marks) + self.base(columns), root)
        return root


def regularized_scatter(
    data: Variables, h: int, rho: float | None, rng: Generator
) -> RegularizedScatter:
    (n, p), spreads = data.table.shape, robpca.column_scales(data.table)
    if not spreads.all():
        names = listed([data.names[j] for j in np.flatnonzero(spreads == 0)])
        raise ValueError(f"A constant column has no scale to shrink towards. Leave out {names}.")
    centers, factor = np.median(data.table, axis=0), truncation_factor(h / n, p)
    table = robpca.standardized(data.table, centers, spreads)
    table = table[order := canonical_order(np.ascontiguousarray(table.T))]

    def needed(marks: Array) -> float:
        """The least rho at which a subset's scatter is well conditioned."""
        variances = factor * Components.of(table[marks > 0]).variances
        least = variances[-1] if len(variances) == p else 0.0
        excess = max(variances.max(initial=0.0) - CONDITION * least, 0.0)
        return max(excess / (excess + CONDITION - 1), LEAST_RHO)

    polished: list[float] = []

    def lowest(own: float) -> tuple[Array, int]:
        """The best subset at this rho, which joins the starts, and how many of them reach it."""
        search = RidgeSearch(h, n, own / ((1 - own) * factor))
        starts = np.array([search.point_of(columns, marks) for marks in subsets])
        minima = search.advance(columns, search.stepped(columns, starts), Effort.CONVERGE)
        if all(abs(math.log(search.ridge / ridge)) > SAME_RIDGE for ridge in polished):
            minima = search.polish(columns, minima, rng)
            polished.append(search.ridge)
        subsets.insert(0, search.marks(columns, minima.points[0]))
        return subsets[0], round(minima.hits[0])

    with clock("MRCD", table.size):
        columns = _coordinates(table)
        subsets = _starts(table, columns, h, rng)
        own, tried = rho or needed(subsets[-1]), []
        best, hits = lowest(own)
        while not rho and (wanted := needed(best)) != own:
            tried.append(own)
            if len(tried) < FREE_TURNS:
                own = wanted
            elif len(tried) == FREE_TURNS:
                # Two subsets can each be best at the other's rho. So it rises from the lower.
                own = min(*tried, wanted)
            elif wanted > own:
                own = min(wanted, 2 * own / (1 + own))
            else:
                break
            best, hits = lowest(own)
    support = np.zeros(n, bool)
    support[order] = best > 0
    estimate = Estimate(np.empty(0), np.empty(0), support, hits=hits, search="pooled")
    scatter = RegularizedScatter(centers, spreads, estimate, table[best > 0], own, factor)
    return replace(scatter, estimate=replace(estimate, objective=scatter.log_determinant()))


def _coordinates(table: Array) -> Array:
    """A line of ones, above the rows' scores on all principal components."""
    lengths = np.sqrt(np.einsum("ij,ij->i", table, table))
    limit = FARTHEST * np.median(lengths[lengths > 0])
    shares = (limit / np.maximum(lengths, limit))[:, None]
    # With the origin among the rows, each can go back out along its own line.
    scores = Components.of(np.vstack([table * shares, np.zeros(table.shape[1])])).scores
    scores = (scores[:-1] - scores[-1]) / shares
    return np.ascontiguousarray(np.vstack([np.ones(len(table)), scores.T]))


def _starts(table: Array, columns: Array, h: int, rng: Generator) -> list[Array]:
    """The MCD's best subsets in the leading components, and the nearest rows by robust ones."""
    n, rank = len(table), len(columns) - 1
    lead = rank if n >= robpca.ROWS_PER_SCORE * rank else robpca.most_components(n, rank)
    search, leading = DeterminantSearch(max(h, lead + 1), n), columns[: lead + 1]
    minima = search.run(leading, "pooled", None if lead == rank else MOST_RANDOM, rng, polish=False)
    sizes = [search.sizes(leading, point) for point in minima.points[:FINALISTS]]
    tests = robpca.component_tests(table, None, rng)
    lengths = np.einsum("ij,ij->i", table, table)
    # Rows on a hyperplane tie, and rounding must not choose among them.
    return [smallest_marks(line + TIED * lengths, h) for line in (*sizes, *tests.sizes, lengths)]
