"""A formula with what it learned from the data, and the design matrix of any rows."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy

from sm_robust.core.factors import Factor
from sm_robust.inputs.columns import plain_column
from sm_robust.inputs.expressions import EXAMPLE, Expression
from sm_robust.inputs.syntax import described, split_effects
from sm_robust.inputs.tables import as_pandas, column_floats
from sm_robust.inputs.terms import coded_factors
from sm_robust.inputs.values import Coded, Value, coded_of
from sm_robust.kernels.arrays import Array, Mask

Values = dict[Expression, Value]


class Term(patsy.Term):
    """statsmodels reads a term's name by `str`, if its formula engine is formulaic."""

    __str__ = patsy.Term.name


class Evaluated(NamedTuple):
    """The values of the complete rows, the others, and each expression's part in those."""

    values: Values
    dropped: Mask
    gaps: dict[str, Mask]

    @classmethod
    def of(cls, values: Values, absent: Mask) -> "Evaluated":
        gaps = {own.usage.bare or own.code: value.missing for own, value in values.items()}
        dropped = np.logical_or.reduce([absent, *gaps.values()])
        if dropped.any():
            values = {own: value.take(~dropped) for own, value in values.items()}
        return cls(values, dropped, gaps)

    def matrix(self, info: patsy.DesignInfo) -> Array:
        """patsy's, which builds it a column at a time and is slow."""
        lines = np.ones((len(info.column_names), np.count_nonzero(~self.dropped)))
        start = 0
        for part in itertools.chain(*info.term_codings.values()):
            # The first factor's columns vary fastest.
            block = lines[start : start + part.num_columns]
            start, period = start + part.num_columns, 1
            for factor in part.factors if part.num_columns else ():
                value = self.values[factor]
                own = value[0]
                if isinstance(value, Coded):
                    own = part.contrast_matrices[factor].matrix.T.take(value.codes, axis=1)
                shape = len(block) // (len(own) * period), len(own), period, lines.shape[1]
                with np.errstate(invalid="ignore", over="ignore"):
                    block.reshape(shape)[:] *= own[:, None]
                period *= len(own)
        return lines.T

    def factors(self, info: patsy.DesignInfo) -> tuple[Factor, ...]:
        codes = {own: value.codes for own, value in self.values.items() if isinstance(value, Coded)}
        return coded_factors(info, codes)

    def whole(self, info: patsy.DesignInfo) -> Array:
        """The matrix of all rows, with NaN in those that were dropped."""
        full = np.full((len(self.dropped), len(info.column_names)), np.nan)
        full[~self.dropped] = self.matrix(info)
        return full


