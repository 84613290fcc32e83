"""The S and MM-estimates of location and scatter, and the reweighting that finds them."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from sm_robust.core.distributions import chi2_quantile
from sm_robust.core.standardize import bounding_weights
from sm_robust.covariance import ellipsoids, tuning
from sm_robust.covariance.ellipsoids import ON_PLANE, best_root, fit_root, fitted, rounding
from sm_robust.covariance.mcd import DeterminantSearch
from sm_robust.covariance.scatter import Estimate, Estimator
from sm_robust.covariance.starts import pooled_count, pooled_starts
from sm_robust.inputs.options import check_choice, check_share
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.kernels.compiled import in_kernels, jitable, kernel, leaf
from sm_robust.kernels.products import squared_distances
from sm_robust.kernels.select import count_below
from sm_robust.norms.losses import ROCKE, Loss, fill_terms, terms
from sm_robust.scale.rules import FIXED, M_SCALE, ScaleRule, m_scale_rule, solve_m_scale
from sm_robust.search.funnel import Effort, Minima, Search, lowest
from sm_robust.search.sampling import partition
from sm_robust.search.subset_size import subset_size
from sm_robust.solvers.descent import COMPILED_ROWS

# The most steps, and the change in the squared distances at which they stop.
Limits = tuple[int, float]
LIMITS = {Effort.ONE_STEP: (1, 0.1), Effort.FEW_STEPS: (3, 1e-2), Effort.CONVERGE: (300, 1e-4)}
FINAL = (3000, 1e-10)
LEAST_SHARE = 1 / 64  # Of a full step. Halved without end, steps would stop short.
COMPILED_WORK = 2e6  # Beyond this many multiplications a step, Python's overhead is negligible.
KEPT_STARTS, STARTS_PER_EXTRA = 60, 10  # How many starts get S-steps: time against a lower scale.


@dataclass(frozen=True)
class S(Estimator):
    norm: str = "bisquare"
    breakdown: float = 0.5
    rejection: float = 0.1
    start: Mask | None = None

    name = "S"

    def __post_init__(self) -> None:
        check_choice("norm", self.norm, ("bisquare", "rocke"))
        check_share("breakdown", self.breakdown, 0.5)
        check_share("rejection", self.rejection, 0.3)
        super().__post_init__()

    def reordered(self, rows: Indices) -> Estimator:
        return self if self.start is None else replace(self, start=self.start[rows])

    def within_plane(self) -> Estimator:
        return replace(self, search=Estimator.search, start=None)

    def solve(self, columns: Array, rng: Generator) -> Estimate:
        p, n = len(columns) - 1, columns.shape[1]
        # Any p rows lie on a hyperplane, which must not count as an exact fit.
        share = min(self.breakdown, (n - p) / (2 * n)) if n <= 2 * p + 1 else self.breakdown
        if self.norm == "rocke":
            # The band of squared distances beyond which `rejection` of normal rows fall.
            loss = Loss(ROCKE, min(chi2_quantile(1 - self.rejection, p) / p - 1, 1.0))
        else:
            loss = tuning.bisquare_for_breakdown(share, p)
        objective, search = SmoothSearch(loss, share), self.search
        subsets = DeterminantSearch(subset_size(None, n, p)[0], n)
        if self.start is not None:
            root, size = fitted(columns, self.start)
            if size == 0:
                raise ValueError(
                    f"The rows of start lie on a hyperplane. Give at least {p + 1} that do not."
                )
            minima, search = Minima(root[None], np.ones(1), np.ones(1)), "start"
        elif search == "pooled":
            minima = objective.pooled(subsets, columns, self.starts, rng)
        else:
            found = subsets.run(columns, search, self.starts, rng)
            minima = objective.advance(columns, found, Effort.CONVERGE)
        root, rule = best_root(minima)[None], objective.rule(columns)
        scale, converged = iterate_each(columns, loss, rule, root, minima.scales[0], FINAL)[0]
        shape = best_root(Minima(root, np.array([scale]), minima.hits))
        final = shape / scale
        size, hits = ellipsoids.log_determinant(final), round(minima.hits[0])
        if self.norm == "rocke":
            middle = np.median(squared_distances(columns, shape))
            final = shape * math.sqrt(chi2_quantile(0.5, p) / middle)
        support = ellipsoids.nearest(columns, final, subsets.h)
        return Estimate(final, final, support, size, hits, search, bool(converged), breakdown=share)


@dataclass(frozen=True)
class MM(Estimator):
    efficiency: float = 0.95
    of: str = "shape"
    breakdown: float = S.breakdown

    name = "MM"

    def __post_init__(self) -> None:
        check_choice("of", self.of, ("shape", "location"))
        check_share("breakdown", self.breakdown, 0.5)
        check_share("efficiency", self.efficiency, 0.9999)
        super().__post_init__()

    def solve(self, columns: Array, rng: Generator) -> Estimate:
        first = S(breakdown=self.breakdown, search=self.search, starts=self.starts)
        start, p = first.solve(columns, rng), len(columns) - 1
        least = tuning.bisquare_for_breakdown(start.breakdown, p).a
        loss = tuning.bisquare_for_efficiency(self.efficiency, p, self.of, least)
        shape = start.root[None].copy()
        scale = math.exp(start.objective / (2 * p))
        converged = iterate_each(columns, loss, ScaleRule(FIXED), shape, scale, FINAL)[0, 1]
        return replace(start, root=shape[0] / scale, converged=start.converged and bool(converged))


def _weights(loss: Loss, distances: Array, scale: float) -> Array:
    table = np.empty((3, len(distances)))
    fill_terms(loss, distances, scale, table[0], table[1], table[2])
    return table[1]


@in_kernels(_weights)
def weights_at(loss: Loss, distances: Array, scale: float) -> Array:
    return terms(loss, distances, scale)[1]


@kernel
def _take_roots(values: Array) -> Array:
    for i in range(len(values)):
        values[i] = math.sqrt(values[i])
    return values


@leaf
def _move(root: Array, target: Array, factor: float, share: float) -> float:
    """Move `root` a share of the way to `factor * target`, at determinant 1. Returns the step."""
    q, largest, log_size = len(root), 0.0, 0.0
    for j in range(1, q):
        for k in range(j + 1):
            step = share * (factor * target[j, k] - root[j, k])
            root[j, k] += step
            largest = max(largest, abs(step / root[j, j]))
        log_size += math.log(root[j, j])
    for j in range(1, q):
        for k in range(j + 1):
            root[j, k] *= math.exp(-log_size / (q - 1))
    return largest


@jitable
def _flat_scale(columns: Array, rule: ScaleRule, root: Array) -> float:
    """0 if enough rows lie on the root's hyperplane. Otherwise it is a dead end."""
    apart = _take_roots(squared_distances(columns, root))
    enough = (len(apart) - count_below(apart, ON_PLANE)) * rule.bound <= rule.total
    return 0.0 if enough and root[-1].any() else math.inf


