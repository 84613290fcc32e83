"""The S and MM-estimates, on columns in standard form."""

import math
from dataclasses import replace

import numpy as np

from sm_robust.core.distributions import chi2_quantile
from sm_robust.core.standardize import bounding_weights
from sm_robust.covariance import tuning
from sm_robust.covariance.determinant import DeterminantSearch, pooled_count, pooled_starts
from sm_robust.covariance.ellipsoids import fitted, log_determinant
from sm_robust.covariance.estimate import Estimate, best_root, nearest
from sm_robust.covariance.smooth import FINAL, SmoothSearch, iterate_each
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.products import squared_distances
from sm_robust.scale.rules import FIXED, ScaleRule
from sm_robust.search.funnel import Effort, Minima, lowest
from sm_robust.search.sampling import partition
from sm_robust.search.subset_size import subset_size

NORMS = ("bisquare", "rocke")


def solve_s(
    columns: Array,
    rng: np.random.Generator,
    norm: str = "bisquare",
    breakdown: float = 0.5,
    rejection: float = 0.1,
    search: str = "pooled",
    starts: int | None = None,
    start: Mask | None = None,
) -> Estimate:
    p, n = len(columns) - 1, columns.shape[1]
    if n <= 2 * p + 1:
        # Any p rows lie on a hyperplane, which must not count as an exact fit.
        breakdown = min(breakdown, (n - p) / (2 * n))
    loss = (
        tuning.rocke_loss(rejection, p)
        if norm == "rocke"
        else tuning.bisquare_for_breakdown(breakdown, p)
    )
    objective = SmoothSearch(loss, breakdown)
    subsets = DeterminantSearch(subset_size(None, n, p)[0], n)
    if start is not None:
        root, size = fitted(columns, start)
        if size == 0:
            raise ValueError(
                f"The rows of start lie on a hyperplane. Give at least {p + 1} that do not."
            )
        minima, search = Minima(root[None], np.ones(1), np.ones(1)), "start"
    elif search == "pooled":
        minima = _pooled(objective, subsets, columns, starts, rng)
    else:
        found = subsets.run(columns, search, starts, rng)
        minima = objective.advance(columns, found, Effort.CONVERGE)
    root = best_root(minima)[None]
    scale, converged = iterate_each(
        columns, loss, objective.rule(columns), root, minima.scales[0], FINAL
    )[0]
    shape = best_root(Minima(root, np.array([scale]), minima.hits))
    final = shape / scale
    if norm == "rocke":
        final = shape * math.sqrt(
            chi2_quantile(0.5, p) / np.median(squared_distances(columns, shape))
        )
    return Estimate(
        final,
        final,
        nearest(columns, final, subsets.h),
        log_determinant(shape / scale),
        round(minima.hits[0]),
        bool(converged),
        {"search": search, "tuning": loss.a, "breakdown": breakdown},
    )


def _pooled(
    objective: SmoothSearch,
    subsets: DeterminantSearch,
    columns: Array,
    starts: int | None,
    rng: np.random.Generator,
) -> Minima:
    (cell, *_), larger = partition(columns, rng)
    roots = pooled_starts(cell, subsets.subset_size(cell), starts or pooled_count(cell), rng)
    # One concentration step tames the wild shapes of small starts, and finds any hyperplane.
    sizes = subsets.refine(cell, roots, Effort.ONE_STEP)
    bounded = fitted(cell, bounding_weights(cell))[0]
    classical = Minima(bounded[None], np.full(1, np.inf), np.zeros(1))
    best = lowest(sizes, 60 + len(roots) // 10)
    roots = np.concatenate([roots[best], classical.points])
    minima = objective.funnel(cell, roots, subsets.finalists(cell, len(sizes)))
    for sample in larger:
        if minima.scales[0] == 0:
            # A cell's hyperplane may not hold enough of the other rows.
            minima = objective.distinct(minima, classical)
        minima = objective.carry(sample, minima, max(subsets.finalists(sample), 2))
    return minima


def solve_mm(
    columns: Array, rng: np.random.Generator, efficiency: float = 0.95, of: str = "shape",
    breakdown: float = 0.5, search: str = "pooled", starts: int | None = None,
) -> Estimate:  # fmt: skip
    start = solve_s(columns, rng, breakdown=breakdown, search=search, starts=starts)
    p = len(columns) - 1
    loss = tuning.bisquare_for_efficiency(efficiency, p, of, start.details["tuning"])
    shape = start.root[None].copy()
    scale = math.exp(start.objective / (2 * p))
    converged = iterate_each(columns, loss, ScaleRule(FIXED), shape, scale, FINAL)[0, 1]
    return replace(start, root=shape[0] / scale, converged=start.converged and bool(converged))
