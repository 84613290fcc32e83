"""The searches for the smallest ellipsoid that holds h rows, in Rocke's three classes."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from sm_robust.covariance.determinant import DeterminantSearch
from sm_robust.covariance.ellipsoids import fitted
from sm_robust.covariance.enclosing import (
    covering_scales,
    enclose,
    shrink,
    smallest_ellipsoid,
    wander,
)
from sm_robust.covariance.exhaustive import exact_subset, refuse_large
from sm_robust.covariance.starts import (
    directed_starts,
    neighbour_starts,
    random_starts,
    subset_roots,
)
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.products import squared_distances
from sm_robust.kernels.random import new_stream
from sm_robust.kernels.select import smallest_marks
from sm_robust.search.funnel import Effort, Minima, lowest
from sm_robust.search.sampling import partition
from sm_robust.search.subsets import subsets_needed

CLASSES = ("all", "subsets", "elemental")

# The most subsets whose covariances an exact search of those two classes tries.
MOST_COVARIANCES = 2_000_000

# Up to this many rows, every start is taken to its own smallest ellipsoid.
FEW_ROWS = 50

# Beyond this many a swap changes little, and random changes of the ellipsoid do better.
MANY_ROWS = 150
WANDER_WORK = 1e8


def candidates(
    search: DeterminantSearch, columns: Array, rng: np.random.Generator, more: int | None
) -> Array:
    """Ellipsoids of subsets, with `more` random ones, before and after concentration steps."""
    (cell, *_), larger = partition(columns, rng)
    q, n = cell.shape
    starts = [neighbour_starts(cell, int(np.clip(3e7 / (n * q * q), 10, 100)))]
    if subsets_needed(q) > 500 or n > MANY_ROWS or n <= FEW_ROWS:
        starts.append(directed_starts(cell, search.subset_size(cell), 20))
    if more:
        starts.append(random_starts(cell, more, q, rng))
    roots = np.concatenate(starts)
    early = roots.copy()
    if n > MANY_ROWS and q <= 8:
        # Unless the data are elliptical, the least volume can lie far from the least determinant.
        early = np.concatenate([early, random_starts(cell, 1000, q + 1, rng)])
    if not larger:
        search.refine(cell, roots, Effort.FEW_STEPS)
        return np.concatenate([roots, early])
    # The last fit decides among near rivals, so none needs to converge here.
    stepped = search.stepped(cell, roots)
    minima = search.advance(
        cell, stepped.best(2 * search.finalists(cell, len(roots))), Effort.FEW_STEPS
    )
    for sample in larger:
        minima = search.advance(
            sample, minima[: max(search.finalists(sample), 3)], Effort.FEW_STEPS
        )
    if q > 8:
        return minima.points
    best = lowest(
        covering_scales(cell, search.subset_size(cell), early), 2 * search.finalists(columns)
    )
    return np.concatenate([minima.points, early[best]])


def wandered(
    search: DeterminantSearch, columns: Array, roots: Array, rng: np.random.Generator
) -> Array:
    """With many rows in few variables, the best ellipsoids after random changes."""
    q, n = columns.shape
    trials = int(min(WANDER_WORK / (n * q * q), 2000))
    if n <= MANY_ROWS or trials < 10 * q * q:
        return roots
    roots = ranked(search, columns, roots, 4).points
    for root in roots:
        if root[1, 1] > 0:
            wander(columns, search.h, root, trials, new_stream(rng))
    return roots


def ranked(search: DeterminantSearch, columns: Array, roots: Array, most: int) -> Minima:
    """The ellipsoids that are smallest once each holds h rows."""
    scales = covering_scales(columns, search.h, roots)
    return search.distinct(Minima(roots, scales, np.ones(len(roots))).best(4 * most))[:most]


def any_ellipsoid(search: DeterminantSearch, columns: Array, roots: Array, exact: bool) -> Minima:
    """The smallest ellipsoid around the best candidate's subset, improved by swaps."""
    (q, n), h = columns.shape, search.h
    rivals, swaps = (40, 300) if n <= FEW_ROWS else (3, int(min(4e5 / (n * q**3), 6)))
    minima = ranked(search, columns, roots, rivals if swaps else 1)
    if not 0 < minima.scales[0] < np.inf:
        return minima
    subsets = [_first_weights(columns, h, root) for root in minima.points]
    scales = np.zeros(1)
    if swaps:
        pairs = zip(subsets, minima.points, strict=True)
        scales = np.array([shrink(columns, h, *subset, root, swaps) for subset, root in pairs])
        # Rounding can make a subset with gross rows look flat, so h rows must lie on its plane.
        scales[scales == 0] = covering_scales(columns, h, minima.points[scales == 0])
    best = int(np.argmin(scales.round(7)))
    (marks, weights), root = subsets[best], minima.points[best]
    if exact:
        scale = enclose(columns, marks, weights, root, 1e-10, math.inf)
        marks = exact_subset(columns, marks, squared_distances(columns, root), scale, volume=True)
        weights = marks.copy()
    smallest_ellipsoid(columns, marks, weights, root)
    hits = minima.hits[scales <= scales[best] * (1 + 1e-4)].sum()
    return Minima(root[None], covering_scales(columns, h, root[None]), np.array([hits]))


