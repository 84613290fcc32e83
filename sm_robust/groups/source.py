"""The data of grouped fits, and each group's sample."""

import contextlib
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
import patsy

from sm_robust.inputs.design import FormulaDesign
from sm_robust.inputs.formula import as_frame, formula_inputs, from_formula
from sm_robust.inputs.sample import Sample
from sm_robust.inputs.syntax import expressions_in, is_row_wise, usage
from sm_robust.inputs.tables import InfiniteValuesError, as_pandas
from sm_robust.inputs.terms import baselines
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.methods import Method
from sm_robust.regression.fitting import absorbing, weighted_for


@dataclass(frozen=True)
class Source:
    """What the formula reads, and the groups of its rows.

    `order` lists the rows by group, and `bounds` says where each group begins in it.
    """

    formula: str
    data: pd.DataFrame
    namespace: dict[str, Any]
    weights: dict[str, Array]
    keys: pd.Index
    order: Indices
    bounds: Indices
    # Format 1 has none: it absorbed no factor, and repeated the rows of frequency weights.
    method: Method | None = None

    @classmethod
    def of(
        cls, formula: str, data: Any, by: Any, environment: patsy.EvalEnvironment,
        given_weights: dict[str, Any], method: Method,
    ) -> "Source":  # fmt: skip
        data = as_pandas(data)
        frame, namespace, weights = formula_inputs(formula, data, environment, given_weights)
        return cls(
            formula, frame.copy(), namespace, weights, *grouped_rows(as_frame(data)[0], by), method
        )

    def rows(self, k: int) -> Indices:
        return self.order[self.bounds[k] : self.bounds[k + 1]]

    def parsed(self, rows: Indices | slice) -> tuple[Sample, FormulaDesign, pd.Index]:
        """What the formula makes of some rows alone."""
        # A variable from outside the frame may have a value for each row too.
        outside = {
            name: getattr(value, "iloc", value)[rows]
            for name, value in self.namespace.items()
            if isinstance(value, np.ndarray | pd.Series)
            and value.shape[:1] == (len(self.data),)
            and not any(name in usage(code).indexed for code in expressions_in(self.formula))
        }
        environment = patsy.EvalEnvironment([outside, self.namespace])
        weights = {name: column[rows] for name, column in self.weights.items()}
        given = self.formula, self.data.iloc[rows], environment, "drop", weights
        if self.method is None:
            return from_formula(*given)
        sample, design, index = from_formula(*given, absorbing=absorbing(self.method))
        return weighted_for(self.method, sample), design, index

    def samples(self) -> list[Sample | str]:
        """Each group's sample, on the levels that it has, or the reason that it has none."""
        groups = list(range(len(self.keys)))
        batches = [[k] for k in groups]
        # All rows are parsed in any case, so that a faulty formula raises once.
        with contextlib.suppress(InfiniteValuesError):
            whole, design, _ = self.parsed(slice(None))
            # center(x) and its like mean something else in each group.
            if is_row_wise(self.formula) and not whole.absorbs:
                samples = self._cut(whole, groups)
                batches = _with_equal_levels(samples)
                if len(batches) == 1 and all(_levels(samples[0])):
                    return list(samples)
        found: dict[int, Sample | str] = {}
        bases: dict[int, dict[str, dict[str, str]]] = {}
        for batch in batches:
            rows = np.concatenate([self.rows(k) for k in batch])
            try:
                sample, design, _ = self.parsed(rows)
            except (ValueError, patsy.PatsyError) as error:
                found |= dict.fromkeys(batch, str(error))
                continue
            sample = replace(sample, positions=rows[sample.given_rows])
            found |= zip(batch, self._cut(sample, batch), strict=True)
            own = {
                name: base
                for name, base in baselines(design.infos[1]).items()
                if name in sample.names
            }
            bases |= dict.fromkeys(batch, own)
        for k, names in _distinct_names(bases).items():
            found[k] = replace(cast(Sample, found[k]), names=names)
        return [found[k] for k in groups]

    def _cut(self, whole: Sample, groups: list[int]) -> list[Sample]:
        """The rows of a sample that each of some groups has."""
        codes = self.codes[whole.given_rows]
        order = codes.argsort(kind="stable")
        ordered = whole.take(order)
        lows, highs = (
            codes[order].searchsorted(groups, side).tolist() for side in ("left", "right")
        )
        return [ordered.take(part) for part in map(slice, lows, highs)]

    @cached_property
    def codes(self) -> Indices:
        """Each row's group, or -1."""
        codes = np.full(len(self.data), -1)
        codes[self.order] = np.repeat(np.arange(len(self.keys)), np.diff(self.bounds))
        return codes


def _levels(sample: Sample) -> bytes:
    """A byte for each level of each factor, which says whether the sample has it."""
    return b"".join(np.bincount(f.codes, None, len(f.labels)).astype(bool) for f in sample.factors)


def _with_equal_levels(samples: list[Sample]) -> list[list[int]]:
    batches = defaultdict(list)
    for k, sample in enumerate(samples):
        batches[_levels(sample)].append(k)
    return list(batches.values())


def _distinct_names(bases: dict[int, dict[str, dict[str, str]]]) -> dict[int, list[str]]:
    """Each group's column names. One that rests on other levels than in most groups says so."""
    counts = Counter(
        pair for own in bases.values() for pair in {p for b in own.values() for p in b.items()}
    )
    usual = dict(sorted(counts, key=lambda pair: counts[pair]))

    def named(column: str, base: dict[str, str]) -> str:
        others = [
            f"{factor} from {levels}" for factor, levels in base.items() if levels != usual[factor]
        ]
        return f"{column} ({'; '.join(others)})" if others else column

    return {k: [named(*item) for item in own.items()] for k, own in bases.items()}


def grouped_rows(frame: pd.DataFrame, by: Any) -> tuple[pd.Index, Indices, Indices]:
    """The keys of the groups that have rows, the rows by group, and each group's bounds."""
    # A column carries the positions, because grouping by time reorders the rows.
    by = [*map(as_pandas, by)] if isinstance(by, list) else as_pandas(by)
    marked = frame.assign(**{" position": np.arange(len(frame))})
    grouped = marked.groupby(by, observed=True, dropna=False)[" position"]
    sizes = grouped.size()
    keys = sizes.index[sizes.to_numpy() > 0]
    if keys.nlevels > 1:
        # Rebuilt, so that a key with a missing part can be looked up.
        keys = pd.MultiIndex.from_frame(keys.to_frame(allow_duplicates=True), names=keys.names)
    numbers, positions = grouped.ngroup().to_numpy(), grouped.obj.to_numpy()
    order = np.lexsort((positions, numbers))
    order = positions[order[numbers[order] >= 0]]
    return keys, order, np.append(0, sizes[sizes.to_numpy() > 0].cumsum())
