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
from sm_robust.kernels.products import block_distances, block_gram, squared_distances, weighted_gram
from sm_robust.kernels.threads import sum_blocks

# HC4 inflates a score no further beyond this leverage, where it would grow without bound.
LEVERAGE_CAP = 0.9

# Cribari-Neto's (2004) limit on HC4's power of 1 - h.
MOST_POWER = 4

# The mean of psi' can come out near 0 in a small sample, and is taken to be at least this.
LEAST_SLOPE = 0.2

# A leverage within this of 1 is 1, and a curvature below this share of the largest is 0.
WHOLE, FLAT = 1e-8, 1e-7

# The weight of rejected rows where only they bear on some coefficient, whose error is then huge.
LEAST_WEIGHT = 1e-9


class Curvature(NamedTuple):
    """X'WX, sum(psi' x x'), and the sums of psi^2 and of psi'."""

    weight_gram: Array
    slope_gram: Array
    squares: float
    slopes: float


def curvature_sums(rows: Rows, solution: Solution, frame: Array | None = None) -> Curvature:
    (_, weights, psi, slope), x = solution.scores(rows), _columns(rows, frame)
    return Curvature(weighted_gram(x, weights), weighted_gram(x, slope), psi.dot(psi), slope.sum())


def _columns(rows: Rows, frame: Array | None) -> Array:
    return rows.columns if frame is None else frame @ rows.columns


def _floored(rows: Rows, solution: Solution) -> Scores:
    scores, least = solution.scores(rows), LEAST_WEIGHT * bounding_weights(rows.columns)
    return scores._replace(weights=np.maximum(scores.weights, least))


@dataclass(frozen=True)
class Sandwich:
    """s^2 A^-1 B A^-1, with A = sum(psi'(u) x x') and B the covariance of the scores.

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
        frame = design.precise_root(solution.weights)
        if not frame.any(axis=1).all():
            solution = replace(solution, scores=ByRow(_floored, solution))
            frame = design.precise_root(solution.weights)
        sums = Curvature(*design.sum(curvature_sums, solution, frame))
        return cls(solution, design.n, sums, np.eye(design.p), frame)

    @property
    def back(self) -> Array:
        """From whitened coefficients to the problem's."""
        return (self.root if self.frame is None else self.frame).T

    def whitened(self, rows: Rows) -> Array:
        return self.back.T @ rows.columns

    def leverages(self, rows: Rows) -> Array:
        """h = w x' (X'WX)^-1 x."""
        h = squared_distances(_columns(rows, self.frame), self.root)
        h *= self.solution.weights(rows)
        return np.minimum(h, 1.0, out=h)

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

    def heteroscedastic(self, design: Design, kind: int) -> Array:
        """HC0 to HC4."""
        return self.around(self._whiten(design.sum(self._meat, kind)[0]))

    def _meat(self, rows: Rows, kind: int) -> tuple[Any, ...]:
        (_, weights, psi, _), x = self.solution.scores(rows), _columns(rows, self.frame)

        def block(start: int, stop: int) -> tuple[Array]:
            squares, w, h = psi[start:stop] ** 2, weights[start:stop], np.empty(stop - start)
            block_distances(x, self.root, start, h)
            self._inflate(kind, squares, np.minimum(h * w, 1.0), w)
            return (block_gram(x, squares, start),)

        return sum_blocks(block, rows.n)

    def _inflate(self, kind: int, squares: Array, h: Array, weights: Array) -> None:
        """Turn some rows' squared scores into those of HC0 to HC4, in place."""
        n, p = self.n, len(self.root)
        if kind < 2:
            squares *= n / (n - p) if kind else 1.0
            return
        # At leverage 1 a row's error reaches the fit whole, not shrunk by the mean slope.
        shrinkage = math.log(min(max(self.sums.slopes / n, LEAST_SLOPE), 1.0))
        pooled = self.sums.squares / (n - p) * np.exp(-2 * shrinkage * h) * weights**2
        if kind < 4:
            deleted = squares / np.maximum(1 - h, WHOLE) ** (kind - 1)
            squares[:] = np.where(h < 1 - WHOLE, deleted, pooled)
            return
        squares /= (1 - np.minimum(h, LEVERAGE_CAP)) ** np.minimum(MOST_POWER, h * (n / p))
        # A row that the fit must pass through says nothing of its own variance.
        squares += h * (pooled - squares)

    def huber(self, design: Design, kind: int) -> Array:
        """H1 to H3 of Huber (1981), which take the errors to be alike."""
        (n, p), sums = (design.n, design.p), self.sums
        mean, variance = sums.slopes / n, sums.squares / (n - p)
        k = 1 + p / n * (design.sum(_slope_squares, self.solution)[0] / n / mean**2 - 1)
        if kind == 1:
            size = self.solution.scale * k * np.sqrt(variance) / mean
            return size * design.plain_root().T
        if kind == 2:
            return self.around(k * variance / mean * self._whiten(sums.slope_gram))
        whitened = design.transformed(self.back.T, self.solution.beta)
        return self.around(variance / k * whitened.sum(plain_gram)[0])


def _slope_squares(rows: Rows, solution: Solution) -> tuple[float]:
    slope = solution.scores(rows).slope
    return (slope.dot(slope),)
