"""The principal components of some rows, and how far any row is from them.

Tables have a row for each observation. No p x p matrix is formed where the rows are fewer.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv, chdtr, chdtrc, chdtri, ndtr, ndtri, stdtr, stdtrit

from sm_robust.core.distributions import truncation_factor
from sm_robust.core.outlier_test import TAIL
from sm_robust.core.tolerances import TIED_DIGITS, TINY
from sm_robust.covariance.ellipsoids import ROUNDING
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.cholesky import SINGULAR
from sm_robust.kernels.deletion import deleted_squares

# A residual's square below this share of the largest variance, or of the row's own, is rounding.
ON_SUBSPACE = 1e-10

# With so many rows for each column, a row's own part changes its distances by under 1%.
MANY_ROWS = 200

# The deviation of skewed values is known as well as that of this share as many normal ones.
STEADINESS = 0.5


class Squares(NamedTuple):
    """Squared score distances, and squared orthogonal distances."""

    score: Array
    orthogonal: Array


@dataclass(frozen=True)
class Components:
    """Those of the `centered` rows. `sums` are their sums of squares, largest first.

    `vectors` are the axes, or for fewer rows than columns the rows' normalised scores.
    """

    center: Array
    centered: Array
    sums: Array
    vectors: Array

    @classmethod
    def of(cls, table: Array) -> "Components":
        centered = table - (center := table.mean(axis=0))
        side = centered if len(table) <= table.shape[1] else centered.T
        sums, vectors = np.linalg.eigh(side @ side.T)
        rank = np.count_nonzero(sums > SINGULAR * sums[-1])
        vectors = vectors[:, ::-1][:, :rank]
        return cls(center, centered, sums[::-1][:rank], oriented(vectors))

    @property
    def count(self) -> int:
        return len(self.centered)

    @property
    def variances(self) -> Array:
        return self.sums / (self.count - 1)

    @property
    def _is_wide(self) -> bool:
        return self.count <= len(self.center)

    @cached_property
    def scores(self) -> Array:
        return self.vectors * np.sqrt(self.sums) if self._is_wide else self.centered @ self.vectors

    def axes(self, k: int | None = None) -> Array:
        first = self.vectors[:, :k]
        return self.centered.T @ (first / np.sqrt(self.sums[:k])) if self._is_wide else first

    def new_squares(self, table: Array, k: int) -> Squares:
        return squares(table - self.center, self.axes(k), self.variances[:k])

    def own_squares(self, k: int) -> Squares:
        """Each row's, against the components of the other rows. Only then is it like a new row."""
        m, k = self.count, min(k, len(self.sums))
        growth, parts = m / (m - 1), np.zeros((m, len(self.sums) + 1))
        parts[:, :-1] = growth * self.scores**2
        # Equal eigenvalues are set a little apart.
        sums = np.append(self.sums * (1 - ROUNDING) ** np.arange(len(self.sums)), 0.0)
        scores, others = growth * deleted_squares(parts, sums, k)
        lengths = growth * parts.sum(axis=1)
        left = _beyond_rounding(lengths - scores.sum(axis=1), lengths, self.variances)
        return Squares(growth * (m - 2) * (scores / np.maximum(others, TINY)).sum(axis=1), left)

    def all_squares(self, table: Array, kept: Mask, k: int) -> Squares:
        """For a table whose `kept` rows are these."""
        if self.count > MANY_ROWS * len(self.center):
            return self.new_squares(table, k)
        both = np.empty((2, len(table)))
        both[:, kept], both[:, ~kept] = self.own_squares(k), self.new_squares(table[~kept], k)
        return Squares(*both)


def oriented(vectors: Array) -> Array:
    """With each column's largest entry positive. Rounding would otherwise choose the signs."""
    largest = np.abs(vectors).round(TIED_DIGITS).argmax(axis=0)
    return vectors * np.sign(vectors[largest, np.arange(len(largest))])


def squares(centered: Array, axes: Array, variances: Array) -> Squares:
    scores = centered @ axes
    rest = scores @ axes.T
    rest -= centered
    left, within = np.einsum("ij,ij->i", rest, rest), scores**2
    return Squares(
        within @ (1 / variances),
        _beyond_rounding(left, within @ np.ones(len(variances)), variances),
    )


def _beyond_rounding(left: Array, lengths: Array, variances: Array) -> Array:
    return left * (left > ON_SUBSPACE * np.maximum(lengths, variances.max(initial=0.0)))


class Law(NamedTuple):
    """That of a normal row's distances from k components of so many other `rows`.

    The squared score distance is Hotelling's. The squared orthogonal distance is a shifted
    chi-square with the `mean`, the `deviation` and the kurtosis of `df` degrees of freedom.
    """

    k: int
    rows: int
    mean: float
    deviation: float
    df: float

    @classmethod
    def of(cls, fit: Components, orthogonal: Array, k: int) -> "Law":
        """`orthogonal` are the fitted rows' own squares."""
        k = min(k, len(fit.sums))
        rest = np.zeros(max(fit.count - 1 - k, 1))
        rest[: len(fit.sums) - k] = fit.variances[k : k + len(rest)]
        # In wide data the noise of all columns adds as much to each eigenvalue.
        rest -= rest.mean()
        second, fourth = rest @ rest, (rest * rest) @ (rest * rest)
        df = float(max(min(second**2 / fourth if fourth else 1.0, len(fit.center) - k), 1))
        # The rows were kept for lying within the limit at TAIL.
        within = chdtr([df + 2, df + 4], chdtri(df, TAIL)) / (1 - TAIL) * [df, df * (df + 2)]
        unit = max(orthogonal.std(ddof=1), np.sqrt(2 * second)) / np.sqrt(
            within[1] - within[0] ** 2
        )
        mean = orthogonal.mean() + unit * (df - within[0])
        return cls(k, fit.count, float(mean), float(unit * np.sqrt(2 * df)), df)

    @property
    def _known_df(self) -> float:
        return max(STEADINESS * (self.rows - self.k - 1), 1.0)

    def tails(self, sizes: Squares) -> Array:
        """The chances of a larger score distance, and of a larger orthogonal distance."""
        k, m = self.k, self.rows
        odds = sizes.score * m / (m * m - 1) / truncation_factor(1 - TAIL, k)
        by_score = betainc((m - k) / 2, k / 2, 1 / (1 + odds))
        if not self.deviation:
            return np.array([by_score, sizes.orthogonal == 0])
        chi2 = self.df + (sizes.orthogonal - self.mean) / self.deviation * np.sqrt(2 * self.df)
        # Student's t allows for the error of the mean and the deviation.
        deviates = ndtri(chdtrc(self.df, chi2.clip(0))) / np.sqrt(1 + 1 / m)
        return np.array([by_score, stdtr(self._known_df, deviates)])

    def limits(self, tail: float) -> Squares:
        """The squares that have this chance."""
        k, m = self.k, self.rows
        odds = 1 / betaincinv((m - k) / 2, k / 2, tail) - 1
        deviate = stdtrit(self._known_df, tail) * np.sqrt(1 + 1 / m)
        excess = (chdtri(self.df, ndtr(deviate)) - self.df) / np.sqrt(2 * self.df)
        score = odds * truncation_factor(1 - TAIL, k) * (m * m - 1) / m
        return Squares(score, self.mean + np.where(self.deviation, excess, 0.0) * self.deviation)
