"""Formulas: from a frame to a sample, and from new rows to their design matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy

from sm_robust.inputs.options import listed
from sm_robust.inputs.roles import (
    Role,
    described,
    fitting_column,
    needs_value,
    plain_column,
    roles_in,
)
from sm_robust.inputs.sample import (
    MOST_COLUMNS,
    Sample,
    checked_weights,
    refuse_memory,
    refuse_missing,
    refuse_size,
    weightless_rows,
)
from sm_robust.inputs.tables import all_finite, column_floats, from_polars, refuse_infinite
from sm_robust.inputs.terms import coded_factors
from sm_robust.kernels.arrays import Array, Indices, Mask

# A term with more columns than this is named as the cause of a design that is too large.
MANY_LEVELS = 10


class MissingRows(patsy.NAAction):
    """Drops rows with missing values. It keeps variables' `gaps`, and factors' `codes`."""

    def __init__(self, n: int) -> None:
        super().__init__()
        self.gaps: dict[str, Mask] = {}
        self.codes: dict[patsy.Origin, Indices] = {}
        self.dropped: Mask = np.zeros(n, dtype=bool)

    def note(self, gaps: dict[str, Mask]) -> None:
        self.gaps |= gaps
        for gap in gaps.values():
            self.dropped |= gap

    def without(self, tables: list[Any]) -> list[Any]:
        return [table[~self.dropped] for table in tables] if self.dropped.any() else tables

    def handle_NA(self, values: list[Any], is_NAs: list[Mask], origins: list[Any]) -> list[Any]:
        self.note({o.relevant_code(): gap for o, gap in zip(origins, is_NAs, strict=True) if o})
        values = self.without(values)
        self.codes = {o: codes for o, codes in zip(origins, values, strict=True) if codes.ndim == 1}
        return values


@dataclass(frozen=True)
class FormulaDesign:
    """A formula with all that is needed to evaluate it: its columns and its other names."""

    formula: str
    frame: pd.DataFrame
    namespace: dict[str, Any]
    # What stateful terms have learned, by term, where that was from more rows than `frame`.
    transforms: dict[str, Any] = field(default_factory=dict)

    @property
    def roles(self) -> dict[str, set[Role]]:
        return roles_in(self.formula)

    @cached_property
    def infos(self) -> tuple[patsy.DesignInfo, patsy.DesignInfo]:
        """patsy's descriptions of the response and of the regressors."""
        environment = patsy.EvalEnvironment([self.namespace])
        infos = patsy.incr_dbuilders(
            described(self.formula), lambda: iter([self.frame]), environment
        )
        for factor, state in (item for info in infos for item in info.factor_infos.items()):
            for name, learned in self.transforms.get(factor.name(), {}).items():
                vars(state.state["transforms"][name]).update(learned)
        return infos

    def terms_for(self, names: list[str]) -> patsy.DesignInfo | None:
        """patsy's description of the named columns, or None if the formula no longer gives them."""
        try:
            info = self.infos[1]
        except patsy.PatsyError:
            return None
        if info.column_names == names:
            return info
        if not set(names) <= set(info.column_names):
            return None
        return info.subset(
            [term for term in info.term_names if term in names or term not in info.column_names]
        )

    def _usable_regressors(self) -> patsy.DesignInfo:
        try:
            return self.infos[1]
        except patsy.PatsyError as error:
            raise ValueError(
                f"The formula {self.formula!r} uses a function that could not be saved or "
                "imported. Add it to fit.model.design.namespace, or pass a design matrix with "
                "transform=False."
            ) from error

    def matrices(
        self, frame: pd.DataFrame, *infos: patsy.DesignInfo
    ) -> tuple[list[Array], MissingRows]:
        """The matrices that `infos` describe, less the rows with missing values."""
        lost = MissingRows(len(frame))
        if all(_only_copies(info, frame) for info in infos):
            return lost.without([_copied(info, frame, lost) for info in infos]), lost
        compared = [name for name in frame if Role.COMPARED in self.roles.get(name, ())]
        lost.note({name: frame[name].isna().to_numpy() for name in compared})
        matrices = patsy.build_design_matrices(infos, frame, NA_action=lost)
        return [np.asarray(matrix) for matrix in matrices], lost

    def new_rows(self, data: Any, names: list[str]) -> pd.DataFrame:
        """The design matrix of new data. A row with a missing value is NaN."""
        data = from_polars(data)
        if isinstance(data, pd.Series):
            data = data.to_frame() if data.name in self.frame else data.to_frame().T
        if isinstance(data, Mapping):
            scalars = all(np.ndim(value) == 0 for value in data.values())
            data = pd.DataFrame(dict(data), index=[0] if scalars else None)
        if not isinstance(data, pd.DataFrame):
            raise TypeError(
                "A model made from a formula needs new rows as a data frame. "
                "Pass transform=False to give a design matrix."
            )
        frame, info = self.like_fitted(data, strict=True), self._usable_regressors()
        (matrix,), lost = self.matrices(frame, info)
        full = np.full((len(frame), matrix.shape[1]), np.nan)
        full[~lost.dropped] = matrix
        return pd.DataFrame(full, data.index, info.column_names)[names]

    def like_fitted(self, data: pd.DataFrame, strict: bool) -> pd.DataFrame:
        """New rows in the types of the fitted ones. A new level is an error, or else missing."""
        frame = data.copy(deep=False)
        for name in self.roles.keys() & set(data.columns):
            column = data[name]
            if (converted := self._column_like_fitted(column, name, strict)) is not column:
                frame[name] = converted
        return frame

    def _column_like_fitted(self, column: pd.Series, name: str, strict: bool) -> pd.Series:
        dtype = self.frame[name].dtype if name in self.frame else np.dtype(object)
        if dtype == np.dtype(float) and self.roles[name] & {Role.TERM, Role.OPERAND}:
            return (
                column
                if column.dtype == dtype
                else pd.Series(column_floats(column, name), column.index)
            )
        if not isinstance(dtype, pd.CategoricalDtype):
            return plain_column(column, self.roles[name])
        own_codes, levels = pd.factorize(column)
        places = dtype.categories.get_indexer(pd.Index(levels, dtype=object))
        codes = np.append(places, -1)[own_codes]
        unseen = list(levels[places < 0])
        if unseen and strict:
            raise ValueError(f"The fit saw no rows of {name!r} with the levels {listed(unseen)}.")
        return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), column.index)


