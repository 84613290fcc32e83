"""The real regressions as arrays."""

import functools
from typing import Any

import pandas as pd

import sm_robust as smr
from r_reference.real_data import NAMES, REGRESSIONS, load, regression
from sm_robust.kernels.arrays import Array

__all__ = ["NAMES", "REGRESSIONS", "arrays", "fit_rows", "load", "regression", "slopes"]


@functools.cache
def model(name: str) -> smr.RLM:
    return smr.rlm(*regression(name), eval_env=NAMES)


@functools.cache
def arrays(name: str) -> tuple[Array, Array, list[str]]:
    """The response, the design less any aliased or absorbed columns, and its names."""
    own, kept = model(name), ~model(name).problem.aliased
    return own.endog, own.exog[:, kept], pd.Index(own.exog_names)[kept].tolist()


def fit_rows(name: str, y: Array, x: Array, rows: Any, method: Any) -> Any:
    """Fit some rows of a regression's arrays, with the effects that its formula absorbs."""
    if not (sample := model(name).sample).absorbs:
        return smr.RLM(y[rows], x[rows], method=method).fit()
    effects = {f"f{k}": effect.codes[rows] for k, effect in enumerate(sample.effects)}
    data = {"y": y[rows], "x": x[rows], **effects}
    return smr.rlm(f"y ~ x | {' + '.join(effects)}", data, method=method).fit()


def slopes(name: str) -> slice:
    return slice(0 if model(name).sample.absorbs else 1, None)
