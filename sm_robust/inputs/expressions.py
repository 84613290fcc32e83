"""One expression of a formula. It sees the user's columns whole, and its value is converted."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from sm_robust.inputs.columns import plain_column
from sm_robust.inputs.syntax import R_SPELLINGS, usage, with_calls_renamed
from sm_robust.inputs.values import BOX, Coded, Value, numbers_of, value_of
from sm_robust.kernels.arrays import Mask

Columns = Mapping[str, pd.Series]

# Stands for the data when patsy only needs to learn each expression's kind.
EXAMPLE: dict[str, Any] = {}


class SkippingGaps:
    """One of patsy's stateful transforms, which a missing value would spoil for every row."""

    def __init__(self, transform: Any) -> None:
        self.inner, self.memorize_finish = transform, transform.memorize_finish
        self.stand_ins: list[Any] = []

    @staticmethod
    def _gaps(args: tuple[Any, ...]) -> tuple[Mask, list[bool]]:
        """The rows with a missing value, and the arguments that have a value for each row."""
        n = len(args[0])
        by_row = [hasattr(arg, "shape") and arg.shape[:1] == (n,) for arg in args]
        tables = (np.asarray(pd.isna(arg)) for arg, own in zip(args, by_row, strict=True) if own)
        gaps = [table.any(axis=tuple(range(1, table.ndim))) for table in tables]
        return np.logical_or.reduce([np.zeros(n, bool), *gaps]), by_row

    def memorize_chunk(self, *args: Any, **keywords: Any) -> None:
        gaps, by_row = self._gaps(args)
        if not gaps.all():
            whole = [arg[~gaps] if own else arg for arg, own in zip(args, by_row, strict=True)]
            self.stand_ins = [
                np.asarray(arg)[0] if own else None for arg, own in zip(whole, by_row, strict=True)
            ]
            self.inner.memorize_chunk(*whole, **keywords)

    def transform(self, *args: Any, **keywords: Any) -> Any:
        gaps, by_row = self._gaps(args)
        if not gaps.any():
            return self.inner.transform(*args, **keywords)
        filled = [
            np.array(arg, float) if own else arg for arg, own in zip(args, by_row, strict=True)
        ]
        for arg, own, stand_in in zip(filled, by_row, self.stand_ins, strict=True):
            if own:
                arg[gaps] = stand_in
        result = np.array(self.inner.transform(*filled, **keywords), float)
        result[gaps] = np.nan
        return (
            pd.Series(result, args[0].index)
            if isinstance(args[0], pd.Series) and result.ndim == 1
            else result
        )


