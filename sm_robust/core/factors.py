"""Factors as codes: from a formula, or guessed from columns with two values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sm_robust.kernels.arrays import Array, Indices


class Factor(NamedTuple):
    """Each row's level, a label for each level, and the names of the columns that code them."""

    codes: Indices
    labels: tuple[str, ...]
    columns: tuple[Any, ...]

    def take(self, rows: np.ndarray | slice) -> "Factor":
        return Factor(self.codes[rows], self.labels, self.columns)


class Dummies(NamedTuple):
    """Columns with two values each, of which no row has two at their `highs`."""

    places: list[int]
    lows: list[float]
    highs: list[float]

    def factor(self, exog: Array, names: Sequence[Any]) -> Factor:
        own, codes = [names[j] for j in self.places], np.zeros(len(exog), np.intp)
        for level, (j, high) in enumerate(zip(self.places, self.highs, strict=True), 1):
            codes[exog[:, j] == high] = level
        labels = [f"{name} = {high:g}" for name, high in zip(own, self.highs, strict=True)]
        rest = f"the rows outside {own[0]} to {own[-1]}"
        rest = rest if len(own) > 1 else f"{own[0]} = {self.lows[0]:g}"
        return Factor(codes, (rest, *labels), tuple(own))


def guessed_dummies(exog: Array, candidates: Sequence[int]) -> tuple[Dummies, ...]:
    """Each run of dummies that exclude one another codes one factor."""
    runs: list[Dummies] = []
    taken = np.ones(len(exog), dtype=bool)
    for j in candidates:
        column = np.ascontiguousarray(exog[:, j])
        low, high = float(column.min()), float(column.max())
        marked = column == high
        if low == high or not (marked | (column == low)).all():
            continue
        if (taken & marked).any():
            runs.append(Dummies([], [], []))
            taken[:] = False
        taken |= marked
        for values, value in zip(runs[-1], (j, low, high), strict=True):
            values.append(value)  # type: ignore[attr-defined]
    return tuple(runs)
