"""Moves of one factor level at a time, to the best of its own local minima."""

from collections.abc import Callable

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.problem import Problem
from sm_robust.core.rank import inverse_root
from sm_robust.core.standardize import LARGEST, bounding_weights
from sm_robust.core.tolerances import TIED, TIED_DIGITS, TINY
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import FIRST, batches, kernel, leaf
from sm_robust.kernels.products import fill_product, residuals
from sm_robust.norms.losses import AnyLoss, Loss, fill_terms, terms
from sm_robust.search.funnel import Data, Effort, Minima, Search
from sm_robust.search.starts import affordable
from sm_robust.solvers.least_squares import precise_least_squares

MOST_CELLS, MOST_TRIES, STEPS = 1_000, 30, 6  # More cells, centres and steps find more, slowly.
NEGLIGIBLE = 0.02  # A row that takes a smaller share of a cell's move is left alone.
LEAST_LEVERAGE = 0.1  # Cells with less in all, as those of crossed factors, cannot move alone.
LEAST_RHO_GAIN, LEAST_SCALE_GAIN = 1e-6, 1e-7  # A move that gains less has found the same minimum.
SAME_CENTRE = 0.5  # In scales. From so near, reweighting leads to the same minimum.
SLACK = 1.5  # A centre is tried unless it costs its own cell as much as so many outliers.


class LevelMoves:
    """For each cell of rows with equal dummies, the change of fit that best shifts it alone.

    Crossed factors have no such change, so there each dummy's coefficient moves too.
    """

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.dummies = rows.columns[rows.discrete]
        keys = (np.cos(np.arange(1.0, len(self.dummies) + 1)) @ self.dummies).round(TIED_DIGITS)
        # By cell, and within a cell by response.
        distinct = np.sort(keys)
        firsts = np.flatnonzero(np.append(True, distinct[1:] != distinct[:-1]))
        by_response, self.bounds = rows.y.argsort(), np.append(firsts, rows.n)
        # NumPy sorts short integers by counting.
        codes = distinct[firsts].searchsorted(keys).astype(np.min_scalar_type(len(firsts)))
        self.order = by_response[codes[by_response].argsort(kind="stable")]
        table, sizes = self.dummies.take(self.order[firsts], axis=1), self.bounds[1:] - firsts
        root = inverse_root(table, weights := sizes * bounding_weights(table))
        self.whitened = root @ table
        leverage = (self.whitened**2).sum(axis=0)
        order = np.argsort(-leverage.round(TIED_DIGITS), kind="stable")
        self.cells = order[(leverage * sizes)[order] > LEAST_LEVERAGE][:MOST_CELLS]
        self.aims = np.ascontiguousarray((self.whitened[:, self.cells] / leverage[self.cells]).T)
        if len(sizes) > len(table):
            levels = table[(table == 0).any(axis=1)]
            # A level's largest cell proposes its centres.
            cells = ((levels != 0) * sizes).argmax(axis=1)
            aims = levels * weights @ self.whitened.T / levels[range(len(levels)), cells, None]
            self.cells, self.aims = np.append(cells, self.cells), np.vstack([aims, self.aims])
        self.directions = self.aims @ root

    def improve(self, loss: Loss, beta: Array, scale: float) -> Array:
        """`beta` after every move that lowers the sum of rho at this scale."""
        beta, resid = beta.copy(), self.rows.residuals(beta)[self.order]
        shifts = np.zeros(len(self.cells))
        for part in batches(len(shifts), MOST_TRIES * self.dummies.size):
            _shift_cells(
                loss, scale, resid, self.bounds, self.whitened,
                self.cells[part], self.aims[part], shifts[part],
            )  # fmt: skip
        beta[self.rows.discrete] += shifts @ self.directions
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


