"""What all searches share: ever more steps for ever fewer starts, on ever more rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, Generic, TypeVar

import numpy as np

from sm_robust.linalg.compiled import Array, Indices, Mask

FINALISTS = 10

Data = TypeVar("Data")


def lowest_first(scales: Array) -> Indices:
    """Their order. Rounding lets the earlier one win a tie, whatever the units of the data."""
    return np.argsort(np.log(scales + 1e-300).round(9), kind="stable")


class Effort(Enum):
    ONE_STEP = auto()
    FEW_STEPS = auto()
    CONVERGE = auto()


@dataclass(frozen=True)
class Minima:
    """Distinct local minima, lowest first, with the number of starts that reached each.

    Every objective is given as a scale, which is zero for an exact fit.
    """

    points: Array
    scales: Array
    hits: Array

    def __len__(self) -> int:
        return len(self.scales)

    def __getitem__(self, index: slice | np.ndarray) -> "Minima":
        return Minima(self.points[index], self.scales[index], self.hits[index])


class Search(ABC, Generic[Data]):
    """A subclass says how to improve candidates. This class spends the effort."""

    # Scales that agree to this share belong to one minimum.
    TIE: ClassVar[float] = 1e-10

    @abstractmethod
    def refine(self, data: Data, points: Array, effort: Effort, guess: float = 1.0) -> Array:
        """Improve each of `points` in place, and return their scales, which are near `guess`."""

    def coincide(self, points: Array, scales: Array) -> Mask:
        """Which pairs of candidates are the same minimum."""
        return (scales[:, None] <= scales * (1 + self.TIE)) & (
            scales[:, None] >= scales * (1 - self.TIE)
        )

    def distinct(self, *groups: Minima) -> Minima:
        points = np.concatenate([group.points for group in groups])
        scales = np.concatenate([group.scales for group in groups])
        hits = np.concatenate([group.hits for group in groups])
        order = lowest_first(scales)
        points, scales = points[order], scales[order]
        totals = np.bincount(self.coincide(points, scales).argmax(axis=1), hits[order], len(scales))
        return Minima(points, scales, totals)[totals > 0]

    def advance(self, data: Data, minima: Minima, effort: Effort) -> Minima:
        points = minima.points.copy()
        scales = self.refine(data, points, effort, minima.scales[0] or 1.0)
        return self.distinct(Minima(points, scales, minima.hits))

    def stepped(self, data: Data, starts: Array) -> Minima:
        """Every start after one step, unsorted."""
        return Minima(starts, self.refine(data, starts, Effort.ONE_STEP), np.ones(len(starts)))

    def funnel(self, data: Data, starts: Array | Minima, finalists: int = FINALISTS) -> Minima:
        stepped = starts if isinstance(starts, Minima) else self.stepped(data, starts)
        minima = stepped[np.argsort(stepped.scales, kind="stable")[: 3 * finalists]]
        minima = self.advance(data, minima, Effort.FEW_STEPS)[:finalists]
        return self.advance(data, minima, Effort.CONVERGE)

    def carry(self, data: Data, minima: Minima, finalists: int) -> Minima:
        """Take a sample's minima to more rows, and converge the best of them there."""
        if len(minima) > finalists:
            minima = self.advance(data, minima, Effort.ONE_STEP)[:finalists]
        return self.advance(data, minima, Effort.CONVERGE)
