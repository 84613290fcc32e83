"""One rough reweighting step from hundreds of starts at once.

Under the bisquare their Gram matrices are one matrix product: the weights times the
table of the columns' pairwise products.
"""

import math

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.tolerances import TINY
from sm_robust.kernels.arrays import Array, empty_columns
from sm_robust.kernels.cholesky import factorize, solve_in_place
from sm_robust.kernels.compiled import FIRST, leaf
from sm_robust.kernels.products import SPARE, fill_dots, fill_residuals
from sm_robust.norms.losses import BISQUARE, Loss, bisquare_sums, bisquare_terms
from sm_robust.scale.rules import s_scale_rule
from sm_robust.search.budgets import SCREEN_PRODUCTS
from sm_robust.solvers.descent import Schedule, descend_each

TILE_ENTRIES, LEAST_TILE = 24_000, 16  # Residuals that fit the cache; starts that fill a product.
WEIGHT_TOL, RANKING_TOL = 0.5, 0.15  # A scale's last Newton step: weights need less than ranks.
MOST_STEPS = 200  # Only a guard against an endless loop.
ONE_STEP = Schedule(1, 0.3, 0.0)  # The same, for one start at a time.


def screen(rows: Rows, loss: Loss, breakdown: float, betas: Array, guess: float = 1.0) -> Array:
    """Move each row of `betas` in place, and return their M-scales to about 0.3%."""
    n, p, reaches = rows.n, rows.p, np.empty(len(betas))
    tile, pairs = min(max(TILE_ENTRIES // n, LEAST_TILE), len(betas)), p * (p + 1) // 2
    if loss.family != BISQUARE or n * pairs > SCREEN_PRODUCTS:
        return descend_each(
            rows, loss, s_scale_rule(loss, breakdown, n - p), betas, ONE_STEP, guess
        )
    room = empty_columns(2 * tile + pairs, n), np.empty((2, tile + SPARE, pairs + SPARE))
    given = rows.columns, rows.y, loss.a, breakdown * (n - p), rows.resolution
    _screen(*given, betas, reaches, *room, np.empty((p, p)), np.empty(tile))
    return reaches / loss.a


@leaf
def _screen(
    columns: Array, y: Array, c: float, total: float, resolution: float,
    betas: Array, reaches: Array, room: Array, sums: Array, factor: Array, changes: Array,
) -> None:  # fmt: skip
    p, tile = len(columns), sums.shape[1] - SPARE
    products, grams, steps = room[2 * tile :], sums[0], sums[1]
    for j in range(p):
        for m in range(j + 1):
            line = products[j * (j + 1) // 2 + m]
            for i in range(len(y)):
                line[i] = columns[j, i] * columns[m, i]
    for low in range(0, len(betas), tile):
        some, reach = betas[low : low + tile], reaches[low : low + tile]
        resid, weights = room[: len(some)], room[tile : tile + len(some)]
        for stepped in range(2):
            for k in range(len(some)):
                fill_residuals(columns, y, some[k], FIRST, len(y), resid[k])
            _solve_scales(resid, total, c * resolution, stepped, reach, changes)
            if not stepped:
                _weigh(resid, reach, weights)
                fill_dots(weights, products, grams)
                fill_dots(resid, columns, steps)
                _move(grams, steps, factor, some)


@leaf
def _solve_scales(
    resid: Array, total: float, least: float, stepped: int, reaches: Array, changes: Array
) -> None:
    """Find the reach c s at which rho sums to `total`.

    That sum is concave in 1 / reach^2, so Newton's method needs no bracket. The starts
    take turns, which lets the processor overlap them.
    """
    for k in range(len(resid)):
        size = 0.0
        for i in range(resid.shape[1]):
            size += abs(resid[k, i])
        reaches[k] = reaches[k] if stepped else 1.8 * size / resid.shape[1]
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
        solve_in_place(factor, steps[k, : len(factor)])
        for j in range(len(factor)):
            betas[k, j] += steps[k, j]