def through_middle_rows(problem: Problem, beta: Array, loss: AnyLoss, scale: float) -> Array:
    """`beta`, with each level that it fits by one row alone moved to the level's median row.

    Any of its rows gives the same scale, so the search may have ended on a gross one.
    """
    resid = problem.residuals(beta)
    for factor in problem.factors:
        sizes = np.bincount(factor.codes, problem.counts)
        followed = np.bincount(factor.codes, problem.counted(terms(loss, resid, scale)[1] > 0))
        for level in np.flatnonzero((followed == 1) & (sizes > 2)):
            inside = factor.codes == level
            own = np.sort(resid[inside] / problem.ones[inside])
            shift = min(own[(len(own) - 1) // 2], own[len(own) // 2], key=abs)
            if abs(shift) > scale and problem.spans(effect := problem.ones * inside):
                beta = beta + shift * precise_least_squares(problem, effect)
                resid = problem.residuals(beta)
    return beta


@kernel
def _shift_cells(
    loss: Loss, scale: float, resid: Array, bounds: Indices, whitened: Array,
    cells: Indices, aims: Array, shifts: Array,
) -> None:  # fmt: skip
    """Try some of each cell's rows as its centre. The best goes into `shifts` and `resid`."""
    table, effects = np.empty((6, len(resid))), np.empty(len(bounds) - 1)
    moved, effect = table[4], table[5]
    moved[0], effect[0] = LARGEST, 0.0
    slack = SLACK * _rho_at(loss, scale, moved[:1], effect, 0.0, table)
    for k in range(len(cells)):
        own = resid[bounds[cells[k]] : bounds[cells[k] + 1]]
        tries, count, best, lowest = min(len(own), MOST_TRIES), 0, 0.0, 0.0
        limit = _rho_at(loss, scale, own, effect[:0], 0.0, table) + slack
        for t in range(tries):
            shift = own[(2 * t + 1) * len(own) // (2 * tries)]
            if not min(abs(shift), abs(shift - best)) >= SAME_CENTRE * scale:
                continue
            if _rho_at(loss, scale, own, effect[:0], shift, table) > limit:
                continue
            if count == 0:
                fill_product(effects, 1.0, whitened, aims[k], FIRST)
                count = _gather(resid, bounds, effects, moved, effect)
                lowest = _rho_at(loss, scale, moved[:count], effect, 0.0, table)
            last = np.inf
            for step in range(STEPS):
                total = _rho_at(loss, scale, moved[:count], effect, shift, table)
                if total < lowest - LEAST_RHO_GAIN:
                    best, lowest = shift, total
                # Each step gains less than the last.
                if total - (STEPS - 1 - step) * (last - total) > lowest - LEAST_RHO_GAIN:
                    break
                pull, mass, last = 0.0, TINY, total
                for i in range(count):
                    pull += table[2, i] * effect[i] * table[0, i]
                    mass += table[2, i] * effect[i] * effect[i]
                shift += pull / mass
        shifts[k] = best
        for cell in range(len(effects) if best else 0):
            for i in range(bounds[cell], bounds[cell + 1]):
                resid[i] -= best * effects[cell]


@leaf
def _gather(resid: Array, bounds: Indices, effects: Array, moved: Array, effect: Array) -> int:
    """Copy out the residuals that a move reaches, each with its share."""
    count = 0
    for cell in range(len(effects)):
        if abs(effects[cell]) > NEGLIGIBLE:
            for i in range(bounds[cell], bounds[cell + 1]):
                moved[count], effect[count] = resid[i], effects[cell]
                count += 1
    return count


@leaf
def _rho_at(
    loss: Loss, scale: float, resid: Array, effect: Array, shift: float, table: Array
) -> float:
    """The sum of rho after a shift, of which all take the whole if `effect` is empty.

    The table's lines get the shifted residuals, their rho and their weights.
    """
    shifted, rho, total = table[0, : len(resid)], table[1], 0.0
    for i in range(len(resid)):
        shifted[i] = resid[i] - (shift * effect[i] if len(effect) else shift)
    fill_terms(loss, shifted, scale, rho, table[2], table[3])
    for i in range(len(resid)):
        total += rho[i]
    return total
