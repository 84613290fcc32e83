"""Factors whose effects are estimated without their dummies, in memory linear in the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.levels import add_fitted_sums, add_level_sums, count_joins, subtract_effects

# Conjugate gradients end at this share of a line's length, which is below that of an aliased
# column. Only levels that few rows link need many steps.
PRECISE, MOST_STEPS = 1e-11, 10_000


@dataclass(frozen=True, eq=False)
class Absorbed:
    """`codes` has a line for each factor, with the levels of all numbered in one sequence.

    The factor with most levels comes first. `places` are the lines in the order given.
    """

    codes: Indices
    starts: Indices
    places: list[int]
    names: list[str]

    @classmethod
    def of(cls, names: Sequence[str], codes: Sequence[Indices], sizes: Sequence[int]) -> "Absorbed":
        order = sorted(range(len(sizes)), key=lambda f: -sizes[f])
        starts = np.cumsum([0, *(sizes[f] for f in order)])
        table = np.array([codes[f] + start for f, start in zip(order, starts, strict=False)])
        return cls(table, starts, np.argsort(order).tolist(), [names[f] for f in order])

    def take(self, rows: np.ndarray) -> "Absorbed":
        return replace(self, codes=np.ascontiguousarray(self.codes[:, rows]))

    def part(self, f: int) -> slice:
        return slice(self.starts[f], self.starts[f + 1])

    def sums(self, lines: Array) -> Array:
        """A row for each level, and a column for each line."""
        sums = np.zeros((self.starts[-1], len(lines)))
        for codes in self.codes:
            add_level_sums(codes, lines, sums)
        return sums

    def totals(self, weights: Array) -> Array:
        return self.sums(weights[None])[:, 0]

    @cached_property
    def sizes(self) -> Array:
        return self.totals(np.ones(self.codes.shape[1]))

    @cached_property
    def levels(self) -> list[int]:
        """Of each factor, those that have rows."""
        return [int(np.count_nonzero(self.sizes[self.part(f)])) for f in range(len(self.codes))]

    @cached_property
    def components(self) -> list[int]:
        """For each later factor, the most unlinked sets of levels that it has with another."""
        codes, levels, size = self.codes, self.levels, self.starts[-1]
        return [
            max(levels[f] + levels[g] - count_joins(codes[g], codes[f], size) for g in range(f))
            for f in range(1, len(codes))
        ]

    @property
    def rank(self) -> int:
        """The number of free effects. With three factors or more there may be fewer."""
        return sum(self.levels) - sum(self.components)

    def less(self, lines: Array, effects: Array) -> Array:
        left = lines.copy()
        subtract_effects(self.codes, effects, left)
        return left

    def regress(
        self, weights: Array, pulls: Array, tol: float = PRECISE, is_step: bool = False
    ) -> Array:
        """The effects, a column for each line, that solve D'WD effects = D' pulls.

        The first factor is eliminated, and conjugate gradients solve for the others. A
        step is solved to `tol` of its own length, and any other line to `tol` of the line's.
        """
        first, others, size = self.part(0), slice(self.starts[1], None), self.starts[-1]
        masses = self.totals(weights)[:, None]
        inverse = np.divide(1, masses, out=np.zeros_like(masses), where=masses > 0)
        sums = self.sums(pulls)
        effects = np.zeros((size, len(pulls)))
        effects[first] = (sums * inverse)[first]
        if len(self.codes) == 1:
            return effects

        def product(direction: Array, sources: slice, targets: slice) -> Array:
            out = np.zeros_like(effects)
            for target in self.codes[targets]:
                add_fitted_sums(self.codes[sources], weights, direction, target, out)
            return out

        gradient = (sums - product(effects, slice(1), slice(1, None)))[others]
        if is_step:
            floor = tol**2 * (gradient**2 * inverse[others]).sum(axis=0)
        else:
            floor = tol**2 * np.einsum(
                "ji,ji,i->j", pulls, pulls, 1 / np.where(weights > 0, weights, np.inf)
            )
        direction, last = np.zeros_like(effects), np.ones(len(pulls))
        for _ in range(MOST_STEPS):
            scaled = gradient * inverse[others]
            if not (moving := (left := (gradient * scaled).sum(axis=0)) > floor).any():
                break
            direction[others] = scaled + direction[others] * left / np.where(last > 0, last, 1.0)
            direction[first] = -(product(direction, slice(1, None), slice(1)) * inverse)[first]
            pushed = product(direction, slice(None), slice(1, None))[others]
            bend = (pushed * direction[others]).sum(axis=0)
            # What only rounding error bends is a direction that the effects leave open.
            moving &= bend > PRECISE * (direction[others] ** 2 * masses[others]).sum(axis=0)
            length = np.divide(left, bend, out=np.zeros_like(left), where=moving)
            effects += length * direction
            gradient, last = (gradient - length * pushed) * moving, left
        return effects
