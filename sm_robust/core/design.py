"""A design: the rows of a regression in standard form, wherever they are held.

Estimators and inference reach all rows only through `Design.map`, which hands them to a
function as dense blocks. So each sum is written once, and serves every kind of design.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from sm_robust.core.rank import gram_root, precise_root, qr_factor
from sm_robust.kernels.arrays import Array, Indices, Mask, take_rows
from sm_robust.kernels.products import moments, residuals, squared_distances, weighted_gram

Value = TypeVar("Value")

# From so many columns with so few entries, a sparse product is faster than a dense one.
SPARSE_COLUMNS, SPARSE_SHARE = 120, 0.06


class ByRow(Generic[Value]):
    """`work(rows, *args)`, for whichever block of rows asks. The last answer is kept."""

    def __init__(self, work: Callable[..., Value], *args: Any) -> None:
        self.work, self.args = work, args
        self._last: tuple[Rows, Value] | None = None

    def __call__(self, rows: "Rows") -> Value:
        if (last := self._last) is None or last[0] is not rows:
            last = self._last = rows, self.work(rows, *self.args)
        return last[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return ByRow, (self.work, *self.args)


def known(value: Value) -> ByRow[Value]:
    """Values that were worked out for rows in memory, and hold for those alone."""
    return ByRow(lambda _: value)


# A value for each row of whichever block is given.
Column = Callable[[Any], np.ndarray]


class WeightedFit(NamedTuple):
    """Least squares: T'T = (X'WX)^-1, the sums of w and w y^2, and that of w r^2."""

    beta: Array
    root: Array
    weight: float
    total: float
    squares: float


class Design(ABC):
    """n rows of p well-conditioned columns, and a response.

    A residual below `resolution` is rounding error.
    """

    resolution: float

    @property
    @abstractmethod
    def n(self) -> int: ...

    @property
    @abstractmethod
    def p(self) -> int: ...

    @abstractmethod
    def map(self, work: Callable[..., Value], *args: Any) -> list[Value]:
        """`work(rows, *args)` for each block of rows, in order."""

    @abstractmethod
    def residuals(self, beta: Array) -> Any:
        """y - X beta: an array, or what gives the sums that `solvers.descent` asks of one."""

    @abstractmethod
    def mapped(self, change: Callable[[Any], "Rows"], recount: bool = False) -> "Design":
        """The design of each block's `change`. `recount` says that it leaves rows out."""

    def transformed(self, root: Array, beta: Array) -> "Design":
        """The columns multiplied by `root`, with the residuals from `beta` as the response."""
        return self.mapped(partial(_transformed, root, beta))

    def sum(self, work: Callable[..., tuple[Any, ...]], *args: Any) -> tuple[Any, ...]:
        """Add up, place by place, the tuples that `work` returns for the blocks."""
        return tuple(map(sum, zip(*self.map(work, *args), strict=True)))

    def precise_root(self, weights: Column) -> Array:
        """T with T X'WX T' = I, by QR. Its rows are zero for columns that W leaves dependent."""
        triangles = np.vstack(self.map(_triangle, weights))
        return precise_root(triangles.T, np.ones(len(triangles)))

    def plain_root(self) -> Array:
        """T with T'T = (X'X)^-1."""
        root = gram_root(self.sum(plain_gram)[0])
        return self.precise_root(unit_weights) if root is None else root

    def solve(self, weights: Column, values: Column) -> WeightedFit:
        """The weighted regression of `values`. What the weights leave open is 0."""
        gram, moment, weight, squares = self.sum(_cross_products, weights, values)
        root = gram_root(gram)
        root = self.precise_root(weights) if root is None else root
        pull = root @ moment
        return WeightedFit(pull @ root, root, weight, squares, squares - pull @ pull)

    def leverages(self, root: Array) -> ByRow[Array]:
        """x'(X'WX)^-1 x, given the `root` of a solve."""
        return ByRow(_leverages, root)


def _transformed(root: Array, beta: Array, rows: "Rows") -> "Rows":
    return rows.with_columns(root @ rows.columns, rows.discrete, rows.residuals(beta))


