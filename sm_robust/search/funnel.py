"""What all searches share: ever more steps for ever fewer starts, on ever more rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, Generic, TypeVar

import numpy as np

from sm_robust.core.tolerances import SAME_MINIMUM, TIED, TINY
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import kernel, leaf
from sm_robust.search.budgets import FINALISTS

SCALE_FLOOR = 1e-7  # Added to a scale, so that exact fits can be found equal too.

POOL = 4  # For each candidate that goes on, so many of the lowest are looked at.

Data = TypeVar("Data")


@kernel
def lowest(scales: Array, count: int) -> Indices:
    """The places of the `count` lowest, in order. Within rounding error, the earlier one wins."""
    order, size = np.empty(min(count, len(scales)), np.intp), 0
    for k in range(len(scales)):
        place = size
        while place > 0 and _is_lower(scales[k], scales[order[place - 1]]):
            if place < len(order):
                order[place] = order[place - 1]
            place -= 1
        if place < len(order):
            order[place] = k
            size += size < len(order)
    return order


@leaf
def _is_lower(scale: float, other: float) -> bool:
    return scale < other * (1 - TIED) or other != other


@kernel
def _varied(points: Array, scales: Array, count: int) -> Indices:
    pool = lowest(scales, POOL * count)
    crowding = np.empty(len(pool))
    for k in range(len(pool)):
        nearest = np.inf
        for m in range(0 if k < count // 2 else k):
            one, other, distance = points[pool[k]], points[pool[m]], TINY
            for j in range(len(one)):
                distance += (one[j] - other[j]) ** 2
            nearest = min(nearest, distance)
        crowding[k] = 1 / nearest
    chosen = lowest(crowding, count)
    for k in range(count):
        chosen[k] = pool[chosen[k]]
    return chosen


@leaf
def _merge(places: Array, scales: Array, hits: Array, order: Indices, tie: float) -> int:
    """Cut `order` down to the first at each place, which takes the hits. Returns how many."""
    size = 0
    for k in order:
        for first in order[:size]:
            reach, j = tie * (scales[first] + SCALE_FLOOR), 0
            while j < places.shape[1] and not abs(places[k, j] - places[first, j]) > reach:
                j += 1
            if j == places.shape[1]:
                hits[first] += hits[k]
                break
        else:
            order[size] = k
            size += 1
    return size


class Effort(Enum):
    ONE_STEP = auto()
    FEW_STEPS = auto()
    CONVERGE = auto()


@dataclass(slots=True)
class Minima:
    """Candidates, with the number of starts that reached each.

    A search returns them distinct and lowest first, except from `stepped`.
    Every objective is given as a scale, which is zero for an exact fit.
    """

    points: Array
    scales: Array
    hits: Array

    def __len__(self) -> int:
        return len(self.scales)

    def __getitem__(self, index: slice | np.ndarray) -> "Minima":
        return Minima(self.points[index], self.scales[index], self.hits[index])

    def take(self, places: Indices) -> "Minima":
        return Minima(self.points.take(places, 0), self.scales[places], self.hits[places])

    def joined(self, points: Array) -> "Minima":
        """With further starts, which no search has reached."""
        if not len(points):
            return self
        scales, hits = np.full(len(points), self.scales[-1]), np.zeros(len(points))
        return Minima(
            np.vstack([self.points, points]),
            np.append(self.scales, scales),
            np.append(self.hits, hits),
        )

    def best(self, count: int) -> "Minima":
        return self.take(lowest(self.scales, count))

    def varied(self, count: int) -> "Minima":
        """Half of these are the lowest, which often all lead to one minimum.

        The others lie farthest from any lower one (Preuss 2010), as another basin's best does.
        """
        if len(self) <= count:
            return self.best(count)
        return self.take(_varied(self.points.reshape(len(self), -1), self.scales, count))


class Search(ABC, Generic[Data]):
    """A subclass says how to improve candidates. This class spends the effort."""

    # Candidates whose places agree to this share of the scale are one minimum.
    TIE: ClassVar[float] = SAME_MINIMUM

    @abstractmethod
    def refine(self, data: Data, points: Array, effort: Effort, guess: float = 1.0) -> Array:
        """Improve each of `points` in place, and return their scales, which are near `guess`."""

    def places(self, minima: Minima) -> Array:
        """What tells candidates apart: by default, their scales."""
        return minima.scales[:, None]

    def distinct(self, *groups: Minima) -> Minima:
        points = np.concatenate([group.points for group in groups])
        scales = np.concatenate([group.scales for group in groups])
        return self._merged(
            Minima(points, scales, np.concatenate([group.hits for group in groups]))
        )

    def _merged(self, minima: Minima, most: int | None = None) -> Minima:
        order = lowest(minima.scales, len(minima))
        size = _merge(self.places(minima), minima.scales, minima.hits, order, self.TIE)
        return minima.take(order[: min(size, most or size)])

    def advance(
        self, data: Data, minima: Minima, effort: Effort, most: int | None = None
    ) -> Minima:
        """The `most` lowest distinct minima that this effort leads to."""
        points = minima.points.copy()
        scales = self.refine(data, points, effort, minima.scales[0] or 1.0)
        return self._merged(Minima(points, scales, minima.hits.copy()), most)

    def stepped(self, data: Data, starts: Array) -> Minima:
        """Every start after one step, unsorted."""
        return Minima(starts, self.refine(data, starts, Effort.ONE_STEP), np.ones(len(starts)))

    def funnel(self, data: Data, starts: Array | Minima, finalists: int = FINALISTS) -> Minima:
        stepped = starts if isinstance(starts, Minima) else self.stepped(data, starts)
        minima = self.advance(data, stepped.varied(3 * finalists), Effort.FEW_STEPS)
        return self.advance(data, minima.varied(finalists), Effort.CONVERGE)

    def carry(self, data: Data, minima: Minima, finalists: int) -> Minima:
        """Take a sample's minima to more rows, and converge the best of them there."""
        if len(minima) > finalists:
            minima = self.advance(data, minima, Effort.ONE_STEP, finalists)
        return self.advance(data, minima, Effort.CONVERGE)
