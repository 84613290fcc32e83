"""Fitting the groups' samples, in batches that joblib hands out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np

from sm_robust.core.problem import SPANNED, Problem
from sm_robust.inputs.sample import Sample
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.methods import Solution
from sm_robust.progress import progress
from sm_robust.regression.fitting import Finding, Options, finish
from sm_robust.solvers.least_squares import precise_least_squares

# Rows that go to a worker at a time. A fit's fixed cost counts as FIT_ROWS of them.
BATCH_ROWS, FIT_ROWS = 100_000, 1_000


class GroupFit(NamedTuple):
    """A group's estimates and residuals, in the user's units. `n_rivals` is None if unknown."""

    params: Array
    bse: Array
    scale: float
    converged: bool
    resid: Array
    weights: Array
    df_resid: int
    findings: list[Finding]
    notes: list[str]
    n_rivals: int | None
    adaptations: tuple[str, ...] = ()
    shrink: Array | None = None


@dataclass(frozen=True)
class Task:
    """What a worker needs besides the rows. A group that fails goes on as the reason, a string."""

    options: Options
    seed: int

    def fit_each(self, samples: Sequence[Sample | str]) -> list[GroupFit | str]:
        rng = np.random.default_rng(self.seed)
        first_state = rng.bit_generator.state

        def solved(problem: Problem) -> tuple[Problem, Solution, Any]:
            # Rewinding is cheaper than seeding.
            rng.bit_generator.state = first_state
            return problem, self.options.method.estimate(problem, rng), rng.bit_generator.state

        def finished(solved: tuple[Problem, Solution, Any]) -> GroupFit:
            problem, solution, rng.bit_generator.state = solved
            params, bse, scale, _, _, findings, notes, vcov = finish(
                problem, solution, self.options, rng
            )
            if problem.p < len(params) and not problem.absorbed:
                params, bse = (np.where(_determined(problem), v, np.nan) for v in (params, bse))
            resid, weights, *_ = solution.scores(problem)
            return GroupFit(
                params, bse, scale, solution.converged, problem.user_resid(resid, solution.beta),
                weights, int(vcov.df or problem.df_resid), findings, notes, len(solution.rivals),
                solution.details.kinds, solution.shrink(problem) if solution.shrink else None,
            )  # fmt: skip

        # A stage at a time, which keeps its code in the processor's cache.
        return _each(finished, _each(solved, _each(Sample.problem, samples)))


def _determined(problem: Problem) -> Mask:
    """The coefficients that mean the same with the aliased columns as without them."""
    determined, sizes = ~problem.aliased, np.abs(problem.exog).max(axis=0)
    for j in np.flatnonzero(problem.aliased):
        other = problem.for_rows(problem.exog[:, j], problem.exog, problem.var_weights, ())
        parts = other.params(precise_least_squares(other, other.y))
        determined &= np.abs(parts) * sizes <= SPANNED * (sizes[j] or np.inf)
    return determined


def _each(stage: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    outcomes = []
    for item in items:
        try:
            outcomes.append(item if isinstance(item, str) else stage(item))
        except ValueError as error:
            outcomes.append(str(error))
    return outcomes


def fit_all(
    task: Task, samples: Sequence[Sample | str], n_jobs: int | None
) -> list[GroupFit | str]:
    sizes = [0 if isinstance(sample, str) else len(sample.y) + FIT_ROWS for sample in samples]
    ends = [*np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH_ROWS)) + 1, len(samples)]
    batches = (samples[low:high] for low, high in zip([0, *ends], ends, strict=False))
    parallel = joblib.Parallel(n_jobs, return_as="generator")
    fits: list[GroupFit | str] = []
    with progress(len(samples), "groups") as bar:
        for batch in parallel(map(joblib.delayed(task.fit_each), batches)):
            fits += batch
            bar.update(len(batch))
    return fits