def _first_weights(columns: Array, h: int, root: Array) -> tuple[Array, Array]:
    """A subset, and weights on its outer rows, which alone can end on the boundary."""
    distances, q = squared_distances(columns, root), len(columns)
    marks = smallest_marks(distances, h)
    weights = marks - smallest_marks(distances, max(h - 2 * q * (q + 1), 1))
    return marks, weights if fitted(columns, weights)[1] > 0 else marks.copy()


def subset_ellipsoid(
    search: DeterminantSearch, columns: Array, roots: Array, elemental: bool
) -> Minima:
    """The best ellipsoid of a subset's covariance: of p + 1 rows, or of any number."""
    (q, n), ends = columns.shape, []
    count = int(np.clip(3e8 / (n * q * q), 20, 3000))
    for root in ranked(search, columns, roots, 5).points:
        inside = np.flatnonzero(smallest_marks(squared_distances(columns, root), search.h))
        ends.append(_climb(search, columns, inside, count, q if elemental else 0))
    return search.distinct(*ends)


def _climb(
    search: DeterminantSearch, columns: Array, inside: np.ndarray, count: int, size: int
) -> Minima:
    """Change one row of the subset at a time. It keeps its `size`, unless that is 0."""
    (q, n), rng = columns.shape, np.random.default_rng(len(inside))
    subsets = np.zeros((count // 5, n), dtype=bool)
    for k, subset in enumerate(subsets):
        subset[
            rng.choice(
                inside,
                size or (len(inside) if k == 0 else rng.integers(q, len(inside) + 1)),
                replace=False,
            )
        ] = True
    best = _lowest(search, columns, subsets)
    for _ in range(30):
        subsets = np.tile(best[1], (min(count // 10, n * q), 1))
        each, members = np.arange(len(subsets)), np.flatnonzero(best[1])
        if size:
            subsets[each, rng.choice(members, len(each))] = False
            subsets[each, rng.choice(np.flatnonzero(~best[1]), len(each))] = True
        else:
            subsets[each, rng.integers(n, size=len(each))] ^= True
        trial = _lowest(search, columns, subsets)
        if not trial[0].scales[0] < best[0].scales[0]:
            break
        best = trial
    return best[0]


def _lowest(search: DeterminantSearch, columns: Array, subsets: Mask) -> tuple[Minima, Mask]:
    roots = subset_roots(columns, subsets)
    scales = covering_scales(columns, search.h, roots)
    k = int(np.argmin(scales))
    return Minima(roots, scales, np.ones(len(roots)))[k : k + 1], subsets[k]


def every_subset_ellipsoid(search: DeterminantSearch, columns: Array, elemental: bool) -> Minima:
    q, n = columns.shape
    refuse_large(n, q - 1, math.comb(n, q) if elemental else 2**n, MOST_COVARIANCES)
    batches = (
        _lowest(search, columns, subsets)[0]
        for subsets in _subsets(n, range(q, (q if elemental else n) + 1))
    )
    return min(batches, key=lambda minimum: minimum.scales[0])


def _subsets(n: int, sizes: range) -> Iterator[Mask]:
    for size in sizes:
        choices = itertools.combinations(range(n), size)
        while batch := list(itertools.islice(choices, 10_000)):
            subsets = np.zeros((len(batch), n), dtype=bool)
            np.put_along_axis(subsets, np.array(batch), True, axis=1)
            yield subsets
