"""Intervals for the mean and for a new row."""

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
