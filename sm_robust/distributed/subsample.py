"""The first two passes, which draw a sample that holds every level and spans the design."""

from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd
import patsy

from sm_robust.core.problem import Problem
from sm_robust.distributed.partitions import Partitions
from sm_robust.inputs.design import FormulaDesign
from sm_robust.inputs.sample import MOST_COLUMNS, Sample
from sm_robust.inputs.values import Coded, Value, value_of
from sm_robust.kernels.arrays import Array
from sm_robust.search.sampling import LEVEL_ROWS, novelty, spanning_root

# A search in memory reaches its last sample at about this size.
SAMPLE_ROWS = 30_000

# The search sees no other rows, so a level needs enough for its majority to be the true one.
MOST_LEVEL_ROWS, LEVEL_ENTRIES = 300, 30_000_000

# The most rows that join the sample because it has few like them, and the leverage that says so.
MOST_NOVEL, NOVEL = 600, 0.1

# Picks are merged so many at a time, which bounds a worker's memory.
MERGED = 8

# The column of random keys by which rows are drawn.
KEY = ("sm_robust", "key")


class Census(NamedTuple):
    """Where each partition starts, the rows of weight 0, and whether the index may repeat."""

    starts: Array
    n_zero_weight: int
    index_repeats: bool


def _repeats(spans: tuple[Any, ...]) -> bool:
    """Labels may repeat unless each partition has its own, in a range of its own."""
    return None in spans or any(a[1] >= b[0] for a, b in pairwise(sorted(filter(None, spans))))


