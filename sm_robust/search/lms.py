"""The search for the narrowest strip that holds h rows, which is least median of squares."""

import math

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.problem import Problem
from sm_robust.core.rank import inverse_root
from sm_robust.core.standardize import bounding_weights
from sm_robust.core.tolerances import TIED
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import interruptible
from sm_robust.kernels.products import residuals
from sm_robust.kernels.random import new_stream
from sm_robust.search import budgets
from sm_robust.search.funnel import lowest
from sm_robust.search.levels import LevelMoves
from sm_robust.search.lts import SquaresSearch
from sm_robust.search.sampling import in_settled_order, settled_rng, whatever_the_order
from sm_robust.search.starts import affordable, random_starts
from sm_robust.solvers.edges import Blur, blurred_descent
from sm_robust.solvers.minimax import every_strip, half_widths, narrow, random_search
from sm_robust.solvers.windows import shortest_window

COARSE, FINE = Blur(0.6, 0.03, 30), Blur(0.2, 0.01, 120)  # For all starts, and then for the best.
KEPT = 4  # The starts that each local search ends with.


def narrowest_strip(problem: Problem, h: int) -> Array:
    """The coefficients of its middle. They depend on the data alone, not on a seed."""
    return whatever_the_order(lambda own: _strip(own, h), problem)


def _strip(problem: Problem, h: int) -> Array:
    if problem.p > (problem.shift is not None):
        return _centred(problem, h, _narrowest(in_settled_order(problem), h, settled_rng()))
    return _centred(problem, h, np.zeros(1))


def _narrowest(rows: Rows, h: int, rng: np.random.Generator) -> Array:
    n, p, x, y = rows.n, rows.p, rows.columns, rows.y
    small, exact = n <= budgets.STRIP_ROWS, math.comb(n, p + 1) <= budgets.MOST_SUBSETS
    minima = SquaresSearch(h, n, rows.resolution).run(rows, rng, polish=False)
    if minima.scales[0] == 0:
        return minima.points[0]
    betas = np.vstack([minima.points, _elemental(rows, h, rng)])
    betas = betas if small else _moved(rows, h, betas, len(minima), rng)
    widths = half_widths(x, y, h, betas)
    # A minimax fit takes about 3 p exchanges, and a swap takes two fits.
    work = budgets.SWAP_WORK * np.clip(n, *budgets.SWAP_ROWS)
    work = budgets.SMALL_SWAP_WORK if small and not exact else work
    fits = work / (3 * n * p * p)
    count = int(np.clip(fits / (4 * p), 1, 100))
    betas = betas[lowest(widths, count)]
    each = math.inf if n > budgets.EDGE_FITS_FROM else 10 * max(work / count, 3 * n * p * p)
    narrowed = interruptible(narrow, each)
    widths = np.array([narrowed(x, y, h, beta, int(fits / count / 2)) for beta in betas])
    best = lowest(widths, 1)[0]
    if exact:
        every_strip(x, y, h, betas[best], widths[best])
    return betas[best]


def _moved(rows: Rows, h: int, betas: Array, trimmed: int, rng: np.random.Generator) -> Array:
    """Starts after two local searches. The first so many are those of LTS, and the rest exact fits.

    Random moves keep to the narrow basins that ties make, which a blurred edge passes over.
    """
    n, p, x, y = rows.n, rows.p, rows.columns, rows.y
    root = inverse_root(x, bounding_weights(x))
    widths = half_widths(x, y, h, betas)
    moved = betas[lowest(widths, KEPT)]
    trials = int(min(budgets.MOVE_WORK / (n * p), 2 * n, budgets.MOST_MOVES))
    for beta in moved if trials > 10 * p else ():
        random_search(x, y, h, beta, root, trials, new_stream(rng))
    count = trimmed + max(budgets.FINALISTS, budgets.BLURRED_ROWS // n)
    passes = budgets.BLUR_WORK / (n * p)
    blurred = betas[lowest(widths[:count], max(int(passes / COARSE.steps), 1))]
    widths = blurred_descent(x, y, h, blurred, root, COARSE)
    blurred = blurred[lowest(widths, int(np.clip(passes / FINE.steps, 1, KEPT)))]
    blurred_descent(x, y, h, blurred, root, FINE)
    return np.vstack([moved, blurred])


def _elemental(rows: Rows, h: int, rng: np.random.Generator) -> Array:
    """The narrowest of many exact fits, as a sample ranks them. LTS may prefer other rows."""
    most, small = budgets.RANKING_ROWS, rows.n <= budgets.STRIP_ROWS
    sample = rows if rows.n <= most else rows.take(rng.choice(rows.n, most, replace=False))
    count = min(3 * rows.n, budgets.MOST_STRIP_STARTS, affordable(sample, 10))
    betas = random_starts(sample, budgets.SMALL_STRIP_STARTS if small else count, rng)
    widths = half_widths(sample.columns, sample.y, h * sample.n // rows.n, betas)
    return betas[lowest(widths, 100 if sample is rows else 20)]


def _centred(problem: Problem, h: int, beta: Array) -> Array:
    """The exact intercept for these slopes, and each level in the middle of the room it has."""
    resid = residuals(problem.columns, problem.y, beta)
    width = np.partition(np.abs(resid), h - 1)[h - 1]
    if problem.shift is not None:
        ordered = np.sort(resid)
        window = ordered[shortest_window(ordered, h) :][:h]
        if window[-1] - window[0] < 2 * width * (1 - TIED):
            beta = beta + (window[0] + window[-1]) / 2 * problem.shift
            width = (window[-1] - window[0]) / 2
    return LevelMoves(problem).centred(beta, width) if problem.has_dummies else beta
