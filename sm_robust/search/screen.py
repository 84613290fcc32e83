"""One rough reweighting step from hundreds of starts at once, under the bisquare.

The residuals of all starts are one matrix product. So are their Gram matrices: the
weights times the table of the columns' pairwise products.
"""

import math

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.tolerances import TINY
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.cholesky import factorize, solve_in_place
from sm_robust.kernels.compiled import kernel, leaf
from sm_robust.norms.losses import BISQUARE, Loss, bisquare_sums, bisquare_terms
from sm_robust.search.budgets import SCREEN_PRODUCTS

TILE_ENTRIES, LEAST_TILE = 24_000, 16  # Residuals that fit the cache; starts that fill a product.
WEIGHT_TOL, RANKING_TOL = 0.5, 0.15  # A scale's last Newton step: weights need less than ranks.
MOST_STEPS = 200  # Only a guard against an endless loop.


def can_screen(rows: Rows, loss: Loss) -> bool:
    return loss.family == BISQUARE and rows.n * rows.p * (rows.p + 1) <= 2 * SCREEN_PRODUCTS


def screen(rows: Rows, loss: Loss, breakdown: float, betas: Array) -> Array:
    """Move each row of `betas` in place, and return their M-scales to about 0.3%."""
    total = breakdown * (rows.n - rows.p)
    return _screen(rows.columns, rows.y, loss.a, total, rows.resolution, betas)


@kernel
def _screen(
    columns: Array, y: Array, c: float, total: float, resolution: float, betas: Array
) -> Array:
    p, n = columns.shape
    tile = min(len(betas), max(TILE_ENTRIES // n, LEAST_TILE))
    pairs = p * (p + 1) // 2
    table = np.empty((n, p))
    products = np.empty((n, pairs))
    factor = np.empty((p, p))
    resid, weights = np.empty((tile, n)), np.empty((tile, n))
    grams, steps = np.empty((tile, pairs)), np.empty((tile, p))
    reaches, changes = np.empty(len(betas)), np.empty(tile)
    _tabulate(columns, table, products)
    for low in range(0, len(betas), tile):
        some, reach = betas[low : low + tile], reaches[low : low + tile]
        r, w = resid[: len(some)], weights[: len(some)]
        for stepped in range(2):
            np.dot(some, columns, r)
            _solve_scales(y, r, total, c * resolution, stepped, reach, changes)
            if not stepped:
                _weigh(r, reach, w)
                np.dot(w, products, grams[: len(some)])
                np.dot(r, table, steps[: len(some)])
                _move(grams, steps, factor, some)
    for k in range(len(reaches)):
        reaches[k] /= c
    return reaches


@leaf
def _tabulate(columns: Array, table: Array, products: Array) -> None:
    for i in range(len(table)):
        pair = 0
        for j in range(len(columns)):
            table[i, j] = columns[j, i]
            for m in range(j + 1):
                products[i, pair] = table[i, j] * table[i, m]
                pair += 1


@leaf
def _solve_scales(
    y: Array, resid: Array, total: float, least: float, stepped: int, reaches: Array, changes: Array
) -> None:
    """Turn fitted values into residuals, and find the reach c s at which rho sums to `total`.

    That sum is concave in 1 / reach^2, so Newton's method needs no bracket. The starts
    take turns, which lets the processor overlap them.
    """
    for k in range(len(resid)):
        size = 0.0
        for i in range(len(y)):
            resid[k, i] = y[i] - resid[k, i]
            size += abs(resid[k, i])
        reaches[k] = reaches[k] if stepped else 1.8 * size / len(y)
        changes[k] = math.inf
    tol = RANKING_TOL if stepped else WEIGHT_TOL
    for _ in range(MOST_STEPS):
        moving = 0
        for k in range(len(resid)):
            if changes[k] > tol and reaches[k] > least:
                rho, moment = bisquare_sums(resid[k], reaches[k])
                changes[k] = abs(rho - total) / (3 * moment + TINY)
                growth = math.sqrt(1 + changes[k])
                reaches[k] *= 1 / growth if rho < total else min(growth, 10.0)
                moving += 1
        if not moving:
            break
    for k in range(len(resid)):
        reaches[k] *= reaches[k] > least


@leaf
def _weigh(resid: Array, reaches: Array, weights: Array) -> None:
    """Fill `weights`, and multiply `resid` by them. An exact fit gets none, and so stays."""
    for k in range(len(resid)):
        reach = reaches[k]
        for i in range(resid.shape[1]):
            weights[k, i] = bisquare_terms(resid[k, i] / reach)[1]
            resid[k, i] *= weights[k, i]


@leaf
def _move(grams: Array, steps: Array, factor: Array, betas: Array) -> None:
    for k in range(len(betas)):
        pair = 0
        for j in range(len(factor)):
            for m in range(j + 1):
                factor[j, m] = grams[k, pair]
                pair += 1
        factorize(factor, len(factor))
        solve_in_place(factor, steps[k])
        for j in range(len(factor)):
            betas[k, j] += steps[k, j]
