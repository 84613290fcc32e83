"""A fit's fixed effects in the user's units, and what they add to predictions."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sm_robust.inputs.effects import levels_of
from sm_robust.kernels.arrays import Array, Indices

if TYPE_CHECKING:
    from sm_robust.regression.results import RLMResults


def effect_values(fit: "RLMResults") -> list[Array]:
    """For each factor. The first holds the constant, and each later one starts at 0."""
    if not fit.sample.effects:
        return []
    values = _absorbed(fit) if fit.sample.absorbs else _from_dummies(fit)
    for later in values[1:]:
        values[0] += later[0]
        later -= later[0]
    return values


def _absorbed(fit: "RLMResults") -> list[Array]:
    problem, levels = fit.problem, fit.solution.levels
    assert problem.absorbed is not None
    assert levels is not None
    form, absorbed = problem.standardizer, problem.absorbed
    values = [levels.effects[absorbed.part(f)] * form.spreads[-1] for f in absorbed.places]
    values[0] += form.centers[-1] - form.centers[:-1] @ fit.params
    return values


def _from_dummies(fit: "RLMResults") -> list[Array]:
    assert fit.model.design is not None
    sample, info = fit.sample, fit.model.design.infos[1]
    values: list[Array] = []
    for effect in sample.effects:
        own = info.column_names[info.term_name_slices[effect.term]] + ["Intercept"] * (not values)
        values.append(np.full(len(effect.levels), np.nan))
        values[-1][effect.codes] = sample.exog @ (fit.params * np.isin(sample.names, own))
    return values


def codes_in(fit: "RLMResults", data: Any) -> list[Indices]:
    """The levels of each absorbed factor in new data, or with None in the fit's own."""
    effects, design = fit.sample.effects, fit.model.design
    if data is None:
        return [effect.codes for effect in effects]
    assert design is not None
    return [levels_of(design, effect, design.as_rows(data)) for effect in effects]


def offsets(fit: "RLMResults", codes: list[Indices]) -> Array:
    """The sum of each row's effects. It is NaN for a new level."""
    pairs = zip(fit.effect_values, codes, strict=True)
    return np.sum([np.append(values, np.nan)[own] for values, own in pairs], axis=0)


def prediction_variances(
    fit: "RLMResults", exog: Array, codes: list[Indices]
) -> tuple[Array, Array]:
    """That of each row's fitted value, and its level's scale over the fit's.

    The effect of the largest factor is taken to have the variance of a weighted mean.
    """
    problem, _, solution = fit.fit
    absorbed, levels = problem.absorbed, solution.levels
    assert absorbed is not None
    assert levels is not None
    lines = np.empty((len(codes), len(exog)), np.intp)
    for f, own in zip(absorbed.places, codes, strict=True):
        lines[f] = absorbed.starts[f] + np.maximum(own, 0)
    columns = problem.standardizer.apply(np.zeros(len(exog)), exog, None)[0]
    within = columns - levels.centers[lines].sum(axis=0).T
    slopes = ((problem.standard_root(fit.cov_root).T @ within) ** 2).sum(axis=0)
    with np.errstate(divide="ignore"):
        variances = (
            slopes + solution.scale**2 / levels.masses[lines[0]]
        ) * problem.standardizer.spreads[-1] ** 2
    variances[np.min(codes, axis=0) < 0] = np.nan
    widths = fit.details.level_widths
    return variances, np.ones(len(exog)) if widths is None else widths[lines[0]]


def labelled(fit: "RLMResults") -> dict[str, pd.Series]:
    pairs = zip(fit.sample.effects, fit.effect_values, strict=True)
    return {
        own.name: pd.Series(values, own.levels, name=own.name, copy=True) for own, values in pairs
    }
