"""Intervals for the mean and for a new row."""

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression._prediction import PredictionResults

from sm_robust.kernels.arrays import Array


class QuantilePrediction(PredictionResults):
    """A quantile has a confidence interval, but new rows do not centre on it."""

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Array:
        if obs:
            raise ValueError(
                "New rows do not centre on a quantile. Fit the two outer quantiles for "
                "their interval."
            )
        return super().conf_int(False, alpha)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        low, high = self.conf_int(alpha=alpha).T
        columns = {
            "mean": self.predicted_mean,
            "mean_se": self.se_mean,
            "mean_ci_lower": low,
            "mean_ci_upper": high,
        }
        return pd.DataFrame(columns, self.row_labels)


def prediction(fit: Any, exog: Array, weights: Any, labels: Any) -> PredictionResults:
    if fit.cov_type == "none":
        raise ValueError(fit.method.notes(fit.details)[0])
    if exog.shape[1] != len(fit.params):
        raise ValueError(
            f"The new rows must have {len(fit.params)} columns; got the shape {exog.shape}."
        )
    # The square root of the covariance keeps its digits where regressors have offsets.
    variances = ((exog @ fit.cov_root) ** 2).sum(axis=1)
    kind = PredictionResults if fit.method.quantile == 0.5 else QuantilePrediction
    df = getattr(fit, "df_resid_inference", fit.df_resid)
    return kind(
        exog @ fit.params,
        variances,
        fit.scale**2 / np.asarray(weights, dtype=float),
        df,
        "t" if fit.use_t else "norm",
        labels,
    )
