"""Norms, side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from statsmodels.robust.norms import RobustNorm

from sm_robust.plots.drawing import legend, name_axes, new_figure


def compare_norms(
    norms: Mapping[str, RobustNorm] | Sequence[RobustNorm], limit: float = 7.0
) -> Any:
    """A figure of each norm's rho, psi and weights, for residuals up to `limit` scales.

    Parameters
    ----------
    norms
        The norms to draw.
    limit
        The largest residual, in scales.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import sm_robust as smr
    >>> len(smr.plots.compare_norms([smr.norms.HuberT(), smr.norms.LQQ()]).axes)
    3
    """
    named = (
        list(norms.items())
        if isinstance(norms, Mapping)
        else [(type(norm).__name__, norm) for norm in norms]
    )
    figure, (axes,) = new_figure(1, 3, (3.6, 3.2))
    u = np.linspace(-limit, limit, 1000)
    for ax, function in zip(axes, ("rho", "psi", "weights"), strict=True):
        for _, norm in named:
            ax.plot(u, getattr(norm, function)(u), linewidth=1.4)
        name_axes(ax, function, "Residual over scale", "")
    legend(axes[0], axes[0].lines, [name for name, _ in named])
    return figure