def _triangle(rows: "Rows", weights: Column) -> Array:
    return qr_factor(rows.columns, rows.counted(weights(rows).astype(float, copy=False)))


def _cross_products(rows: "Rows", weights: Column, values: Column) -> tuple[Any, ...]:
    w, y = rows.counted(weights(rows).astype(float, copy=False)), values(rows)
    weighted = w * y
    return weighted_gram(rows.columns, w), moments(rows.columns, weighted), w.sum(), weighted @ y


def _leverages(rows: "Rows", root: Array) -> Array:
    return squared_distances(rows.columns, root)


def unit_weights(rows: "Rows") -> Array:
    return np.ones(rows.n)


def plain_gram(rows: "Rows") -> tuple[Array]:
    """X'X, as a sum."""
    return (weighted_gram(rows.columns, rows.counted(np.ones(rows.n))),)


@dataclass(frozen=True, eq=False)
class Rows(Design):
    """A dense design in memory.

    `columns` is p x n. Those that `discrete` marks span the constant and the dummies.
    With `counts`, each row counts so many times in every sum. It is that many observations,
    unless it was `sampled` as one that stands for so many.
    """

    columns: Array
    y: Array
    discrete: Mask
    resolution: float
    counts: Array | None = field(default=None, kw_only=True)
    sampled: bool = field(default=False, kw_only=True)

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def p(self) -> int:
        return len(self.columns)

    @property
    def has_dummies(self) -> bool:
        return int(np.count_nonzero(self.discrete)) > 1

    @cached_property
    def sparse(self) -> csr_array | None:
        """The columns, if they are many and nearly all 0, as those of a large factor are."""
        if (
            self.p < SPARSE_COLUMNS
            or np.count_nonzero(self.columns) > SPARSE_SHARE * self.columns.size
        ):
            return None
        return csr_array(self.columns)

    def counted(self, values: np.ndarray) -> np.ndarray:
        return values if self.counts is None else values * self.counts

    def tally(self, marks: Mask) -> int:
        """The number of observations among the marked rows."""
        return int(np.count_nonzero(marks) if self.copies is None else self.copies @ marks)

    @property
    def copies(self) -> Array | None:
        """How many observations each row is, where that is not one."""
        return None if self.sampled else self.counts

    @property
    def sizes(self) -> Array | None:
        """How much each observation counts, where they differ."""
        return self.counts if self.sampled else None

    def map(self, work: Callable[..., Value], *args: Any) -> list[Value]:
        return [work(self, *args)]

    def sum(self, work: Callable[..., tuple[Any, ...]], *args: Any) -> tuple[Any, ...]:
        return work(self, *args)

    def residuals(self, beta: Array) -> Array:
        return residuals(self.columns, self.y, beta)

    def mapped(self, change: Callable[[Any], "Rows"], recount: bool = False) -> "Rows":
        return change(self)

    def take(self, rows: Indices) -> "Rows":
        return Rows(take_rows(self.columns, rows), self.y[rows], self.discrete, self.resolution)

    def with_columns(self, columns: Array, discrete: Mask, y: Array | None = None) -> "Rows":
        y = self.y if y is None else y
        return Rows(columns, y, discrete, self.resolution, counts=self.counts, sampled=self.sampled)


class CountedValues(NamedTuple):
    """Residuals with their counts. `solvers.counted` has the sums that a descent asks of them."""

    values: Array
    counts: Array


class Counted(Design):
    """Rows with counts. Their number is the sum of those."""

    def __init__(self, rows: Rows) -> None:
        assert rows.counts is not None
        self.rows, self.counts, self.resolution = rows, rows.counts, rows.resolution
        self.total = round(rows.counts.sum())

    @property
    def n(self) -> int:
        return self.total

    @property
    def p(self) -> int:
        return self.rows.p

    def map(self, work: Callable[..., Value], *args: Any) -> list[Value]:
        return [work(self.rows, *args)]

    def residuals(self, beta: Array) -> CountedValues:
        return CountedValues(self.rows.residuals(beta), self.counts)

    def mapped(self, change: Callable[[Any], Rows], recount: bool = False) -> "Counted":
        return Counted(change(self.rows))
