"""Covariances of the coefficients, from the rows' scores.

Each is returned as a square root C of C C', in the problem's units.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dsyevd

from sm_robust.core.design import ByRow, Design, Rows, plain_gram
from sm_robust.core.rank import gram_root, matrix_root
from sm_robust.core.solution import Scores, Solution
from sm_robust.core.standardize import bounding_weights
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.levels import level_sums
from sm_robust.kernels.leverage import correct_scores
from sm_robust.kernels.products import (
    block_distances,
    block_gram,
    moments,
    squared_distances,
    weighted_gram,
)
from sm_robust.kernels.threads import sum_blocks

# The mean of psi' can come out near 0 in a small sample, and is taken to be at least this.
LEAST_SLOPE = 0.2

# A curvature below this share of the largest is 0.
FLAT = 1e-7

# The weight of rejected rows where only they bear on some coefficient, whose error is then huge.
LEAST_WEIGHT = 1e-9


class Curvature(NamedTuple):
    """X'WX, sum(psi' x x'), and the sums of psi^2 and of psi'.

    The last three are how the fit's equations move with the scale's parameters, how the scale's
    own do, and the squares of their terms. They are 0 for a scale that is given.
    """

    weight_gram: Array
    slope_gram: Array
    squares: float
    slopes: float
    by_scale: Array | float = 0.0
    scale_slopes: Array | float = 0.0
    scale_squares: Array | float = 0.0


def curvature_sums(rows: Rows, solution: Solution, frame: Array | None = None) -> Curvature:
    (resid, weights, psi, slope), x = solution.scores(rows), _columns(rows, solution, frame)
    count, slope = rows.counted, rows.counted(slope)
    sums = (
        weighted_gram(x, count(weights)),
        weighted_gram(x, slope),
        count(psi).dot(psi),
        slope.sum(),
    )
    if solution.levels is not None:
        sums = sums[0], sums[1] - _taken_by_levels(rows, solution, x), *sums[2:]
    if solution.scale_scores is None:
        return Curvature(*sums)
    chi, chi_slope, basis, effect = solution.scale_scores(rows)
    chi_slope = count(chi_slope)
    pull = slope * (resid if solution.shrink is None else resid * solution.shrink(rows))
    pull /= solution.scale
    if basis is None:
        return Curvature(*sums, moments(x, pull)[:, None], chi_slope.sum(), count(chi).dot(chi))
    # A row's scale also divides its score, which cancels only if all rows share one.
    by_scale = x @ ((basis if effect is None else effect) * (pull + count(psi))).T
    return Curvature(*sums, by_scale, weighted_gram(basis, chi_slope), basis**2 @ count(chi**2))


def _taken_by_levels(rows: Any, solution: Solution, x: Array) -> Array:
    """The columns are centred by weight, and this completes their centring by psi'."""
    assert solution.levels is not None
    slope = solution.scores(rows).slope
    lengths = rows.ones if solution.shrink is None else rows.ones * solution.shrink(rows)
    codes, size, pulls = (
        rows.absorbed.codes[0],
        rows.absorbed.starts[1],
        rows.counted(slope * lengths),
    )
    least = LEAST_SLOPE * solution.levels.masses[:size]
    curvatures = np.maximum(level_sums(codes, size, (pulls * lengths)[None])[:, 0], least)
    sums = level_sums(codes, size, x * pulls)
    return sums.T / np.where(curvatures > 0, curvatures, np.inf) @ sums


def _spent(rows: Any) -> int:
    """The number of coefficients, and of any absorbed effects."""
    absorbed = getattr(rows, "absorbed", None)
    return rows.p + (absorbed.rank if absorbed else 0)


def _columns(rows: Rows, solution: Solution, frame: Array | None) -> Array:
    return solution.columns(rows) if frame is None else frame @ solution.columns(rows)


def _design_weights(rows: Rows, solution: Solution) -> Array:
    weights = solution.weights(rows)
    return weights if solution.shrink is None else weights * solution.shrink(rows) ** 2


