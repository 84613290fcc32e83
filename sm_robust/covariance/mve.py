"""The minimum volume ellipsoid that holds h rows, in Rocke's three classes."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sm_robust.core.distributions import chi2_quantile
from sm_robust.covariance import enclosing, starts
from sm_robust.covariance.ellipsoids import best_root, fitted, log_determinant, nearest, sample_root
from sm_robust.covariance.enclosing import EXACT, covering_scales, enclose, shrink
from sm_robust.covariance.exhaustive import exact_subset, refuse_large
from sm_robust.covariance.mcd import DeterminantSearch, SubsetEstimator, reweighted, window
from sm_robust.covariance.scatter import Estimate
from sm_robust.inputs.options import check_choice
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.kernels.products import squared_distances
from sm_robust.kernels.random import new_stream
from sm_robust.kernels.select import smallest_marks
from sm_robust.search.funnel import Effort, Minima, lowest
from sm_robust.search.sampling import partition, settled_rng
from sm_robust.search.starts import subsets_needed
from sm_robust.search.subset_size import subset_size
from sm_robust.search.trimming import TrimmedSearch

# The most subsets whose covariances an exact search tries, and how many it holds at once.
MOST_COVARIANCES, BATCH = 2_000_000, 10_000

FEW_ROWS = 50  # Up to this many, swaps are cheap enough to try from many subsets.
MANY_ROWS = 150  # Beyond this a swap changes little, and random changes of the ellipsoid do better.
FEW_COLUMNS = 8  # In more, an ellipsoid of a few random rows is seldom worth keeping as it is.
DIRECTED_FROM = 500  # Where a clean random start takes more draws, projections join in.
COPIES = 4  # Candidates ranked for each that is wanted, since many coincide.
SCALE_DIGITS, SAME_SCALE = 7, 1e-4  # Rough scales this close tie, and count as one minimum.

# Each stage's budget, which trades time against a smaller volume. Work is in multiplications.
GROUP_WORK, FEWEST_GROUPS, MOST_GROUPS = 3e7, 10, 100
LINES, EARLY_STARTS = 20, 1000
WANDER_WORK, WANDERERS, TRIALS_PER_ENTRY, MOST_TRIALS = 1e8, 4, 10, 2000
SWAP_WORK, RIVALS, MOST_SWAPS = 4e5, 3, 6
THOROUGH_RIVALS, THOROUGH_SWAPS = 40, 300
CLIMB_WORK, FEWEST_SUBSETS, MOST_SUBSETS = 3e8, 20, 3000
CLIMBERS, CLIMB_STEPS = 5, 30


@dataclass(frozen=True)
class MVE(SubsetEstimator):
    ellipsoids: str = "all"
    reweight: bool = False

    name = "MVE"

    def __post_init__(self) -> None:
        check_choice("ellipsoids", self.ellipsoids, ("all", "subsets", "elemental"))
        super().__post_init__()

    def solve(self, columns: Array, rng: Generator) -> Estimate:
        p, n = len(columns) - 1, columns.shape[1]
        h, search = subset_size(self.h, n, p)[0], self.search
        if p == 1 and self.ellipsoids == "all":
            inside = columns[1, window(columns, h, by_range=True)]
            ends = np.array([[1.0, 1.0], [inside.min(), inside.max()]])
            root, hits, search = sample_root(ends, np.ones(2, bool)) * math.sqrt(2), 1, "exact"
        else:
            minima = self._minima(DeterminantSearch(h, n), columns, rng)
            root, hits = best_root(minima), round(minima.hits[0])
        # Rousseeuw and van Zomeren's (1990) factor for small samples.
        share = h / n if (n + p + 1) // 2 < h < n else 0.5
        boundary = chi2_quantile(share, p) / (1 + 15 / (n - p)) ** 2
        raw = root * math.sqrt(boundary)
        final = reweighted(columns, raw, 1.0) if self.reweight else raw
        support = nearest(columns, root, h)
        return Estimate(final, raw, support, log_determinant(root), hits, search, boundary=boundary)

    def _minima(self, search: DeterminantSearch, columns: Array, rng: Generator) -> Minima:
        exact, elemental = self.search == "exact", self.ellipsoids == "elemental"
        if exact and self.ellipsoids != "all":
            return every_covariance(search, columns, elemental)
        if exact:
            refuse_large(columns.shape[1], len(columns) - 1, math.comb(columns.shape[1], search.h))
        if self.search in ("pooled", "exact"):
            rng = settled_rng()
            roots = candidates(search, columns, rng, self.starts)
        else:
            roots = search.run(columns, self.search, self.starts, rng).points
        if self.ellipsoids != "all":
            return best_covariance(search, columns, roots, elemental)
        return any_ellipsoid(search, columns, wandered(search, columns, roots, rng), exact)


def candidates(search: TrimmedSearch, columns: Array, rng: Generator, more: int | None) -> Array:
    """Ellipsoids of subsets, with `more` random ones, before and after concentration steps."""
    (cell, *_), larger = partition(columns, rng)
    q, n = cell.shape
    groups = int(np.clip(GROUP_WORK / (n * q * q), FEWEST_GROUPS, MOST_GROUPS))
    roots = starts.neighbour_starts(cell, groups)
    if subsets_needed(q) > DIRECTED_FROM or n > MANY_ROWS or n <= FEW_ROWS:
        roots = np.vstack([roots, starts.directed_starts(cell, search.subset_size(cell), LINES)])
    if more:
        roots = np.vstack([roots, starts.random_starts(cell, more, q, rng)])
    early = roots.copy()
    if n > MANY_ROWS and q <= FEW_COLUMNS:
        # Unless the data are elliptical, the least volume can lie far from the least determinant.
        early = np.vstack([early, starts.random_starts(cell, EARLY_STARTS, q + 1, rng)])
    if not larger:
        search.refine(cell, roots, Effort.FEW_STEPS)
        return np.concatenate([roots, early])
    # The last fit decides among near rivals, so none needs to converge here.
    stepped = search.stepped(cell, roots).best(2 * search.finalists(cell, len(roots)))
    minima = search.advance(cell, stepped, Effort.FEW_STEPS)
    for sample in larger:
        carried = minima[: max(search.finalists(sample), RIVALS)]
        minima = search.advance(sample, carried, Effort.FEW_STEPS)
    if q > FEW_COLUMNS:
        return minima.points
    scales = covering_scales(cell, search.subset_size(cell), early)
    return np.concatenate([minima.points, early[lowest(scales, 2 * search.finalists(columns))]])


def wandered(search: TrimmedSearch, columns: Array, roots: Array, rng: Generator) -> Array:
    """With many rows in few variables, the best ellipsoids after random changes."""
    q, n = columns.shape
    trials = int(min(WANDER_WORK / (n * q * q), MOST_TRIALS))
    if n <= MANY_ROWS or trials < TRIALS_PER_ENTRY * q * q:
        return roots
    roots = ranked(search, columns, roots, WANDERERS).points
    for root in roots:
        if root[1, 1] > 0:
            enclosing.wander(columns, search.h, root, trials, new_stream(rng))
    return roots


def ranked(search: TrimmedSearch, columns: Array, roots: Array, most: int) -> Minima:
    """The ellipsoids that are smallest once each holds h rows."""
    scales = covering_scales(columns, search.h, roots)
    return search.distinct(Minima(roots, scales, np.ones(len(roots))).best(COPIES * most))[:most]


def any_ellipsoid(search: TrimmedSearch, columns: Array, roots: Array, exact: bool) -> Minima:
    """The smallest ellipsoid around the best candidate's subset, improved by swaps."""
    (q, n), h = columns.shape, search.h
    affordable = int(min(SWAP_WORK / (n * q**3), MOST_SWAPS))
    rivals, swaps = (THOROUGH_RIVALS, THOROUGH_SWAPS) if n <= FEW_ROWS else (RIVALS, affordable)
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
    best = int(np.argmin(scales.round(SCALE_DIGITS)))
    (marks, weights), root = subsets[best], minima.points[best]
    if exact:
        scale = enclose(columns, marks, weights, root, EXACT, math.inf)
        marks = exact_subset(columns, marks, root, scale, volume=True)
        weights = marks.copy()
    enclosing.smallest_ellipsoid(columns, marks, weights, root)
    hits = minima.hits[scales <= scales[best] * (1 + SAME_SCALE)].sum()
    return Minima(root[None], covering_scales(columns, h, root[None]), np.array([hits]))


