"""Robust statistics for statsmodels users."""

from sm_robust import covariance, datasets, exceptions, location, methods, norms, scale
from sm_robust.comparison import compare_estimators
from sm_robust.plots.norms import plot_norms
from sm_robust.covariance import leverage_weights
from sm_robust.model import RLM
from sm_robust.results import RLMResults

__version__ = "0.1.0"

rlm = RLM.from_formula

__all__ = [
    "RLM",
    "RLMResults",
    "covariance",
    "datasets",
    "exceptions",
    "leverage_weights", "compare_estimators", "location", "plot_norms", "methods",
    "norms",
    "rlm",
    "scale",
]
