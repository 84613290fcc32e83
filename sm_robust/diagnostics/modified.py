"""Velilla's partially modified residuals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sm_robust.core.problem import prepare
from sm_robust.core.rank import leverages
from sm_robust.core.standardize import centers_and_spreads
from sm_robust.inference.model_terms import columns_of, term_columns
from sm_robust.inputs.tables import listed
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import residuals
from sm_robust.scale.rules import paper_mad
from sm_robust.solvers.least_squares import precise_least_squares

# A term is added while a column of it is more correlated than this with the residuals.
TREND = 0.25


def projected(model: Any, values: Array, columns: list[int]) -> Array:
    """The least-squares residuals of `values` on these columns, and on the model's constant."""
    parts = [np.ones((len(values), model.k_constant)), model.problem.exog[:, columns]]
    design = np.hstack(parts)
    if not design.any():
        return values
    problem = prepare(values, design, model.problem.var_weights)
    return (
        residuals(problem.columns, problem.y, precise_least_squares(problem)) * problem.resid_units
    )


def trends(model: Any, resid: Array) -> Array:
    """The size of each column's correlation with the residuals."""
    table = np.column_stack([model.problem.exog, resid])
    table -= table.mean(axis=0)
    table /= np.abs(table).max(axis=0) + 1e-300
    table /= np.linalg.norm(table, axis=0) + 1e-300
    return np.abs(table[:, -1] @ table[:, :-1])


def chosen_terms(model: Any, resid: Array) -> list[Any]:
    """Add the term with the strongest trend, until none is left."""
    left = term_columns(model)
    chosen: list[Any] = []
    while left:
        strengths = trends(model, projected(model, resid, columns_of(model, chosen)))
        term = max(left, key=lambda term: strengths[left[term]].max())
        if strengths[left.pop(term)].max() <= TREND:
            break
        chosen.append(term)
    return chosen


def standardized(model: Any, values: Array, scale: float) -> Array:
    """Residuals over scale sqrt(1 - h). A row of leverage 1 has none, and gets 0."""
    problem = model.problem
    room = 1 - leverages(problem.columns, np.ones(problem.n))
    weighted = values * np.sqrt(1.0 if problem.var_weights is None else problem.var_weights)
    return np.where(room > 1e-10, weighted / np.sqrt(np.maximum(room, 1e-10)), 0.0) / scale


def modified_resid(fit: Any, terms: Sequence[Any], standardize: bool) -> Array:
    model = fit.model
    values = projected(model, model.sample.repeat(fit.resid), columns_of(model, terms))
    if not standardize:
        return values
    scale = paper_mad(fit.solution.resid) * model.problem.y_unit
    if not scale > 1e-9 * fit.scale or fit.exact_fit:
        raise ValueError("Most residuals are equal, so their MAD is 0 and cannot standardise them.")
    return standardized(model, values, scale)


def residual_array(
    fit: Any, terms: Sequence[Any]
) -> tuple[dict[str, tuple[Array, Array]], dict[Any, Array]]:
    """Three kinds of standardised residual with their fitted values, and the regressors to show."""
    model = fit.model
    resid = fit.model.sample.repeat(fit.resid)
    unit = fit.scale or 1.0
    classical = projected(model, resid, list(range(len(fit.params))))
    studentized = standardized(model, classical, unit)
    studentized /= np.hypot.reduce(studentized) / np.sqrt(len(resid)) or 1.0
    title = f"Modified\n({listed(terms, 2) or 'constant'})"
    changed = modified_resid(fit, terms, not fit.exact_fit)
    kinds = {
        "Least squares": (
            model.sample.collapse(studentized),
            model.endog - model.sample.collapse(classical),
        ),
        fit.method.name: (fit.sresid if fit.scale else fit.resid, fit.fittedvalues),
        title: (model.sample.collapse(changed), fit.fittedvalues),
    }
    strengths = trends(model, resid) + ~centers_and_spreads(model.exog)[2]
    shown = sorted(j for j in np.argsort(-strengths, kind="stable")[:4] if np.ptp(model.exog[:, j]))
    return kinds, {model.exog_names[j]: model.exog[:, j] for j in shown}