@dataclass(frozen=True)
class Sampler:
    """Picks the rows of a frame that the search needs. Picking from picks gives the same rows."""

    formula: str
    namespace: dict[str, Any]
    weights: str | None
    seed: int

    def run(self, parts: list[Any]) -> tuple[pd.DataFrame, Census]:
        picks = [dask.delayed(self._first)(part, k) for k, part in enumerate(parts)]
        while len(picks) > 1:
            batches = (picks[low : low + MERGED] for low in range(0, len(picks), MERGED))
            picks = [dask.delayed(self._picked)(*batch) for batch in batches]
        rows, *counts = dask.compute(picks[0], *map(dask.delayed(self._counts), parts))
        lengths, zeros, spans = zip(*counts, strict=True)
        return rows.drop(columns=[KEY]), Census(
            np.cumsum([0, *lengths]), sum(zeros), _repeats(spans)
        )

    def _counts(self, frame: pd.DataFrame) -> tuple[int, int, tuple[Any, ...] | None]:
        zeros = 0 if self.weights is None else int((frame[self.weights] == 0).sum())
        index = frame.index
        if not index.is_unique or index.hasnans or index.inferred_type.startswith("mixed"):
            return len(frame), zeros, None
        return len(frame), zeros, tuple(index.sort_values()[[0, -1]]) if len(frame) else ()

    def _first(self, frame: pd.DataFrame, number: int) -> pd.DataFrame:
        frame = frame.reset_index(drop=True)
        frame[KEY] = np.random.default_rng([self.seed, number]).random(len(frame))
        if self.weights is not None:
            frame = frame[(frame[self.weights].fillna(0) != 0).to_numpy(dtype=bool)]
        if len(frame):
            gaps = [value.missing for _, values in self._values(frame) for value in values]
            frame = frame[~np.logical_or.reduce(gaps)]
        return self._picked(frame)

    def _picked(self, *frames: pd.DataFrame) -> pd.DataFrame:
        frame = pd.concat(
            [frame for frame in frames if len(frame)] or frames[:1], ignore_index=True
        )
        if len(frame) <= SAMPLE_ROWS:
            return frame
        keys = frame[KEY].to_numpy()
        sampled = keys <= np.partition(keys, SAMPLE_ROWS - 1)[SAMPLE_ROWS - 1]
        wanted, cells = sampled.copy(), self._cells(frame)
        levels = sum(int(codes.max()) for codes in cells) + 1
        size = np.clip(LEVEL_ENTRIES // levels**2, LEVEL_ROWS, MOST_LEVEL_ROWS)
        for codes in cells:
            # A level's first rows are in the sample already, unless it is rare.
            rare = np.flatnonzero(np.bincount(codes, sampled)[codes] < size)
            ranks = pd.Series(keys[rare]).groupby(codes[rare]).rank()
            wanted[rare[ranks <= size]] = True
        return frame[wanted]

    def _values(self, frame: pd.DataFrame) -> list[tuple[patsy.Term, list[Value]]]:
        """Each term's. A stateful expression has learned nothing yet, so its columns stand in."""
        design = FormulaDesign(self.formula, frame.drop(columns=[KEY]), self.namespace)
        with np.errstate(all="ignore"):
            values = {
                own: [value_of(design.columns[name], name) for name in own.columns]
                if own.passes
                else [own.value(design.columns, frame.index)]
                for own in design.expressions
            }
        terms = chain(*design.sides)
        return [(term, [value for own in term.factors for value in values[own]]) for term in terms]

    def _cells(self, frame: pd.DataFrame) -> list[np.ndarray]:
        """Each term's cell in each row. A number's two cells are one value and the rest."""
        cells = []
        for term, values in self._values(frame)[1:]:
            codes = np.zeros(len(frame), dtype=np.intp)
            for value in values:
                codes = pd.factorize(codes * (len(frame) + 2) + _codes(value))[0]
            if codes.max() >= MOST_COLUMNS:
                raise ValueError(
                    f"{term.name()} has over {MOST_COLUMNS:,} levels. If it holds numbers "
                    "as text, convert it."
                )
            cells += [codes] * bool(codes.max())
        return cells


def _codes(value: Value) -> np.ndarray:
    if isinstance(value, Coded):
        return pd.factorize(value.codes)[0]
    return (value.lines[0] != np.median(value.lines[0, :SAMPLE_ROWS])).astype(np.intp)


def completed(sample: Sample, partitions: Partitions) -> tuple[Sample, int]:
    """The sample with the rows that it has few like, and the number of usable rows.

    Those are rows of a huge weight, the few in which two columns differ, and each column's
    extremes where they lie beyond the sample's.
    """
    weights = sample.weights.get("var_weights")
    own = partitions.reader.template.for_rows(sample.y, sample.exog, weights, ())
    counts, tables = zip(*partitions.map(_novel_rows, spanning_root(own.columns)), strict=True)
    n, table = sum(counts), np.hstack(tables)
    if n == len(sample.y):
        return sample, n
    novel = np.argsort(-table[0], kind="stable")[: min(MOST_NOVEL, np.sum(table[0] > NOVEL))]
    for line, own_values in zip(table[3:], sample.exog.T, strict=False):
        ends = np.array([line.argmin(), line.argmax()])
        novel = np.union1d(
            novel, ends[[line.min() < own_values.min(), line.max() > own_values.max()]]
        )
    _, y, own_weights, *rest = table[:, novel]
    exog, codes = rest[: len(sample.names)], np.array(rest[len(sample.names) :], np.intp)
    pairs = zip(sample.factors, codes, strict=True)
    return replace(
        sample, y=np.append(sample.y, y), exog=np.vstack([sample.exog, np.transpose(exog)]),
        index=pd.RangeIndex(len(sample.y) + len(y)), positions=None,
        weights={} if weights is None else {"var_weights": np.append(weights, own_weights)},
        factors=tuple(f._replace(codes=np.append(f.codes, more)) for f, more in pairs),
    ), n  # fmt: skip


def _novel_rows(rows: Problem, root: Array) -> tuple[int, Array]:
    sizes = novelty(rows.columns, root)
    novel = np.flatnonzero(sizes > NOVEL)
    novel = novel[np.argsort(-sizes[novel], kind="stable")[:MOST_NOVEL]]
    novel = np.union1d(novel, np.append(rows.exog.argmin(axis=0), rows.exog.argmax(axis=0)))
    weights = rows.ones if rows.var_weights is None else rows.var_weights
    lines = (sizes, rows.endog, weights, *rows.exog.T, *(factor.codes for factor in rows.coded))
    return rows.n, np.array([line[novel] for line in lines])
