"""Moves of one factor level at a time, to the best of its own local minima."""

from collections.abc import Callable

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.rank import inverse_root
from sm_robust.core.standardize import bounding_weights
from sm_robust.core.tolerances import TIED, TIED_DIGITS, TINY
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import kernel
from sm_robust.kernels.products import add_multiple, residuals
from sm_robust.norms.losses import Loss, fill_terms
from sm_robust.search.funnel import Data, Effort, Minima, Search
from sm_robust.search.starts import affordable

MOST_CELLS, MOST_TRIES, STEPS = 1_000, 30, 6  # More cells, centres and steps find more, slowly.
NEGLIGIBLE, WHOLE = 0.02, 0.99  # The shares of a cell's move that leave a row alone, or take it.
LEAST_LEVERAGE = 0.1  # Cells with less in all, as those of crossed factors, cannot move alone.
BATCH_ENTRIES = 500_000  # Bounds the memory for the moves' effects on the rows.
LEAST_RHO_GAIN, LEAST_SCALE_GAIN = 1e-6, 1e-7  # A move that gains less has found the same minimum.


class LevelMoves:
    """For each cell of rows with equal dummies, the change of fit that best shifts it alone."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.dummies = rows.columns[rows.discrete]
        keys = np.cos(np.arange(1.0, len(self.dummies) + 1)) @ self.dummies
        _, first, counts = np.unique(keys.round(TIED_DIGITS), return_index=True, return_counts=True)
        root = inverse_root(self.dummies, bounding_weights(self.dummies))
        whitened = root @ self.dummies[:, first]
        leverage = (whitened**2).sum(axis=0)
        order = np.argsort(-leverage.round(TIED_DIGITS), kind="stable")
        cells = order[(leverage * counts)[order] > LEAST_LEVERAGE][:MOST_CELLS]
        self.directions = (root.T @ whitened[:, cells] / leverage[cells]).T

    def improve(self, loss: Loss, beta: Array, scale: float) -> Array:
        """`beta` after every move that lowers the sum of rho at this scale."""
        beta, resid = beta.copy(), residuals(self.rows.columns, self.rows.y, beta)
        batch = max(1, BATCH_ENTRIES // self.rows.n)
        for low in range(0, len(self.directions), batch):
            directions = self.directions[low : low + batch]
            for direction, effect in zip(directions, directions @ self.dummies, strict=True):
                moved = np.flatnonzero(np.abs(effect) > NEGLIGIBLE)
                if shift := _best_shift(loss, resid, effect, moved, scale):
                    beta[self.rows.discrete] += shift * direction
                    add_multiple(resid, -shift, effect)
        return beta

    def centred(self, beta: Array, width: float) -> Array:
        """`beta` with each cell that can move alone in the middle of its rows within `width`."""
        beta, resid = beta.copy(), residuals(self.rows.columns, self.rows.y, beta)
        for direction in self.directions:
            effect = direction @ self.dummies
            cell = effect > 1 - TIED
            if np.abs(effect - cell).max() < TIED:
                inside = resid[cell & (np.abs(resid) <= width * (1 + TIED))]
                mid = (inside.min() + inside.max()) / 2 if len(inside) else np.median(resid[cell])
                beta[self.rows.discrete] += mid * direction
        return beta


def move_levels(
    search: Search[Data], data: Data, rows: Rows, minima: Minima,
    loss_at: Callable[[Array, float], tuple[Loss, float]],
) -> Minima:  # fmt: skip
    """Improve the best minima by moves of levels, each round followed by a descent.

    `loss_at(beta, scale)` gives a loss and a scale whose sum falls only if the objective does.
    """
    moves, improved = LevelMoves(rows), []
    for k in range(min(len(minima), affordable(rows, 10) // 10)):
        best = minima[k : k + 1]
        while best.scales[0] > 0:
            loss, scale = loss_at(best.points[0], best.scales[0])
            beta = moves.improve(loss, best.points[0], scale)
            if np.array_equal(beta, best.points[0]):
                break
            moved = search.advance(
                data, Minima(beta[None], best.scales, best.hits), Effort.CONVERGE
            )
            if moved.scales[0] >= best.scales[0] * (1 - LEAST_SCALE_GAIN):
                break
            best = moved
        if best.scales[0] < minima.scales[k]:
            improved.append(best)
    return search.distinct(minima, *improved)


@kernel
def _best_shift(loss: Loss, resid: Array, effect: Array, moved: Indices, scale: float) -> float:
    """Try each of the cell's rows as the centre, with a few reweighting steps from it."""
    table = np.empty((4, len(moved)))
    shifted, rho, weight, slope = table[0], table[1], table[2], table[3]
    best, lowest, tries = 0.0, np.inf, 0
    for k in range(-1, len(moved)):
        if k >= 0 and (effect[moved[k]] < WHOLE or tries == MOST_TRIES):
            continue
        shift = resid[moved[k]] / effect[moved[k]] if k >= 0 else 0.0
        if k >= 0 and abs(shift - best) < 0.5 * scale:
            continue
        tries += 1
        total = 0.0
        for _ in range(STEPS):
            for m in range(len(moved)):
                shifted[m] = resid[moved[m]] - shift * effect[moved[m]]
            fill_terms(loss, shifted, scale, rho, weight, slope)
            total, pull, mass = 0.0, 0.0, TINY
            for m in range(len(moved)):
                total += rho[m]
                pull += weight[m] * effect[moved[m]] * shifted[m]
                mass += weight[m] * effect[moved[m]] ** 2
            shift += pull / mass
        if total < lowest - LEAST_RHO_GAIN:
            best, lowest = shift if k >= 0 else 0.0, total
    return best
