"""Rocke's five searches for the h rows whose covariance has the least determinant."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from sm_robust.covariance.starts import random_starts, subset_roots
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.random import new_stream
from sm_robust.search.funnel import FINALISTS, Effort, Minima
from sm_robust.search.swaps import anneal, tabu_search
from sm_robust.search.trimming import TrimmedSearch

# Each of these buys a better chance of the least determinant with time.
TABU_MOVES = 200
PROPOSALS_PER_ROW = 300
STARTS_PER_PARENT, FEWEST_PARENTS, MOST_PARENTS = 10, 4, 30
MOST_RANKED = 500  # Ranking and merging the ends takes quadratic time.
STRANGER = 0.1  # The weight, in a mutation's draw, of a row that neither parent has.


def concentration(search: TrimmedSearch, cell: Array, count: int, rng: Generator) -> Minima:
    return search.funnel(cell, _small_starts(cell, count, rng))


def swap(search: TrimmedSearch, cell: Array, count: int, rng: Generator, tabu: int = 0) -> Minima:
    improve = partial(tabu_search, cell, np.zeros((len(cell), len(cell))))
    return _each(search, cell, count, rng, lambda kept: improve(kept, False, tabu, new_stream(rng)))


def annealing(search: TrimmedSearch, cell: Array, count: int, rng: Generator) -> Minima:
    tries = PROPOSALS_PER_ROW * cell.shape[1]
    return _each(search, cell, count, rng, lambda kept: anneal(cell, kept, tries, new_stream(rng)))


def genetic(search: TrimmedSearch, cell: Array, count: int, rng: Generator) -> Minima:
    """A child has what its parents share, or a few rows of each, and then descends."""
    size = min(max(count // STARTS_PER_PARENT, FEWEST_PARENTS), MOST_PARENTS)
    population = search.funnel(cell, _small_starts(cell, max(count // 2, 1), rng), size)
    for _ in range(max(count // (2 * size), 1)):
        marks = np.array([search.marks(cell, point) for point in population.points])
        # Two draws for each parent, of which the fitter breeds.
        mothers, fathers = marks[rng.integers(len(marks), size=(2, 2, size)).min(axis=1)]
        luck = rng.random(mothers.shape)
        mutated = rng.random((size, 1)) < 0.5
        either = STRANGER + np.maximum(mothers, fathers)
        genes = np.where(mutated, luck * either, mothers + fathers + luck)
        few = min(2 * len(cell), cell.shape[1])
        sizes = np.where(mutated, few, search.subset_size(cell))
        children = subset_roots(cell, (-genes).argsort(axis=1).argsort(axis=1) < sizes)
        scales = search.refine(cell, children, Effort.CONVERGE)
        population = search.distinct(population, Minima(children, scales, np.ones(size)))[:size]
    return population


def _each(
    search: TrimmedSearch, cell: Array, count: int, rng: Generator, improve: Callable[[Array], None]
) -> Minima:
    """Grow small starts to h rows, and improve each subset in place."""
    subsets = np.array([search.marks(cell, root) for root in _small_starts(cell, count, rng)])
    for marks in subsets:
        improve(marks)
    roots = subset_roots(cell, subsets > 0)
    scales = search.refine(cell, roots, Effort.CONVERGE)
    return search.distinct(Minima(roots, scales, np.ones(count)).best(MOST_RANKED))[:FINALISTS]


def _small_starts(cell: Array, count: int, rng: Generator) -> Array:
    # Rocke finds 2p rows better than p + 1, whose covariance is too wild.
    return random_starts(cell, count, max(2 * len(cell) - 2, len(cell)), rng)


# Each search, with its default number of starts: fewer, the more that one costs.
ROCKE_SEARCHES: dict[str, tuple[Callable[..., Minima], int]] = {
    "concentration": (concentration, 500),
    "swap": (swap, 100),
    "tabu": (partial(swap, tabu=TABU_MOVES), 20),
    "annealing": (annealing, 10),
    "genetic": (genetic, 500),
}
STRATEGIES = ("pooled", *ROCKE_SEARCHES)
