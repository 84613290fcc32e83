"""Nested samples of the rows, on which a search starts small and finishes on all."""

import functools
import math

import numpy as np

from sm_robust.core import standardize
from sm_robust.core.design import Rows
from sm_robust.core.rank import cholesky_root, leverages
from sm_robust.core.standardize import FRAME_ROWS, bounding_weights
from sm_robust.kernels.arrays import Array, Indices, take_rows
from sm_robust.kernels.cholesky import whitening
from sm_robust.kernels.products import squared_distances, weighted_gram
from sm_robust.search.budgets import FIRST_SAMPLE_ROWS, SAMPLE_GROWTH

MOST_PARTS = 2  # Disjoint cells of a partition. Each costs a search, and may be the clean one.
LEVEL_ROWS = 12  # The rows of each factor level that a sample should hold.
ALONE, NOVEL = 0.99, 0.5  # Leverages at which one row holds a direction, and few rows do.
RIDGE = 1e-10  # Makes a singular Gram matrix invertible, and leaves the others as they are.
TIE_BREAKER = 1e-7  # The response's weight in the order: above rounding, below the regressors.


@functools.cache
def _unrelated_numbers(count: int) -> Array:
    return np.sqrt(np.arange(count) + np.pi)


def canonical_order(columns: Array, tie_breaker: Array | float = 0.0) -> Indices:
    """An order of standardised rows that does not depend on the order they came in."""
    return (_unrelated_numbers(len(columns)).dot(columns) + tie_breaker).argsort(kind="stable")


def regression_order(rows: Rows) -> Indices:
    """The response only breaks ties, so that adding a plane to it keeps the order."""
    return canonical_order(rows.columns, TIE_BREAKER * math.sqrt(rows.p + math.pi) * rows.y)


def in_settled_order(rows: Rows) -> Rows:
    """The rows in canonical order, however many. Beyond a sample's frame they need their own."""
    if rows.n <= FRAME_ROWS:
        return rows.take(regression_order(rows))
    table = np.vstack([rows.columns, rows.y]).T
    centers, units = standardize.centers_and_units(table, every_row=True)
    own = standardize.standardized_columns(table, centers, units)
    return rows.take(regression_order(rows.with_columns(own[:-1], rows.discrete, own[-1])))


def settled_rng() -> np.random.Generator:
    """A fixed generator, for rows in canonical order.

    The objectives of LMS and the MVE are too rugged for any search to end at one
    point from all starts. Fixed starts make the answer a function of the data.
    """
    return np.random.default_rng(0)


def sample_sizes(n: int, p: int, most: int = 4) -> list[int]:
    """Growing sizes, each well short of `n`. Multiples of 8 fill whole cache lines."""
    first = max(FIRST_SAMPLE_ROWS, 8 * math.ceil(2.5 * p))
    sizes = [first * SAMPLE_GROWTH**k for k in range(most)]
    return [size for size in sizes if size * (3 if size > first else 1.5) < n]


def nested_samples(rows: Rows, rng: np.random.Generator, most: int = 4) -> list[Rows]:
    """Up to `most` growing samples that hold every factor level, and then all the rows."""
    rows = rows.take(regression_order(rows)) if rows.n <= FRAME_ROWS else rows
    sizes = sample_sizes(rows.n, rows.p, most)
    if not sizes:
        return [rows]
    if rows.has_dummies:
        # A row's leverage among the dummies is about one over the size of its level.
        dummies, draws = rows.columns[rows.discrete], rng.random(rows.n)
        rarity = LEVEL_ROWS * leverages(dummies, bounding_weights(dummies))
        chosen = [np.flatnonzero(draws < np.maximum(size / rows.n, rarity)) for size in sizes]
    else:
        picks = rng.choice(rows.n, sizes[-1], replace=False)
        chosen = [np.sort(picks[:size]) for size in sizes]
    if len(needed := _needed_rows(rows.columns, chosen[0], rng)):
        chosen = [np.union1d(part, needed) for part in chosen]
    return [*map(rows.take, chosen), rows]


def spanning_root(columns: Array) -> Array:
    """It whitens these rows, and gives a huge length to any row outside their span."""
    gram = weighted_gram(columns, bounding_weights(columns))
    return whitening(gram + RIDGE * np.diag(np.diag(gram) + 1))


def novelty(columns: Array, root: Array) -> Array:
    """Each row's leverage among the rows of a `spanning_root`. Above 1, they have none like it."""
    return bounding_weights(columns) * squared_distances(columns, root)


def _needed_rows(columns: Array, sample: Indices, rng: np.random.Generator) -> Indices:
    """Rows along directions that the sample lacks, as when two columns differ in few rows."""
    part, needed = columns.take(sample, axis=1), sample[:0]
    weights = bounding_weights(part)
    root = cholesky_root(part, weights)
    if root is not None and (weights * squared_distances(part, root)).max() < ALONE:
        return needed
    novel = np.flatnonzero(novelty(columns, spanning_root(part)) > NOVEL)
    novel = np.setdiff1d(novel, sample)
    while len(novel) and len(needed) < len(sample) // 4:
        needed = np.append(needed, rng.permutation(novel)[: 2 * LEVEL_ROWS])
        root = spanning_root(columns.take(np.append(sample, needed), axis=1))
        novel = np.setdiff1d(novel[novelty(columns.take(novel, axis=1), root) > NOVEL], needed)
    return needed


def partition(columns: Array, rng: np.random.Generator) -> tuple[list[Array], list[Array]]:
    """Woodruff and Rocke's (1994) disjoint cells, and the growing samples that follow them.

    The cells do not grow with n, which makes a search's cost linear in n.
    """
    p, n = columns.shape
    sizes = sample_sizes(n, p)
    if not sizes:
        return [columns], []
    cells = min(n // sizes[0], MOST_PARTS)
    picks = rng.choice(n, max(sizes[-1], cells * sizes[0]), replace=False)
    larger = [take_rows(columns, np.sort(picks[:size])) for size in sizes[1:]]
    parts = np.split(picks[: cells * sizes[0]], cells)
    return [take_rows(columns, part) for part in parts], [*larger, columns]
