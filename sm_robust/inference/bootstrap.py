"""Bootstrap replicates of the coefficients."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sm_robust.core.preparation import prepare
from sm_robust.core.problem import Problem
from sm_robust.core.sandwich import Sandwich
from sm_robust.inputs.options import check_alpha, check_count
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import batches
from sm_robust.kernels.products import weighted_gram
from sm_robust.kernels.random import new_stream
from sm_robust.methods.base import Fit
from sm_robust.progress import progress
from sm_robust.search.sampling import regression_order, settled_rng
from sm_robust.solvers.least_squares import resampled_steps

# Enough for the ends of a percentile interval, and as many refits as a user will wait for.
FAST_REPLICATES, REFITS, MOST_REPLICATES = 2000, 500, 1_000_000

# Refitting gives up if under this share of so many resamples, or more, hold every level.
LEAST_COMPLETE, FIRST_TRIES = 0.2, 50


class RareLevelError(ValueError):
    """Too few resamples determine every coefficient."""


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """`params` has a row for each replicate, and is a frame if the fit is labelled."""

    params: Any

    @property
    def bse(self) -> Any:
        return self.params.std(axis=0, ddof=1)

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Percentile intervals.

        Parameters
        ----------
        alpha
            One less the intervals' confidence level.

        Returns
        -------
        ndarray or DataFrame
        """
        check_alpha(alpha)
        limits = np.quantile(np.asarray(self.params), [alpha / 2, 1 - alpha / 2], axis=0).T
        return (
            pd.DataFrame(limits, self.params.columns)
            if isinstance(self.params, pd.DataFrame)
            else limits
        )


def replicate_changes(
    fit: Fit, replicates: int | None, units: list[Indices], rng: np.random.Generator
) -> Array:
    """Each replicate's coefficients, less the fit's. Rows with the same `units` stay together."""
    if (rows := fit.copies) is not None:
        fit, units = (
            fit.repeated(),
            [codes[rows] if len(codes) < len(rows) else codes for codes in units],
        )
    problem, method, solution = fit
    if not method.has_errors:
        raise ValueError(f"The bootstrap is not consistent for the {method.name} estimate.")
    fast = not method.has_rugged_levels if problem.absorbed else method.has_fast_bootstrap
    count = (FAST_REPLICATES if fast else REFITS) if replicates is None else replicates
    check_count("replicates", count, MOST_REPLICATES, least=2)
    if solution.exact_fit:
        return np.zeros((count, problem.p))
    changes = (_fast if fast else refitted)(fit, count, units, rng)
    return changes if problem.absorbed else changes + unseen_errors(fit, count, rng)


def _ordered(fit: Fit, units: list[Indices]) -> tuple[Indices, Indices]:
    """The rows in an order of their own, and a line of their clusters for each way."""
    problem = fit.problem
    if problem.absorbed:
        order = np.argsort(-np.abs(fit.solution.resid(problem)))
    else:
        order = regression_order(problem)
    return order, np.array([pd.factorize(codes[order])[0] for codes in units] or [range(problem.n)])


def unseen_errors(fit: Fit, count: int, rng: np.random.Generator) -> Array:
    """Normal errors for the rows that every resample passes through, as a level's only row."""
    problem, sandwich = fit.problem, Sandwich.of(fit.problem.design, fit.solution)
    own, squares = sandwich.corrected(problem, 4, 0, problem.n)
    lent = (squares - own * own) * problem.counted(problem.counted(sandwich.leverages(problem)))
    root = sandwich.around(weighted_gram(sandwich.whitened(problem), lent))
    # A triangular root does not depend on the signs of any eigenvectors.
    triangle = np.linalg.qr(root.T, mode="r")
    return rng.standard_normal((count, problem.p)) @ (
        np.sign(np.diag(triangle))[:, None] * triangle
    )


def _fast(fit: Fit, count: int, units: list[Indices], rng: np.random.Generator) -> Array:
    """Salibian-Barrera and Zamar (2002): one reweighting step with the fit's weights, corrected.

    Rejected rows stay rejected in every resample, however often they are drawn.
    """
    problem, method, solution = fit
    sandwich, (order, codes) = Sandwich.of(problem.design, solution), _ordered(fit, units)
    (_, weights, psi, _), terms = solution.scores(problem), sandwich.scale_terms(problem)
    weights, psi, terms = map(problem.counted, (weights, psi, terms))
    parts = sandwich.whitened(problem), weights, psi, terms
    z, weights, psi, own = (part.take(order, axis=-1) for part in parts)
    stream, steps = new_stream(rng), []
    with progress(count, "bootstrap") as bar:
        for part in batches(count, problem.n * (problem.p + 8) ** 2):
            steps.append(
                resampled_steps(z, weights, psi, own, codes, part.stop - part.start, stream)
            )
            bar.update(len(steps[-1]))
    step, sums = np.split(np.vstack(steps), [problem.p], axis=1)
    changes = (step - (sums - terms.sum(axis=1)) @ sandwich.by_scale.T) @ sandwich.bread.T
    return changes * method.error_inflation(problem.n, problem.p)


def _resampled(problem: Problem, order: Indices, draws: Indices) -> tuple[Indices, Problem | None]:
    rows, absorbed = order.repeat(draws), problem.absorbed
    counts = None if problem.counts is None else problem.counts[rows]
    if absorbed:
        # Repeated rows would pass for a larger level, and sampled ones do not.
        rows = order[draws > 0]
        counts, absorbed = (
            draws[draws > 0] * problem.counted(np.ones(problem.n))[rows],
            absorbed.take(rows),
        )
    if len(rows) <= problem.p:
        return rows, None
    weights = None if problem.var_weights is None else problem.var_weights[rows]
    counts = None if counts is None else counts / counts.mean()
    given = problem.endog[rows], problem.exog[rows], weights
    return rows, prepare(*given, counts=counts, sampled=counts is not None, absorbed=absorbed)


def refitted(
    fit: Fit, count: int, units: list[Indices], rng: np.random.Generator, size: int | None = None
) -> Array:
    """Refits to resamples of the rows. With fewer rows in each, their changes are scaled down."""
    problem, method, solution = fit
    (order, codes), by_row = _ordered(fit, units), method.options_by_row()
    share, betas = (size or problem.n) / problem.n, []
    with progress(count, "bootstrap") as bar:
        for tries in itertools.count(1):
            draws = np.ones(problem.n, np.intp)
            for line in codes:
                picks = rng.integers(line.max() + 1, size=round(share * (line.max() + 1)))
                draws *= np.bincount(picks, minlength=line.max() + 1)[line]
            rows, resample = _resampled(problem, order, draws)
            if resample is not None and resample.p == problem.p:
                cut = {name: values[rows] for name, values in by_row.items()}
                own = dataclasses.replace(method, **cut) if cut else method
                own = own.for_other_rows(problem.n, resample.n)
                # Rounding can change how much a search draws, which must not change the next rows.
                refit = own.estimate(resample, settled_rng())
                betas.append(problem.beta(resample.params(refit.beta)))
                bar.update()
            if len(betas) == count:
                return (np.array(betas) - solution.beta) * np.sqrt(share)
            if tries >= FIRST_TRIES and len(betas) < LEAST_COMPLETE * tries:
                break
    raise RareLevelError(
        "Most resamples miss a rare level altogether. Merge the rare levels, or use a "
        "sandwich covariance."
    )
