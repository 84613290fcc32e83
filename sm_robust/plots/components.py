"""The outlier map, the scree and the loadings of principal components."""

from typing import Any, Protocol

import numpy as np

from sm_robust.inputs.variables import Variables
from sm_robust.kernels.arrays import Array
from sm_robust.plots.drawing import (
    GUIDE,
    ORDINARY,
    cut_off,
    key,
    label_points,
    literal,
    name_axes,
    new_figure,
    points,
)

FURTHER_AXES = 5  # The scree goes on beyond the components, to show what was left out.
MOST_LINES = 3  # More components' loadings could not be told apart.
MOST_BARS, TICKS = 20, 6  # More variables than the first make a curve, with so many names.


class Plotted(Protocol):
    """What the plots read from a result."""

    @property
    def data(self) -> Variables: ...
    @property
    def n_components(self) -> int: ...
    @property
    def spectrum(self) -> Array: ...
    @property
    def loadings(self) -> Any: ...
    def tested_distances(self, alpha: float) -> tuple[Array, Array]: ...


def outlier_map(result: Plotted, alpha: float, ax: Any) -> Any:
    ax, ((x, y), limits) = ax or new_figure()[1][0, 0], result.tested_distances(alpha)
    far, off = x > limits[0], y > limits[1]
    points(ax, x, y, off, {"good leverage": far & ~off})
    cut_off(ax, [limits[1]], f"limits at {100 * alpha:g}%")
    ax.axvline(limits[0], color=GUIDE, linestyle=":", linewidth=1)
    for values, limit, set_scale in zip(
        (x, y), limits, (ax.set_xscale, ax.set_yscale), strict=True
    ):
        if values.max() > 100 * limit > 0:
            set_scale("symlog", linthresh=limit)
    key(ax)
    name_axes(ax, "Outlier map", "Score distance", "Orthogonal distance")
    label_points(
        ax, x, y, result.data.labels, (x / limits[0] + y / (limits[1] or 1.0)) * (far | off)
    )
    return ax.figure


def scree(result: Plotted, ax: Any) -> Any:
    ax, k = ax or new_figure()[1][0, 0], result.n_components
    shares = 100 * result.spectrum[: k + FURTHER_AXES]
    places = np.arange(1, len(shares) + 1)
    ax.bar(places, shares, color=[ORDINARY if place <= k else "lightgray" for place in places])
    ax.locator_params(axis="x", integer=True)
    name_axes(ax, "Scree", "Component", "Variance explained, %")
    return ax.figure


def loadings(result: Plotted, ax: Any) -> Any:
    ax, names = ax or new_figure()[1][0, 0], result.data.names
    lines, places = np.asarray(result.loadings).T[:MOST_LINES], np.arange(len(names))
    for k, line in enumerate(lines):
        if len(names) <= MOST_BARS:
            width = 0.8 / len(lines)
            ax.bar(places + (k + 0.5) * width - 0.4, line, width, label=f"PC{k + 1}")
        else:
            ax.plot(line, linewidth=1, label=f"PC{k + 1}")
    if len(names) > MOST_BARS:
        places = np.linspace(0, len(names) - 1, TICKS).astype(int)
    ax.set_xticks(places, [literal(names[j]) for j in places], rotation=45, ha="right")
    ax.axhline(0, color=GUIDE, linewidth=0.6)
    key(ax)
    name_axes(ax, "Loadings", "", "Loading")
    return ax.figure


def panels(result: Plotted, alpha: float) -> Any:
    figure, ((first, second, third),) = new_figure(1, 3, (4.2, 3.6))
    outlier_map(result, alpha, first)
    scree(result, second)
    loadings(result, third)
    return figure
