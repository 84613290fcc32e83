"""Sums over the partitions of a Dask frame. The design matrix exists a block at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd

from sm_robust.core.problem import Frame, Rows
from sm_robust.inputs.formula import Design
from sm_robust.inputs.sample import checked_weights, refuse_missing
from sm_robust.inputs.tables import all_finite, refuse_infinite
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.elsewhere import Elsewhere
from sm_robust.kernels.products import moments, residuals, weighted_gram
from sm_robust.norms.losses import AnyLoss, rho_sums, terms
from sm_robust.regression.results import REJECTED

BLOCK_ENTRIES = 2_000_000

# A pass's sums are carried to a nearby scale by their derivatives, up to this change in its log.
NEARBY = 0.03

# The most residuals that a pass brings back in the search for their median.
MOST_LISTED = 2_000_000


class Block(NamedTuple):
    """Usable rows in standard form, with their places in the partition and their data."""

    columns: Array
    y: Array
    places: np.ndarray
    endog: Array
    exog: Array
    weights: Array | None


@dataclass(frozen=True)
class Reader:
    """Turns a partition into blocks. patsy's objects cannot be pickled, so it makes them anew."""

    formula: str
    examples: pd.DataFrame
    namespace: dict[str, Any]
    transforms: dict[str, Any]
    weights: str | None
    missing: str
    frame: Frame

    def blocks(self, partition: pd.DataFrame) -> Iterator[Block]:
        design = Design(self.formula, self.examples, self.namespace, self.transforms)
        names = [name for info in design.infos for name in info.column_names]
        size = max(BLOCK_ENTRIES // len(names), 1)
        for low in range(0, len(partition), size):
            part = partition.iloc[low : low + size]
            given = {"var_weights": None if self.weights is None else part[self.weights].array}
            weights = checked_weights(given, None, len(part)).get("var_weights")
            (y, exog), holes = design.matrices(
                design.like_fitted(part, strict=False), *design.infos
            )
            present = np.ones(len(part), dtype=bool) if weights is None else weights > 0
            refuse_missing(
                self.missing, [name for name, gap in holes.gaps.items() if (gap & present).any()]
            )
            if weights is not None and np.isnan(weights).any():
                refuse_missing(self.missing, ["var_weights"])
            if not present.all():
                y, exog = y[present[~holes.dropped]], exog[present[~holes.dropped]]
            if not (all_finite(y) and all_finite(exog)):
                refuse_infinite(np.hstack([y, exog]), names, np.ones(len(y), dtype=bool))
            places = np.flatnonzero(present & ~holes.dropped)
            if len(places):
                weights = None if weights is None else weights[places]
                columns, response, _ = self.frame.apply(y[:, 0], exog, weights)
                yield Block(columns, response, low + places, y[:, 0], exog, weights)


def _each_block(
    partition: pd.DataFrame, reader: Reader, work: Callable[..., Any], *args: Any
) -> list[Any]:
    return [work(block, *args) for block in reader.blocks(partition)]


@dataclass
class Partitions:
    """A frame's partitions, and a count of the passes over them."""

    parts: list[Any]
    reader: Reader
    passes: int = 0

    def map(self, work: Callable[..., Any], *args: Any) -> list[Any]:
        """`work(block, *args)` for every block, in order."""
        self.passes += 1
        reader = dask.delayed(self.reader, traverse=False)
        packed = [dask.delayed(arg, traverse=False) for arg in args]
        lists = dask.compute(
            *(dask.delayed(_each_block)(part, reader, work, *packed) for part in self.parts)
        )
        return [result for results in lists for result in results]

    def sum(self, work: Callable[..., Any], *args: Any) -> list[Any]:
        return [sum(terms) for terms in zip(*self.map(work, *args), strict=True)]


class Sums(NamedTuple):
    """Sums over rows at one fit and scale. The last two say how the others move with the scale."""

    rho: float
    u_psi: float
    gradient: Array
    slope_gram: Array
    weight_gram: Array
    psi_squares: float
    slopes: float
    rejected: int
    weighted: Array
    u2_slope: float
    u_slope: Array


def _sums(block: Block, beta: Array, loss: AnyLoss, scale: float) -> Sums:
    x, resid = block.columns, residuals(block.columns, block.y, beta)
    (rho, weights, slope), u = terms(loss, resid, scale), resid / scale
    psi, y = weights * u, block.y
    return Sums(
        rho.sum(),
        psi @ u,
        moments(x, psi),
        weighted_gram(x, slope),
        weighted_gram(x, weights),
        psi @ psi,
        slope.sum(),
        int(np.count_nonzero(weights < REJECTED)),
        np.array([(weights * y) @ y, *moments(x, weights * y)]),
        (slope * u) @ u,
        moments(x, slope * u),
    )


def _rho_totals(block: Block, betas: Array, loss: AnyLoss, scale: float) -> list[float]:
    return [rho_sums(loss, residuals(block.columns, block.y, beta), scale)[0] for beta in betas]


def _between(
    block: Block, beta: Array, low: float, high: float, stride: int
) -> tuple[int, int, Array]:
    sizes = np.abs(residuals(block.columns, block.y, beta))
    inside = sizes[(sizes > low) & (sizes < high)]
    return int(np.sum(sizes <= low)), int(np.sum(sizes < high)), np.sort(inside)[::stride]


@dataclass
class Residuals(Elsewhere):
    """y - X beta over all partitions, which are read only when a sum is asked for."""

    partitions: Partitions
    sample: Rows
    n: int
    beta: Array
    known: dict[tuple[Any, float], Sums] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.n

    def residuals(self, beta: Array) -> "Residuals":
        return Residuals(self.partitions, self.sample, self.n, beta.copy())

    def sums(self, loss: AnyLoss, scale: float, nearby: float = 0.0) -> tuple[Sums, float]:
        """The sums at a scale within `nearby` of this one, and the log of this one over it."""
        for (known_loss, known_scale), sums in reversed(self.known.items()):
            if known_loss == loss and abs(change := math.log(scale / known_scale)) <= nearby:
                return sums, change
        sums = self.known[loss, scale] = Sums(*self.partitions.sum(_sums, self.beta, loss, scale))
        return sums, 0.0

    def rho_sums(self, loss: AnyLoss, scale: float) -> tuple[float, float]:
        sums, change = self.sums(loss, scale, NEARBY)
        bend = sums.u_psi + sums.u2_slope
        return sums.rho - change * sums.u_psi + change**2 * bend / 2, sums.u_psi - change * bend

    def normal_equations(self, loss: AnyLoss, scale: float, damping: float) -> tuple[Any, ...]:
        sums, change = self.sums(loss, scale, NEARBY)
        gram = (1 - damping) * sums.slope_gram + damping * sums.weight_gram
        return gram, sums.gradient - change * sums.u_slope, self.rho_sums(loss, scale)[0]

    def rho_totals(self, loss: AnyLoss, betas: Array, scale: float) -> Array:
        return np.array(self.partitions.sum(_rho_totals, betas, loss, scale))

    def beyond(self, size: float) -> tuple[int, float]:
        within, _, least = zip(
            *self.partitions.map(_between, self.beta, size, np.inf, self.n), strict=True
        )
        return self.n - sum(within), np.concatenate(least).min(initial=np.inf)

    def median_size(self) -> float:
        """Bracket the middle from the sample, and list the residuals inside the bracket."""
        guide = np.abs(residuals(self.sample.columns, self.sample.y, self.beta))
        share = 0.5
        ranks = np.array([(self.n - 1) // 2, self.n // 2])
        floor, ceiling = (-1.0, np.inf)
        count = self.n
        while True:
            margin = 2.5 / math.sqrt(len(guide))
            low, high = np.quantile(
                guide, np.clip([share - margin, share + margin], 0, 1), method="nearest"
            )
            low, high = low if share > margin else floor, high if share < 1 - margin else ceiling
            stride = int(2 * margin * count // MOST_LISTED) + 1
            parts = self.partitions.map(_between, self.beta, low, high, stride)
            up_to_low, below_high = (sum(part[k] for part in parts) for k in (0, 1))
            listed = np.sort(np.concatenate([part[2] for part in parts]))
            if ranks[0] >= up_to_low and ranks[1] < below_high:
                if stride == 1:
                    return float(listed[ranks - up_to_low].mean())
                guide, floor, ceiling, count = listed, low, high, below_high - up_to_low
                share = (ranks[0] - up_to_low) / count
                continue
            # The middle is at an end of the bracket, where values tie, or else beyond it.
            end = low if ranks[0] < up_to_low else high
            parts = self.partitions.map(_between, self.beta, end, end, 1)
            if sum(part[1] for part in parts) <= ranks[0] and ranks[1] < sum(
                part[0] for part in parts
            ):
                return float(end)
            guide, share, floor, ceiling, count = guide[:4], 0.5, -1.0, np.inf, self.n