def _first_weights(columns: Array, h: int, root: Array) -> tuple[Array, Array]:
    """A subset, and weights on its outer rows, which alone can end on the boundary."""
    distances, q = squared_distances(columns, root), len(columns)
    marks = smallest_marks(distances, h)
    weights = marks - smallest_marks(distances, max(h - 2 * q * (q + 1), 1))
    return marks, weights if fitted(columns, weights)[1] > 0 else marks.copy()


def best_covariance(search: TrimmedSearch, columns: Array, roots: Array, elemental: bool) -> Minima:
    """The best ellipsoid of a subset's covariance: of p + 1 rows, or of any number."""
    (q, n), ends = columns.shape, []
    count = int(np.clip(CLIMB_WORK / (n * q * q), FEWEST_SUBSETS, MOST_SUBSETS))
    for root in ranked(search, columns, roots, CLIMBERS).points:
        inside = np.flatnonzero(nearest(columns, root, search.h))
        ends.append(_climb(search, columns, inside, count, q if elemental else 0))
    return search.distinct(*ends)


def _climb(search: TrimmedSearch, columns: Array, inside: Indices, count: int, size: int) -> Minima:
    """Change one row of the subset at a time. It keeps its `size`, unless that is 0."""
    (q, n), rng = columns.shape, np.random.default_rng(len(inside))
    subsets = np.zeros((count // CLIMBERS, n), dtype=bool)
    for k, subset in enumerate(subsets):
        drawn = size or (len(inside) if k == 0 else rng.integers(q, len(inside) + 1))
        subset[rng.choice(inside, drawn, replace=False)] = True
    best = _lowest(search, columns, subsets)
    for _ in range(CLIMB_STEPS):
        subsets = np.tile(best[1], (min(count // (2 * CLIMBERS), n * q), 1))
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


def _lowest(search: TrimmedSearch, columns: Array, subsets: Mask) -> tuple[Minima, Mask]:
    roots = starts.subset_roots(columns, subsets)
    scales = covering_scales(columns, search.h, roots)
    k = int(np.argmin(scales))
    return Minima(roots, scales, np.ones(len(roots)))[k : k + 1], subsets[k]


def every_covariance(search: TrimmedSearch, columns: Array, elemental: bool) -> Minima:
    q, n = columns.shape
    refuse_large(n, q - 1, math.comb(n, q) if elemental else 2**n, MOST_COVARIANCES)
    ends: list[Minima] = []
    for size in range(q, (q if elemental else n) + 1):
        choices = itertools.combinations(range(n), size)
        while batch := list(itertools.islice(choices, BATCH)):
            subsets = np.zeros((len(batch), n), dtype=bool)
            np.put_along_axis(subsets, np.array(batch), True, axis=1)
            ends = [min([*ends, _lowest(search, columns, subsets)[0]], key=lambda m: m.scales[0])]
    return ends[0]
