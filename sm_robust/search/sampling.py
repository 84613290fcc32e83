"""Nested samples of the rows, on which a search starts small and finishes on all."""

import functools
import math

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.rank import cholesky_root, leverages
from sm_robust.core.standardize import (
    FRAME_ROWS,
    bounding_weights,
    centers_and_units,
    standardized_columns,
)
from sm_robust.kernels.arrays import Array, Indices, take_rows
from sm_robust.kernels.cholesky import whitening
from sm_robust.kernels.products import squared_distances, weighted_gram

GROWTH = 7
MOST_CELLS = 2

# The rows of each factor level that a sample should hold.
LEVEL_ROWS = 12


@functools.cache
def _unrelated_numbers(count: int) -> Array:
    return np.sqrt(np.arange(count) + np.pi)


def canonical_order(columns: Array, tie_breaker: Array | float = 0.0) -> Indices:
    """An order of standardised rows that does not depend on the order they came in."""
    return (_unrelated_numbers(len(columns)).dot(columns) + tie_breaker).argsort(kind="stable")


def regression_order(rows: Rows) -> Indices:
    """The response only breaks ties, so that adding a plane to it keeps the order."""
    return canonical_order(rows.columns, 1e-7 * math.sqrt(rows.p + math.pi) * rows.y)


def in_canonical_order(rows: Rows) -> Rows:
    return rows if rows.n > FRAME_ROWS else rows.take(regression_order(rows))


def in_settled_order(rows: Rows) -> Rows:
    """The rows in canonical order, however many. Beyond a sample's frame they need their own."""
    if rows.n <= FRAME_ROWS:
        return in_canonical_order(rows)
    table = np.vstack([rows.columns, rows.y]).T
    own = standardized_columns(table, *centers_and_units(table, every_row=True))
    return rows.take(regression_order(rows.with_columns(own[:-1], rows.discrete, own[-1])))


def settled_rng() -> np.random.Generator:
    """A fixed generator, for rows in canonical order.

    The objectives of LMS and the MVE are too rugged for any search to end at one
    point from all starts. Fixed starts make the answer a function of the data.
    """
    return np.random.default_rng(0)


def sample_sizes(n: int, p: int, most: int = 4) -> list[int]:
    """Growing sizes, each well short of `n`. Multiples of 8 fill whole cache lines."""
    first = max(400, 8 * math.ceil(2.5 * p))
    return [first * GROWTH**k for k in range(most) if first * GROWTH**k * (3 if k else 1.5) < n]


def nested_samples(rows: Rows, rng: np.random.Generator, most: int = 4) -> list[Rows]:
    """Up to `most` growing samples that hold every factor level, and then all the rows."""
    rows = in_canonical_order(rows)
    sizes = sample_sizes(rows.n, rows.p, most)
    if not sizes:
        return [rows]
    if rows.has_dummies:
        # A row's leverage among the dummies is about one over the size of its level.
        dummies, luck = rows.columns[rows.discrete], rng.random(rows.n)
        rarity = LEVEL_ROWS * leverages(dummies, bounding_weights(dummies))
        chosen = [np.flatnonzero(luck < np.maximum(size / rows.n, rarity)) for size in sizes]
    else:
        picks = rng.choice(rows.n, sizes[-1], replace=False)
        chosen = [np.sort(picks[:size]) for size in sizes]
    if len(needed := _needed_rows(rows.columns, chosen[0], rng)):
        chosen = [np.union1d(part, needed) for part in chosen]
    return [*map(rows.take, chosen), rows]


def spanning_root(columns: Array) -> Array:
    """It whitens these rows, and gives a huge length to any row outside their span."""
    gram = weighted_gram(columns, bounding_weights(columns))
    return whitening(gram + 1e-10 * np.diag(np.diag(gram) + 1))


def novelty(columns: Array, root: Array) -> Array:
    """Each row's leverage among the rows of a `spanning_root`. Above 1, they have none like it."""
    return bounding_weights(columns) * squared_distances(columns, root)


def _needed_rows(columns: Array, sample: Indices, rng: np.random.Generator) -> Indices:
    """Rows along directions that the sample lacks, as when two columns differ in few rows."""
    part, needed = columns.take(sample, axis=1), sample[:0]
    weights = bounding_weights(part)
    root = cholesky_root(part, weights)
    if root is not None and (weights * squared_distances(part, root)).max() < 0.99:
        return needed
    novel = np.flatnonzero(novelty(columns, spanning_root(part)) > 0.5)
    novel = np.setdiff1d(novel, sample)
    while len(novel) and len(needed) < len(sample) // 4:
        needed = np.append(needed, rng.permutation(novel)[: 2 * LEVEL_ROWS])
        root = spanning_root(columns.take(np.append(sample, needed), axis=1))
        novel = np.setdiff1d(novel[novelty(columns.take(novel, axis=1), root) > 0.5], needed)
    return needed


def partition(columns: Array, rng: np.random.Generator) -> tuple[list[Array], list[Array]]:
    """Woodruff and Rocke's (1994) disjoint cells, and the growing samples that follow them.

    The cells do not grow with n, which makes a search's cost linear in n.
    """
    p, n = columns.shape
    sizes = sample_sizes(n, p)
    if not sizes:
        return [columns], []
    cells = min(n // sizes[0], MOST_CELLS)
    picks = rng.choice(n, max(sizes[-1], cells * sizes[0]), replace=False)
    larger = [take_rows(columns, np.sort(picks[:size])) for size in sizes[1:]]
    parts = np.split(picks[: cells * sizes[0]], cells)
    return [take_rows(columns, part) for part in parts], [*larger, columns]
