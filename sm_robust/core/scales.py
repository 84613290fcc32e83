"""How the scale of the errors differs from row to row."""

from typing import NamedTuple

import numpy as np

from sm_robust.kernels.arrays import Array

# Beyond this many standard deviations a regressor widens the scale no further, so that a
# gross value cannot excuse its own residual.
FARTHEST = 10.0


class Level(NamedTuple):
    """The rows whose columns `places` hold these values."""

    places: list[int]
    values: Array


class End(NamedTuple):
    """The rows of a column beyond its mean, on the side that the deviation's sign gives."""

    place: int
    mean: float
    deviation: float


class ScaleModel(NamedTuple):
    """log(s_i / s) is `coefs` times a constant, the levels, the ends and the log of the weight.

    An end enters as asinh of the distance from the mean, so its scale follows a power law.
    """

    levels: tuple[Level, ...]
    ends: tuple[End, ...]
    by_weight: bool
    coefs: Array

    def basis(self, exog: Array, var_weights: Array | float | None) -> Array:
        lines = [np.ones(len(exog))]
        lines += [(exog[:, places] == values).all(axis=1) for places, values in self.levels]
        for place, mean, deviation in self.ends:
            low, high = sorted([mean, mean + FARTHEST * deviation])
            lines.append(np.arcsinh((exog[:, place].clip(low, high) - mean) / deviation))
        if self.by_weight:
            lines.append(lines[0] * np.log(1.0 if var_weights is None else var_weights) / 2)
        return np.array(lines)

    def widths(self, exog: Array, var_weights: Array | float | None) -> Array:
        """Each row's scale over the fit's, which is never below 1."""
        return np.exp(np.maximum(self.coefs @ self.basis(exog, var_weights), 0.0))
