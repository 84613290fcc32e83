"""The search for the regression with the lowest M-scale."""

from dataclasses import dataclass

import numpy as np

from sm_robust.linalg.compiled import Array
from sm_robust.linalg.problem import Rows
from sm_robust.linalg.products import residuals
from sm_robust.linalg.rank import inverse_root
from sm_robust.linalg.standardize import bounding_weights
from sm_robust.norms.losses import Loss
from sm_robust.scale.rules import m_scale_rule
from sm_robust.search.descent import Schedule, descend_each
from sm_robust.search.levels import LevelMoves
from sm_robust.search.sampling import nested_samples
from sm_robust.search.starts import affordable, pooled_starts

FINALISTS = 10

ONE_STEP = Schedule(1, 0.3, 0.0)
FEW_STEPS = Schedule(3, 0.03)
NEARLY_CONVERGED = Schedule(200, 1e-3)

# Multiplications to spend on one step from all the neighbours that are tried.
NEIGHBOUR_WORK = 3e8


@dataclass(frozen=True)
class Minima:
    """Distinct local minima, lowest first, with the number of starts that reached each."""

    betas: Array
    scales: Array
    hits: Array

    @classmethod
    def distinct(cls, betas: Array, scales: Array, hits: Array) -> "Minima":
        # Rounding lets the earlier start win a tie, whatever the units of the data.
        order = np.argsort(scales.astype(np.float32), kind="stable")
        betas, scales = betas[order], scales[order]
        close = np.abs(betas[:, None] - betas).max(axis=2) <= 0.01 * scales + 1e-9
        totals = np.bincount(close.argmax(axis=1), hits[order], len(scales))
        return cls(betas[totals > 0], scales[totals > 0], totals[totals > 0])

    def __getitem__(self, index: slice | np.ndarray) -> "Minima":
        return Minima(self.betas[index], self.scales[index], self.hits[index])

    def __or__(self, other: "Minima") -> "Minima":
        return Minima.distinct(
            np.vstack([self.betas, other.betas]),
            np.concatenate([self.scales, other.scales]),
            np.concatenate([self.hits, other.hits]),
        )


@dataclass(frozen=True)
class ScaleSearch:
    """Minimise the s that solves sum(rho(r / s)) = breakdown (n - p) max(rho)."""

    loss: Loss
    breakdown: float

    def run(self, rows: Rows, rng: np.random.Generator) -> Minima:
        sample, *larger = nested_samples(rows, rng)
        minima = self._funnel(sample, pooled_starts(sample, rng))
        for rows in larger:
            # A smaller sample ranks the minima only to within its own noise.
            minima = minima[minima.scales <= minima.scales[0] * (1 + 40 / np.sqrt(sample.n)) + 1e-3]
            minima, sample = self._converge(rows, minima.betas, minima.hits, minima.scales[0]), rows
        if sample.discrete.sum() > 1:
            minima = self._move_levels(sample, minima)
        return self._explore(sample, minima)

    def _descend(self, rows: Rows, betas: Array, schedule: Schedule, guess: float = 1.0) -> Array:
        rule = m_scale_rule(self.loss, self.breakdown, rows.n - rows.p)
        return descend_each(rows, self.loss, rule, betas, schedule, guess or 1.0)

    def _converge(self, rows: Rows, betas: Array, hits: Array, guess: float) -> Minima:
        return Minima.distinct(betas, self._descend(rows, betas, NEARLY_CONVERGED, guess), hits)

    def _funnel(self, rows: Rows, betas: Array) -> Minima:
        """Give ever more steps to ever fewer starts."""
        finalists = min(max(FINALISTS, len(betas) // 70), affordable(rows, 30) // 10)
        for schedule, kept in ((ONE_STEP, 3 * finalists), (FEW_STEPS, finalists)):
            scales = self._descend(rows, betas, schedule)
            betas = betas[np.argsort(scales, kind="stable")[:kept]]
        return self._converge(rows, betas, np.ones(len(betas)), scales.min())

    def _move_levels(self, rows: Rows, minima: Minima) -> Minima:
        moves = LevelMoves(rows)
        for k in range(min(len(minima.scales), affordable(rows, 10) // 10)):
            best = minima[k : k + 1]
            while best.scales[0] > 0:
                beta = moves.improve(self.loss, best.betas[0], best.scales[0])
                if np.array_equal(beta, best.betas[0]):
                    break
                moved = self._converge(rows, beta[None], best.hits, best.scales[0])
                if moved.scales[0] >= best.scales[0] * (1 - 1e-7):
                    break
                best = moved
            if best.scales[0] < minima.scales[k]:
                minima = minima | best
        return minima

    def _explore(self, rows: Rows, minima: Minima) -> Minima:
        """Where the starts disagree, search around the best minima until none is new."""
        budget = int(NEIGHBOUR_WORK / (rows.n * rows.p**2))
        if minima.hits[0] >= 0.7 * minima.hits.sum() or budget < 100:
            return minima
        root = inverse_root(rows.columns, bounding_weights(rows.columns))
        whitened = root @ rows.columns
        leverage = (whitened**2).sum(axis=0) + 1e-300
        pulls = (root.T @ whitened / leverage).T
        visited: list[Array] = []
        while budget > 0 and minima.scales[0] > 0:
            breadth = max(1, len(minima.scales) // 4)
            fresh = [
                k for k, beta in enumerate(minima.betas[:breadth])
                if not any(np.abs(beta - seen).max() <= 0.01 * minima.scales[k] for seen in visited)
            ]  # fmt: skip
            if not fresh:
                break
            beta, scale = minima.betas[fresh[0]], minima.scales[fresh[0]]
            visited.append(beta)
            resid = residuals(rows.columns, rows.y, beta)
            # Pull the fit to a row that it leaves out, or push it off one that it follows.
            misses = np.where(np.abs(resid) > 0.7 * scale, resid, -np.copysign(2 * scale, resid))
            chosen = np.argsort(-leverage, kind="stable")[:60]
            betas = beta + pulls[chosen] * misses[chosen, None]
            minima = (minima | self._funnel(rows, betas))[: 4 * FINALISTS]
            budget -= 3 * len(betas)
        return minima
