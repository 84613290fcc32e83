"""SciPy's `axis` and `nan_policy`, for estimators that take many samples at once."""

import warnings
from collections.abc import Callable
from typing import Any, Literal, get_args

import numpy as np

from sm_robust.inputs.options import check_choice
from sm_robust.inputs.tables import as_floats, as_pandas
from sm_robust.kernels.arrays import Array

NanPolicy = Literal["propagate", "omit", "raise"]

# Takes a sorted sample in each row, and returns a value for each.
RowWise = Callable[[Array], Array]


def reduce_samples(
    estimate: RowWise, x: Any, axis: int | None, nan_policy: NanPolicy, sort: bool = True
) -> Any:
    """Apply `estimate` along an axis. A sample with no values gives NaN, and a warning."""
    check_choice("nan_policy", nan_policy, get_args(NanPolicy))
    values = np.atleast_1d(as_floats(as_pandas(x), "x"))
    values = values.ravel() if axis is None else np.moveaxis(values, axis, -1)
    shape, n = values.shape[:-1], values.shape[-1]
    rows = values.reshape(int(np.prod(shape)), n)
    gaps = np.isnan(rows)
    complete = not gaps.any()
    if sort or not complete:
        rows = np.array(rows, order="C")
        rows.sort(axis=1)
    if complete and rows.size:
        return estimate(rows).reshape(shape)[()]
    if nan_policy == "raise" and not complete:
        raise ValueError("x holds NaN. Pass nan_policy='omit' to leave those values out.")
    counts, estimates = n - gaps.sum(axis=1), np.full(len(rows), np.nan)
    for count in np.unique(counts if nan_policy == "omit" else counts[counts == n]):
        if count == 0:
            warnings.warn(
                "A sample has no values, so its estimate is NaN.", RuntimeWarning, stacklevel=3
            )
        else:
            alike = counts == count
            estimates[alike] = estimate(np.ascontiguousarray(rows[alike, :count]))
    return estimates.reshape(shape)[()]