@dataclass(frozen=True)
class FormulaDesign:
    """A formula with all that is needed to evaluate it: its columns and its other names."""

    formula: str
    frame: pd.DataFrame
    namespace: dict[str, Any]
    # What stateful terms have learned, by term, where that was from more rows than `frame`.
    transforms: dict[str, Any] = field(default_factory=dict)
    # Each factor's levels that have rows. One that is not here has all that `frame` shows.
    levels: dict[str, list[Any]] = field(default_factory=dict)
    # The terms that have no columns, because their effects are absorbed.
    absorbed: list[str] = field(default_factory=list)

    @cached_property
    def columns(self) -> dict[str, pd.Series]:
        return {name: plain_column(column) for name, column in self.frame.items()}

    @cached_property
    def sides(self) -> list[list[patsy.Term]]:
        """The terms of the response and of the regressors."""
        description = described(self.formula)
        sides: list[list[patsy.Term]] = []
        for terms in (description.lhs_termlist, description.rhs_termlist):
            factors = {factor: None for term in terms for factor in term.factors}
            own = {f: Expression(f, self.columns, self.namespace, not sides) for f in factors}
            for expression in own.values():
                if expression.code == "Intercept" and patsy.INTERCEPT in terms:
                    expression.label = "Q('Intercept')"
            sides.append([Term([own[factor] for factor in term.factors]) for term in terms])
        return sides

    @cached_property
    def expressions(self) -> list[Expression]:
        terms = itertools.chain(*self.sides)
        return list({expression: None for term in terms for expression in term.factors})

    @property
    def with_columns(self) -> list[list[patsy.Term]]:
        """`sides`, less what is absorbed. The intercept stays, for the factors' contrasts."""
        if not self.absorbed:
            return self.sides
        kept = [term for term in self.sides[1] if term.factors and term.name() not in self.absorbed]
        return [self.sides[0], [Term([]), *kept]]

    @property
    def _described(self) -> set[Expression]:
        return {own for term in itertools.chain(*self.with_columns) for own in term.factors}

    def own_values(self) -> Values:
        """The values in `frame`, from which the stateful transforms learn."""
        for expression in self.expressions:
            expression.learn(lambda: [self.columns])
            for name, learned in self.transforms.get(expression.code, {}).items():
                expression.learned[name].update(learned)
        return {own: own.value(self.columns, self.frame.index) for own in self.expressions}

    def settle(self, values: Values) -> None:
        """Take these for the expressions' kinds of value, and for their levels."""
        for expression in self._described:
            example = values[expression].take(np.zeros(0, np.intp))
            if isinstance(example, Coded):
                levels = self.levels.setdefault(expression.code, example.levels)
                example = example._replace(levels=levels)
            expression.example = example

    @cached_property
    def infos(self) -> tuple[patsy.DesignInfo, patsy.DesignInfo]:
        """patsy's descriptions of the response and of the regressors."""
        if any(expression.example is None for expression in self._described):
            # A function may have been added to the namespace since the last try.
            for name in ("sides", "expressions"):
                vars(self).pop(name, None)
            self.settle(self.own_values())
        environment = patsy.EvalEnvironment([{}])
        return tuple(
            patsy.design_matrix_builders(self.with_columns, lambda: [EXAMPLE], environment)
        )

    def terms_for(self, names: list[str]) -> patsy.DesignInfo | None:
        """patsy's description of the named columns, or None if the formula no longer gives them."""
        try:
            info = self.infos[1]
        except (patsy.PatsyError, ValueError):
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
        except (patsy.PatsyError, ValueError) as error:
            raise ValueError(
                f"The formula {self.formula!r} uses a function that could not be saved or "
                "imported. Add it to fit.model.design.namespace, or pass a design matrix with "
                "transform=False."
            ) from error

    def evaluated(
        self, frame: pd.DataFrame, *infos: patsy.DesignInfo, strict: bool = True,
        absent: Mask | None = None,
    ) -> Evaluated:  # fmt: skip
        """Other rows, for these descriptions. A new level is an error, or else missing."""
        expressions = [expression for info in infos for expression in info.factor_infos]
        columns = self.like_fitted(frame, expressions, strict)
        values = {own: own.settled_value(columns, frame.index, strict) for own in expressions}
        return Evaluated.of(values, np.zeros(len(frame), bool) if absent is None else absent)

    def like_fitted(
        self, frame: pd.DataFrame, expressions: list[Expression], strict: bool
    ) -> dict[str, pd.Series]:
        """The columns that some expressions read, as numbers or categories if ours are."""
        columns = {}
        for name in {name for expression in expressions for name in expression.columns}:
            if name not in frame:
                raise ValueError(f"The new rows lack the column {name!r}.")
            column, dtype = plain_column(frame[name]), self.columns[name].dtype
            if isinstance(dtype, pd.CategoricalDtype):
                codes = coded_of(column).in_levels(dtype.categories, name, strict).codes
                column = pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), frame.index)
            elif dtype.kind in "iuf" and column.dtype.kind not in "iuf":
                values = column.astype(dtype) if column.dtype == "category" else column
                column = pd.Series(column_floats(values, name), frame.index)
            elif (
                dtype.kind == "b"
                and column.dtype.kind in "iuf"
                and column.dropna().isin([0, 1]).all()
            ):
                column = plain_column(column.astype("boolean"))
            columns[name] = column
        return columns

    def as_rows(self, data: Any) -> pd.DataFrame:
        data = as_pandas(data)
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
        return data

    def new_rows(self, data: Any, names: list[str]) -> pd.DataFrame:
        """The design matrix of new data. A row with a missing value is NaN."""
        data, info = self.as_rows(data), self._usable_regressors()
        # So is one with a new level, in a model of fixed effects.
        strict = not (self.absorbed or split_effects(self.formula)[1])
        return pd.DataFrame(
            self.evaluated(data, info, strict=strict).whole(info), data.index, info.column_names
        )[names]
