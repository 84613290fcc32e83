"""The minimum covariance determinant, and the search that the other estimators start from."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from sm_robust.core.distributions import chi2_quantile, truncation_factor
from sm_robust.covariance import ellipsoids
from sm_robust.covariance.ellipsoids import best_root, fitted, log_determinant, nearest, sample_root
from sm_robust.covariance.exhaustive import exact_subset, refuse_large
from sm_robust.covariance.rocke_searches import ROCKE_SEARCHES, STRATEGIES
from sm_robust.covariance.scatter import Estimate, Estimator
from sm_robust.covariance.starts import pooled_count, pooled_starts
from sm_robust.covariance.tuning import TYPICAL
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.compiled import kernel
from sm_robust.kernels.products import add_matrix, squared_distances, weighted_gram
from sm_robust.kernels.select import smallest_marks
from sm_robust.scale.corrections import small_sample_factor
from sm_robust.search.funnel import Minima
from sm_robust.search.sampling import partition
from sm_robust.search.subset_size import subset_size
from sm_robust.search.trimming import TrimmedSearch
from sm_robust.solvers.windows import least_variance_window, shortest_window


@dataclass(frozen=True)
class SubsetEstimator(Estimator):
    """An estimator that rests on the best h rows."""

    h: float | None = None

    searches = (*STRATEGIES, "exact")

    def within_plane(self) -> Estimator:
        return replace(self, search=Estimator.search, h=None)


@dataclass(frozen=True)
class MCD(SubsetEstimator):
    reweight: bool = True

    name = "MCD"

    def solve(self, columns: Array, rng: Generator) -> Estimate:
        p, n = len(columns) - 1, columns.shape[1]
        (h, fraction), search = subset_size(self.h, n, p), self.search
        if p == 1:
            support, hits, search = window(columns, h, by_range=False), 1, "exact"
        else:
            if search == "exact":
                refuse_large(n, p, math.comb(n, h))
            polish = n <= self.polished_rows
            minima = DeterminantSearch(h, n).run(columns, search, self.starts, rng, polish)
            root, hits = best_root(minima), round(minima.hits[0])
            support = nearest(columns, root, h)
            if search == "exact":
                marks = support.astype(float)
                support = exact_subset(columns, marks, root, minima.scales[0], volume=False) > 0
        root = sample_root(columns, support)
        factors = [small_sample_factor("mcd", stage, n, p, fraction) for stage in (False, True)]
        raw = root / math.sqrt(truncation_factor(h / n, p) * factors[0])
        final = reweighted(columns, raw, factors[1]) if self.reweight else raw
        return Estimate(final, raw, support, log_determinant(root), hits, search)


def reweighted(columns: Array, raw: Array, correction: float) -> Array:
    """The raw ellipsoid itself if the rows near it, though fewer than h, lie on a hyperplane."""
    p = len(columns) - 1
    kept = squared_distances(columns, raw) < chi2_quantile(TYPICAL, p)
    factor = 1.0 if kept.all() else truncation_factor(TYPICAL, p) * correction
    try:
        return sample_root(columns, kept) / math.sqrt(factor)
    except ellipsoids.FlatError:
        return raw


def window(columns: Array, h: int, by_range: bool) -> Mask:
    order = np.argsort(columns[1], kind="stable")
    begin = (shortest_window if by_range else least_variance_window)(columns[1, order], h)
    support = np.zeros(len(order), dtype=bool)
    support[order[begin : begin + h]] = True
    return support


@kernel
def _concentrate(columns: Array, base: Array, h: int, roots: Array, steps: int) -> Array:
    """Rousseeuw and Van Driessen's (1999) step: refit to the h nearest rows."""
    scales = np.empty(len(roots))
    for k in range(len(roots)):
        scales[k] = math.inf
        for _ in range(steps):
            gram = weighted_gram(columns, smallest_marks(squared_distances(columns, roots[k]), h))
            add_matrix(gram, base)
            last, scales[k] = scales[k], ellipsoids.root_of_gram(gram, roots[k])
            if not 0 < scales[k] < last:
                break
    return scales


@dataclass(frozen=True)
class DeterminantSearch(TrimmedSearch):
    """The MCD's objective. A point is the root of a subset's ellipsoid."""

    regression, concentrate = False, _concentrate

    def sizes(self, columns: Array, point: Array) -> Array:
        return squared_distances(columns, point)

    def point_of(self, columns: Array, marks: Array, near: Array) -> Array:
        return fitted(columns, marks)[0]

    def run(
        self, columns: Array, name: str, starts: int | None, rng: Generator, polish: bool = True
    ) -> Minima:
        """Search each cell in one of Rocke's ways, or else pooled, and finish on all rows."""
        cells, larger = partition(columns, rng)
        strategy, usual = ROCKE_SEARCHES.get(name, (DeterminantSearch.pooled, None))
        count = -(-(starts or usual or pooled_count(cells[0])) // len(cells))
        minima = [strategy(self, cell, count, rng) for cell in cells]
        found = self.through(larger, self.distinct(*minima))
        return self.polish(columns, found, rng) if polish and name not in ROCKE_SEARCHES else found

    def pooled(self, cell: Array, count: int, rng: Generator) -> Minima:
        starts = pooled_starts(cell, self.subset_size(cell), count, rng)
        return self.funnel(cell, starts, self.finalists(cell, len(starts)))
