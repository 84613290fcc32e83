"""The search for the regression with the lowest M-scale."""

from dataclasses import dataclass

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.rank import inverse_root
from sm_robust.core.standardize import bounding_weights
from sm_robust.core.tolerances import TINY
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import residuals
from sm_robust.norms.losses import Loss
from sm_robust.scale.rules import s_scale_rule
from sm_robust.search.budgets import FINALISTS, NEIGHBOUR_WORK
from sm_robust.search.flat import flat_starts
from sm_robust.search.funnel import Effort, Minima, Search
from sm_robust.search.levels import move_levels
from sm_robust.search.rivals import contenders
from sm_robust.search.sampling import nested_samples
from sm_robust.search.screen import screen
from sm_robust.search.starts import affordable, pooled_starts
from sm_robust.solvers.descent import Schedule, descend_each

SCHEDULES = {Effort.FEW_STEPS: Schedule(3, 0.03), Effort.CONVERGE: Schedule(200, 1e-3)}

MOST_RIVALS = 3  # Each costs a descent on all rows.
ROUGH_SLACK = 1.3  # Allows for scales that have had only one step.
SAMPLE_NOISE, NEAR_EXACT = 40, 1e-3  # Minima within 40 / sqrt(n) of a sample's best go on.
AGREEMENT = 0.7  # If this share of the starts reach the best minimum, no neighbour is tried.
NEIGHBOURS, LEAST_NEIGHBOURS = 60, 100  # Tried around a minimum, and worth starting on in all.


@dataclass(frozen=True)
class ScaleSearch(Search[Rows]):
    """Minimise the s that solves sum(rho(r / s)) = breakdown (n - p) max(rho)."""

    loss: Loss
    breakdown: float

    TIE = 0.01

    def run(self, rows: Rows, rng: np.random.Generator) -> tuple[Minima, Minima]:
        """The lowest minima, and the rivals of the very lowest."""
        # Newton's method is so quick on all rows that a fourth sample would not pay.
        sample, *larger = nested_samples(rows, rng, most=3)
        stepped = self.stepped(sample, pooled_starts(sample, rng))
        minima = self._funnel(sample, stepped)
        # The funnel keeps the lowest, which may all be one fit.
        others = contenders(sample, minima, stepped, slack=ROUGH_SLACK)
        if len(others):
            others = self.funnel(sample, others.best(3 * MOST_RIVALS), MOST_RIVALS)
        for rows in larger:
            # A smaller sample ranks the minima only to within its own noise.
            minima, others = self.distinct(minima, others), others[:0]
            limit = minima.scales[0] * (1 + SAMPLE_NOISE / np.sqrt(sample.n)) + NEAR_EXACT
            minima = minima[minima.scales <= limit]
            if rows is larger[0]:
                minima = minima.joined(flat_starts(rows, minima.points[0]))
            if len(minima) == 1 and rows is larger[-1] and not rows.has_dummies:
                # There is nothing left to rank, and the caller finishes on all rows.
                return minima, others
            minima, sample = self.advance(rows, minima, Effort.CONVERGE), rows
        if sample.has_dummies:
            minima = move_levels(self, sample, sample, minima, lambda _, scale: (self.loss, scale))
        minima = self._explore(sample, minima)
        if len(others):
            minima = self.distinct(minima, others)
        return minima, self._rivals(sample, minima)

    def _rivals(self, rows: Rows, minima: Minima) -> Minima:
        """The lowest contenders that also dispute with each other."""
        left = contenders(rows, minima, minima[1:])
        rivals: list[Minima] = []
        while len(left) and len(rivals) < MOST_RIVALS:
            rivals.append(left[:1])
            left = contenders(rows, left, left[1:])
        return self.distinct(*rivals) if rivals else left

    def refine(self, data: Rows, points: Array, effort: Effort, guess: float = 1.0) -> Array:
        if effort is Effort.ONE_STEP:
            return screen(data, self.loss, self.breakdown, points, guess)
        rule = s_scale_rule(self.loss, self.breakdown, data.n - data.p)
        return descend_each(data, self.loss, rule, points, SCHEDULES[effort], guess)

    def places(self, minima: Minima) -> Array:
        return minima.points

    def _funnel(self, rows: Rows, stepped: Minima) -> Minima:
        finalists = min(max(FINALISTS, len(stepped) // 70), affordable(rows, 30) // 10)
        return self.funnel(rows, stepped, finalists)

    def _explore(self, rows: Rows, minima: Minima) -> Minima:
        """Where the starts disagree, search around the best minima until none is new."""
        if len(minima) == 1 or minima.hits[0] >= AGREEMENT * minima.hits.sum():
            return minima
        if (budget := int(NEIGHBOUR_WORK / (rows.n * rows.p**2))) < LEAST_NEIGHBOURS:
            return minima
        root = inverse_root(rows.columns, bounding_weights(rows.columns))
        whitened = root @ rows.columns
        leverage = (whitened**2).sum(axis=0) + TINY
        pulls = (root.T @ whitened / leverage).T
        visited: list[Array] = []
        while budget > 0 and minima.scales[0] > 0:
            for k in range(max(1, len(minima) // 4)):
                beta, scale = minima.points[k], minima.scales[k]
                if not any(np.abs(beta - seen).max() <= self.TIE * scale for seen in visited):
                    break
            else:
                break
            visited.append(beta)
            resid = residuals(rows.columns, rows.y, beta)
            # Pull the fit to a row that it leaves out, or push it off one that it follows.
            misses = np.where(np.abs(resid) > 0.7 * scale, resid, -np.copysign(2 * scale, resid))
            chosen = np.argsort(-leverage, kind="stable")[:NEIGHBOURS]
            betas = beta + pulls[chosen] * misses[chosen, None]
            # The far ones among neighbours lead back to minima that the starts have found.
            found = self._funnel(rows, self.stepped(rows, betas).best(3 * FINALISTS))
            minima = self.distinct(minima, found)[: 4 * FINALISTS]
            budget -= 3 * len(betas)
        return minima
