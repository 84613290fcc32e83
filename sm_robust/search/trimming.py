"""The search for the best h rows, which LTS and the MCD share."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import batches, interpreted, interruptible
from sm_robust.kernels.products import by_width, weighted_gram
from sm_robust.kernels.random import new_stream
from sm_robust.kernels.select import smallest_marks
from sm_robust.search.budgets import BAND_ROWS, FEW_ROWS, FINALIST_WORK, FINALISTS, TABU_RUNS
from sm_robust.search.funnel import Effort, Minima, Search
from sm_robust.search.swaps import tabu_search

STEPS = {Effort.ONE_STEP: 1, Effort.FEW_STEPS: 3, Effort.CONVERGE: 1000}
CONFIRMATIONS = 4  # Tabu searches go on until this many have ended at the best subset.
MISLED = 1e-6  # A tabu search that ends this much above its start was misled by rounding.


def _band(
    columns: Array, base: Array, h: int, sizes: Array, reach: int
) -> tuple[Indices, Array, Array]:
    """The rows within `reach` ranks of the h-th, and the marks and Gram matrix of those inside."""
    inside = smallest_marks(sizes, max(h - reach, 1))
    edge = np.flatnonzero(smallest_marks(sizes, min(h + reach, len(sizes))) > inside)
    return edge, inside, base + weighted_gram(columns, inside)


@dataclass(frozen=True)
class TrimmedSearch(Search[Array]):
    """Concentration steps and swaps towards the best `h` of `n` rows.

    The data are columns; for a regression, the last is the response. In each
    step, `base` is the Gram matrix of further rows that stay in the subset.
    `width` starts are run to convergence, as far as the work allows.
    """

    h: int
    n: int
    width: int = field(default=FINALISTS, kw_only=True)

    regression: ClassVar[bool]

    # A kernel (columns, base, h, points, steps) that moves the points and returns their scales.
    concentrate: ClassVar[Any]

    @abstractmethod
    def sizes(self, columns: Array, point: Array) -> Array:
        """How far each row is from the point."""

    @abstractmethod
    def point_of(self, columns: Array, marks: Array, near: Array) -> Array:
        """The fit to a subset."""

    def subset_size(self, columns: Array) -> int:
        """The share of h that falls to a sample."""
        return max(math.ceil(self.h * columns.shape[1] / self.n), len(columns))

    def base(self, columns: Array) -> Array:
        """What is added to the Gram matrix of every subset of these rows."""
        return np.zeros((len(columns), len(columns)))

    def marks(self, columns: Array, point: Array) -> Array:
        return smallest_marks(self.sizes(columns, point), self.subset_size(columns))

    def refine(self, data: Array, points: Array, effort: Effort, guess: float = 1.0) -> Array:
        base, h = self.base(data), self.subset_size(data)
        if effort is Effort.CONVERGE and data.shape[1] > BAND_ROWS:
            return np.array([self._converge(data, base, h, point) for point in points])
        return self._steps(data, base, h, points, STEPS[effort])

    def _converge(self, columns: Array, base: Array, h: int, point: Array) -> float:
        """Concentrate `point` in place, on the rows near the subset's edge. Returns its scale."""
        n = columns.shape[1]
        if n <= BAND_ROWS or h == n:
            return self._steps(columns, base, h, point[None], STEPS[Effort.CONVERGE])[0]
        sizes, scale, reach = self.sizes(columns, point), np.inf, n // 8
        while True:
            edge, inside, gram = _band(columns, base, h, sizes, reach)
            left, last = min(reach, h - 1), scale
            scale = self._converge(columns.take(edge, axis=1), gram, left, point)
            sizes = self.sizes(columns, point)
            marks = smallest_marks(sizes, h)
            marks[edge] = 0.0
            # The rows that have crossed the whole band.
            strays = int(np.count_nonzero(marks != inside))
            if strays == 0 or not 0 < scale < last:
                return scale
            reach = min(max(10 * strays, BAND_ROWS // 3), n // 8)

    def _steps(self, columns: Array, base: Array, h: int, points: Array, steps: int) -> Array:
        # From Python, a step on many rows gets threads.
        own, few = type(self).concentrate, columns.shape[1] <= BAND_ROWS
        concentrate = by_width(own, len(columns)) if few else interpreted(own)
        parts = batches(len(points), 3 * columns.size * len(columns) * min(steps, 30))
        return np.concatenate([concentrate(columns, base, h, points[k], steps) for k in parts])

    def finalists(self, columns: Array, starts: int = 0) -> int:
        least, wanted = 1 if starts == 0 else 3, max(self.width, starts // 50)
        return int(np.clip(FINALIST_WORK / (columns.size * len(columns)), least, wanted))

    def through(self, samples: list[Array], minima: Minima) -> Minima:
        for sample in samples:
            # Converged or not, a few minima go on, in case this sample ranks them wrongly.
            finalists = self.finalists(sample)
            if sample is samples[-1]:
                return self.carry(sample, minima, finalists)
            effort = Effort.FEW_STEPS if finalists >= 3 else Effort.ONE_STEP
            minima = self.advance(sample, minima, effort, max(finalists, 3))
        return minima

    def polish(self, columns: Array, minima: Minima, rng: np.random.Generator) -> Minima:
        """Tabu searches from the best minima, which concentration steps leave many of."""
        if not 0 < minima.scales[0] < np.inf or self.h == self.n:
            return minima
        small = self.n <= FEW_ROWS
        runs = TABU_RUNS if small else min(self.finalists(columns) // 3 + 1, len(minima))
        patience = 40 + min(4 * len(columns), 2 * self.n) if small else 60
        ends: list[Minima] = []
        for run in range(runs):
            start = minima[run % len(minima) :][:1]
            point = self._tabu(columns, start.points[0], patience * (1 + run // 10), rng)[None]
            scale = self.refine(columns, point, Effort.CONVERGE)
            if not scale[0] <= start.scales[0] * (1 + MISLED):
                point, scale = start.points, start.scales
            ends.append(Minima(point, scale, start.hits * (run < len(minima))))
            scales = np.array([end.scales[0] for end in ends])
            agreeing = np.count_nonzero(scales <= scales.min() * (1 + self.TIE))
            enough = min(CONFIRMATIONS, len(minima))
            if run + 1 >= min(len(minima), FINALISTS) and agreeing >= enough:
                break
        return self.distinct(*ends, minima[len(ends) :])

    def _tabu(self, columns: Array, point: Array, patience: int, rng: np.random.Generator) -> Array:
        sizes = self.sizes(columns, point)
        marks, reach = smallest_marks(sizes, self.h), 100 + 6 * len(columns)
        edge, base = np.arange(self.n), self.base(columns)
        if self.n > 3 * reach:
            edge, _, base = _band(columns, base, self.h, sizes, reach)
        moving, part = marks[edge], columns.take(edge, axis=1)
        search = interruptible(tabu_search, 100 * patience * part.size)
        search(part, base, moving, self.regression, patience, new_stream(rng))
        marks[edge] = moving
        return self.point_of(columns, marks, point)
