"""Reweighting towards S, MM and M-estimates of location and scatter."""

import math
from dataclasses import dataclass

import numpy as np

from sm_robust.covariance.ellipsoids import ON_PLANE, fit_root, rounding
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import in_kernels, jitable, kernel, leaf
from sm_robust.kernels.products import squared_distances
from sm_robust.kernels.select import count_below
from sm_robust.norms.losses import Loss, fill_terms, terms
from sm_robust.scale.rules import M_SCALE, ScaleRule, m_scale_rule, solve_m_scale
from sm_robust.search.funnel import Effort, Search
from sm_robust.solvers.descent import COMPILED_ROWS

# The most steps, and the change in the squared distances at which they stop.
LIMITS = {Effort.ONE_STEP: (1, 0.1), Effort.FEW_STEPS: (3, 1e-2), Effort.CONVERGE: (300, 1e-4)}
FINAL = (3000, 1e-10)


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
                share = max(share / 2, 1 / 64)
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
    columns: Array,
    loss: Loss,
    rule: ScaleRule,
    roots: Array,
    scale: float,
    limits: tuple[int, float],
) -> Array:
    """For each root, moved in place, its scale and whether it settled."""
    if columns.shape[1] > COMPILED_ROWS or columns.size * len(columns) > 2e6:
        return np.array([iterate(columns, loss, rule, root, scale, *limits) for root in roots])
    return _iterate_each(columns, loss, rule, roots, scale, *limits)


@dataclass(frozen=True)
class SmoothSearch(Search[Array]):
    """The S-estimate's objective: the M-scale of distances under a shape of determinant 1."""

    loss: Loss
    share: float

    TIE = 1e-6

    def rule(self, columns: Array) -> ScaleRule:
        return m_scale_rule(self.loss, self.share, columns.shape[1])

    def refine(self, data: Array, points: Array, effort: Effort, guess: float = 1.0) -> Array:
        guess = guess if guess < np.inf else 1.0
        return iterate_each(data, self.loss, self.rule(data), points, guess, LIMITS[effort])[:, 0]
