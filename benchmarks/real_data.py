"""The real regressions as arrays."""

import functools

import pandas as pd

import sm_robust as smr
from r_reference.real_data import NAMES, REGRESSIONS, load, regression
from sm_robust.kernels.arrays import Array

__all__ = ["NAMES", "REGRESSIONS", "arrays", "load", "regression"]


@functools.cache
def arrays(name: str) -> tuple[Array, Array, list[str]]:
    """The response, the design less any aliased columns, and its names."""
    model = smr.rlm(*regression(name), eval_env=NAMES)
    kept = ~model.problem.aliased
    return model.endog, model.exog[:, kept], pd.Index(model.exog_names)[kept].tolist()
