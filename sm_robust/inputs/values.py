"""The value of a formula's expression: lines of numbers, or a factor's codes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy.builtins
from pandas.api.types import infer_dtype

from sm_robust.inputs.options import listed
from sm_robust.inputs.tables import as_floats, as_pandas, column_floats, holds_numbers, refuse_dates
from sm_robust.kernels.arrays import Array, Indices, Mask

# What `C` returns.
BOX = type(patsy.builtins.C(0))


class Numbers(NamedTuple):
    """A line for each column of the design."""

    lines: Array

    @property
    def missing(self) -> Mask:
        return np.isnan(self.lines).any(axis=0)

    def take(self, rows: Mask | Indices) -> "Numbers":
        return Numbers(self.lines[:, rows])

    def for_patsy(self) -> Any:
        return self.lines.T


class Coded(NamedTuple):
    """Each row's level, or -1. Levels are `given` by the formula, or are the two booleans."""

    codes: Indices
    levels: list[Any]
    contrast: Any = None
    given: bool = False

    @property
    def missing(self) -> Mask:
        return self.codes < 0

    def take(self, rows: Mask | Indices) -> "Coded":
        return self._replace(codes=self.codes[rows])

    def without_empty_levels(self) -> "Coded":
        """Of a factor with no missing values."""
        present = np.bincount(self.codes, minlength=len(self.levels)) > 0
        if self.given or present.all():
            return self
        levels = [
            level for level, is_present in zip(self.levels, present, strict=True) if is_present
        ]
        return self._replace(codes=(present.cumsum() - 1)[self.codes], levels=levels)

    def in_levels(self, levels: Sequence[Any], name: str, strict: bool = True) -> "Coded":
        """Coded by other levels. One that they lack is an error, or else missing."""
        known = {level: k for k, level in enumerate(levels)}
        codes = np.array([*(known.get(level, -1) for level in self.levels), -1])[self.codes]
        if strict and len(unseen := np.unique(self.codes[(codes < 0) & (self.codes >= 0)])):
            names = listed([self.levels[k] for k in unseen])
            raise ValueError(f"The fit saw no rows of {name!r} with the levels {names}.")
        return self._replace(codes=codes, levels=list(levels))

    def labels(self) -> np.ndarray:
        return np.fromiter([*self.levels, None], object)[self.codes]

    def for_patsy(self) -> Any:
        return patsy.builtins.C(self.labels(), self.contrast, self.levels)


Value = Numbers | Coded


def numbers_of(result: Any, name: str) -> Numbers:
    result = as_pandas(result)
    lines = (
        column_floats(result, name) if isinstance(result, pd.Series) else as_floats(result, name)
    )
    return Numbers(lines.T if lines.ndim > 1 else lines.reshape(1, -1))


def value_of(result: Any, name: str) -> Value:
    """As patsy reads it, in any of the types that frames have."""
    if isinstance(result, BOX):
        coded = coded_of(_column(result.data))._replace(contrast=result.contrast)
        if result.levels is None:
            return coded
        return coded.in_levels(result.levels, name)._replace(given=True)
    if np.ndim(result) > 1 or getattr(getattr(result, "dtype", None), "kind", "O") in "iuf":
        return numbers_of(result, name)
    column = _column(result)
    if column.dtype != "category" and holds_numbers(column):
        return numbers_of(column, name)
    refuse_dates(column, name)
    return coded_of(column)


def _column(result: Any) -> pd.Series:
    result = as_pandas(result)
    return result if isinstance(result, pd.Series) else pd.Series(result)


def coded_of(column: pd.Series) -> Coded:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Coded(column.array.codes.astype(np.intp), column.dtype.categories.tolist())
    if infer_dtype(column, skipna=True) == "boolean":
        codes = column.to_numpy(float, na_value=-1).astype(np.intp)
        return Coded(codes, [False, True], given=True)
    if column.dtype.kind in "iuf":
        codes, levels = pd.factorize(column, sort=True)
        return Coded(codes, levels.tolist())
    codes, levels = column.array.factorize()
    # Sorting the levels is cheaper than sorting the rows.
    order, levels = pd.factorize(np.fromiter(pd.Index(levels).tolist(), object), sort=True)
    return Coded(np.append(order, -1)[codes], levels.tolist())
