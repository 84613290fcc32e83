"""The default fit: first to the rows near the middle of the regressors, then to more."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sm_robust.core.distributions import chi2_quantile
from sm_robust.core.problem import Problem
from sm_robust.core.rank import inverse_root
from sm_robust.covariance.hybrid import JUDGING_ROWS, ROWS_PER_VARIABLE, Hybrid
from sm_robust.covariance.leverage import regressor_scatter
from sm_robust.covariance.mcd import MCD
from sm_robust.covariance.scatter import Estimator
from sm_robust.generalized.equations import REJECTED, Equations, State
from sm_robust.generalized.laws import Binary, Law
from sm_robust.generalized.separation import involved, separated_directions
from sm_robust.generalized.starts import plain_start, robust_start
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.kernels.products import weighted_gram
from sm_robust.search.sampling import regression_order, sample_places, settled_rng

# A row is far beyond the distance that holds all but this share of normal rows. A wider limit
# would let in the edge of a bad cluster, which then vouches for the rest.
FAR_TAIL = 0.025

# Far rows are set aside if together they disagree with the others at this level.
DISAGREEMENT = 0.001

# The other rows cannot vouch for one whose linear predictor they know no better than this.
UNCHECKED = 3.0

# A fit that only judges other rows may stop within so many standard errors.
ROUGH = 0.03


class _Unpolished(MCD):
    """Swaps move the subset's edge, and hardly change which rows are far."""

    polished_rows = 0


@dataclass(frozen=True)
class Screened:
    """Fits to some of a problem's rows."""

    problem: Problem
    equations: Equations
    law: Law
    maxiter: int
    tol: float
    rng: np.random.Generator

    def fit(self, variables: Array) -> tuple[State, Mask]:
        """The solution, and the rows that have a part in it."""
        end, near = self._to_enough(self._near_rows(variables, _Unpolished(), FAR_TAIL))
        # The rows that join may let the fit check others further out.
        while not near.all():
            information = np.zeros(len(near))
            information[near] = end.lengths**2
            gram = weighted_gram(self.equations.columns, self.equations.counts * information)
            if not len(far := self._checkable(end, near, gram)):
                break
            if (joint := self._joint(end, near, far, gram)) is None:
                # Rows that fit one by one but not together mostly show a model's misfit. The MCD
                # finds up to half of skewed data far, so only the remotest rows are set aside.
                wider = near | self._near_rows(variables, Hybrid(), DISAGREEMENT)
                end, near = self._to_enough(wider)
                break
            end, near = joint
        return (end if end.converged else self._solved(near, end.beta, end.law)), near

    @cached_property
    def _order(self) -> Indices:
        return regression_order(self.problem)

    def _sample(self, rows: Mask) -> Indices:
        """Enough of these rows for a start, or for the distances of all."""
        size = max(JUDGING_ROWS, ROWS_PER_VARIABLE * self.problem.p)
        if np.count_nonzero(rows) <= size:
            return np.flatnonzero(rows)
        order = self._order[rows[self._order]]
        return sample_places(self.problem, order, [size], settled_rng())[0]

    def _near_rows(self, variables: Array, estimator: Estimator, tail: float) -> Mask:
        exog, every = self.problem.exog, np.ones(self.problem.n, bool)
        found = regressor_scatter(exog[self._sample(every)] @ variables, estimator, settled_rng())
        if found is None:
            return every
        scatter, kept = found
        limit = chi2_quantile(1 - tail, len(kept))
        return scatter.distances(exog @ variables[:, kept]) ** 2 <= limit

    def _rough(self, rows: Mask) -> State:
        sample = self._sample(rows)
        beta, law = robust_start(
            self.problem.rows_at(sample),
            self.equations.take(sample),
            self.law.take(sample),
            self.rng,
        )
        return self._solved(rows, beta, law, ROUGH)

    def _solved(self, rows: Mask, beta: Array, like: Law, rough: float = 0.0) -> State:
        own, law = self.equations, replace(self.law, dispersion=like.dispersion)
        if not rows.all():
            own, law = own.take(places := np.flatnonzero(rows)), law.take(places)
        if not law.allows(own.link.inverse(own.predictors(beta))):
            beta = plain_start(self.problem.rows_at(rows), own, law)[0]
        return own.solve(beta, law, self.maxiter, self.tol, rough)

    def _to_enough(self, rows: Mask) -> tuple[State, Mask]:
        """Far rows stay if they alone bound a coefficient, as when they are most of a level."""
        problem = self.problem
        if rows.all() or not inverse_root(problem.columns, rows.astype(float)).any(axis=1).all():
            return self._rough(rows := np.ones(problem.n, bool)), rows
        end = self._rough(rows)
        means = self.law.means(self.equations.link.inverse(self.equations.predictors(end.beta)))
        lines = separated_directions(problem, self.law, means, rows.astype(float))
        if lines[1].size and (needed := ~rows & involved(problem.columns.T, *lines)).any():
            end = self._rough(rows := rows | needed)
        return end, rows

    def _at(self, end: State, rows: Indices) -> tuple[Equations, State]:
        own, law = self.equations.take(rows), self.law.take(rows)
        return own, own.at(end.beta, replace(law, dispersion=end.law.dispersion))

    def _checkable(self, end: State, near: Mask, gram: Array) -> Indices:
        """The far rows that the fit to the others can check, unless they contradict it."""
        equations, far = self.equations, np.flatnonzero(~near)
        unit = 1.0
        if equations.has_units:
            typical = np.median(end.means / end.law.sizes)
            unit = abs(equations.link.deriv(typical)) * typical
        x = equations.columns[:, far]
        variances = ((np.linalg.pinv(gram, hermitian=True) @ x) * x).sum(axis=0)
        if not len(far := far[variances < (UNCHECKED * unit) ** 2]):
            return far
        own, state = self._at(end, far)
        # Rows that fit keep most of their weight.
        if np.average(state.terms.weights, weights=own.counts) < 0.5:
            return far[:0]
        return far if isinstance(self.law, Binary) else far[state.terms.weights > REJECTED]

    def _joint(
        self, end: State, near: Mask, far: Indices, gram: Array
    ) -> tuple[State, Mask] | None:
        """The fit with these far rows too, or None if together they disagree with the others."""
        own, state = self._at(end, far)
        score = own.columns @ (own.counts * state.lengths * state.pearson)
        part = weighted_gram(own.columns, own.counts * state.lengths**2)
        spread = part + part @ np.linalg.pinv(gram, hermitian=True) @ part
        limit = chi2_quantile(1 - DISAGREEMENT, min(len(score), len(far)))
        if not score @ np.linalg.pinv(spread, hermitian=True) @ score < limit:
            return None
        rows = near.copy()
        rows[far] = True
        joint = self._solved(rows, end.beta, end.law)
        # A zero's score is bounded however high its mean, so the move itself is tested too.
        move = joint.beta - end.beta
        return (joint, rows) if move @ gram @ move < limit else None
