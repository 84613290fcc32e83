"""What every figure needs: axes, many points, and labels that do not collide."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sm_robust.kernels.arrays import Array, Mask

ORDINARY, FLAGGED, GUIDE = "#4c72b0", "#c44e52", "#555555"

COLORS = {
    "regular": ORDINARY, "outlier": FLAGGED, "extreme": FLAGGED,
    "good leverage": "#55a868", "downweighted": "#e0a030",
}  # fmt: skip

MOST_POINTS = 20_000
MOST_LABELS = 15


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (4.8, 4.0)
) -> tuple[Any, Any]:
    """A figure and its grid of axes, each of the given size in inches."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib: pip install ".[plot]" in the checkout.'
        ) from error
    figsize = (size[0] * columns, size[1] * rows)
    return pyplot.subplots(rows, columns, figsize=figsize, layout="constrained", squeeze=False)


def literal(text: Any) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def name_axes(ax: Any, title: str, x: Any, y: Any) -> None:
    ax.set(title=literal(title), xlabel=literal(x), ylabel=literal(y))
    ax.spines[["top", "right"]].set_visible(False)


def visible(values: Array) -> Array:
    """Values with infinite ones drawn just beyond the rest."""
    finite = values[np.isfinite(values)]
    return np.nan_to_num(
        values, posinf=1.2 * finite.max(initial=1) + 1, neginf=1.2 * finite.min(initial=-1) - 1
    )


def points(
    ax: Any,
    x: Array,
    y: Array,
    flagged: Mask | None = None,
    others: Mapping[str, Mask] | None = None,
) -> None:
    """A scatter, with names for `key`. Of very many rows, one is drawn for each cell of a grid."""
    kinds = {
        "outlier": np.zeros(len(x), dtype=bool) if flagged is None else flagged,
        **(others or {}),
    }
    kinds = {"regular": ~np.any([*kinds.values()], axis=0), **kinds}
    size = float(np.clip(600 / np.sqrt(len(x) + 400), 3, 22))
    for kind, marks in kinds.items():
        rows = np.flatnonzero(marks)
        style = {"s": size, "alpha": 0.75, "linewidths": 0, "label": kind if len(rows) else None}
        if len(rows) > MOST_POINTS:
            cells = [
                ((v[rows] - v[rows].min()) / (np.ptp(v[rows]) or 1) * 399).astype(np.intp)
                for v in (x, y)
            ]
            owner = np.full(400 * 400, -1)
            owner[400 * cells[0] + cells[1]] = rows
            rows = owner[owner >= 0]
        ax.scatter(x[rows], y[rows], color=COLORS[kind], rasterized=len(x) > 2000, **style)


def label_points(ax: Any, x: Array, y: Array, labels: Sequence[Any], priority: Array) -> None:
    """Label the rows of highest positive priority, skipping any that has no free place."""
    ax.autoscale_view()
    ranked = np.argsort(-priority, kind="stable")[: 5 * MOST_LABELS]
    ranked = ranked[priority[ranked] > 0]
    # Places are in points from the corner of the axes, whose size layout may still change.
    box = ax.get_position()
    extent = 72 * 0.9 * ax.figure.get_size_inches() * [box.width, box.height]
    spots = (ax.transData + ax.transAxes.inverted()).transform(
        np.column_stack([x[ranked], y[ranked]])
    ) * extent
    taken: list[Array] = []
    for row, spot in zip(ranked, spots, strict=True):
        text = _short(labels[row])
        size = np.array([5.2 * len(text), 9.0])
        for side in ((1, 1), (-1, 1), (1, -1), (-1, -1)):
            middle = spot + np.multiply(side, size / 2 + 2)
            inside = (middle - size / 2 > 0).all() and (middle + size / 2 < extent + 10).all()
            clear = not (np.abs(spots - middle) < size / 2 + 1).all(axis=1).any()
            covered = any((np.abs(middle - t[:2]) < (size + t[2:]) / 2 + 1).all() for t in taken)
            if inside and clear and not covered:
                taken.append(np.append(middle, size))
                ax.annotate(
                    literal(text),
                    (x[row], y[row]),
                    np.multiply(side, 2),
                    textcoords="offset points",
                    fontsize=8,
                    ha="left" if side[0] > 0 else "right",
                    va="bottom" if side[1] > 0 else "top",
                ).set_in_layout(False)
                break
        if len(taken) == MOST_LABELS:
            return


def _short(label: Any) -> str:
    if isinstance(label, tuple):
        text = ", ".join(map(str, label))
    else:
        text = str(label).removesuffix(" 00:00:00")
    return text if len(text) <= 20 else f"{text[:19]}…"


def key(ax: Any) -> None:
    """A legend of the kinds of point and the named lines."""
    # Searching for the best place is slow with many points.
    many = sum(len(drawn.get_offsets()) for drawn in ax.collections) > 2000
    ax.legend(fontsize=8, framealpha=0.7, edgecolor="none", loc="upper left" if many else "best")


def cut_off(ax: Any, levels: Sequence[float], name: str, vertical: bool = False) -> None:
    for k, level in enumerate(levels):
        draw, dashes = (ax.axvline, "--") if vertical else (ax.axhline, ":")
        draw(level, color=GUIDE, linestyle=dashes, linewidth=1, label=None if k else name)


def legend(ax: Any, lines: Sequence[Any], names: Sequence[Any], **place: Any) -> None:
    # A name that begins with an underscore would be left out.
    ax.legend(lines, [f" {literal(name)}" for name in names], frameon=False, fontsize=9, **place)
