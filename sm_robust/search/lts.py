"""The search for the h rows with the least residual sum of squares."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.tolerances import TIED
from sm_robust.kernels.arrays import Array, empty_columns
from sm_robust.kernels.cholesky import factorize, solve_in_place
from sm_robust.kernels.compiled import kernel
from sm_robust.kernels.products import add_matrix, add_multiple, dot, residuals, weighted_gram
from sm_robust.kernels.select import smallest_marks
from sm_robust.norms.losses import TRIMMED, Loss
from sm_robust.search.budgets import CELLS, FINALISTS
from sm_robust.search.flat import flat_starts
from sm_robust.search.funnel import Effort, Minima
from sm_robust.search.levels import move_levels
from sm_robust.search.sampling import nested_samples
from sm_robust.search.starts import pooled_starts
from sm_robust.search.trimming import TrimmedSearch
from sm_robust.solvers.least_squares import fit_subsets

LEAST_GAIN = 1e-12  # A step that gains a smaller share has only rounded the same sum anew.


@kernel
def _squared(resid: Array) -> Array:
    for i in range(len(resid)):
        resid[i] *= resid[i]
    return resid


@kernel
def _refit(gram: Array, base: Array, beta: Array) -> None:
    """Move `beta` to least squares, from the Gram matrix of [X, y] plus `base`."""
    p, moment = len(beta), np.empty(len(beta))
    add_matrix(gram, base)
    for j in range(p):
        moment[j] = gram[j, p] - dot(gram[j, :p], beta)
    factorize(gram, p)
    solve_in_place(gram, moment)
    add_multiple(beta, 1.0, moment)


@kernel
def _concentrate(columns: Array, base: Array, h: int, betas: Array, steps: int) -> Array:
    """Refit to the h smallest residuals. Returns the roots of their sums of squares."""
    p, scales = len(columns) - 1, np.empty(len(betas))
    for k in range(len(betas)):
        beta, total = betas[k], math.inf
        for step in range(steps + 1):
            squares = _squared(residuals(columns[:p], columns[p], beta))
            marks = smallest_marks(squares, h)
            last, total = total, dot(squares, marks) + base[p, p]
            for j in range(p):
                total += beta[j] * (dot(base[j, :p], beta) - 2 * base[j, p])
            if step == steps or not total < last * (1 - LEAST_GAIN):
                break
            _refit(weighted_gram(columns, marks), base, beta)
        scales[k] = math.sqrt(max(total, 0.0))
    return scales


def stacked(rows: Rows, beta: Array | None = None) -> Array:
    """The regressors above the response, or above its residuals from `beta`."""
    y = rows.y if beta is None else residuals(rows.columns, rows.y, beta)
    return np.concatenate([rows.columns, y[None]], out=empty_columns(rows.p + 1, rows.n))


@dataclass(frozen=True)
class SquaresSearch(TrimmedSearch):
    """The objective of least trimmed squares. A point is a vector of coefficients."""

    resolution: float

    regression, concentrate = True, _concentrate

    def refine(self, data: Array, points: Array, effort: Effort, guess: float = 1.0) -> Array:
        scales = super().refine(data, points, effort) / math.sqrt(self.subset_size(data))
        return scales * (scales > self.resolution)

    def sizes(self, columns: Array, point: Array) -> Array:
        return _squared(residuals(columns[:-1], columns[-1], point))

    def point_of(self, columns: Array, marks: Array, near: Array) -> Array:
        return fit_subsets(columns[:-1], columns[-1], marks[None] > 0, near)[0]

    def run(self, rows: Rows, rng: np.random.Generator, polish: bool = True) -> Minima:
        sample, *larger = nested_samples(rows, rng)
        starts, samples = pooled_starts(sample, rng), [stacked(sample)]
        if larger and self.width > FINALISTS:
            samples += [stacked(nested_samples(larger[0], rng, 1)[0]) for _ in range(1, CELLS)]
        count, finalists = len(samples), self.finalists(samples[0], len(starts))
        minima = self.distinct(*(
            self.funnel(columns, starts[k::count].copy(), math.ceil(finalists / count))
            for k, columns in enumerate(samples)
        ))  # fmt: skip
        if larger:
            minima = minima.joined(flat_starts(larger[0], minima.points[0]))
        # Sums of squares keep their digits once a good fit is taken out of the response.
        origin, rows = minima.points[0], [sample, *larger][-1]
        samples = [stacked(part, origin) for part in larger]
        columns = samples[-1] if samples else stacked(sample, origin)
        minima = self.through(samples, replace(minima, points=minima.points - origin))
        if rows.has_dummies:
            shifted = rows.with_columns(rows.columns, rows.discrete, columns[-1])
            minima = move_levels(
                self, columns, shifted, minima, lambda beta, _: self._cut(columns, beta)
            )
        if polish:
            minima = self.polish(columns, minima, rng)
        return replace(minima, points=minima.points + origin)

    def _cut(self, columns: Array, beta: Array) -> tuple[Loss, float]:
        """Whatever lowers the squares capped at the h-th lowers the trimmed sum too."""
        cap = np.partition(self.sizes(columns, beta), self.h - 1)[self.h - 1]
        # Just beyond it, so that rounding does not decide whether that row counts.
        return Loss(TRIMMED, 1.0), math.sqrt(cap) * (1 + TIED)
