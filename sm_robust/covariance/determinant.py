"""The searches for the h rows whose covariance has the least determinant."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sm_robust.covariance.ellipsoids import fitted, root_of_gram
from sm_robust.covariance.starts import directed_starts, random_starts, subset_roots
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import kernel
from sm_robust.kernels.products import add_matrix, squared_distances, weighted_gram
from sm_robust.kernels.random import new_stream
from sm_robust.kernels.select import smallest_marks
from sm_robust.search.funnel import Effort, Minima
from sm_robust.search.sampling import partition
from sm_robust.search.subsets import subsets_needed
from sm_robust.search.swaps import anneal
from sm_robust.search.trimming import TrimmedSearch


@kernel
def _concentrate(columns: Array, base: Array, h: int, roots: Array, steps: int) -> Array:
    """Rousseeuw and Van Driessen's (1999) step: refit to the h nearest rows."""
    scales = np.empty(len(roots))
    for k in range(len(roots)):
        scales[k] = math.inf
        for _ in range(steps):
            gram = weighted_gram(columns, smallest_marks(squared_distances(columns, roots[k]), h))
            add_matrix(gram, base)
            last, scales[k] = scales[k], root_of_gram(gram, roots[k])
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
        self,
        columns: Array,
        name: str,
        starts: int | None,
        rng: np.random.Generator,
        polish: bool = True,
    ) -> Minima:
        """Search each cell of the partition in the named way, and finish on all rows."""
        cells, larger = partition(columns, rng)
        strategy, default = STRATEGIES[name]
        count = -(-(starts or default(cells[0])) // len(cells))
        minima = [strategy(self, cell, count, rng) for cell in cells]
        found = self.through(larger, self.distinct(*minima))
        return self.polish(columns, found, rng) if polish and name == "pooled" else found

    def pooled(self, cell: Array, count: int, rng: np.random.Generator) -> Minima:
        starts = pooled_starts(cell, self.subset_size(cell), count, rng)
        return self.funnel(cell, starts, self.finalists(cell, len(starts)))

    def concentration(self, cell: Array, count: int, rng: np.random.Generator) -> Minima:
        return self.funnel(cell, _small_starts(cell, count, rng))

    def swap(self, cell: Array, count: int, rng: np.random.Generator) -> Minima:
        return self._each(cell, count, rng, lambda marks: self.swap_rows(cell, marks, 0, rng))

    def tabu(self, cell: Array, count: int, rng: np.random.Generator) -> Minima:
        return self._each(cell, count, rng, lambda marks: self.swap_rows(cell, marks, 200, rng))

    def annealing(self, cell: Array, count: int, rng: np.random.Generator) -> Minima:
        proposals = 300 * cell.shape[1]
        return self._each(
            cell, count, rng, lambda marks: anneal(cell, marks, proposals, new_stream(rng))
        )

    def genetic(self, cell: Array, count: int, rng: np.random.Generator) -> Minima:
        """A child has what its parents share, or a few rows of each, and then descends."""
        size = min(max(count // 10, 4), 30)
        population = self.funnel(cell, _small_starts(cell, max(count // 2, 1), rng), size)
        for _ in range(max(count // (2 * size), 1)):
            marks = np.array([self.marks(cell, point) for point in population.points])
            # Two draws for each parent, of which the fitter breeds.
            mothers, fathers = marks[rng.integers(len(marks), size=(2, 2, size)).min(axis=1)]
            luck = rng.random(mothers.shape)
            mutated = rng.random((size, 1)) < 0.5
            genes = np.where(
                mutated, luck * (0.1 + np.maximum(mothers, fathers)), mothers + fathers + luck
            )
            sizes = np.where(
                mutated[:, 0], min(2 * len(cell), cell.shape[1]), self.subset_size(cell)
            )
            children = subset_roots(cell, (-genes).argsort(axis=1).argsort(axis=1) < sizes[:, None])
            scales = self.refine(cell, children, Effort.CONVERGE)
            population = self.distinct(population, Minima(children, scales, np.ones(size)))[:size]
        return population

    def _each(
        self, cell: Array, count: int, rng: np.random.Generator, improve: Callable[[Array], None]
    ) -> Minima:
        """Grow small starts to h rows, and improve each subset in place."""
        subsets = np.array([self.marks(cell, root) for root in _small_starts(cell, count, rng)])
        for marks in subsets:
            improve(marks)
        roots = subset_roots(cell, subsets > 0)
        scales = self.refine(cell, roots, Effort.CONVERGE)
        return self.distinct(Minima(roots, scales, np.ones(count)).best(500))[:10]


def _small_starts(cell: Array, count: int, rng: np.random.Generator) -> Array:
    # Rocke finds 2p rows better than p + 1, whose covariance is too wild.
    return random_starts(cell, count, max(2 * len(cell) - 2, len(cell)), rng)


def pooled_count(cell: Array) -> int:
    """As many random starts as the dimension needs, within the work that they are worth."""
    q, n = cell.shape
    return int(
        np.clip(min(subsets_needed(q), 1e8 / (n * q * q)), 50, 500 if n > 100 or q < 7 else 1500)
    )


def pooled_starts(cell: Array, h: int, count: int, rng: np.random.Generator) -> Array:
    """Random elemental starts, and directed ones where those may hold no clean one."""
    starts = [random_starts(cell, count, len(cell), rng)]
    if subsets_needed(len(cell)) > count:
        starts.append(directed_starts(cell, h))
    return np.concatenate(starts)


Strategy = Callable[[DeterminantSearch, Array, int, np.random.Generator], Minima]

# Each search, with its default number of starts.
STRATEGIES: dict[str, tuple[Strategy, Callable[[Array], int]]] = {
    "pooled": (DeterminantSearch.pooled, pooled_count),
    "concentration": (DeterminantSearch.concentration, lambda _: 500),
    "swap": (DeterminantSearch.swap, lambda _: 100),
    "tabu": (DeterminantSearch.tabu, lambda _: 20),
    "annealing": (DeterminantSearch.annealing, lambda _: 10),
    "genetic": (DeterminantSearch.genetic, lambda _: 500),
}
