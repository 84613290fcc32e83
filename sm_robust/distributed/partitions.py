"""A design in the partitions of a Dask frame. Its matrix exists a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from typing import Any

import dask
import numpy as np
import pandas as pd

from sm_robust.core.design import Design, Rows, Value
from sm_robust.core.problem import Problem
from sm_robust.distributed.residuals import Residuals
from sm_robust.inputs.design import FormulaDesign
from sm_robust.inputs.sample import checked_weights, refuse_missing
from sm_robust.inputs.tables import all_finite, refuse_infinite
from sm_robust.kernels.arrays import Array, Indices

# The entries of the design matrix that a worker holds at a time.
BLOCK_ENTRIES = 2_000_000

# A function of a block of rows, and its other arguments.
Job = tuple[Any, ...]


@dataclass(frozen=True)
class Reader:
    """Turns a partition into blocks in the standard form of `template`.

    patsy's objects cannot be pickled, so it makes them anew from some `examples`.
    """

    formula: str
    examples: pd.DataFrame
    namespace: dict[str, Any]
    transforms: dict[str, Any]
    levels: dict[str, list[Any]]
    weights: str | None
    missing: str
    template: Problem

    def blocks(self, partition: pd.DataFrame) -> Iterator[tuple[Indices, Problem]]:
        """The usable rows, with their places in the partition."""
        design = FormulaDesign(
            self.formula, self.examples, self.namespace, self.transforms, self.levels
        )
        names = [name for info in design.infos for name in info.column_names]
        size = max(BLOCK_ENTRIES // len(names), 1)
        for low in range(0, len(partition), size):
            part = partition.iloc[low : low + size]
            given = {"var_weights": None if self.weights is None else part[self.weights].array}
            weights = checked_weights(given, None, len(part)).get("var_weights")
            present = np.ones(len(part), dtype=bool) if weights is None else weights > 0
            rows = design.evaluated(part, *design.infos, strict=False, absent=~present)
            gaps = [name for name, gap in rows.gaps.items() if (gap & present).any()]
            unweighted = weights is not None and bool(np.isnan(weights).any())
            refuse_missing(self.missing, gaps + ["var_weights"] * unweighted)
            (y, exog), factors = map(rows.matrix, design.infos), rows.factors(design.infos[1])
            if not (all_finite(y) and all_finite(exog)):
                refuse_infinite(np.hstack([y, exog]), names, np.ones(len(y), dtype=bool))
            if len(places := np.flatnonzero(~rows.dropped)):
                weights = None if weights is None else weights[places]
                yield low + places, self.template.for_rows(y[:, 0], exog, weights, factors)

    def run(self, jobs: list[Job], partition: pd.DataFrame) -> list[list[Any]]:
        return [[work(rows, *args) for work, *args in jobs] for _, rows in self.blocks(partition)]


@dataclass
class Partitions:
    """A frame's partitions, and a count of the passes over them."""

    parts: list[Any]
    reader: Reader
    passes: int = 0
    kept: list[tuple[Job, list[Any]]] = field(default_factory=list)

    def map(self, *job: Any) -> list[Any]:
        """A job's answer for every block."""
        for other, answers in self.kept:
            if [*map(id, other)] == [*map(id, job)]:
                return answers
        return self._one_pass([job])[0]

    def prepare(self, *jobs: Job) -> None:
        """Do in one pass the jobs that will be asked for."""
        self.kept += zip(jobs, self._one_pass([*jobs]), strict=True)

    def _one_pass(self, jobs: list[Job]) -> list[list[Any]]:
        self.passes += 1
        run = dask.delayed(partial(self.reader.run, jobs), traverse=False)
        blocks = [block for part in dask.compute(*map(run, self.parts)) for block in part]
        return [[block[k] for block in blocks] for k in range(len(jobs))]


@dataclass(frozen=True, eq=False)
class Partitioned(Design):
    """`size` rows in partitions, with a `sample` of them in memory."""

    partitions: Partitions
    size: int
    sample: Rows
    resolution: float
    changes: tuple[Callable[[Any], Rows], ...] = ()

    @property
    def n(self) -> int:
        return self.size

    @property
    def p(self) -> int:
        return self.sample.p

    def map(self, work: Callable[..., Value], *args: Any) -> list[Value]:
        if not self.changes:
            return self.partitions.map(work, *args)
        answers = self.partitions.map(_after_changes, self.changes, work, *args)
        return [answer for answer in answers if answer is not None]

    def residuals(self, beta: Array) -> Residuals:
        return Residuals(self, self.sample, beta.copy())

    def mapped(self, change: Callable[[Any], Rows], recount: bool = False) -> "Partitioned":
        design = replace(self, sample=change(self.sample), changes=(*self.changes, change))
        return replace(design, size=sum(design.map(attrgetter("n")))) if recount else design


def _after_changes(
    rows: Rows, changes: tuple[Callable[[Any], Rows], ...], work: Callable[..., Value], *args: Any
) -> Value | None:
    for change in changes:
        if (rows := change(rows)).n == 0:
            return None
    return work(rows, *args)
