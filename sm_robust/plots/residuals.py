"""Velilla's array of residual plots."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sm_robust.kernels.arrays import Array
from sm_robust.norms.losses import NORMAL_QUARTILE
from sm_robust.plots.drawing import GUIDE, key, label_points, name_axes, new_figure, points

MOST_EXTREMES = 4


def plot_residual_array(
    kinds: Mapping[str, tuple[Array, Array]], regressors: Mapping[Any, Array], labels: Any
) -> Any:
    """A row for each kind of (residuals, fitted values), and a column for each abscissa."""
    # With one regressor, the fitted values are that regressor again.
    by_fitted = len(regressors) > 1
    figure, axes = new_figure(len(kinds), len(regressors) + by_fitted + 1, (2.9, 2.5))
    # The same cases are marked everywhere, so that the eye can follow them.
    sizes = [_sizes(resid) / 2.5 for resid, _ in kinds.values()]
    extremity = np.max([*sizes, *(_sizes(x) / 4 for x in regressors.values())], axis=0)
    marked = extremity > max(1.0, np.sort(extremity)[-min(MOST_EXTREMES + 1, len(extremity))])
    for row, (kind, (resid, fitted)) in zip(axes, kinds.items(), strict=True):
        abscissas = [
            *regressors.items(),
            *[("Fitted value", fitted)] * by_fitted,
            ("Case number", np.arange(1.0, len(resid) + 1)),
        ]
        for ax, (name, x) in zip(row, abscissas, strict=True):
            points(ax, x, resid, others={"extreme": marked})
            title = _trend(ax, x, resid) if ax is not row[-1] else ""
            name_axes(ax, "", name, kind if ax is row[0] else "")
            ax.set_title(title, loc="right", fontsize=9, color=GUIDE)
            label_points(ax, x, resid, labels, extremity * marked)
    key(axes[0, -1])
    return figure


def _sizes(values: Array) -> Array:
    deviations = np.abs(values - np.median(values))
    return NORMAL_QUARTILE * deviations / (np.median(deviations) or np.inf)


def _trend(ax: Any, x: Array, y: Array) -> str:
    """Draw the least-squares line, and describe it."""
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return ""
    u, v = (x - x.mean()) / np.ptp(x), (y - y.mean()) / np.ptp(y)
    ends = np.array([x.argmin(), x.argmax()])
    ax.plot(x[ends], y.mean() + np.ptp(y) * (u @ v) / (u @ u) * u[ends], color=GUIDE, linewidth=1)
    return f"r = {round(float(u @ v / np.sqrt((u @ u) * (v @ v))), 2) + 0.0:.2f}"
