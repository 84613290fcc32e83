"""Ellipsoids to start a search from."""

import numpy as np

from sm_robust.covariance.ellipsoids import TIE_DIGITS, fit_root, root_of_gram
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.kernels.compiled import batches, kernel
from sm_robust.kernels.products import by_width, empty_gram
from sm_robust.kernels.random import draw, new_stream
from sm_robust.search import directions
from sm_robust.search.budgets import FEW_ROWS
from sm_robust.search.starts import subsets_needed

# These trade time against the chance that some start is clean. Work is in multiplications.
RANDOM_WORK, FEWEST_RANDOM, MOST_RANDOM = 1e8, 50, 500
SEED_WORK, FEWEST_SEEDS, ENTRIES_PER_SEED = 2e6, 10, 8
LINES = 35
# Few rows in many variables have many minima, and their starts are cheap.
WIDE_VARIABLES, MOST_RANDOM_WIDE = 6, 2500


def random_starts(columns: Array, count: int, size: int, rng: np.random.Generator) -> Array:
    """The ellipsoids of `size` random rows, or of more where those lie flat."""
    roots = np.zeros((count, len(columns), len(columns)))
    table = np.ascontiguousarray(columns.T)
    order = np.arange(columns.shape[1])
    stream = new_stream(rng)
    for part in batches(count, 4 * size * len(columns) ** 2):
        _draw_roots(table, order, min(size, len(order)), stream, roots[part])
    return roots


@kernel
def _draw_roots(table: Array, order: Indices, size: int, stream: Indices, roots: Array) -> None:
    n, q = table.shape
    for root in roots:
        gram, goal = empty_gram(q), size
        for drawn in range(n):
            row = table[draw(order, drawn, stream)]
            for j in range(q):
                for k in range(j + 1):
                    gram[j, k] += row[j] * row[k]
            if drawn + 1 == goal:
                if root_of_gram(gram.copy(), root) > 0 or 2 * goal > n:
                    break
                goal += 1 + goal // 4


def subset_roots(columns: Array, subsets: Mask) -> Array:
    """The ellipsoid of each subset's mean and covariance."""
    roots = np.zeros((len(subsets), len(columns), len(columns)))
    fit = by_width(_fit_roots, len(columns))
    for part in batches(len(subsets), columns.size * len(columns)):
        fit(columns, subsets[part].astype(float), roots[part])
    return roots


@kernel
def _fit_roots(columns: Array, subsets: Array, roots: Array) -> None:
    for k in range(len(subsets)):
        fit_root(columns, subsets[k], roots[k])


def seed_count(z: Array) -> int:
    """Spurious directions multiply with the dimension, and so must the seeds."""
    p, n = z.shape
    return int(max(min(p * p / ENTRIES_PER_SEED, SEED_WORK / (n * p)), FEWEST_SEEDS))


def directed_starts(columns: Array, h: int, lines: int = LINES) -> Array:
    """The h rows at either end and in the middle of projections, and the least outlying."""
    data = directions.drawn_in(columns[1:])
    z = directions.whiten(data)
    subsets = [directions.smallest(directions.coordinate_distances(data), h)]
    if len(z):
        scores = directions.projections(z, seed_count(z), lines)
        nearness = np.array([directions.outlyingness(scores), np.einsum("ji,ji->i", z, z)])
        subsets += [directions.halves(scores, h), directions.smallest(nearness, h)]
    return subset_roots(columns, np.vstack(subsets))


def neighbour_starts(columns: Array, count: int) -> Array:
    """The ellipsoids of small groups of neighbours, spread through the rows. None is random."""
    z = directions.whiten(directions.drawn_in(columns[1:]))
    n = columns.shape[1]
    seeds = z[:, np.linspace(0, n - 1, min(count, n)).astype(int)]
    apart = np.einsum("ji,ji->i", z, z) - 2 * seeds.T @ z
    groups = directions.smallest(apart.round(TIE_DIGITS), min(2 * len(columns), n))
    return subset_roots(columns, groups)


def pooled_count(cell: Array) -> int:
    """As many random starts as the dimension needs, within the work that they are worth."""
    q, n = cell.shape
    is_short = n <= FEW_ROWS and q > WIDE_VARIABLES
    wanted = MOST_RANDOM_WIDE if is_short else min(subsets_needed(q), MOST_RANDOM)
    return int(max(min(wanted, RANDOM_WORK / (n * q * q)), FEWEST_RANDOM))


def pooled_starts(cell: Array, h: int, count: int, rng: np.random.Generator) -> Array:
    """Random elemental starts, and directed ones where those may hold no clean one."""
    starts = [random_starts(cell, count, len(cell), rng)]
    if subsets_needed(len(cell)) > count:
        starts.append(directed_starts(cell, h))
    return np.concatenate(starts)
