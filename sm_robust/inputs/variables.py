"""The complete rows of a table of variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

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


def complete_rows(data: Any) -> Variables:
    data = as_pandas(data)
    data = data.to_frame() if isinstance(data, pd.Series) else data
    table = as_floats(data, "X")
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or not 0 < table.shape[1] <= MOST_VARIABLES:
        raise ValueError(
            f"X must be a table of 1 to {MOST_VARIABLES} variables, with a row for each "
            f"observation; got the shape {table.shape}."
        )
    n, p = table.shape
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
    if len(table) < p + 2:
        dropped = f" ({n_missing} more have missing values)" if n_missing else ""
        raise ValueError(
            f"Too few rows: n = {len(table)}{dropped} for p = {p} variables. A robust "
            "covariance needs at least p + 2, and 2 p or more to be of use."
        )
    return Variables(table, names, index, positions, n_missing)
