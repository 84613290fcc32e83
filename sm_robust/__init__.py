"""Robust statistics for statsmodels users."""

from sm_robust import covariance, datasets, exceptions, methods, norms, scale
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
    "methods",
    "norms",
    "rlm",
    "scale",
]