@jitable
def iterate(
    columns: Array, loss: Loss, rule: ScaleRule, root: Array, scale: float, steps: int, tol: float
) -> tuple[float, bool]:
    """Improve a shape of determinant 1 in place. Returns its scale, and whether it settled.

    With an M-scale as the rule this is the S-iteration, and with a fixed scale MM's.
    """
    target, share = root.copy(), 1.0
    if root[1, 1] == 0:
        return _flat_scale(columns, rule, root), True
    _move(root, target, 1.0, 0.0)
    distances = _take_roots(squared_distances(columns, root))
    if rule.kind == M_SCALE:
        scale = solve_m_scale(rule, distances, scale, 0.0, tol)
    for _ in range(steps):
        if scale == 0:
            return 0.0, True
        size = fit_root(columns, weights_at(loss, distances, scale), target)
        if size == 0 and rule.kind == M_SCALE and _flat_scale(columns, rule, target) == 0:
            for j in range(len(root)):
                for k in range(j + 1):
                    root[j, k] = target[j, k]
            return 0.0, True
        if not 0 < size < math.inf:
            return scale, False
        step = _move(root, target, size, share)
        distances = _take_roots(squared_distances(columns, root))
        if rule.kind == M_SCALE:
            last, scale = scale, solve_m_scale(rule, distances, scale, 0.0, tol)
            # Rocke's weights rise before they fall, so a full step can overshoot.
            if scale > last * (1 + tol):
                share = max(share / 2, LEAST_SHARE)
        if step < max(tol, rounding(root)) * share:
            return scale, True
    return scale, False


@kernel
def _iterate_each(
    columns: Array, loss: Loss, rule: ScaleRule, roots: Array, scale: float, steps: int, tol: float
) -> Array:
    ends = np.empty((len(roots), 2))
    for k in range(len(roots)):
        ends[k, 0], ends[k, 1] = iterate(columns, loss, rule, roots[k], scale, steps, tol)
    return ends


def iterate_each(
    columns: Array, loss: Loss, rule: ScaleRule, roots: Array, scale: float, limits: Limits
) -> Array:
    """For each root, moved in place, its scale and whether it settled."""
    if columns.shape[1] > COMPILED_ROWS or columns.size * len(columns) > COMPILED_WORK:
        return np.array([iterate(columns, loss, rule, root, scale, *limits) for root in roots])
    return _iterate_each(columns, loss, rule, roots, scale, *limits)


@dataclass(frozen=True)
class SmoothSearch(Search[Array]):
    """The S-estimate's objective: the M-scale of distances under a shape of determinant 1."""

    loss: Loss
    share: float

    TIE = 1e-6  # Looser than a subset's, since these scales come from unfinished iterations.

    def rule(self, columns: Array) -> ScaleRule:
        return m_scale_rule(self.loss, self.share, columns.shape[1])

    def refine(self, data: Array, points: Array, effort: Effort, guess: float = 1.0) -> Array:
        guess = guess if guess < np.inf else 1.0
        return iterate_each(data, self.loss, self.rule(data), points, guess, LIMITS[effort])[:, 0]

    def pooled(
        self, subsets: DeterminantSearch, columns: Array, starts: int | None, rng: Generator
    ) -> Minima:
        (cell, *_), larger = partition(columns, rng)
        roots = pooled_starts(cell, subsets.subset_size(cell), starts or pooled_count(cell), rng)
        # One concentration step tames the wild shapes of small starts, and finds any hyperplane.
        sizes = subsets.refine(cell, roots, Effort.ONE_STEP)
        bounded = fitted(cell, bounding_weights(cell))[0]
        classical = Minima(bounded[None], np.full(1, np.inf), np.zeros(1))
        best = lowest(sizes, KEPT_STARTS + len(roots) // STARTS_PER_EXTRA)
        roots = np.concatenate([roots[best], classical.points])
        minima = self.funnel(cell, roots, subsets.finalists(cell, len(sizes)))
        for sample in larger:
            if minima.scales[0] == 0:
                # A cell's hyperplane may not hold enough of the other rows.
                minima = self.distinct(minima, classical)
            minima = self.carry(sample, minima, max(subsets.finalists(sample), 2))
        return minima
