"""Figures. matplotlib is imported when one is drawn, and each function returns its figure."""

from sm_robust.plots.coefficients import coefficients
from sm_robust.plots.norms import compare_norms
from sm_robust.plots.regression import (
    diagnostics,
    fitted_lines,
    outlier_map,
    qq,
    residuals_vs_fitted,
    weights,
)

__all__ = [
    "coefficients",
    "compare_norms",
    "diagnostics",
    "fitted_lines",
    "outlier_map",
    "qq",
    "residuals_vs_fitted",
    "weights",
]
