"""Least median of squares."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from statsmodels.robust.norms import RobustNorm, TrimmedMean

from sm_robust.core.design import Rows, known
from sm_robust.core.problem import Problem
from sm_robust.core.rank import inverse_root
from sm_robust.core.solution import Details, Scores, Solution
from sm_robust.core.standardize import bounding_weights
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import interruptible
from sm_robust.kernels.products import residuals
from sm_robust.kernels.random import new_stream
from sm_robust.methods.base import Method, exact_solution
from sm_robust.search.funnel import lowest
from sm_robust.search.levels import LevelMoves
from sm_robust.search.lts import SquaresSearch
from sm_robust.search.sampling import in_settled_order, settled_rng
from sm_robust.search.starts import affordable, random_starts
from sm_robust.search.subset_size import checked_subset_size, trimmed_breakdown
from sm_robust.solvers.minimax import every_strip, half_widths, narrow, wander
from sm_robust.solvers.windows import shortest_window

# The most sets of p + 1 rows that are enumerated.
MOST_SUBSETS = 300_000

# Multiplications to spend on narrowing strips, and more where few rows make it pay.
STRIP_WORK, FEW_ROWS_WORK, FEW_ROWS = 1e6, 3e7, 90

# Multiplications to spend on random moves from each of the best strips.
WANDER_WORK = 1e8

CUT = 2.5


@dataclass(frozen=True)
class LMS(Method):
    """Least median of squares (Rousseeuw 1984).

    It minimises the h-th smallest squared residual, which is the result's `objective`.
    That is exact up to 300,000 sets of p + 1 rows, and searched beyond. The estimate
    converges as the cube root of n and has no standard errors. In R: `MASS::lqs`.

    Parameters
    ----------
    h
        The number of rows, or a fraction from 0.5 to 1.0. By default (n + p + 1) // 2.

    Examples
    --------
    >>> import sm_robust as smr
    >>> fit = smr.rlm("score ~ age", smr.datasets.load("gesell"), method="lms").fit()
    >>> fit.params.round(3).tolist()
    [118.923, -1.462]
    """

    h: float | None = None

    name = "LMS"
    objective_power = 2
    scale_name = "half-width"
    default_cov_type = "none"
    own_cov_types = ("none",)
    general_cov_types = ()
    has_errors = has_influence = False

    @property
    def fitted_norm(self) -> RobustNorm:
        return TrimmedMean(CUT)

    def breakdown_point(self, n: int, p: int) -> float:
        return trimmed_breakdown(self.h, n, p)

    def efficiency_at(self, n: int, p: int) -> float:
        return 0.0

    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        n, p = problem.n, problem.p
        h, _ = checked_subset_size(self.h, n, p)
        exact = math.comb(n, p + 1) <= MOST_SUBSETS
        beta = np.zeros(1)
        if p > (problem.shift is not None):
            beta = _narrowest(in_settled_order(problem), h, exact, settled_rng())
        beta = _centred(problem, h, beta)
        resid = residuals(problem.columns, problem.y, beta)
        width = float(np.partition(np.abs(resid), h - 1)[h - 1])
        if width <= 10 * problem.resolution:
            return exact_solution(problem, beta)
        # Rousseeuw and Leroy's (1987) factor for small samples.
        scale = width / ndtri((n + 1 + h) / (2 * n + 2)) * (1 + 5 / (n - p))
        weights = (np.abs(resid) <= CUT * scale).astype(float)
        scores = Scores(resid, weights, weights * resid / scale, weights)
        return Solution(beta, scale, width**2, known(scores))

    def notes(self, details: Details) -> list[str]:
        return [
            "LMS has no normal limit, so it has no standard errors, tests or intervals. "
            "For those, use method='mm', or 'mallows', which starts from LMS."
        ]


def _narrowest(rows: Rows, h: int, exact: bool, rng: np.random.Generator) -> Array:
    n, p = rows.n, rows.p
    minima = SquaresSearch(h, n, rows.resolution).run(rows, rng, polish=False)
    if minima.scales[0] == 0:
        return minima.points[0]
    betas = np.vstack([minima.points, _elemental(rows, h, rng)])
    widths = half_widths(rows.columns, rows.y, h, betas)
    trials = int(min(WANDER_WORK / (n * p), 2 * n, 2000))
    if n > FEW_ROWS and trials > 10 * p:
        root = inverse_root(rows.columns, bounding_weights(rows.columns))
        betas = betas[lowest(widths, 4)]
        widths = np.array(
            [wander(rows.columns, rows.y, h, beta, root, trials, new_stream(rng)) for beta in betas]
        )
    # A minimax fit takes about 3 p exchanges, and a swap takes two fits.
    work = FEW_ROWS_WORK if n <= FEW_ROWS and not exact else STRIP_WORK * max(1, n / 100)
    fits = work / (3 * n * p * p)
    count = int(np.clip(fits / (4 * p), 1, 100))
    betas = betas[lowest(widths, count)]
    narrowed = interruptible(narrow, 10 * max(work / count, 3 * n * p * p))
    widths = np.array(
        [narrowed(rows.columns, rows.y, h, beta, int(fits / count / 2)) for beta in betas]
    )
    best = lowest(widths, 1)[0]
    if exact:
        every_strip(rows.columns, rows.y, h, betas[best], widths[best])
    return betas[best]


def _elemental(rows: Rows, h: int, rng: np.random.Generator) -> Array:
    """The narrowest of many exact fits, as a sample ranks them. LTS may prefer other rows."""
    sample = rows if rows.n <= 1000 else rows.take(rng.choice(rows.n, 1000, replace=False))
    count = 3000 if rows.n <= FEW_ROWS else min(3 * rows.n, 2000, affordable(sample, 10))
    betas = random_starts(sample, count, rng)
    widths = half_widths(sample.columns, sample.y, h * sample.n // rows.n, betas)
    return betas[lowest(widths, 100 if rows.n <= 1000 else 20)]


def _centred(problem: Problem, h: int, beta: Array) -> Array:
    """The exact intercept for these slopes, and each level in the middle of the room it has."""
    resid = residuals(problem.columns, problem.y, beta)
    width = np.partition(np.abs(resid), h - 1)[h - 1]
    if problem.shift is not None:
        ordered = np.sort(resid)
        window = ordered[shortest_window(ordered, h) :][:h]
        if window[-1] - window[0] < 2 * width * (1 - 1e-9):
            beta = beta + (window[0] + window[-1]) / 2 * problem.shift
            width = (window[-1] - window[0]) / 2
    return LevelMoves(problem).centred(beta, width) if problem.has_dummies else beta
