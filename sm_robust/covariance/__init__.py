"""Robust estimates of multivariate location and covariance."""

from sm_robust.covariance.estimators import hybrid, mcd, mm, mve, s
from sm_robust.covariance.leverage import leverage_weights
from sm_robust.covariance.results import CovarianceResults

__all__ = ["CovarianceResults", "hybrid", "leverage_weights", "mcd", "mm", "mve", "s"]
