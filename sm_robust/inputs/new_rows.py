"""New rows that have a response."""

from typing import Any

import numpy as np
import pandas as pd

from sm_robust.inputs.design import FormulaDesign
from sm_robust.inputs.formula import as_frame
from sm_robust.inputs.tables import as_floats, as_pandas, as_rows, in_order, refuse_infinite
from sm_robust.kernels.arrays import Array


def observed_rows(
    new: Any, design: FormulaDesign | None, names: list[Any]
) -> tuple[Array, Array, pd.Index]:
    """The response, the design and the labels of those new rows that are complete."""
    if design is not None:
        frame = as_frame(new.to_frame().T if isinstance(new, pd.Series) else new)[0]
        exog, labels = design.new_rows(frame, names).to_numpy(), frame.index
        y = design.evaluated(frame, design.infos[0]).whole(design.infos[0])[:, 0]
    elif isinstance(new, tuple) and len(new) == 2:
        table = as_pandas(new[1])
        exog = as_rows(as_floats(in_order(table, names), "X"), len(names))
        y, labels = as_floats(new[0], "y").ravel(), getattr(table, "index", None)
        labels = labels if isinstance(table, pd.DataFrame) else pd.RangeIndex(len(y))
        if exog.shape != (len(y), len(names)):
            raise ValueError(f"X must have a row for each y, and {len(names)} columns.")
    else:
        raise TypeError("A model made from arrays needs new rows as a pair (y, X).")
    both = np.column_stack([y, exog])
    complete = ~np.isnan(both).any(axis=1)
    refuse_infinite(both, ["the response", *names], complete)
    return y[complete], exog[complete], labels[complete]
