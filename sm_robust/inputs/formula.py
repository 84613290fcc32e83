"""Formulas: from a frame to a sample."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import patsy

from sm_robust.inputs.columns import fitting_column
from sm_robust.inputs.design import Evaluated, FormulaDesign
from sm_robust.inputs.effects import Absorbing, find_effects
from sm_robust.inputs.options import listed
from sm_robust.inputs.sample import (
    MOST_COLUMNS,
    Sample,
    checked_weights,
    refuse_memory,
    refuse_missing,
    refuse_size,
    weightless_rows,
)
from sm_robust.inputs.syntax import described, expressions_in, names_in, usage
from sm_robust.inputs.tables import all_finite, as_pandas, refuse_infinite
from sm_robust.inputs.values import Coded
from sm_robust.kernels.arrays import Array, Mask

# A term with more columns than this is named as the cause of a design that is too large.
MANY_LEVELS = 10


def callers_environment(eval_env: int | patsy.EvalEnvironment | None) -> patsy.EvalEnvironment:
    """The names that a formula sees: by default, those of the public function's caller."""
    if isinstance(eval_env, patsy.EvalEnvironment):
        return eval_env
    # statsmodels counts the caller's frame as 1, and no frame as -1.
    return (
        patsy.EvalEnvironment([{}])
        if eval_env == -1
        else patsy.EvalEnvironment.capture(1 + max(eval_env or 1, 1))
    )


def as_frame(data: Any) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The data's columns, and whatever else a mapping holds."""
    data = as_pandas(data)
    if isinstance(data, pd.DataFrame):
        return data, {}
    if hasattr(data, "npartitions"):
        raise TypeError("Only smr.rlm takes a Dask frame. Call its compute() first.")
    if not isinstance(data, Mapping):
        return pd.DataFrame(data), {}
    columns = {name: value for name, value in data.items() if np.ndim(value) == 1}
    return pd.DataFrame(columns), {name: data[name] for name in data.keys() - columns.keys()}


def formula_names(
    formula: str, columns: Sequence[Any], environment: patsy.EvalEnvironment
) -> tuple[list[str], dict[str, Any]]:
    """The columns that a formula reads, and the values of its other names."""
    if not described(formula).lhs_termlist:
        raise ValueError(f"The formula {formula!r} needs a response, as in 'y ~ x'.")
    names, known = names_in(formula), environment.namespace
    used = [name for name in columns if name in names]
    for column in (column for column in columns if isinstance(column, str) and column in formula):
        if column.startswith(tuple(f"{name}." for name in names.difference(used))):
            raise ValueError(f'The column {column!r} must be quoted, as in Q("{column}").')
    if len(set(used)) < len(used):
        raise ValueError(f"The data have more than one column named {max(used, key=used.count)!r}.")
    others = names.difference(used).union(*(usage(code).called for code in expressions_in(formula)))
    return used, {name: known[name] for name in sorted(others) if name in known}


def formula_inputs(
    formula: str, data: Any, environment: patsy.EvalEnvironment, given_weights: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, Any], dict[str, Array]]:
    """All that a fit reads: the formula's columns, its other names, and the weights."""
    data, extras = as_frame(data)
    labels = data.columns.tolist()
    used, namespace = formula_names(
        formula, labels, patsy.EvalEnvironment([extras, environment.namespace])
    )
    for name, label in given_weights.items():
        if isinstance(label, str) and label not in data:
            raise ValueError(f"{name} names {label!r}, which is no column of the data.")
    named = {name: data[w] if isinstance(w, str) else w for name, w in given_weights.items()}
    frame = data.take([*map(labels.index, used)], axis=1)
    return frame, namespace, checked_weights(named, data.index, len(data))


