"""The diagnostic panels of a regression, and several fits over one scatter."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.special import ndtri

from sm_robust.kernels.arrays import Array
from sm_robust.plots.drawing import (
    GUIDE,
    cut_off,
    key,
    label_points,
    legend,
    name_axes,
    new_figure,
    points,
)


class Results(Protocol):
    """What the panels read of a fit's results."""

    residual_names: tuple[str, str]
    scale: float
    leverage_limit: float
    resid: Array
    sresid: Array
    weights: Array
    fittedvalues: Array

    def outlier_table(self, alpha: float) -> pd.DataFrame: ...
    def studentized(self, alpha: float) -> tuple[Array, float]: ...


def _panel(
    fit: Results, ax: Any, alpha: float, x: Array, y: Array | None, names: tuple[str, str, str],
    u: Array | None = None,
) -> Any:  # fmt: skip
    """Draw y, by default the residuals u, with the outliers marked and the farthest labelled."""
    ax = ax or new_figure()[1][0, 0]
    table = fit.outlier_table(alpha)
    u = _residuals(fit) if u is None else u
    flagged = table["pvalue"].to_numpy() < alpha
    values = u if y is None else y
    kinds = table["kind"].array
    others = {
        "good leverage": kinds == "good leverage",
        "downweighted": kinds.isin(["downweighted", "downweighted leverage"]),
    }
    points(ax, x, values, flagged, others)
    key(ax)
    if y is None:
        ax.axhline(0, color=GUIDE, linewidth=0.6)
        if fit.scale and np.abs(u).max() > 200:
            ax.set_yscale("symlog", linthresh=10, linscale=np.log10(np.abs(u).max()) / 2)
    name_axes(ax, *names)
    label_points(
        ax, x, values, table.index, np.abs(u) * (flagged | (np.abs(u) > 3) & (len(u) <= 1000))
    )
    return ax


def _residuals(fit: Results) -> Array:
    return np.asarray(fit.sresid if fit.scale else fit.resid)


def _ordinate(fit: Results) -> str:
    return fit.residual_names[0] if fit.scale else "Residual"


def outlier_map(fit: Results, ax: Any = None, alpha: float = 0.05) -> Any:
    """Residuals against the regressors' robust distances. Far right and far out is bad leverage.

    Parameters
    ----------
    fit
        The results of `smr.rlm` or `smr.glm`.
    ax
        The axes to draw on. By default a new figure's.
    alpha
        The level of the list of outliers that is marked.

    Returns
    -------
    matplotlib.figure.Figure
    """
    distances, limit = fit.outlier_table(alpha)["leverage"].to_numpy(), fit.leverage_limit
    ax, (u, size) = ax or new_figure()[1][0, 0], fit.studentized(alpha)
    ordinate = fit.residual_names[1] if fit.scale else "Residual"
    cut_off(ax, [-size, size] * bool(size < np.inf), f"limit at {100 * alpha:g}%")
    if np.isinf(limit):
        names = ("Outliers (no continuous regressors)", "Case number", ordinate)
        return _panel(fit, ax, alpha, np.arange(1.0, len(distances) + 1), None, names, u).figure
    cut_off(ax, [limit], "limit of leverage", vertical=True)
    if distances.max() > 100 * limit:
        ax.set_xscale("symlog", linthresh=limit)
    names = ("Outlier map", "Robust distance of the regressors", ordinate)
    return _panel(fit, ax, alpha, distances, None, names, u).figure


def residuals_vs_fitted(fit: Results, ax: Any = None, alpha: float = 0.05) -> Any:
    """Residuals against fitted values.

    Parameters
    ----------
    fit
        The results of `smr.rlm` or `smr.glm`.
    ax
        The axes to draw on. By default a new figure's.
    alpha
        The level of the list of outliers that is marked.

    Returns
    -------
    matplotlib.figure.Figure
    """
    names = ("Residuals against fitted values", "Fitted value", _ordinate(fit))
    return _panel(fit, ax, alpha, np.asarray(fit.fittedvalues), None, names).figure


