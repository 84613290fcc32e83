"""The complete rows of a table of variables."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from sm_robust import storage
from sm_robust.inputs.tables import (
    all_finite,
    as_floats,
    as_pandas,
    as_rows,
    in_order,
    refuse_infinite,
)
from sm_robust.kernels.arrays import Array, Indices

MOST_VARIABLES = 500  # Each start holds a p x p matrix, and each of its steps costs n p^2.
FEWEST_WIDE = 5  # Then a majority can test each of its rows against a line through the others.
FOR_WIDE = "For wide data, use smr.covariance.mrcd or smr.pca."


@dataclass(frozen=True)
class Variables:
    """A finite table of its own. `positions` says which of the user's rows it holds."""

    table: Array
    names: list[Any]
    index: pd.Index | None
    positions: Indices
    n_missing: int

    @property
    def labels(self) -> pd.Index:
        return pd.Index(self.positions) if self.index is None else self.index

    def by_row(self, values: np.ndarray, name: str) -> Any:
        """Labelled, if the data were."""
        return values if self.index is None else pd.Series(values, self.index, name=name)

    def by_variable(self, values: Array) -> Any:
        if self.index is None:
            return values
        names = self.names
        return pd.Series(values, names) if values.ndim == 1 else pd.DataFrame(values, names, names)

    def pack(self) -> dict[str, Any]:
        """Plain values. The field names are part of the stored format."""
        names = storage.pack_index(pd.Index(self.names, tupleize_cols=False))
        return vars(self) | {"names": names, "index": storage.pack_index(self.index)}

    @classmethod
    def unpack(cls, packed: dict[str, Any]) -> "Variables":
        names, index = (storage.unpack_index(packed[key]) for key in ("names", "index"))
        return replace(cls(**packed), names=list(cast(pd.Index, names)), index=index)

    def complete_new_rows(self, X: Any) -> tuple[Array, pd.Index]:
        table, index = self.new_rows(X)
        complete = ~np.isnan(table).any(axis=1)
        return table[complete], (pd.RangeIndex(len(table)) if index is None else index)[complete]

    def new_rows(self, X: Any) -> tuple[Array, pd.Index | None]:
        """Further rows of the same variables, and their labels."""
        X, names = as_pandas(X), self.names
        if isinstance(X, pd.Series) and len(names) > 1:
            X = X.to_frame().T
        X = X if self.index is None else in_order(X, names)
        table = as_rows(as_floats(X, "X"), len(names))
        if table.ndim != 2 or table.shape[1] != len(names):
            raise ValueError(
                f"The new rows must have {len(names)} columns; got the shape {table.shape}."
            )
        return table, X.index if isinstance(X, pd.Series | pd.DataFrame) else None


def complete_rows(data: Any, wide: bool = False) -> Variables:
    """Unless they may be `wide`, there must be enough for a covariance."""
    data = as_pandas(data)
    data = data.to_frame() if isinstance(data, pd.Series) else data
    table = as_floats(data, "X")
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or not table.shape[1]:
        raise ValueError(
            "X must be a table of variables, with a row for each observation; got the shape "
            f"{table.shape}."
        )
    n, p = table.shape
    if p > MOST_VARIABLES and not wide:
        raise ValueError(f"X must have 1 to {MOST_VARIABLES} variables; got {p}. {FOR_WIDE}")
    index = data.index if isinstance(data, pd.DataFrame) else None
    names = [f"x{j + 1}" for j in range(p)] if index is None else list(data.columns)
    if all_finite(table):
        table, positions = table.copy(order="K"), np.arange(n)
    else:
        kept = ~np.isnan(table).any(axis=1)
        refuse_infinite(table, names, kept)
        table, positions = table[kept], np.flatnonzero(kept)
        index = None if index is None else index[kept]
    n_missing = n - len(table)
    if len(table) < (FEWEST_WIDE if wide else p + 2):
        dropped = f" ({n_missing} more have missing values)" if n_missing else ""
        needed = "A robust covariance needs at least p + 2, and 2 p or more to be of use."
        needed = f"It needs at least {FEWEST_WIDE}." if wide else f"{needed} {FOR_WIDE}"
        raise ValueError(f"Too few rows: n = {len(table)}{dropped} for p = {p} variables. {needed}")
    return Variables(table, names, index, positions, n_missing)
