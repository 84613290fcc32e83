"""Descent on sum(rho(r / s)) over the slopes and the effects of absorbed factors.

Each level of the largest factor is solved for by itself, so the slopes take Newton's steps on the
Schur complement. The other factors take one of their own beside it. Each step is under twice that
of reweighting, and so descends.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sm_robust.core.design import CountedValues
from sm_robust.core.problem import Problem
from sm_robust.core.solution import NO_ROOM
from sm_robust.kernels.arrays import Array, Indices, take_rows
from sm_robust.kernels.compiled import leaf
from sm_robust.kernels.levels import counted_middles, grouped, middle_values, subtract_effects
from sm_robust.kernels.products import moments, residuals, weighted_gram
from sm_robust.kernels.threads import map_blocks
from sm_robust.norms.losses import Loss, fill_terms
from sm_robust.scale.rules import ScaleRule, rescale
from sm_robust.solvers import counted  # noqa: F401
from sm_robust.solvers.descent import Descent, Schedule

# The least curvature that a step uses, as a share of the weight. At a half, a lone row would be
# overshot for ever.
LEAST_CURVATURE = 0.6

# A level's effect is solved to this share of the slopes' last step, in at most so many steps.
FINER, FINEST, LEVEL_STEPS = 1e-2, 1e-12, 100

# A level that sits between two minima is pushed off by this share of the scale.
NUDGE = 0.1

# Two middle rows over so many scales apart disagree: the fit can follow only one of them.
DISAGREE = 4.0

# The other factors' step is solved to this share, and a smaller eigenvalue is 0.
ROUGH_STEP, SINGULAR = 1e-4, 1e-12

# Sweeps of medians over the other factors, from a start by least squares.
SWEEPS = 2

# The rule of a scale, given its degrees of freedom.
Rule = Callable[[float], ScaleRule]


class Terms(NamedTuple):
    """c a psi, c a^2 psi', c a^2 w, r / sqrt(1 - h) and c (1 - h), for count c and length a."""

    pull: Array
    bend: Array
    mass: Array
    tested: Array
    room: Array


@leaf
def _fit_levels(
    loss: Loss, resid: Array, lengths: Array, counts: Array, sampled: bool, bounds: Indices,
    scale: float, tol: float, effects: Array, table: Array,
) -> None:  # fmt: skip
    """Move each level's effect to its nearest minimum, and fill in the `Terms` there."""
    for k in range(len(effects)):
        low, high = bounds[k], bounds[k + 1]
        a, c, own = lengths[low:high], counts[low:high], resid[low:high]
        rho, slope, w = table[0, low:high], table[1, low:high], table[2, low:high]
        r, room = table[3, low:high], table[4, low:high]
        mass = 0.0
        for turn in range(LEVEL_STEPS):
            for i in range(len(r)):
                r[i] = (own[i] - effects[k]) * a[i]
            fill_terms(loss, r, scale, rho, w, slope)
            pull = bend = mass = total = 0.0
            for i in range(len(r)):
                pull += c[i] * a[i] * w[i] * r[i]
                bend += c[i] * a[i] * a[i] * slope[i]
                mass += c[i] * a[i] * a[i] * w[i]
                total += c[i] * w[i]
            if mass == 0 or turn == LEVEL_STEPS - 1:
                break
            step, unit = pull / max(bend, LEAST_CURVATURE * mass), scale * math.sqrt(total / mass)
            if abs(step) < tol * unit:
                if bend >= 0:
                    break
                step = math.copysign(NUDGE * unit, step)
            effects[k] += step
        for i in range(len(r)):
            size = c[i] * a[i] * a[i]
            left = 1 - (size if sampled else a[i] * a[i]) * w[i] / mass if mass else 1.0
            rho[i], slope[i], w[i] = c[i] * a[i] * w[i] * r[i], size * slope[i], size * w[i]
            r[i], room[i] = r[i] / math.sqrt(max(left, NO_ROOM)), c[i] * max(left, 0.0) * (a[i] > 0)


@leaf
def _level_parts(x: Array, bend: Array, mass: Array, bounds: Indices, parts: Array) -> None:
    """What each level's effect takes from the two Gram matrices, as a root of rank one."""
    for k in range(len(bounds) - 1):
        bends, masses = bend[bounds[k] : bounds[k + 1]], mass[bounds[k] : bounds[k + 1]]
        curvature = weight = 0.0
        for i in range(len(bends)):
            curvature, weight = curvature + bends[i], weight + masses[i]
        by_weight = 1 / math.sqrt(weight) if weight else 0.0
        by_bend = 1 / math.sqrt(max(curvature, LEAST_CURVATURE * weight)) if weight else 0.0
        for j in range(len(x)):
            line, first, second = x[j, bounds[k] : bounds[k + 1]], 0.0, 0.0
            for i in range(len(line)):
                first, second = first + bends[i] * line[i], second + masses[i] * line[i]
            parts[0, j, k], parts[1, j, k] = first * by_bend, second * by_weight