def qq(fit: Results, ax: Any = None, alpha: float = 0.05) -> Any:
    """Residuals against normal quantiles, with the line that normal errors would follow.

    Parameters
    ----------
    fit
        The results of `smr.rlm` or `smr.glm`.
    ax
        The axes to draw on. By default a new figure's.
    alpha
        The level of the list of outliers that is marked.

    Returns
    -------
    matplotlib.figure.Figure
    """
    u = _residuals(fit)
    quantiles = np.empty(len(u))
    quantiles[np.argsort(u)] = ndtri((np.arange(len(u)) + 0.5) / len(u))
    ax = ax or new_figure()[1][0, 0]
    if fit.scale:
        line = np.linspace(quantiles.min(), quantiles.max())
        ax.plot(line, line, color=GUIDE, linestyle=":", linewidth=1)
    return _panel(
        fit, ax, alpha, quantiles, None, ("Normal QQ plot", "Normal quantile", _ordinate(fit))
    ).figure


def weights(fit: Results, ax: Any = None, alpha: float = 0.05) -> Any:
    """The robustness weights, in the order of the rows.

    Parameters
    ----------
    fit
        The results of `smr.rlm` or `smr.glm`.
    ax
        The axes to draw on. By default a new figure's.
    alpha
        The level of the list of outliers that is marked.

    Returns
    -------
    matplotlib.figure.Figure
    """
    values, ax = np.asarray(fit.weights), ax or new_figure()[1][0, 0]
    ax.set_ylim(-0.1, 1.05 * max(values.max(), 1.0))
    names = ("Robustness weights", "Case number", "Weight")
    return _panel(fit, ax, alpha, np.arange(1.0, len(values) + 1), values, names).figure


def diagnostics(fit: Results, alpha: float = 0.05) -> Any:
    """The four panels in one figure.

    Parameters
    ----------
    fit
        The results of `smr.rlm` or `smr.glm`.
    alpha
        The level of the list of outliers that is marked.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, axes = new_figure(2, 2, (4.6, 3.5))
    for panel, ax in zip((outlier_map, residuals_vs_fitted, qq, weights), axes.flat, strict=True):
        panel(fit, ax, alpha)
    for ax in axes.flat[1:]:
        ax.get_legend().remove()
    return figure


def fitted_lines(fits: Mapping[str, Any], ax: Any = None) -> Any:
    """Several named fits of one regressor, ours or statsmodels', over their data.

    The outliers of the last robust fit are labelled.

    Parameters
    ----------
    fits
        The fits, by name.
    ax
        The axes to draw on. By default a new figure's.

    Returns
    -------
    matplotlib.figure.Figure
    """
    model = next(iter(fits.values())).model
    varying = np.flatnonzero(np.ptp(model.exog, axis=0) > 0)
    if len(varying) != 1 or any(fit.model.exog.shape != model.exog.shape for fit in fits.values()):
        raise ValueError("fitted_lines needs fits of one regressor, to the same rows.")
    x = model.exog[:, varying[0]]
    ax = ax or new_figure(size=(6.0, 4.0))[1][0, 0]
    robust = [fit for fit in fits.values() if hasattr(fit, "outlier_table")]
    table = robust[-1].outlier_table() if robust else None
    flagged = np.zeros(len(x), dtype=bool) if table is None else table["pvalue"].to_numpy() < 0.05
    points(ax, x, model.endog, flagged)
    ends, styles = [x.argmin(), x.argmax()], ("--", ":", "-.")
    lines = [
        ax.plot(
            x[ends],
            np.asarray(fit.fittedvalues)[ends],
            styles[k % 3] if k + 1 < len(fits) else "-",
            color=f"C{(k + 7) % 10}" if k + 1 < len(fits) else "black",
        )[0]
        for k, fit in enumerate(fits.values())
    ]
    marked = [ax.collections[-1]] * bool(flagged.any())
    legend(ax, lines + marked, [*fits, *["outlier"] * len(marked)])
    name_axes(ax, "", model.exog_names[varying[0]], model.endog_names)
    if table is not None:
        label_points(ax, x, model.endog, table.index, table["resid"].abs().to_numpy() * flagged)
    return ax.figure