class Expression(patsy.EvalFactor):
    """patsy's factor, for a frame with these `columns`.

    Once it is `settled` on a kind of value, patsy and its users can read it as any factor.
    """

    def __init__(
        self, factor: patsy.EvalFactor, columns: Iterable[str], namespace: dict[str, Any],
        is_response: bool = False,
    ) -> None:  # fmt: skip
        self.code, self.origin, self.is_response = factor.code, factor.origin, is_response
        self.label, self.usage = factor.code, usage(factor.code)
        self.columns = [name for name in columns if name in self.usage.names]
        self.state: dict[str, Any] = {"transforms": {}}
        self.example: Value | None = None
        self.factor, self.passes = None, 0
        if self.usage.bare in self.columns:
            return
        functions = vars(patsy.builtins) | {k: v for k, v in namespace.items() if callable(v)}
        for name in self.usage.called & R_SPELLINGS.keys() - functions.keys():
            raise ValueError(f"{name}() is R's spelling. Write {R_SPELLINGS[name]}.")
        # A column or a variable may have the name of a function, as C often has.
        others = {*self.columns, *(k for k, v in namespace.items() if not callable(v))}
        if hidden := self.usage.called & others & functions.keys():
            factor = patsy.EvalFactor(with_calls_renamed(self.code, hidden), self.origin)
            namespace = namespace | {f"{name}_": functions[name] for name in hidden}
        self.factor = factor
        self.passes = factor.memorize_passes_needed(self.state, patsy.EvalEnvironment([namespace]))
        transforms = self.state["transforms"]
        transforms |= {name: SkippingGaps(transform) for name, transform in transforms.items()}

    def name(self) -> str:
        return self.label

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) and getattr(other, "is_response", False) == self.is_response

    __hash__ = patsy.EvalFactor.__hash__

    def learn(self, chunks: Callable[[], Iterable[Columns]]) -> None:
        """Give the stateful transforms their passes over the data."""
        for turn in range(self.passes):
            for chunk in chunks():
                self.factor.memorize_chunk(self.state, turn, self._seen(chunk)[0])  # type: ignore[union-attr]
            self.factor.memorize_finish(self.state, turn)  # type: ignore[union-attr]

    @property
    def learned(self) -> dict[str, dict[str, Any]]:
        return {name: vars(own.inner) for name, own in self.state["transforms"].items()}

    def _seen(self, columns: Columns) -> tuple[dict[str, pd.Series], list[Mask]]:
        """The columns as the expression gets them, and the gaps that it would take for False."""
        seen, gaps, use = {}, [], self.usage
        for name in self.columns:
            column = columns[name]
            is_flag = column.dtype == "boolean" and name in use.operands
            if is_flag or name in use.compared:
                gaps.append(column.isna().to_numpy())
            if is_flag:
                column = column.fillna(False).astype(bool)
            elif column.dtype.kind in "iu" and (
                name in use.multiplied or (column.dtype == "Int64" and name != use.coded)
            ):
                # Products of integers overflow, and NumPy's functions cannot take pd.NA.
                column = column.astype(float)
            seen[name] = column
        return seen, gaps

    def value(self, columns: Columns, index: pd.Index) -> Value:
        """In the rows of `index`."""
        read = numbers_of if self.is_response else value_of
        if self.factor is None:
            return read(columns[self.columns[0]], self.columns[0])
        seen, gaps = self._seen(columns)
        try:
            result = self.factor.eval(self.state, seen)
        except patsy.PatsyError as error:
            # Python 3.13 cannot print a NameError from patsy's namespace.
            raise error from (None if isinstance(error.__cause__, NameError) else error.__cause__)
        value, inner = read(result, self.code), result.data if isinstance(result, BOX) else result
        labels = inner.index if isinstance(inner, pd.Series | pd.DataFrame) else index
        if value[0].shape[-1] != len(index) or not labels.equals(index):
            raise patsy.PatsyError(
                f"{self.code} must have a value for each of the {len(index)} rows, on their index.",
                self.origin,
            )
        if gaps and (lost := np.logical_or.reduce(gaps)).any():
            if isinstance(value, Coded):
                return value._replace(codes=np.where(lost, -1, value.codes))
            return value._replace(lines=np.where(lost, np.nan, value.lines))
        return value

    def settled_value(self, columns: Columns, index: pd.Index, strict: bool) -> Value:
        """The value in other rows, of the kind and with the levels of the fitted ones."""
        value, example = self.value(columns, index), self.example
        if isinstance(example, Coded):
            if not isinstance(value, Coded):
                value = value_of(patsy.builtins.C(value.lines[0]), self.code)
            name = self.usage.bare or self.usage.coded or self.code
            return value.in_levels(example.levels, name, strict)._replace(contrast=example.contrast)  # type: ignore[union-attr]
        if isinstance(value, Coded):
            return numbers_of(pd.Series(value.labels()), self.usage.bare or self.code)
        return value

    def memorize_passes_needed(self, state: dict[str, Any], eval_env: Any) -> int:
        return 0

    def eval(self, memorize_state: Any, data: Any) -> Any:
        if data is EXAMPLE:
            return self.example.for_patsy()  # type: ignore[union-attr]
        frame = pd.DataFrame({name: data[name] for name in self.columns})
        columns = {name: plain_column(frame[name]) for name in frame}
        return self.settled_value(columns, getattr(data, "index", frame.index), True).for_patsy()
