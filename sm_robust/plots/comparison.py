"""The relative errors of a comparison of estimators."""

from typing import Any

import numpy as np
import pandas as pd

from sm_robust.plots.drawing import FLAGGED, GUIDE, ORDINARY, literal, name_axes, new_figure


def plot_relative_errors(errors: pd.DataFrame, ax: Any) -> Any:
    errors = errors[errors.mean().sort_values(ascending=False).index]
    places = np.arange(errors.shape[1])
    ax = ax or new_figure(size=(6.5, 1.2 + 0.3 * len(places)))[1][0, 0]
    ax.axvline(1, color=GUIDE, linestyle=":", linewidth=1)
    ax.scatter(
        errors.to_numpy().ravel(),
        np.tile(places, len(errors)),
        s=16,
        color=ORDINARY,
        alpha=0.5,
        linewidths=0,
    )
    ax.scatter(errors.mean(), places, marker="|", s=170, color=FLAGGED, linewidths=2)
    ax.set_yticks(places, [literal(name) for name in errors.columns])
    name_axes(
        ax,
        "Each sample's relative error, and their mean",
        "Error over the mean error of all estimators",
        "",
    )
    return ax.figure
