"""Arrays, frames and series as floats."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from sm_robust.inputs.options import listed
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.threads import map_blocks

NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
DATE_KINDS = {"date", "datetime", "period"}


class InfiniteValuesError(ValueError):
    """The data hold an infinite value."""


def as_pandas(data: Any) -> Any:
    """A Polars or PyArrow table or column as its pandas twin. Anything else is left as it is."""
    library = type(data).__module__.partition(".")[0]
    if library == "pyarrow":
        return data.to_pandas()
    if library != "polars":
        return data
    if hasattr(data, "collect"):
        raise TypeError("A Polars LazyFrame holds no rows yet. Call its collect() first.")
    if hasattr(data, "columns"):
        return pd.DataFrame({column.name: as_pandas(column) for column in data.iter_columns()})
    # Its own `to_pandas` would need PyArrow.
    values = data.to_numpy()
    if type(data.dtype).__name__ == "Enum":
        values = pd.Categorical(values, categories=data.dtype.categories.to_list())
    if zone := getattr(data.dtype, "time_zone", None):
        values = pd.DatetimeIndex(values, tz="UTC").tz_convert(zone)
    return pd.Series(values, name=data.name or None)


def holds_numbers(column: pd.Series) -> bool:
    if column.dtype == object:
        return infer_dtype(column, skipna=True) in NUMBER_KINDS
    return column.dtype.kind in "iuf" or infer_dtype(column, skipna=True) == "decimal"


def refuse_dates(column: pd.Series, name: Any) -> None:
    if column.dtype.kind in "mM" or infer_dtype(column, skipna=True) in DATE_KINDS:
        raise ValueError(
            f"{name!r} holds dates or durations. Turn it into numbers first, such as "
            "(x - x.min()) / pd.Timedelta(days=1)."
        )


def column_floats(column: pd.Series, name: Any) -> Array:
    """A column of numbers or booleans as floats, with NaN for what is missing."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.asarray(column.values, float)
    if holds_numbers(column) or infer_dtype(column, skipna=True) == "boolean":
        return column.to_numpy(dtype=float, na_value=np.nan)
    refuse_dates(column, name)
    values = column.dropna().astype(object)
    words = values[pd.to_numeric(values.astype(str), errors="coerce").isna()]
    example = next(iter(words if len(words) else values), None)
    raise ValueError(
        f"{name!r} must hold numbers, but has type {column.dtype} with values such as "
        f"{example!r}. Convert it with pd.to_numeric, or leave it out."
    )


def as_floats(data: Any, name: str) -> Array:
    """Any table or column as floats. An array of doubles is not copied."""
    if isinstance(data, pd.Series):
        return column_floats(data, name if data.name is None else data.name)
    if isinstance(data, pd.DataFrame):
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in data.dtypes):
            return data.to_numpy(dtype=float)
        return np.array([column_floats(column, label) for label, column in data.items()]).T
    values = np.asarray(data)
    if isinstance(data, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(data), np.nan, values)
    if values.dtype.kind not in "biuf":
        values = column_floats(pd.Series(values.ravel()), name).reshape(values.shape)
    return values.astype(float, copy=False)


def in_order(table: Any, names: list[Any]) -> Any:
    """New rows with the fitted columns. They go by position only if they share no name."""
    if not isinstance(table, pd.DataFrame) or list(table) == names or set(table).isdisjoint(names):
        return table
    if lacking := [name for name in names if name not in table]:
        raise ValueError(f"The new rows lack the columns {listed(lacking)}.")
    return table[names]


def as_rows(table: Array, width: int) -> Array:
    """A table. A flat array is one row, unless a row has only one value."""
    return table.reshape(-1, 1) if table.ndim < 2 and width == 1 else np.atleast_2d(table)


def all_finite(table: Array) -> bool:
    return all(map_blocks(lambda start, stop: np.isfinite(table[start:stop]).all(), len(table)))


def refuse_infinite(table: Array, names: Sequence[Any], rows: Mask) -> None:
    """Raise if the marked rows hold an infinite value."""
    counts = (np.isinf(table) & rows[:, None]).sum(axis=0)
    if counts.any():
        places = [f"{names[j]!r} ({counts[j]})" for j in range(len(names)) if counts[j]]
        raise InfiniteValuesError(
            f"There are infinite values (inf) in {listed(places)}. Drop those rows, or replace "
            "the values with NaN to have them dropped. The log of zero is a common cause."
        )


def aligned(values: Any, index: pd.Index | None, n: int, name: str) -> Any:
    """Values with one for each of the `n` rows: matched by label if both sides have labels."""
    values = as_pandas(values)
    if isinstance(values, pd.Series | pd.DataFrame) and index is not None:
        if values.index.equals(index):
            return values
        if not (values.index.is_unique and index.isin(values.index).all()):
            raise ValueError(
                f"The index of {name} does not match the data's. Give it the same index, "
                "or pass an array to match the rows by position."
            )
        return values.reindex(index)
    if np.ndim(values) == 0 or len(values) != n:
        raise ValueError(f"{name} must have one value for each of the {n} rows of the data.")
    return values