def _only_copies(info: patsy.DesignInfo, frame: pd.DataFrame) -> bool:
    """Whether each term is the constant or a column of numbers. patsy is slow to copy those."""
    dtypes = dict(zip(frame, frame.dtypes, strict=True))
    return all(len(term.factors) <= 1 for term in info.terms) and all(
        state.type == "numerical"
        and factor.name().isidentifier()
        and dtypes.get(factor.name(), object) == np.dtype(float)
        for factor, state in info.factor_infos.items()
    )


def _copied(info: patsy.DesignInfo, frame: pd.DataFrame, lost: MissingRows) -> Array:
    columns = np.empty((len(info.terms), len(frame)))
    for term, column in zip(info.terms, columns, strict=True):
        column[:] = frame[term.name()].to_numpy() if term.factors else 1.0
        lost.note({term.name(): np.isnan(column)})
    return columns.T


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
    data = from_polars(data)
    if isinstance(data, pd.DataFrame):
        return data, {}
    if hasattr(data, "npartitions"):
        raise TypeError("Only smr.rlm takes a Dask frame. Call its compute() first.")
    if not isinstance(data, Mapping):
        return pd.DataFrame(data), {}
    columns = {name: value for name, value in data.items() if np.ndim(value) == 1}
    return pd.DataFrame(columns), {name: data[name] for name in data.keys() - columns.keys()}


def formula_names(
    formula: str, columns: pd.Index, environment: patsy.EvalEnvironment
) -> tuple[list[str], dict[str, Any]]:
    """The columns that a formula reads, and the values of its other names."""
    if not described(formula).lhs_termlist:
        raise ValueError(f"The formula {formula!r} needs a response, as in 'y ~ x'.")
    roles, known = roles_in(formula), environment.namespace
    used = [name for name in columns if roles.get(name, {Role.FUNCTION}) != {Role.FUNCTION}]
    for name in roles.keys() - set(used):
        for column in columns:
            if isinstance(column, str) and column.startswith(f"{name}.") and column in formula:
                raise ValueError(f'The column {column!r} must be quoted, as in Q("{column}").')
    if len(set(used)) < len(used):
        raise ValueError(f"The data have more than one column named {max(used, key=used.count)!r}.")
    return used, {name: known[name] for name in roles if name not in used and name in known}


