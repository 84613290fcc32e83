"""The MCD and the MVE, on columns in standard form."""

import math

import numpy as np

from sm_robust.core.distributions import chi2_quantile, truncation_factor
from sm_robust.covariance import volume
from sm_robust.covariance.determinant import DeterminantSearch
from sm_robust.covariance.ellipsoids import fitted, log_determinant
from sm_robust.covariance.estimate import Estimate, FlatError, best_root, nearest
from sm_robust.covariance.exhaustive import exact_subset, refuse_large
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.products import squared_distances
from sm_robust.scale.corrections import small_sample_factor
from sm_robust.search.sampling import settled_rng
from sm_robust.search.subset_size import subset_size
from sm_robust.solvers.windows import least_variance_window, shortest_window

REWEIGHTING_LEVEL = 0.975


def sample_root(columns: Array, kept: Mask) -> Array:
    """The ellipsoid of some rows' mean and unbiased covariance."""
    root, size = fitted(columns, kept)
    if size == 0:
        raise FlatError(root)
    return root * math.sqrt(1 - 1 / kept.sum())


def _reweighted(columns: Array, raw: Array, correction: float) -> Array:
    """The raw ellipsoid itself if the rows near it, though fewer than h, lie on a hyperplane."""
    p = len(columns) - 1
    kept = squared_distances(columns, raw) < chi2_quantile(REWEIGHTING_LEVEL, p)
    factor = 1.0 if kept.all() else truncation_factor(REWEIGHTING_LEVEL, p) * correction
    try:
        return sample_root(columns, kept) / math.sqrt(factor)
    except FlatError:
        return raw


def _window(columns: Array, h: int, by_range: bool) -> Mask:
    order = np.argsort(columns[1], kind="stable")
    begin = (shortest_window if by_range else least_variance_window)(columns[1, order], h)
    support = np.zeros(len(order), dtype=bool)
    support[order[begin : begin + h]] = True
    return support


def solve_mcd(
    columns: Array, rng: np.random.Generator, h: float | None = None, reweight: bool = True,
    search: str = "pooled", starts: int | None = None,
) -> Estimate:  # fmt: skip
    p, n = len(columns) - 1, columns.shape[1]
    h, fraction = subset_size(h, n, p)
    if p == 1:
        support, hits, search = _window(columns, h, by_range=False), 1, "exact"
    else:
        if search == "exact":
            refuse_large(n, p, math.comb(n, h))
        minima = DeterminantSearch(h, n).run(
            columns, "pooled" if search == "exact" else search, starts, rng
        )
        root, hits = best_root(minima), round(minima.hits[0])
        support = nearest(columns, root, h)
        if search == "exact":
            distances = squared_distances(columns, root)
            support = (
                exact_subset(
                    columns, support.astype(float), distances, minima.scales[0], volume=False
                )
                > 0
            )
    root = sample_root(columns, support)
    factors = [small_sample_factor("mcd", stage, n, p, fraction) for stage in (False, True)]
    raw = final = root / math.sqrt(truncation_factor(h / n, p) * factors[0])
    if reweight:
        final = _reweighted(columns, raw, factors[1])
    details = {"search": search, "h": h, "fraction": fraction, "small_sample_factors": factors}
    details["reweight"] = final is not raw
    return Estimate(final, raw, support, log_determinant(root), hits, details=details)


def solve_mve(
    columns: Array, rng: np.random.Generator, h: float | None = None, reweight: bool = False,
    ellipsoids: str = "all", search: str = "pooled", starts: int | None = None,
) -> Estimate:  # fmt: skip
    p, n = len(columns) - 1, columns.shape[1]
    h, _ = subset_size(h, n, p)
    objective, exact = DeterminantSearch(h, n), search == "exact"
    if p == 1 and ellipsoids == "all":
        inside = columns[1, _window(columns, h, by_range=True)]
        ends = np.array([[1.0, 1.0], [inside.min(), inside.max()]])
        root = sample_root(ends, np.ones(2, dtype=bool)) * math.sqrt(2)
        hits = 1
        search = "exact"
    else:
        if exact and ellipsoids != "all":
            minima = volume.every_subset_ellipsoid(objective, columns, ellipsoids == "elemental")
        else:
            if exact:
                refuse_large(n, p, math.comb(n, h))
            if search in ("pooled", "exact"):
                rng = settled_rng()
                roots = volume.candidates(objective, columns, rng, starts)
            else:
                roots = objective.run(columns, search, starts, rng).points
            if ellipsoids == "all":
                roots = volume.wandered(objective, columns, roots, rng)
                minima = volume.any_ellipsoid(objective, columns, roots, exact)
            else:
                minima = volume.subset_ellipsoid(
                    objective, columns, roots, ellipsoids == "elemental"
                )
        root, hits = best_root(minima), round(minima.hits[0])
    # Rousseeuw and van Zomeren's (1990) factor for small samples.
    boundary = (
        chi2_quantile(h / n if h > (n + p + 1) // 2 and h < n else 0.5, p) / (1 + 15 / (n - p)) ** 2
    )
    raw = root * math.sqrt(boundary)
    final = _reweighted(columns, raw, 1.0) if reweight else raw
    details = {"search": search, "h": h, "boundary": boundary, "reweight": final is not raw}
    return Estimate(
        final, raw, nearest(columns, root, h), log_determinant(root), hits, details=details
    )
