"""From a sample to a robust GLM's solution, as the linear model's inference reads it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sm_robust.core.design import known
from sm_robust.core.distributions import chi2_quantile
from sm_robust.core.problem import Problem
from sm_robust.core.rank import matrix_root
from sm_robust.core.solution import Scores, Solution
from sm_robust.core.standardize import bounding_weights
from sm_robust.covariance.leverage import regressor_scatter, weights_from_distances
from sm_robust.generalized.equations import REJECTED, Equations, Mqle, State
from sm_robust.generalized.laws import Binary, Counts, Gamma, Law, Trials
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.products import moments, weighted_gram
from sm_robust.methods import MM

# A row is far beyond the distance that holds all but this share of normal rows. A wider limit
# would let in the edge of a bad cluster, which then vouches for the rest.
FAR_TAIL = 0.025

# Far rows are set aside if together they disagree with the others at this level.
DISAGREEMENT = 0.001

# The other rows cannot vouch for one whose linear predictor they know no better than this.
UNCHECKED = 3.0

# A direction is separated if its rows keep under this share of the usual information.
SEPARATED = 1e-7

# A coefficient takes part in such a direction from this share of its length.
INVOLVED = 1e-3

# The share of each row's deviation by which its slope is taken numerically.
NUDGE = 1e-5


class Outcome(NamedTuple):
    """The coefficients in standard form, the law with its dispersion, and the leverage weights."""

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
            *_plain_start(problem, equations, law), maxiter, tol
        )
        return Outcome(end.beta, end.law.dispersion, kept, end.steps, end.converged)

    def fitted(rows: Mask) -> State:
        own = equations.take(rows)
        start = _robust_start(problem.rows_at(rows), own, law.take(rows), rng)
        return own.solve(*start, maxiter, tol)

    def fitted_to_enough(rows: Mask) -> tuple[State, Mask]:
        """Far rows stay if they alone bound a coefficient, as when they are most of a level."""
        if rows.all() or not problem.design.precise_root(known(rows)).any(axis=1).all():
            return fitted(rows := np.ones(problem.n, bool)), rows
        end = fitted(rows)
        lines = _separated_directions(problem, equations.at(end.beta, law), rows.astype(float))
        if lines[1].size and (needed := ~rows & _involved(problem.columns.T, *lines)).any():
            end = fitted(rows := rows | needed)
        return end, rows

    table = problem.exog @ variables
    end, near = fitted_to_enough(_near_rows(table, "mcd", FAR_TAIL))
    # The rows that join may let the fit check others further out.
    while not near.all():
        own = replace(law, dispersion=end.law.dispersion)
        if (joined := _with_far_rows(equations, end, own, near, maxiter, tol)) is None:
            # Rows that fit one by one but not together mostly show a model's misfit. The MCD
            # finds up to half of skewed data far, so only the remotest rows are set aside.
            end, near = fitted_to_enough(near | _near_rows(table, "hybrid", DISAGREEMENT))
        if joined is None or joined[0] is end:
            break
        end, near = joined
    return Outcome(end.beta, end.law.dispersion, near.astype(float), end.steps, end.converged)


def _near_rows(table: Array, estimator: str, tail: float) -> Mask:
    if (found := regressor_scatter(table, estimator, np.random.default_rng(0))) is None:
        return np.ones(len(table), bool)
    return found[0].distances(table[:, found[1]]) ** 2 <= chi2_quantile(1 - tail, len(found[1]))


def _with_far_rows(
    equations: Equations, end: State, law: Law, near: Mask, maxiter: int, tol: float
) -> tuple[State, Mask] | None:
    """With the far rows that the fit to the others can check. None if together they disagree."""
    x, counts, state = equations.columns, equations.counts, equations.at(end.beta, law)
    information = counts * state.lengths**2
    gram = weighted_gram(x, np.where(near, information, 0.0))
    covariance, typical = np.linalg.pinv(gram, hermitian=True), np.median(state.means / law.sizes)
    unit = abs(equations.link.deriv(typical)) * typical if equations.has_units else 1.0
    far = np.flatnonzero(~near)
    far = far[((covariance @ x[:, far]) * x[:, far]).sum(axis=0) < (UNCHECKED * unit) ** 2]
    # Rows that fit keep most of their weight.
    if not len(far) or np.average(state.terms.weights[far], weights=counts[far]) < 0.5:
        return end, near
    if not isinstance(law, Binary):
        far = far[state.terms.weights[far] > REJECTED]
    r = (law.totals - state.means)[far] / np.sqrt(law.variances(state.means)[far])
    score = x[:, far] @ (counts[far] * state.lengths[far] * r)
    own = (x[:, far] * information[far]) @ x[:, far].T
    statistic = score @ np.linalg.pinv(own + own @ covariance @ own, hermitian=True) @ score
    limit = chi2_quantile(1 - DISAGREEMENT, min(len(x), len(far)))
    if not statistic < limit:
        return None
    rows = near.copy()
    rows[far] = True
    joint = equations.take(rows).solve(end.beta, law.take(rows), maxiter, tol)
    # A zero's score is bounded however high its mean, so the move itself is tested too.
    move = joint.beta - end.beta
    return (joint, rows) if move @ gram @ move < limit else None


def _regression(problem: Problem, values: Array) -> Array:
    return problem.design.solve(known(bounding_weights(problem.columns)), known(values)).beta


def _shrunk_shares(law: Law) -> Array:
    return (
        law.totals / law.sizes
        if isinstance(law, Gamma)
        else (law.totals + 0.5) / (law.sizes + isinstance(law, Trials))
    )


def _plain_start(problem: Problem, equations: Equations, law: Law) -> tuple[Array, Law]:
    """Least squares on the scale of the link, or else a constant mean, which any link allows."""
    shares, link = _shrunk_shares(law), equations.link
    for values in (shares, np.full(problem.n, np.median(shares))):
        beta = _regression(problem, link(values) - equations.offset)
        if law.allows(link.inverse(equations.predictors(beta))):
            return beta, law
    raise ValueError("No start keeps every mean in the family's range. Use the log link.")


def _robust_start(
    problem: Problem, equations: Equations, law: Law, rng: np.random.Generator
) -> tuple[Array, Law]:
    """MM on the scale of the link, whose residuals give the first dispersion."""
    if isinstance(law, Binary):
        return _plain_start(problem, equations, law)
    shares, link = _shrunk_shares(law), equations.link
    linear = problem.prepared_for(
        link(shares) - equations.offset, problem.exog[:, ~problem.aliased]
    )
    params = np.zeros(len(problem.names))
    params[~problem.aliased] = linear.params(MM().estimate(linear, rng).beta)
    beta = problem.beta(params)
    if not law.allows(link.inverse(equations.predictors(beta))):
        beta = _plain_start(problem, equations, law)[0]
    means = law.means(link.inverse(equations.predictors(beta)))
    law = replace(law, dispersion=0.0 if isinstance(law, Counts) else 1.0)
    ratio = np.quantile(law.deviances(means), 0.75) / chi2_quantile(0.75, 1)
    return beta, law.with_excess(np.log(max(ratio, SEPARATED)), float(np.median(means)))


def as_solution(equations: Equations, state: State, outcome: Outcome) -> Solution:
    """With the rows multiplied by mu' / sqrt(V), it is a linear fit of scale 1."""
    kept, law, terms = outcome.leverage_weights, state.law, state.terms
    lengths = np.where(kept > 0, state.lengths, 0.0)
    # The slope as the data have it: a rejected row has none.
    step = NUDGE / np.maximum(np.abs(lengths), 0.0 if equations.has_units else 1.0).clip(1e-300)
    low, high = (equations.at(state.beta, law, sign * step * (kept > 0)) for sign in (-1, 1))
    fall = (low.lengths * low.terms.psi - high.lengths * high.terms.psi) / (2 * step)
    slope = np.divide(fall, lengths**2, out=np.zeros(len(kept)), where=lengths**2 > 0)
    resid = (law.totals - state.means) / np.sqrt(law.variances(state.means))
    scores = Scores(
        resid, *(np.where(kept > 0, kept * line, 0.0) for line in (terms.weights, terms.psi, slope))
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


def _separated_directions(problem: Problem, state: State, kept: Array) -> tuple[Array, Array]:
    """A basis of standard form, and those of its lines along which means run to an edge."""
    shares, lines = state.means / state.law.sizes, np.eye(len(state.beta))
    room = np.minimum(shares, 1 - shares) if isinstance(state.law, Trials) else state.means
    if isinstance(state.law, Gamma) or room.min() > SEPARATED:
        return lines, lines[:, :0]
    weights = kept * bounding_weights(problem.columns)
    root = problem.design.precise_root(known(weights))
    gram = weighted_gram(problem.columns, problem.counted(weights * np.minimum(room, 1.0)))
    sizes, axes = np.linalg.eigh(root @ gram @ root.T)
    return root.T @ axes, root.T @ axes[:, sizes < SEPARATED]


def _involved(values: Array, every: Array, separated: Array) -> Any:
    """Which of the linear combinations in the rows of `values` the separation reaches."""
    own, whole = (np.hypot.reduce(values @ k, axis=1, initial=0.0) for k in (separated, every))
    return own > INVOLVED * whole


def separated_columns(problem: Problem, state: State, kept: Array) -> Any:
    return _involved(problem.basis, *_separated_directions(problem, state, kept))
