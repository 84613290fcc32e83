"""The hybrid: rival starts, each grown to a clean set, and a smooth estimate from the best."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import betainc

from sm_robust.core.distributions import truncation_factor
from sm_robust.core.tolerances import TINY
from sm_robust.covariance import ellipsoids, tuning
from sm_robust.covariance.clean_sets import TAIL, settle, trimmed_root
from sm_robust.covariance.ellipsoids import TIE_DIGITS, fitted, log_determinant, nearest
from sm_robust.covariance.mcd import DeterminantSearch, window
from sm_robust.covariance.scatter import Estimate, Estimator
from sm_robust.covariance.starts import seed_count, subset_roots
from sm_robust.covariance.ties import noisy_fit, tie_noise
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.products import squared_distances
from sm_robust.norms.losses import terms
from sm_robust.search import directions
from sm_robust.search.subset_size import subset_size

JUDGING_ROWS, ROWS_PER_VARIABLE = 3_000, 40  # Rivals are judged on a sample this large, for speed.
LINES, RIVALS = 60, 3  # Projections, and starts of each kind: time against a missed cluster.
SAME_SET = 50  # Sets that differ in at most one row of so many count as one.
MISFIT = 0.05  # Allowed beyond sampling error. More admits clusters, and less loses tight sets.


@dataclass(frozen=True)
class Hybrid(Estimator):
    name = "hybrid"
    polished_rows = 150  # With more, swaps change a subset too little to matter as a start.

    def solve(self, columns: Array, rng: np.random.Generator) -> Estimate:
        p, n = len(columns) - 1, columns.shape[1]
        m = min(n, max(JUDGING_ROWS, ROWS_PER_VARIABLE * p))
        noise, blurred = tie_noise(columns), columns
        if noise.any():
            # Only the start is sought among random values. Ties would draw it onto a plane.
            blurred = columns + np.sqrt(noise)[:, None] * rng.standard_normal(columns.shape)
        sample = blurred.take(rng.choice(n, m, replace=False), axis=1) if m < n else blurred
        sample, h, roots = self._starts(blurred, sample, rng)
        sets = [settle(sample, nearest(sample, root, h), TAIL) for root in roots]
        chosen = _most_plausible(sample, sets)
        root, converged = _smoothed(columns, fitted(sample, sets[chosen])[0], noise)
        if not converged:
            # Repeated rows have drawn it towards a hyperplane that holds less than half of them.
            root, converged = _smoothed(columns, trimmed_root(blurred), noise)
        hits = sum(int(np.count_nonzero(kept != sets[chosen])) <= m // SAME_SET for kept in sets)
        support = nearest(blurred, roots[chosen], subset_size(None, n, p)[0])
        raw = noisy_fit(columns, support, noise)[0] / math.sqrt(
            truncation_factor(support.mean(), p)
        )
        return Estimate(root, raw, support, log_determinant(root), hits, self.search, converged)

    def _starts(
        self, columns: Array, sample: Array, rng: np.random.Generator
    ) -> tuple[Array, int, Array]:
        """The rows that they are judged on, the size of a half of those, and their roots."""
        (q, n), m = columns.shape, sample.shape[1]
        subsets = DeterminantSearch(subset_size(None, m, q - 1)[0], m)
        if q == 2:
            # On a line the tightest half is known exactly, and its rivals are the two ends.
            ends = directions.smallest(np.vstack([sample[1], -sample[1]]), subsets.h)
            fits = [fitted(sample, rows) for rows in (window(sample, subsets.h, False), *ends)]
            if 0 < fits[0][1] < np.inf:
                return (
                    sample,
                    subsets.h,
                    np.array([root for root, size in fits if 0 < size < np.inf]),
                )
        minima = subsets.run(sample, self.search, self.starts, rng, polish=m <= self.polished_rows)
        if minima.scales[0] == 0 and m < n:
            subsets, sample = DeterminantSearch(subset_size(None, n, q - 1)[0], n), columns
            minima = subsets.through([columns], minima)
        ellipsoids.best_root(minima)
        roots = minima.points[:RIVALS]
        if self.search == "pooled":
            roots = np.concatenate([roots, _projection_starts(sample, subsets.h)])
        return sample, subsets.h, roots


def _projection_starts(columns: Array, h: int) -> Array:
    """The least outlying half, and the larger side of the widest splits."""
    z = directions.whiten(directions.drawn_in(columns[1:]))
    scores = directions.projections(z, seed_count(z), LINES)
    ordered, n = np.sort(scores, axis=1), scores.shape[1]
    # For a cut after k rows, the share of the unit variance that lies between the groups.
    k = np.arange(1, n)
    between = np.cumsum(ordered, axis=1)[:, :-1] ** 2 / (k * (n - k))
    lines = np.argsort(-between.max(axis=1).round(TIE_DIGITS), kind="stable")[:RIVALS]
    sides = np.where(2 * between[lines].argmax(axis=1) < n, -1.0, 1.0)
    nearness = np.vstack([directions.outlyingness(scores), sides[:, None] * scores[lines]])
    roots = subset_roots(columns, directions.smallest(nearness, h))
    return roots[roots[:, 1, 1] > 0]


def _most_plausible(columns: Array, sets: list[Mask]) -> int:
    """The tightest of the sets that look about as normal as any.

    A set that holds a tight cluster has the least determinant, but its
    distances crowd near zero, far from the law that normal rows follow.
    """
    p, misfits, sizes = len(columns) - 1, [], []
    for kept in sets:
        (root, size), m = fitted(columns, kept), int(kept.sum())
        shares = np.minimum(np.sort(squared_distances(columns, root)[kept]) / (m - 1), 1.0)
        law = betainc(p / 2, max(m - p - 1, 1) / 2, shares)
        misfits.append(np.abs(law - (np.arange(m) + 0.5) / m).max() if size > 0 else np.inf)
        sizes.append(size)
    plausible = np.array(misfits) <= min(misfits) + MISFIT + 1 / math.sqrt(columns.shape[1])
    logs = np.log(np.add(sizes, TINY)).round(TIE_DIGITS)
    return int(np.argmin(np.where(plausible, logs, np.inf)))


def _smoothed(columns: Array, root: Array, noise: Array) -> tuple[Array, bool]:
    """The M-estimate whose weights are 1 for typical rows, and fall smoothly to 0.

    The noise of tied columns counts in the weights, but is no part of the estimate.
    """
    loss, factor = tuning.plateau_loss(len(columns) - 1)
    fit = partial(noisy_fit, noise=noise) if noise.any() else fitted
    weights, settled = np.zeros(columns.shape[1]), False
    for _ in range(ellipsoids.MOST_STEPS):
        last = weights
        weights = terms(loss, np.sqrt(squared_distances(columns, root)))[1]
        refitted, size = fit(columns, weights)
        settled = np.abs(weights - last).max() < max(ellipsoids.PRECISE, ellipsoids.rounding(root))
        if settled or not 0 < size < np.inf:
            settled = size > 0
            break
        root = refitted / math.sqrt(factor / (1 - 1 / weights.sum()))
    if noise.any():
        root, size = fitted(columns, weights)
        if size == 0:
            raise ellipsoids.FlatError(root)
        root /= math.sqrt(factor / (1 - 1 / weights.sum()))
    return root, bool(settled)
