"""Fitting the groups' samples, in batches that joblib hands out."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np

from sm_robust.core.problem import Problem
from sm_robust.inference.vcov import covariance_root
from sm_robust.inputs.sample import Sample, refuse_size
from sm_robust.inputs.tables import listed
from sm_robust.kernels.arrays import Array
from sm_robust.methods import Method, Solution
from sm_robust.progress import progress

# Rows that go to a worker at a time. A fit's fixed cost counts as FIT_ROWS of them.
BATCH_ROWS, FIT_ROWS = 100_000, 1_000


class Fit(NamedTuple):
    """A group's estimates in the user's units, and its residuals in its problem's."""

    params: Array
    bse: Array
    scale: float
    converged: bool
    resid: Array
    weights: Array


@dataclass(frozen=True)
class Task:
    """What a worker needs besides the rows. A group that fails goes on as the reason, a string."""

    method: Method
    cov_type: str
    cov_kwds: dict[str, Any]
    seed: int

    def fit_each(self, samples: Sequence[Sample | str]) -> list[Fit | str]:
        shared = np.random.default_rng(self.seed)
        first_state = shared.bit_generator.state

        def solved(problem: Problem) -> tuple[Problem, Solution, np.random.Generator]:
            # Rewinding is cheaper than seeding. The bootstrap goes on from where the search ends.
            shared.bit_generator.state = first_state
            rng = copy.deepcopy(shared) if self.cov_type == "bootstrap" else shared
            return problem, self.method.solve(problem, rng), rng

        # A stage at a time, which keeps its code in the processor's cache.
        return _each(self._finished, _each(solved, _each(problem_of, samples)))

    def _finished(self, solved: tuple[Problem, Solution, np.random.Generator]) -> Fit:
        problem, solution, rng = solved
        root = covariance_root(problem, self.method, solution, self.cov_type, self.cov_kwds, rng)
        return Fit(
            problem.params(solution.beta),
            problem.standard_errors(root),
            solution.scale * problem.y_unit,
            solution.converged,
            solution.resid,
            solution.weights,
        )


def _each(stage: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    outcomes = []
    for item in items:
        try:
            outcomes.append(item if isinstance(item, str) else stage(item))
        except ValueError as error:
            outcomes.append(str(error))
    return outcomes


def problem_of(sample: Sample) -> Problem:
    width = len(sample.names)
    refuse_size(sample.nobs, width, rank=width)
    problem = sample.problem()
    if problem.p < width:
        names = [sample.names[j] for j in np.flatnonzero(problem.aliased)]
        raise ValueError(undetermined(names))
    return problem


def undetermined(names: list[str]) -> str:
    return f"Its rows do not determine {listed(names)}: a level is missing, or a column is aliased."


def fit_all(task: Task, samples: Sequence[Sample | str], n_jobs: int | None) -> list[Fit | str]:
    sizes = [0 if isinstance(sample, str) else sample.nobs + FIT_ROWS for sample in samples]
    ends = [*np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH_ROWS)) + 1, len(samples)]
    batches = (samples[low:high] for low, high in zip([0, *ends], ends, strict=False))
    parallel = joblib.Parallel(n_jobs, return_as="generator")
    fits: list[Fit | str] = []
    with progress(len(samples), "groups") as bar:
        for batch in parallel(map(joblib.delayed(task.fit_each), batches)):
            fits += batch
            bar.update(len(batch))
    return fits
