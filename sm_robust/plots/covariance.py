"""The distance-distance plot, and tolerance ellipses."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from sm_robust.inputs.options import listed
from sm_robust.inputs.variables import Variables
from sm_robust.kernels.arrays import Array
from sm_robust.plots.drawing import (
    FLAGGED,
    GUIDE,
    cut_off,
    key,
    label_points,
    literal,
    name_axes,
    new_figure,
    points,
    visible,
)


class Standardized(Protocol):
    """An estimate of the standardised variables, whose scatter cannot overflow."""

    @property
    def spreads(self) -> Array: ...
    def columns(self, table: Array) -> Array: ...
    def moments(self, raw: bool = ..., places: Any = ...) -> tuple[Array, Array]: ...


class Plotted(Protocol):
    """What the plots read from a covariance result."""

    @property
    def method(self) -> str: ...
    @property
    def data(self) -> Variables: ...
    @property
    def scatter(self) -> Standardized: ...
    @property
    def classical_distances(self) -> ArrayLike: ...
    def tested_distances(self, alpha: float) -> tuple[Array, float]: ...
    def pvalues(self, alpha: float) -> ArrayLike: ...


def plot_covariance(result: Plotted, alpha: float, variables: tuple[Any, Any] | None) -> Any:
    names, labels = result.data.names, result.data.labels
    if variables is not None and (
        len(variables) != 2 or any(name not in names for name in variables)
    ):
        raise ValueError(f"variables must be two of {listed(names)}; got {variables!r}.")
    pair = [names.index(name) for name in variables] if variables else [0, 1] * (len(names) == 2)
    figure, axes = new_figure(1, 1 + bool(pair))
    distances, cut = result.tested_distances(alpha)
    robust, ax = visible(distances), axes[0, 0]
    # With no more rows than variables, all classical distances are the same.
    is_wide = len(labels) <= len(names) + 1
    classical = (
        np.arange(1.0, len(labels) + 1) if is_wide else np.asarray(result.classical_distances)
    )
    flagged = np.asarray(result.pvalues(alpha)) < alpha

    points(ax, classical, robust, flagged)
    cut_off(ax, [cut] * bool(cut < np.inf), f"limit at {100 * alpha:g}%")
    key(ax)
    if robust.max() > 100 * cut:
        ax.set_yscale("symlog", linthresh=cut)
    off_plane = " (top row: off the hyperplane)" * bool(np.isinf(distances).any())
    title = f"{flagged.sum():,} of {len(flagged):,} rows are outliers"
    name_axes(
        ax,
        title,
        "Case number" if is_wide else "Classical distance",
        f"Distance from the clean rows{off_plane}",
    )
    label_points(ax, classical, robust, labels, robust * flagged)
    if pair:
        _ellipses(axes[0, 1], result, pair, flagged, robust)
    return figure


def _ellipses(
    ax: Any, result: Plotted, pair: list[int], flagged: np.ndarray, robust: Array
) -> None:
    table, spreads = result.data.table[:, pair], result.scatter.spreads[pair]
    points(ax, table[:, 0], table[:, 1], flagged)
    location, scatter = result.scatter.moments(places=pair)
    standard = result.scatter.columns(result.data.table)[1:][pair]
    for name, center, shape, style in (
        (result.method, location, scatter, {"color": FLAGGED}),
        ("classical", table.mean(axis=0), np.cov(standard), {"color": GUIDE, "linestyle": "--"}),
    ):
        variances, directions = np.linalg.eigh(shape)
        angles = np.linspace(0, 2 * np.pi, 200)
        circle = np.sqrt(chdtri(2, 0.025) * np.maximum(variances, 0))[:, None] * [
            np.cos(angles),
            np.sin(angles),
        ]
        ax.plot(
            *(center[:, None] + spreads[:, None] * (directions @ circle)),
            label=literal(name),
            linewidth=1.3,
            **style,
        )
    key(ax)
    name_axes(ax, "97.5% tolerance ellipses", *(result.data.names[j] for j in pair))
    label_points(ax, table[:, 0], table[:, 1], result.data.labels, robust * flagged)
