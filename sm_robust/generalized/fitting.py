"""From a sample to a robust GLM's solution, as the linear model's inference reads it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sm_robust.core.design import known
from sm_robust.core.problem import Problem
from sm_robust.core.rank import matrix_root
from sm_robust.core.solution import Scores, Solution
from sm_robust.covariance.leverage import weights_from_distances
from sm_robust.generalized import far_rows
from sm_robust.generalized.equations import Equations, Mqle, State
from sm_robust.generalized.laws import Law
from sm_robust.generalized.starts import plain_start
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import moments, weighted_gram

# The share of each row's deviation by which its slope is taken numerically.
NUDGE = 1e-5


class Outcome(NamedTuple):
    """What is stored of a solution. `beta` is in standard form."""

    beta: Array
    dispersion: float
    leverage_weights: Array
    steps: int
    converged: bool


def solve(
    problem: Problem, equations: Equations, law: Law, variables: Array, maxiter: int, tol: float,
    rng: np.random.Generator,
) -> Outcome:  # fmt: skip
    method, kept = equations.method, np.ones(problem.n)
    if isinstance(method, Mqle):
        if method.leverage:
            kept = weights_from_distances(
                problem.exog[:, ~problem.aliased], method.leverage, rng, None
            )
        end = replace(equations, counts=equations.counts * kept).solve(
            *plain_start(problem, equations, law), maxiter, tol
        )
        return Outcome(end.beta, end.law.dispersion, kept, end.steps, end.converged)

    end, near = far_rows.Screened(problem, equations, law, maxiter, tol, rng).fit(variables)
    return Outcome(end.beta, end.law.dispersion, near.astype(float), end.steps, end.converged)


def as_solution(equations: Equations, state: State, outcome: Outcome) -> Solution:
    """With the rows multiplied by mu' / sqrt(V), it is a linear fit of scale 1."""
    kept, law, terms = outcome.leverage_weights, state.law, state.terms
    lengths = np.where(kept > 0, state.lengths, 0.0)
    # The slope as the data have it: a rejected row has none.
    step = NUDGE / np.maximum(np.abs(lengths), 0.0 if equations.has_units else 1.0).clip(1e-300)
    low, high = (equations.at(state.beta, law, sign * step * (kept > 0)) for sign in (-1, 1))
    fall = (low.lengths * low.terms.psi - high.lengths * high.terms.psi) / (2 * step)
    slope = np.divide(fall, lengths**2, out=np.zeros(len(kept)), where=lengths**2 > 0)
    scores = Scores(
        state.pearson,
        *(np.where(kept > 0, kept * line, 0.0) for line in (terms.weights, terms.psi, slope)),
    )
    return Solution(
        state.beta, 1.0, 0.0, known(scores), outcome.converged, outcome.steps, shrink=known(lengths)
    )


def glmrob_root(problem: Problem, state: State, kept: Array) -> Array:
    """Cantoni and Ronchetti's covariance, whose means are taken under the model."""
    x, expected, lengths = problem.columns, state.terms.squares, state.lengths * kept
    bread = np.linalg.pinv(
        weighted_gram(x, problem.counted(lengths * state.lengths * expected.slope)), hermitian=True
    )
    mean = moments(x, problem.counted(lengths * expected.mean))
    meat = weighted_gram(x, problem.counted(lengths**2 * expected.square))
    return bread @ matrix_root(meat - np.outer(mean, mean) / problem.design.n)
