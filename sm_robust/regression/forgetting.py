"""What `remove_data` takes out of a fit and its model."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from sm_robust.inputs.roles import Role


def forget_rows(fit: Any) -> None:
    """Leave the fit and its model with what prediction and the summary need."""
    model = fit.model
    for name in ("solution", "_outlier_pvalues", "_regressor_distances"):
        vars(fit).pop(name, None)
    fit.cov_kwds = {name: value for name, value in fit.cov_kwds.items() if name != "groups"}
    fit.details = {
        name: value for name, value in fit.details.items() if not isinstance(value, np.ndarray)
    }
    by_row = {name: np.empty(0) for name in fit.method.options_by_row()}
    fit.method = model.method = dataclasses.replace(fit.method, **by_row)
    fit.weights = fit.resid = fit.sresid = fit._stored_solution = None
    forget_model_rows(model)


def forget_model_rows(model: Any) -> None:
    sample = model.sample
    model.given_index = None
    model.var_weights = None
    model.freq_weights = None
    vars(model).pop("problem", None)
    model.sample = dataclasses.replace(
        sample, y=np.empty(0), exog=np.empty((0, len(sample.names))), weights={}, positions=None,
        index=None if sample.index is None else pd.RangeIndex(0),
    )  # fmt: skip
    design = model.design
    # Splines and computed factors learn from the rows each time that they are loaded.
    if design and not any(
        design.roles[name] & {Role.STATEFUL, Role.LABEL} for name in design.frame
    ):
        bare = dataclasses.replace(design, frame=design.frame.iloc[:0].copy())
        if bare.terms_for(sample.names) is not None:
            model.design, model.data.frame = bare, bare.frame