def from_formula(
    formula: str, data: Any, environment: patsy.EvalEnvironment, missing: str,
    given_weights: dict[str, Any], subset: Any = None, absorbing: Absorbing = "none",
) -> tuple[Sample, FormulaDesign, pd.Index]:  # fmt: skip
    """The sample that a formula makes of the data, its design, and the data's index."""
    data, namespace, weights = formula_inputs(formula, data, environment, given_weights)
    positions, frame = np.arange(len(data)), data
    if subset is not None:
        positions = pd.Series(positions, data.index).loc[subset].to_numpy()
        frame = frame.iloc[positions]
    _refuse_no_rows(np.ones(len(frame), bool), {})
    uses = [usage(code) for code in expressions_in(formula)]
    frame = frame.copy()
    for place, (_, column) in enumerate([*frame.items()]):
        if (own := fitting_column(column, uses)) is not column:
            frame.isetitem(place, own)
    design = FormulaDesign(formula, frame, namespace)

    absent = weightless_rows(weights, len(data))[positions]
    gaps = {name: np.isnan(column[positions]) for name, column in weights.items()}
    rows = Evaluated.of(design.own_values(), np.logical_or.reduce([absent, *gaps.values()]))
    gaps |= rows.gaps
    refuse_missing(missing, [name for name, gap in gaps.items() if (gap & ~absent).any()])
    _refuse_no_rows(kept := ~rows.dropped, gaps)
    for expression, value in rows.values.items():
        if isinstance(value, Coded):
            rows.values[expression] = value.without_empty_levels()
    effects, absorbs = find_effects(design, rows.values, absorbing)
    design.absorbed.extend(effect.term for effect in effects if absorbs)
    design.settle(rows.values)
    for code, levels in design.levels.items():
        _refuse_levels(usage(code).coded or code, len(levels))
    _refuse_shape(*design.infos, int(kept.sum()))

    y, exog = map(rows.matrix, design.infos)
    y_name, names = design.infos[0].column_names[0], design.infos[1].column_names
    exog, names = (exog[:, 1:], names[1:]) if absorbs else (exog, names)
    if not (all_finite(y) and all_finite(exog)):
        refuse_infinite(np.hstack([y, exog]), [y_name, *names], np.ones(len(y), dtype=bool))
    positions = positions[kept]
    sample = Sample(
        y[:, 0], exog, y_name, names, frame.index if kept.all() else frame.index[kept],
        {name: column[positions] for name, column in weights.items()}, len(data),
        None if subset is None and len(y) == len(data) else positions,
        int((~absent).sum()) - len(y), int(absent.sum()), rows.factors(design.infos[1]),
        effects, absorbs,
    )  # fmt: skip
    return sample, design, data.index


def _refuse_no_rows(kept: Mask, gaps: dict[str, Mask]) -> None:
    if not kept.any():
        causes = [repr(name) for name, gap in gaps.items() if gap.any()]
        why = f" Values are missing in {listed(causes)}." if causes else ""
        raise ValueError(f"No rows are left to fit.{why}")


def _refuse_levels(name: str, count: int) -> None:
    if count > MOST_COLUMNS:
        raise ValueError(
            f"The factor {name!r} has {count:,} levels, and a design may have at most "
            f"{MOST_COLUMNS:,} columns. Absorb it with method='mm', or merge its levels."
        )


def _refuse_shape(response: patsy.DesignInfo, regressors: patsy.DesignInfo, n: int) -> None:
    if len(response.column_names) != 1:
        raise ValueError(
            f"The response must be one numeric column, but is {listed(response.column_names)}."
        )
    p = len(regressors.column_names)
    if p == 0:
        raise ValueError("The formula has no regressors. For a location, write 'y ~ 1'.")
    term, part = max(regressors.term_name_slices.items(), key=lambda t: t[1].stop - t[1].start)
    widest = part.stop - part.start
    advice = f"{term} gives {widest:,} of the columns. Drop that term or merge its levels."
    if p >= n and widest > MANY_LEVELS:
        raise ValueError(f"Too few rows: the formula gives {p:,} columns for {n:,} rows. {advice}")
    refuse_size(max(n, 1), p)
    refuse_memory(n, p, advice if widest > MANY_LEVELS else "Use a Dask frame.")