class Panel:
    """A problem's rows in the order of its largest factor, with the effects so far.

    The rows are `problem.within`, so the effects are what least squares left.
    """

    def __init__(self, problem: Problem) -> None:
        assert problem.absorbed is not None
        self.problem, codes = problem, problem.absorbed.codes
        self.order, self.bounds = grouped(codes[0], problem.absorbed.starts[1])
        self.is_sorted = bool((codes[0, 1:] >= codes[0, :-1]).all())
        self.absorbed = problem.absorbed if self.is_sorted else problem.absorbed.take(self.order)
        lines = problem.within[0] if self.is_sorted else take_rows(problem.within[0], self.order)
        self.lines, self.x, self.y = lines, lines[:-1], lines[-1]
        self.lengths = self.sorted(problem.ones)
        self.counts = self.sorted(problem.counted(np.ones(problem.n)))
        self.effects, self.table = np.zeros(self.absorbed.starts[-1]), np.empty((5, problem.n))
        self.terms = Terms(*self.table)

    def sorted(self, values: np.ndarray) -> np.ndarray:
        return values if self.is_sorted else values[self.order]

    def total_effects(self, beta: Array) -> Array:
        """Those of the problem's own columns and response."""
        return self.effects + self.problem.within[1] @ np.append(-beta, 1.0)

    def _left(self, beta: Array) -> Array:
        """The residuals, but for the effects of the largest factor."""
        resid = residuals(self.x, self.y, beta)
        subtract_effects(self.absorbed.codes[1:], self.effects[:, None], resid[None])
        return resid

    def _middles(self, values: Array, bounds: Indices, order: Indices | slice) -> Array:
        if self.problem.counts is None:
            return middle_values(values[order], bounds)
        return counted_middles(values[order], self.counts[order], bounds)

    def restart(self, beta: Array, scale: float, sweeps: int = SWEEPS) -> None:
        """Put the effects at their levels' medians."""
        codes, first = self.absorbed.codes, self.absorbed.part(0)
        for f in [*range(1, len(codes))] * sweeps:
            resid, part = self._left(beta), self.absorbed.part(f)
            resid -= self._middles(resid, self.bounds, slice(None)).mean(axis=0)[codes[0]]
            order, bounds = grouped(codes[f] - part.start, part.stop - part.start)
            self.effects[part] += self._middles(resid, bounds, order).mean(axis=0)
        low, high = self._middles(self._left(beta), self.bounds, slice(None))
        self.effects[first] = (low + high) / 2
        if (split := np.flatnonzero(high - low > DISAGREE * scale)).size:
            # The one that is the more like the other levels.
            totals = self.total_effects(beta)[first]
            above = totals[split] > np.median(totals)
            self.effects[split] = np.where(above, low[split], high[split])

    def profile(self, loss: Loss, beta: Array, scale: float, tol: float) -> None:
        resid, effects = self._left(beta), self.effects[self.absorbed.part(0)]

        def block(start: int, stop: int) -> None:
            low, high = self.bounds[:-1].searchsorted([start, stop])
            _fit_levels(
                loss, resid, self.lengths, self.counts, self.problem.sampled,
                self.bounds[low : high + 1], scale, tol, effects[low:high], self.table,
            )  # fmt: skip

        map_blocks(block, len(resid))

    def rescaled(self, rule: Rule, scale: float, counted_in: Array | None, tol: float) -> float:
        """The scale of the tested residuals, each of which counts by its room."""
        room = self.terms.room if counted_in is None else self.terms.room * counted_in
        whole, resolution = self.terms.room.sum(), self.problem.resolution
        spent = self.problem.p + self.absorbed.rank - self.absorbed.levels[0]
        df = room.sum() * max(1 - spent / whole, 1 / self.problem.design.n)
        return rescale(rule(df), CountedValues(self.terms.tested, room), scale, resolution, tol)  # type: ignore[arg-type]

    def _slope_step(self) -> tuple[Array, float]:
        (pull, bend, mass, *_), p = self.terms, len(self.x)
        parts = np.empty((2, p, len(self.bounds) - 1))
        _level_parts(self.x, bend, mass, self.bounds, parts)
        ones = np.ones(parts.shape[2])
        hessian, gram = (
            weighted_gram(self.x, w) - weighted_gram(part, ones)
            for w, part in zip((bend, mass), parts, strict=True)
        )
        units = 1 / np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), np.inf))
        sizes, axes = np.linalg.eigh(gram * units * units[:, None])
        root = units[:, None] * axes[:, sizes > SINGULAR] / np.sqrt(sizes[sizes > SINGULAR])
        curvatures, turn = np.linalg.eigh(root.T @ hessian @ root)
        gradient = moments(self.x, pull) @ root @ turn
        step = gradient / np.maximum(curvatures, LEAST_CURVATURE)
        return root @ turn @ step, float(step @ gradient)

    def _effect_step(self) -> float:
        if len(self.absorbed.codes) == 1:
            return 0.0
        pull, bend, mass, *_ = self.terms
        step = self.absorbed.regress(
            np.maximum(bend, LEAST_CURVATURE * mass), pull[None], ROUGH_STEP, True
        )[:, 0]
        self.effects += step
        return step @ self.absorbed.totals(pull) / (len(step) - self.absorbed.starts[1])

    def descend(
        self, loss: Loss, rule: Rule | None, beta: Array, scale: float, schedule: Schedule,
        counted_in: Array | None = None,
    ) -> Descent:  # fmt: skip
        """From the present effects. Without a `rule` the scale stays. The terms are the end's."""
        moved, root_n = 1.0, math.sqrt(self.problem.design.n)
        for steps in range(1, schedule.maxiter + 1):
            self.profile(loss, beta, scale, max(FINER * min(moved, 1.0) / root_n, FINEST))
            step, gain = self._slope_step()
            new = scale if rule is None else self.rescaled(rule, scale, counted_in, FINEST)
            if new == 0:
                return Descent(beta, 0.0, steps, True)
            moved = max(
                math.sqrt(max(gain, self._effect_step())) / scale, root_n * abs(new / scale - 1)
            )
            done = moved < schedule.tol + root_n * self.problem.resolution / scale
            beta, scale = beta + step, new
            if done:
                break
        return Descent(beta, scale, steps, done)
