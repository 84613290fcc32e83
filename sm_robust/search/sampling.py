"""Nested samples of the rows, on which a search starts small and finishes on all."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.preparation import prepare
from sm_robust.core.problem import Problem
from sm_robust.core.rank import cholesky_root, leverages
from sm_robust.core.standardize import FRAME_ROWS, bounding_weights
from sm_robust.kernels.arrays import Array, Indices, take_rows
from sm_robust.kernels.cholesky import whitening
from sm_robust.kernels.products import add_multiple, squared_distances, weighted_gram
from sm_robust.kernels.threads import map_blocks
from sm_robust.search.budgets import FIRST_SAMPLE_ROWS, SAMPLE_GROWTH

MOST_PARTS = 2  # Disjoint cells of a partition. Each costs a search, and may be the clean one.
LEVEL_ROWS = 12  # The rows of each factor level that a sample should hold.
ALONE, NOVEL = 0.99, 0.5  # Leverages at which one row holds a direction, and few rows do.
RIDGE = 1e-10  # Makes a singular Gram matrix invertible, and leaves the others as they are.
TIE_BREAKER = 1e-7  # The response's weight in the order: above rounding, below the regressors.
GROSS = 1e6  # A range leaves out values beyond so many spreads, which would round the rest away.


@functools.cache
def _unrelated_numbers(count: int) -> Array:
    return np.sqrt(np.arange(count) + np.pi)


def canonical_order(columns: Array, tie_breakers: Sequence[Array] = ()) -> Indices:
    """An order of standardised rows that does not depend on the order they came in."""
    count = len(columns)
    factors = _unrelated_numbers(count + len(tie_breakers))
    if columns.shape[1] <= FRAME_ROWS:
        keys = factors[:count].dot(columns)
        for k, line in enumerate(tie_breakers, count):
            keys += TIE_BREAKER * factors[k] * line
        return keys.argsort(kind="stable")
    # So many rows were standardised by some of them, so each line is put in units of its range.
    keys, lines = np.zeros(columns.shape[1]), (*columns, *tie_breakers)
    terms: list[tuple[float, Array]] = []

    def extremes(start: int, stop: int) -> list[tuple[float, float]]:
        return [(line[start:stop].min(), line[start:stop].max()) for line in lines]

    def add_terms(start: int, stop: int) -> None:
        for factor, line in terms:
            add_multiple(keys[start:stop], factor, line[start:stop])

    by_block = np.array(map_blocks(extremes, len(keys)))
    for k, line in enumerate(lines):
        low, high = by_block[:, k].min(), by_block[:, k].max()
        if high - low > GROSS:
            usual = line[np.abs(line) < GROSS]
            line = line.clip(low := usual.min(initial=0.0), high := usual.max(initial=0.0))
        if high > low:
            terms.append((factors[k] * (1 if k < count else TIE_BREAKER) / (high - low), line))
    map_blocks(add_terms, len(keys))
    return _argsort(keys)


def _argsort(keys: Array) -> Indices:
    """A sort is several times as quick, so the places ride in the keys' last bits."""
    bits = len(keys).bit_length()
    # Positive doubles are in the order of their bits.
    packed = (keys + (1 - keys.min())).view(np.int64) >> bits << bits
    packed |= np.arange(len(keys))
    packed.sort()
    order = packed & (1 << bits) - 1
    packed >>= bits
    equal = np.append(packed[1:] == packed[:-1], False)
    tied = np.flatnonzero(equal | np.roll(equal, 1))
    order[tied] = order[tied][keys[order[tied]].argsort(kind="stable")]
    return order


def regression_order(rows: Rows) -> Indices:
    """The response only breaks ties, so that adding a plane to it keeps the order."""
    if rows.n <= FRAME_ROWS or not isinstance(rows, Problem):
        return canonical_order(rows.columns, [rows.y])
    weights = [] if rows.root_weights is None else [rows.root_weights]
    return canonical_order(rows.regressors, [rows.unweighted(rows.y), *weights])


def in_settled_order(rows: Rows) -> Rows:
    return rows.take(regression_order(rows))


def whatever_the_order(search: Callable[[Problem], Array], problem: Problem) -> Array:
    """The coefficients that a search finds in a standard form that no order of rows changes.

    That of many rows comes from some of them, and would choose among a rugged objective's minima.
    """
    if problem.n <= FRAME_ROWS:
        return search(problem)
    order, weights = regression_order(problem), problem.var_weights
    exog = problem.exog if problem.p == len(problem.aliased) else problem.exog[:, ~problem.aliased]
    own = prepare(
        problem.endog[order], exog.take(order, axis=0), None if weights is None else weights[order]
    )
    params = np.zeros(len(problem.aliased))
    params[~problem.aliased] = own.params(search(own))
    return problem.beta(params)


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
    is_settled = rows.n <= FRAME_ROWS
    rows = in_settled_order(rows) if is_settled else rows
    if not (sizes := sample_sizes(rows.n, rows.p, most)):
        return [rows]
    order = np.arange(rows.n) if is_settled else regression_order(rows)
    return [*map(rows.take, sample_places(rows, order, sizes, rng)), rows]


def sample_places(
    rows: Rows, order: Indices, sizes: list[int], rng: np.random.Generator
) -> list[Indices]:
    """Nested samples of about these sizes, drawn from the rows in this order and left in it."""
    if rows.has_dummies:
        # A row's leverage among the dummies is about one over the size of its level.
        dummies, draws = rows.columns[rows.discrete], rng.random(len(order))
        rarity = LEVEL_ROWS * leverages(dummies, bounding_weights(dummies))[order]
        chosen = [np.flatnonzero(draws < np.maximum(size / len(order), rarity)) for size in sizes]
    else:
        picks = rng.choice(len(order), sizes[-1], replace=False)
        chosen = [np.sort(picks[:size]) for size in sizes]
    if len(needed := _needed_rows(rows.columns, order, chosen[0], rng)):
        chosen = [np.union1d(part, needed) for part in chosen]
    return [order[part] for part in chosen]


def spanning_root(columns: Array) -> Array:
    """It whitens these rows, and gives a huge length to any row outside their span."""
    gram = weighted_gram(columns, bounding_weights(columns))
    return whitening(gram + RIDGE * np.diag(np.diag(gram) + 1))


def novelty(columns: Array, root: Array) -> Array:
    """Each row's leverage among the rows of a `spanning_root`. Above 1, they have none like it."""
    return bounding_weights(columns) * squared_distances(columns, root)


def _needed_rows(
    columns: Array, order: Indices, sample: Indices, rng: np.random.Generator
) -> Indices:
    """Rows along directions that the sample lacks, as when two columns differ in few rows."""
    part, needed = columns.take(order[sample], axis=1), sample[:0]
    weights = bounding_weights(part)
    root = cholesky_root(part, weights)
    if root is not None and (weights * squared_distances(part, root)).max() < ALONE:
        return needed
    novel = np.flatnonzero(novelty(columns, spanning_root(part))[order] > NOVEL)
    novel = np.setdiff1d(novel, sample)
    while len(novel) and len(needed) < len(sample) // 4:
        needed = np.append(needed, rng.permutation(novel)[: 2 * LEVEL_ROWS])
        root = spanning_root(columns.take(order[np.append(sample, needed)], axis=1))
        novel = np.setdiff1d(
            novel[novelty(columns.take(order[novel], axis=1), root) > NOVEL], needed
        )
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