def formula_inputs(
    formula: str, data: Any, environment: patsy.EvalEnvironment, given_weights: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, Any], dict[str, Array]]:
    """All that a fit reads: the formula's columns, its other names, and the weights."""
    data, extras = as_frame(data)
    used, namespace = formula_names(formula, data.columns, environment.with_outer_namespace(extras))
    named = {name: data[w] if isinstance(w, str) else w for name, w in given_weights.items()}
    return data[used], namespace, checked_weights(named, data.index, len(data))


def from_formula(
    formula: str, data: Any, environment: patsy.EvalEnvironment, missing: str,
    given_weights: dict[str, Any], subset: Any = None,
) -> tuple[Sample, FormulaDesign, pd.Index]:  # fmt: skip
    """The sample that a formula makes of the data, its design, and the data's index."""
    data, namespace, weights = formula_inputs(formula, data, environment, given_weights)
    positions, frame, used, roles = np.arange(len(data)), data, list(data), roles_in(formula)
    if subset is not None:
        positions = pd.Series(positions, data.index).loc[subset].to_numpy()
        frame = frame.iloc[positions]
    columns = {name: fitting_column(frame[name], roles[name]).array for name in used}
    frame = pd.DataFrame(columns, frame.index, copy=True)
    absent = weightless_rows(weights, len(data))[positions]
    n_zero_weight, n_present = int(absent.sum()), int((~absent).sum())

    gaps = {name: np.isnan(column[positions]) for name, column in weights.items()}
    gaps |= {n: frame[n].isna().to_numpy() for n in used if needs_value(roles[n])}
    refuse_missing(missing, [name for name, gap in gaps.items() if (gap & ~absent).any()])
    kept = ~np.logical_or.reduce([absent, *gaps.values()])
    _refuse_no_rows(kept, gaps)
    if not kept.all() and any(Role.STATEFUL in roles[name] for name in used):
        frame, positions, absent, kept = frame[kept], positions[kept], absent[kept], kept[kept]

    while True:
        design = FormulaDesign(formula, _without_empty_levels(frame, kept), namespace)
        _refuse_levels(design.frame, roles)
        _refuse_shape(*design.infos, len(frame))
        (y, exog), lost = design.matrices(design.frame, *design.infos)
        refuse_missing(missing, [name for name, gap in lost.gaps.items() if (gap & kept).any()])
        if not (kept & lost.dropped).any():
            break
        # An expression gave NaN, and its rows may have been the last of a level.
        kept &= ~lost.dropped
        _refuse_no_rows(kept, lost.gaps)

    factors = coded_factors(design.infos[1], lost.codes)
    if not kept.all():
        rows = kept[~lost.dropped]
        y, exog, factors = y[rows], exog[rows], tuple(factor.take(rows) for factor in factors)
    y_name, names = design.infos[0].column_names[0], design.infos[1].column_names
    if not (all_finite(y) and all_finite(exog)):
        refuse_infinite(np.hstack([y, exog]), [y_name, *names], np.ones(len(y), dtype=bool))
    positions = positions[kept]
    sample = Sample(
        y[:, 0], exog, y_name, names, frame.index if kept.all() else frame.index[kept],
        {name: column[positions] for name, column in weights.items()}, len(data),
        None if subset is None and len(y) == len(data) else positions,
        n_present - len(y), n_zero_weight, factors,
    )  # fmt: skip
    return sample, design, data.index


def _without_empty_levels(frame: pd.DataFrame, kept: Mask) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            codes = frame[name].array.codes[kept]
            present = np.bincount(codes[codes >= 0], minlength=len(dtype.categories)) > 0
            if not present.all():
                frame[name] = frame[name].cat.set_categories(dtype.categories[present])
    return frame


def _refuse_no_rows(kept: Mask, gaps: dict[str, Mask]) -> None:
    if not kept.any():
        causes = [repr(name) for name, gap in gaps.items() if gap.any()]
        why = f" Values are missing in {listed(causes)}." if causes else ""
        raise ValueError(f"No rows are left to fit.{why}")


def _refuse_levels(frame: pd.DataFrame, roles: dict[str, set[Role]]) -> None:
    for name, dtype in frame.dtypes.items():
        levels = len(getattr(dtype, "categories", ()))
        if levels > MOST_COLUMNS and roles[name] & {Role.TERM, Role.FACTOR}:
            raise ValueError(
                f"The factor {name!r} has {levels:,} levels, and a design may have at most "
                f"{MOST_COLUMNS:,} columns. Drop it or merge its levels."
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
