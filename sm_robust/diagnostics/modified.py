"""Velilla's partially modified residuals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sm_robust.core.preparation import prepare
from sm_robust.core.solution import ratio
from sm_robust.inputs.options import listed
from sm_robust.inputs.terms import Terms
from sm_robust.kernels.arrays import Array
from sm_robust.methods.base import Fit
from sm_robust.scale.rules import paper_mad
from sm_robust.solvers.least_squares import precise_least_squares

# A term is added while a column of it is more correlated than this with the residuals.
TREND = 0.25


# A leverage within this of 1 is 1, and a MAD below this share of the scale is 0.
WHOLE = 1e-9

# Velilla's array shows at most this many regressors.
MOST_SHOWN = 4


@dataclass(frozen=True)
class Modifier:
    """A fit's residuals in the user's units, with the rows repeated as its problem has them."""

    fit: Fit
    resid: Array
    terms: Terms
    has_constant: bool

    def projected(self, columns: list[int]) -> Array:
        """Their least-squares residuals on these columns, and on the model's constant."""
        whole = self.fit.problem
        design = np.hstack([np.ones((whole.n, int(self.has_constant))), whole.exog[:, columns]])
        if not design.any():
            return self.resid
        problem = prepare(self.resid, design, whole.var_weights)
        return problem.residuals(precise_least_squares(problem, problem.y)) * problem.resid_units

    def trends(self, resid: Array) -> Array:
        """The size of each column's correlation with some residuals."""
        table = np.column_stack([self.fit.problem.exog, resid])
        table -= table.mean(axis=0)
        table = ratio(table, np.abs(table).max(axis=0))
        table = ratio(table, np.linalg.norm(table, axis=0))
        return np.abs(table[:, -1] @ table[:, :-1])

    def chosen_terms(self) -> list[Any]:
        """Add the term with the strongest trend, until none is left."""
        left = dict(self.terms.columns)
        chosen: list[Any] = []
        while left:
            strengths = self.trends(self.projected(self.terms.columns_of(chosen)))
            term = max(left, key=lambda term: strengths[left[term]].max())
            if strengths[left.pop(term)].max() <= TREND:
                break
            chosen.append(term)
        return chosen

    def studentized(self, values: Array, scale: float) -> Array:
        """Residuals over scale sqrt(1 - h). A row of leverage 1 has none, and gets 0."""
        problem = self.fit.problem
        room = 1 - problem.leverages(problem.plain_root())(problem)
        weighted = values * np.sqrt(1.0 if problem.var_weights is None else problem.var_weights)
        return np.where(room > WHOLE, weighted / np.sqrt(np.maximum(room, WHOLE)), 0.0) / scale

    def modified(self, terms: Sequence[Any], standardize: bool) -> Array:
        (problem, _, solution), values = self.fit, self.projected(self.terms.columns_of(terms))
        if not standardize:
            return values
        scale = paper_mad(solution.resid(problem))
        if not scale > WHOLE * solution.scale or solution.exact_fit:
            raise ValueError(
                "Most residuals are equal, so their MAD is 0 and cannot standardise them."
            )
        return self.studentized(values, scale * problem.y_unit)

    def kinds(self, terms: Sequence[Any]) -> dict[str, tuple[Array, Array]]:
        """Three kinds of standardised residual, each with its fitted values."""
        problem, method, solution = self.fit
        classical = self.projected(list(range(len(problem.names))))
        studentized = self.studentized(classical, solution.scale * problem.y_unit or 1.0)
        studentized /= np.hypot.reduce(studentized) / np.sqrt(problem.n) or 1.0
        fitted, exact = problem.exog @ problem.params(solution.beta), solution.exact_fit
        title = f"Modified\n({listed(terms, 2)})"
        kinds = {
            "Least squares": (studentized, problem.endog - classical),
            method.name: (self.resid if exact else solution.sresid(problem), fitted),
        }
        # With no term they are the robust residuals again, and with all those of least squares.
        if 0 < len(self.terms.columns_of(terms)) < sum(map(len, self.terms.columns.values())):
            kinds[title] = self.modified(terms, not exact), fitted
        return kinds

    def regressors(self) -> dict[Any, Array]:
        """Those with the strongest trends, continuous ones first."""
        problem = self.fit.problem
        strengths = self.trends(self.resid) + ~problem.standardizer.discrete
        shown = np.sort(np.argsort(-strengths, kind="stable")[:MOST_SHOWN])
        return {problem.names[j]: problem.exog[:, j] for j in shown if np.ptp(problem.exog[:, j])}
