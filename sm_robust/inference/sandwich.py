"""Covariances of the coefficients, from the rows' scores.

Each is returned as a square root C of C C', in the problem's units.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dsyevd

from sm_robust.core.rank import cholesky_root, inverse_root, matrix_root, precise_root
from sm_robust.core.standardize import bounding_weights
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import block_distances, block_gram, squared_distances, weighted_gram
from sm_robust.kernels.threads import sum_blocks
from sm_robust.methods import Solution

# HC4 inflates a score no further beyond this leverage, where it would grow without bound.
LEVERAGE_CAP = 0.9


def inverse_curvature(curvature: Array) -> Array:
    """A^-1, for A in coordinates where X'WX is I."""
    curvatures, axes, _ = dsyevd(curvature)
    # Where the objective is flat, as between a level's outliers, X'WX stands in.
    if not curvatures[0] > 1e-7 * curvatures[-1]:
        curvatures = np.where(curvatures > 1e-7 * curvatures[-1], curvatures, 1.0)
    return (axes / curvatures).dot(axes.T)


class ScoreSizes(NamedTuple):
    """The sizes of a fit, with its sums of psi^2 and of psi'."""

    n: int
    p: int
    squares: float
    slopes: float

    def meat(self, kind: int, columns: Array, root: Array, psi: Array, weights: Array) -> Array:
        """The sum of x x' psi^2 over some rows, as HC0 to HC4 inflate it. `root` whitens X'WX."""

        def block(start: int, stop: int) -> tuple[Array]:
            squares, w, h = psi[start:stop] ** 2, weights[start:stop], np.empty(stop - start)
            block_distances(columns, root, start, h)
            self._inflate(kind, squares, np.minimum(h * w, 1.0), w)
            return (block_gram(columns, squares, start),)

        return sum_blocks(block, len(psi))[0]

    def _inflate(self, kind: int, squares: Array, h: Array, weights: Array) -> None:
        """Turn some rows' squared scores into those of HC0 to HC4, in place."""
        n, p = self.n, self.p
        if kind < 2:
            squares *= n / (n - p) if kind else 1.0
            return
        # At leverage 1 a row's error reaches the fit whole, not shrunk by the mean slope.
        shrinkage = math.log(min(max(self.slopes / n, 0.2), 1.0))
        pooled = self.squares / (n - p) * np.exp(-2 * shrinkage * h) * weights**2
        if kind < 4:
            squares[:] = np.where(
                h < 1 - 1e-8, squares / np.maximum(1 - h, 1e-8) ** (kind - 1), pooled
            )
            return
        squares /= (1 - np.minimum(h, LEVERAGE_CAP)) ** np.minimum(4, h * (n / p))
        # A row that the fit must pass through says nothing of its own variance.
        squares += h * (pooled - squares)


@dataclass(frozen=True)
class Sandwich:
    """s^2 A^-1 B A^-1, with A = sum(psi'(u) x x') and B the covariance of the scores.

    Sums are taken over `columns`, and `root` whitens them under the robustness
    weights. `back` maps whitened coefficients to the problem's.
    """

    columns: Array
    root: Array
    back: Array
    solution: Solution

    @classmethod
    def of(cls, columns: Array, solution: Solution) -> "Sandwich":
        root = cholesky_root(columns, solution.weights)
        if root is not None:
            return cls(columns, root, root.T, solution)
        root = precise_root(columns, solution.weights)
        if not root.any(axis=1).all():
            # Only rejected rows bear on some coefficient, whose error would come out as 0.
            weights = np.maximum(solution.weights, 1e-9 * bounding_weights(columns))
            solution, root = replace(solution, weights=weights), precise_root(columns, weights)
        return cls(root @ columns, np.eye(len(root)), root.T, solution)

    def gram(self, weights: Array) -> Array:
        return self.root.dot(weighted_gram(self.columns, weights)).dot(self.root.T)

    @cached_property
    def whitened(self) -> Array:
        return self.root @ self.columns

    @cached_property
    def leverages(self) -> Array:
        """h = w x' (X'WX)^-1 x."""
        h = squared_distances(self.columns, self.root)
        h *= self.solution.weights
        return np.minimum(h, 1.0, out=h)

    @cached_property
    def bread(self) -> Array:
        """s A^-1, from whitened scores to the problem's coefficients."""
        return self.solution.scale * self.back.dot(
            inverse_curvature(self.gram(self.solution.slope))
        )

    def around(self, meat: Array) -> Array:
        return self.bread.dot(matrix_root(meat))

    def heteroscedastic(self, kind: int) -> Array:
        """HC0 to HC4."""
        psi, slope, (p, n) = self.solution.psi, self.solution.slope, self.columns.shape
        sizes = ScoreSizes(n, p, float(psi.dot(psi)), float(slope.sum()))
        meat = sizes.meat(kind, self.columns, self.root, psi, self.solution.weights)
        return self.around(self.root.dot(meat).dot(self.root.T))

    def huber(self, kind: int) -> Array:
        """H1 to H3 of Huber (1981), which take the errors to be alike."""
        psi, slope, (p, n) = self.solution.psi, self.solution.slope, self.columns.shape
        mean, variance = slope.mean(), psi @ psi / (n - p)
        k = 1 + p / n * slope.var() / mean**2
        if kind == 1:
            root = inverse_root(self.columns, np.ones(n))
            size = self.solution.scale * k * np.sqrt(variance) / mean
            return size * self.back @ np.linalg.solve(self.root.T, root.T)
        if kind == 2:
            return self.around(k * variance / mean * self.gram(slope))
        return self.around(variance / k * self.gram(np.ones(n)))