def _floored(rows: Rows, solution: Solution) -> Scores:
    scores, least = solution.scores(rows), LEAST_WEIGHT * bounding_weights(rows.columns)
    return scores._replace(weights=np.maximum(scores.weights, least))


@dataclass(frozen=True)
class Sandwich:
    """s^2 A^-1 B A^-1, with A = sum(psi'(u) x x') and B the covariance of the scores.

    A row's score is x psi(u) - a chi(v). The second term is its effect by way of the estimated
    scale, with a = sum(x u psi'(u)) / sum(v chi'(v)), and vanishes only under symmetric errors.

    Sums are taken over the columns, or over `frame` times them if they would lose digits.
    `root` then whitens them under the robustness weights. Only sums and small matrices are
    held, so that it can be sent to wherever the rows are.
    """

    solution: Solution
    n: int
    sums: Curvature
    root: Array
    frame: Array | None = None

    @classmethod
    def of(cls, design: Design, solution: Solution) -> "Sandwich":
        sums = Curvature(*design.sum(curvature_sums, solution))
        if (root := gram_root(sums.weight_gram)) is not None:
            return cls(solution, design.n, sums, root)
        frame = design.precise_root(ByRow(_design_weights, solution))
        if not frame.any(axis=1).all():
            solution = replace(solution, scores=ByRow(_floored, solution))
            frame = design.precise_root(ByRow(_design_weights, solution))
        sums = Curvature(*design.sum(curvature_sums, solution, frame))
        return cls(solution, design.n, sums, np.eye(design.p), frame)

    @property
    def back(self) -> Array:
        """From whitened coefficients to the problem's."""
        return (self.root if self.frame is None else self.frame).T

    def whitened(self, rows: Rows) -> Array:
        return self.back.T @ self.solution.columns(rows)

    def leverages(self, rows: Rows) -> Array:
        """h = w x' (X'WX)^-1 x."""
        h = squared_distances(_columns(rows, self.solution, self.frame), self.root)
        self._complete(h, rows, slice(None))
        h *= self.solution.weights(rows)
        return np.minimum(h, 1.0, out=h)

    def _complete(self, distances: Array, rows: Rows, part: slice) -> None:
        """Add the absorbed level's share, and count the row as it was sampled."""
        if self.solution.levels is not None:
            distances += self.solution.level_distances(rows)[part]
        if rows.sizes is not None:
            distances *= rows.sizes[part]

    def _whiten(self, gram: Array) -> Array:
        return self.root.dot(gram).dot(self.root.T)

    @cached_property
    def bread(self) -> Array:
        """s A^-1, from whitened scores to the problem's coefficients."""
        curvatures, axes, _ = dsyevd(self._whiten(self.sums.slope_gram))
        # Where the objective is flat, as between a level's outliers, X'WX stands in.
        if not curvatures[0] > FLAT * curvatures[-1]:
            curvatures = np.where(curvatures > FLAT * curvatures[-1], curvatures, 1.0)
        return self.solution.scale * self.back.dot((axes / curvatures).dot(axes.T))

    def around(self, meat: Array) -> Array:
        return self.bread.dot(matrix_root(meat))

    @cached_property
    def by_scale(self) -> Array:
        """The a of the scores, whitened, with a column for each of the scale's equations."""
        by_scale, slopes = self.sums.by_scale, self.sums.scale_slopes
        # With ties a scale's equation can be flat. Its error is still no larger than itself.
        least = np.sqrt(self.sums.scale_squares)
        if np.ndim(slopes):
            slopes = slopes + np.diag(np.maximum(least - np.diag(slopes), 0.0))
            return self.root.dot(by_scale).dot(np.linalg.pinv(slopes, hermitian=True))
        slope = max(slopes, least)
        return self.root.dot(by_scale) / slope if slope else np.zeros((len(self.root), 1))

    def scale_terms(self, rows: Rows) -> Array:
        """The rows' terms in the scale's equations, a line for each."""
        if self.solution.scale_scores is None:
            return np.zeros((1, rows.n))
        chi, _, basis, _ = self.solution.scale_scores(rows)
        return chi[None] if basis is None else basis * chi

    def scores(self, rows: Rows, psi: Array | None = None) -> Array:
        """Each row's whitened score."""
        psi = self.solution.scores(rows).psi if psi is None else psi
        return self.whitened(rows) * psi - self.by_scale @ self.scale_terms(rows)

    def corrected(
        self, rows: Rows, kind: int, start: int, stop: int, x: Array | None = None,
        doubt: tuple[float, Array] | None = None,
    ) -> tuple[Array, Array]:  # fmt: skip
        """Some rows' psi under the corrections of HC0 to HC4, and its variance.

        `doubt` is the method's, with the standardised residuals.
        """
        (_, weights, psi, _), n, p = self.solution.scores(rows), self.n, _spent(rows)
        x = _columns(rows, self.solution, self.frame) if x is None else x
        if kind < 2:
            own = psi[start:stop] * math.sqrt(n / (n - p) if kind else 1.0)
            return own, own * own
        sizes = n / p, self.sums.squares / (n - p), min(max(self.sums.slopes / n, LEAST_SLOPE), 1.0)
        own, squares = np.empty(stop - start), np.empty(stop - start)
        block_distances(x, self.root, start, own)
        part, (peak, u) = slice(start, stop), doubt or (0.0, psi)
        self._complete(own, rows, part)
        correct_scores(kind, peak, *sizes, psi[part], weights[part], u[part], own, squares)
        return own, squares

    def heteroscedastic(self, design: Design, kind: int, doubt: float = 0.0) -> Array:
        """HC0 to HC4."""
        meat, *more = design.sum(self._meat, kind, doubt)
        meat = self._whiten(meat)
        if more:
            cross = (self.root.dot(more[0]) - self.by_scale.dot(more[1]) / 2).dot(self.by_scale.T)
            meat -= cross + cross.T
        return self.around(meat)

    def _meat(self, rows: Rows, kind: int, doubt: float) -> tuple[Any, ...]:
        x = _columns(rows, self.solution, self.frame)
        doubted = (doubt, self.solution.sresid(rows)) if doubt else None
        terms = None if self.solution.scale_scores is None else self.scale_terms(rows)

        repeats = rows.counts if rows.sizes is None else rows.sizes**2

        def block(start: int, stop: int) -> tuple[Array, ...]:
            own, squares = self.corrected(rows, kind, start, stop, x, doubted)
            shares = None if repeats is None else repeats[start:stop]
            gram = block_gram(x, squares if shares is None else squares * shares, start)
            if terms is None:
                return (gram,)
            part = terms[:, start:stop]
            counted = part if shares is None else part * shares
            return gram, x[:, start:stop].dot((counted * own).T), counted.dot(part.T)

        return sum_blocks(block, rows.n)

    def huber(self, design: Design, kind: int) -> Array:
        """H1 to H3 of Huber (1981), which take the errors to be alike."""
        n, p, sums = design.n, _spent(getattr(design, "rows", design)), self.sums
        mean, variance = sums.slopes / n, sums.squares / (n - p)
        k = 1 + p / n * (design.sum(_slope_squares, self.solution)[0] / n / mean**2 - 1)
        if kind == 1:
            size = self.solution.scale * k * np.sqrt(variance) / mean
            return size * design.mapped(self._shrunk).plain_root().T
        if kind == 2:
            return self.around(k * variance / mean * self._whiten(sums.slope_gram))
        whitened = design.mapped(self._shrunk).transformed(self.back.T, self.solution.beta)
        return self.around(variance / k * whitened.sum(plain_gram)[0])

    def _shrunk(self, rows: Rows) -> Rows:
        return rows.with_columns(self.solution.columns(rows), rows.discrete)


def _slope_squares(rows: Rows, solution: Solution) -> tuple[float]:
    slope = solution.scores(rows).slope
    return (rows.counted(slope).dot(slope),)
