"""Nested samples of the rows, on which a search starts small and finishes on all."""

import functools
import math

import numpy as np

from sm_robust.linalg.arrays import Array, Indices
from sm_robust.linalg.problem import Rows
from sm_robust.linalg.rank import leverages
from sm_robust.linalg.standardize import FRAME_ROWS, bounding_weights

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


def settled_rng() -> np.random.Generator:
    """A fixed generator, for rows in canonical order.

    The objectives of LMS and the MVE are too rugged for any search to end at one
    point from all starts. Fixed starts make the answer a function of the data.
    """
    return np.random.default_rng(0)


def sample_sizes(first: int, n: int) -> list[int]:
    """Sizes that grow from `first`, each well short of `n`."""
    return [first * GROWTH**k for k in range(4) if first * GROWTH**k * (3 if k else 1.5) < n]


def nested_samples(rows: Rows, rng: np.random.Generator) -> list[Rows]:
    """Growing samples that hold every factor level. The last is all the rows."""
    rows = in_canonical_order(rows)
    sizes = sample_sizes(max(400, 20 * rows.p), rows.n)
    if not sizes:
        return [rows]
    if not rows.has_dummies:
        picks = rng.choice(rows.n, sizes[-1], replace=False)
        return [*(rows.take(np.sort(picks[:size])) for size in sizes), rows]
    # A row's leverage among the dummies is about one over the size of its level.
    dummies = rows.columns[rows.discrete]
    rarity = LEVEL_ROWS * leverages(dummies, bounding_weights(dummies))
    luck = rng.random(rows.n)
    chosen = (np.flatnonzero(luck < np.maximum(size / rows.n, rarity)) for size in sizes)
    return [*map(rows.take, chosen), rows]


def partition(columns: Array, rng: np.random.Generator) -> tuple[list[Array], list[Array]]:
    """Woodruff and Rocke's (1994) disjoint cells, and the growing samples that follow them.

    The cells do not grow with n, which makes a search's cost linear in n.
    """
    p, n = columns.shape
    sizes = sample_sizes(max(400, 20 * p), n)
    if not sizes:
        return [columns], []
    cells = min(n // sizes[0], MOST_CELLS)
    picks = rng.choice(n, max(sizes[-1], cells * sizes[0]), replace=False)
    larger = [columns.take(np.sort(picks[:size]), axis=1) for size in sizes[1:]]
    return [columns.take(cell, axis=1) for cell in np.split(picks[: cells * sizes[0]], cells)], [
        *larger,
        columns,
    ]
