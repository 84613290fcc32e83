"""Robust statistics for statsmodels users."""

import importlib
from typing import Any

from sm_robust import covariance, datasets, exceptions, location, methods, norms, plots, scale
from sm_robust.comparison import compare_estimators
from sm_robust.components import PCAResults, pca
from sm_robust.covariance import leverage_weights
from sm_robust.formula_api import rlm
from sm_robust.generalized.equations import DevianceWeights, Mqle
from sm_robust.generalized.model import GLM, glm
from sm_robust.generalized.results import GLMResults
from sm_robust.groups import fit_groups
from sm_robust.quantiles.model import QuantReg, QuantRegResults, quantreg
from sm_robust.quantiles.process import QuantileProcess
from sm_robust.regression.model import RLM
from sm_robust.regression.results import RLMResults

__version__ = "0.1.0"

__all__ = [
    "GLM",
    "RLM",
    "DevianceWeights",
    "GLMResults",
    "Mqle",
    "PCAResults",
    "QuantReg",
    "QuantRegResults",
    "QuantileProcess",
    "RLMResults",
    "compare_estimators",
    "covariance",
    "datasets",
    "exceptions",
    "fit_groups",
    "glm",
    "leverage_weights",
    "location",
    "methods",
    "norms",
    "pca",
    "plots",
    "quantreg",
    "rlm",
    "scale",
]


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return importlib.import_module("sm_robust.sklearn")
    raise AttributeError(f"module 'sm_robust' has no attribute {name!r}")
