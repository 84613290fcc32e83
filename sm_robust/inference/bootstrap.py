"""Bootstrap replicates of the coefficients."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sm_robust.core.problem import Problem, prepare
from sm_robust.core.sandwich import Sandwich
from sm_robust.core.standardize import FRAME_ROWS
from sm_robust.inputs.options import check_alpha, check_count
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import batches
from sm_robust.kernels.random import new_stream
from sm_robust.methods.base import Fit, Method
from sm_robust.progress import progress
from sm_robust.search.sampling import regression_order
from sm_robust.solvers.least_squares import resampled_steps

# Enough for the ends of a percentile interval, and as many refits as a user will wait for.
FAST_REPLICATES, REFITS, MOST_REPLICATES = 2000, 500, 1_000_000

# Refitting gives up if under this share of so many resamples, or more, hold every level.
LEAST_COMPLETE, FIRST_TRIES = 0.2, 50


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """`params` has a row for each replicate, and is a frame if the fit is labelled."""

    params: Any

    @property
    def bse(self) -> Any:
        return self.params.std(axis=0, ddof=1)

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Percentile intervals."""
        check_alpha(alpha)
        limits = np.quantile(np.asarray(self.params), [alpha / 2, 1 - alpha / 2], axis=0).T
        return (
            pd.DataFrame(limits, self.params.columns)
            if isinstance(self.params, pd.DataFrame)
            else limits
        )


def replicate_changes(fit: Fit, replicates: int | None, rng: np.random.Generator) -> Array:
    """Each replicate's coefficients, less the fit's."""
    problem, method, solution = fit
    if not method.has_errors:
        raise ValueError(f"The bootstrap is not consistent for the {method.name} estimate.")
    fast = method.has_fast_bootstrap
    count = (FAST_REPLICATES if fast else REFITS) if replicates is None else replicates
    check_count("replicates", count, MOST_REPLICATES, least=2)
    if solution.exact_fit:
        return np.zeros((count, problem.p))
    order = np.arange(problem.n)
    if problem.n <= FRAME_ROWS:
        order = regression_order(problem)
    if fast:
        return _fast(fit, order, count, rng)
    return _pairs(problem, method, order, count, rng) - solution.beta


def _fast(fit: Fit, order: Indices, count: int, rng: np.random.Generator) -> Array:
    """Salibian-Barrera and Zamar (2002): one reweighting step with the fit's weights, corrected.

    Rejected rows stay rejected in every resample, however often they are drawn.
    """
    problem, method, solution = fit
    assert solution.scale_scores is not None
    sandwich, (resid, weights, psi, slope) = (
        Sandwich.of(problem, solution),
        solution.scores(problem),
    )
    z, (chi, chi_slope, *_) = sandwich.whitened(problem), solution.scale_scores(problem)
    # What a change in the sum of chi does to the fit, by way of the scale.
    by_scale = z @ (slope * resid / solution.scale) / chi_slope.sum()
    rows = (z.take(order, axis=1), weights[order], psi[order], chi[order])
    stream = new_stream(rng)
    steps = []
    with progress(count, "bootstrap") as bar:
        for part in batches(count, problem.n * (problem.p + 8) ** 2):
            steps.append(resampled_steps(*rows, part.stop - part.start, stream))
            bar.update(len(steps[-1]))
    both = np.vstack(steps)
    changes = (both[:, :-1] - np.outer(both[:, -1] - chi.sum(), by_scale)) @ sandwich.bread.T
    return changes * method.error_inflation(problem.n, problem.p)


def _pairs(
    problem: Problem, method: Method, order: Indices, count: int, rng: np.random.Generator
) -> Array:
    by_row = method.options_by_row()
    betas: list[Array] = []
    with progress(count, "bootstrap") as bar:
        for tries in itertools.count(1):
            rows = order[rng.integers(problem.n, size=problem.n)]
            weights = None if problem.var_weights is None else problem.var_weights[rows]
            resample = prepare(problem.endog[rows], problem.exog[rows], weights)
            if resample.p == problem.p:
                cut = {name: values[rows] for name, values in by_row.items()}
                own = dataclasses.replace(method, **cut) if cut else method
                betas.append(problem.beta(resample.params(own.solve(resample, rng).beta)))
                bar.update()
            if len(betas) == count:
                return np.array(betas)
            if tries >= FIRST_TRIES and len(betas) < LEAST_COMPLETE * tries:
                break
    raise ValueError(
        "Most resamples miss a rare level altogether. Merge the rare levels, or use a "
        "sandwich covariance."
    )
