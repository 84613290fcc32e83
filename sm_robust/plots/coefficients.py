"""Coefficients with their intervals, for one fit or several."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from sm_robust.inputs.options import check_alpha, listed
from sm_robust.plots.drawing import GUIDE, legend, literal, name_axes, new_figure

# The share of a term's line that its fits take up, and that line's height in inches.
SPREAD, LINE = 0.5, 0.4

MOST_PANELS = 30


def _table(fit: Any, alpha: float) -> pd.DataFrame:
    values = np.column_stack([fit.params, fit.conf_int(alpha)])
    return pd.DataFrame(values, list(fit.model.exog_names))


def coefficients(
    fits: Mapping[str, Any], terms: Sequence[str] | None = None, ax: Any = None, alpha: float = 0.05
) -> Any:
    """Named fits, ours or statsmodels'. The `terms` are by default the first fit's slopes.

    Parameters
    ----------
    fits
        The fits, by name.
    terms
        The coefficients to draw.
    ax
        The axes to draw on. By default a new figure's.
    alpha
        One less the intervals' coverage.

    Returns
    -------
    matplotlib.figure.Figure
    """
    check_alpha(alpha)
    tables = [_table(fit, alpha) for fit in fits.values()]
    slopes = tables[0].index.difference(["Intercept", "const"], sort=False)
    terms = list((slopes if len(slopes) else tables[0].index) if terms is None else terms)
    if unknown := [term for term in terms if not any(term in table.index for table in tables)]:
        raise ValueError(f"No fit has the term {listed(unknown)}.")
    ax = ax or new_figure(size=(6.0, 1.5 + LINE * len(terms)))[1][0, 0]
    marks = []
    for k, table in enumerate(tables):
        value, lower, upper = table.reindex(terms).to_numpy().T
        places = np.arange(len(terms)) + SPREAD * ((k + 0.5) / len(tables) - 0.5)
        marks.append(
            ax.errorbar(
                value,
                places,
                xerr=[value - lower, upper - value],
                fmt="os^Dv"[k % 5],
                color=f"C{k}",
            )
        )
    ax.axvline(0, color=GUIDE, linewidth=0.6)
    ax.set_yticks(range(len(terms)), [literal(term) for term in terms])
    ax.set_ylim(len(terms) - 0.5, -0.5)
    name_axes(ax, "", f"Coefficient, with its {100 * (1 - alpha):g}% interval", "")
    if len(fits) > 1:
        legend(ax, marks, list(fits), loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax.figure


def along_quantiles(
    table: pd.DataFrame, squares: pd.DataFrame, terms: Sequence[Any], alpha: float
) -> Any:
    """A panel for each term, from a tidy table by quantile, and least squares with its errors."""
    if len(terms) > MOST_PANELS:
        raise ValueError(
            f"There are {len(terms)} coefficients. Name at most {MOST_PANELS} in terms."
        )
    columns = min(len(terms), 3)
    figure, axes = new_figure(-(-len(terms) // columns), columns, (3.8, 3.0))
    for ax, term in zip(axes.flat, terms, strict=False):
        own, (value, error) = table.xs(term, level="term"), squares.loc[term]
        ax.axhspan(
            *(value + np.array([-1, 1]) * ndtri(1 - alpha / 2) * error),
            color=GUIDE,
            alpha=0.12,
            linewidth=0,
        )
        ax.fill_between(own.index, own["lower"], own["upper"], color="C0", alpha=0.25, linewidth=0)
        lines = [
            ax.plot(own.index, own["coef"], "o-", markersize=3)[0],
            ax.axhline(value, color="black", linestyle="--", linewidth=1),
        ]
        name_axes(ax, term, "Quantile", "")
    legend(axes.flat[0], lines, ["quantiles", "least squares"])
    for ax in axes.flat[len(terms) :]:
        ax.remove()
    return figure
