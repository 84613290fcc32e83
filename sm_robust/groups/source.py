"""The data of grouped fits, and each group's sample."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import patsy

from sm_robust import storage
from sm_robust.groups.fitting import undetermined
from sm_robust.inputs.formula import Design, as_frame, formula_inputs, from_formula
from sm_robust.inputs.roles import Role, is_row_wise, roles_in
from sm_robust.inputs.sample import Sample
from sm_robust.inputs.tables import InfiniteValuesError, from_polars, listed
from sm_robust.kernels.arrays import Array, Indices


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

    @classmethod
    def of(
        cls, formula: str, data: Any, by: Any, environment: patsy.EvalEnvironment,
        given_weights: dict[str, Any],
    ) -> "Source":  # fmt: skip
        data = from_polars(data)
        frame, namespace, weights = formula_inputs(formula, data, environment, given_weights)
        return cls(formula, frame.copy(), namespace, weights, *_grouped(as_frame(data)[0], by))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"namespace": storage.pack_namespace(self.namespace)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, namespace=storage.unpack_namespace(state["namespace"]))

    def rows(self, k: int) -> Indices:
        return self.order[self.bounds[k] : self.bounds[k + 1]]

    def parsed(self, rows: Indices | slice) -> tuple[Sample, Design, pd.Index]:
        """What the formula makes of some rows alone."""
        # A variable from outside the frame may have a value for each row too.
        outside = {
            name: getattr(value, "iloc", value)[rows]
            for name, value in self.namespace.items()
            if isinstance(value, np.ndarray | pd.Series)
            and value.shape[:1] == (len(self.data),)
            and Role.LABEL not in roles_in(self.formula)[name]
        }
        environment = patsy.EvalEnvironment([outside, self.namespace])
        weights = {name: column[rows] for name, column in self.weights.items()}
        return from_formula(self.formula, self.data.iloc[rows], environment, "drop", weights)

    def samples(self) -> tuple[list[Sample | str], list[str]]:
        """Each group's sample or the reason that it has none, and the names of the columns."""
        # All rows are parsed in any case, so that a faulty formula raises once.
        try:
            whole, design, _ = self.parsed(slice(None))
        except InfiniteValuesError:
            return self._each_alone()
        # center(x) and its like mean something else in each group.
        if not is_row_wise(self.formula):
            return self._each_alone()
        factors = {
            name: column.array
            for name, column in design.frame.items()
            if column.dtype == "category"
        }
        return self._cut(whole, factors), whole.names

    def _cut(self, whole: Sample, factors: dict[str, pd.Categorical]) -> list[Any]:
        places = np.full(len(self.data), -1)
        places[whole.given_rows] = np.arange(len(whole.y))
        usable = places[self.order] >= 0
        rows = self.order[usable]
        bounds = np.append(0, usable.cumsum())[self.bounds].tolist()
        y, exog = whole.y[places[rows]], whole.exog[places[rows]]
        weights = {name: column[places[rows]] for name, column in whole.weights.items()}

        def sample(part: slice) -> Sample:
            own = {name: column[part] for name, column in weights.items()}
            return Sample(
                y[part], exog[part], whole.y_name, whole.names, None, own, len(places), rows[part]
            )

        samples = list(map(sample, map(slice, bounds[:-1], bounds[1:])))
        return [self._with_levels(sample, factors) for sample in samples] if factors else samples

    def _with_levels(self, sample: Sample, factors: dict[str, pd.Categorical]) -> Sample | str:
        if sample.nobs <= len(sample.names):
            return sample
        for name, factor in factors.items():
            counts = np.bincount(factor.codes[sample.positions], minlength=len(factor.categories))
            if not counts.all():
                return _lacking(name, factor.categories[counts == 0])
        return sample

    def _each_alone(self) -> tuple[list[Any], list[str]]:
        outcomes = [self._alone(self.rows(k)) for k in range(len(self.keys))]
        parsed = [outcome for outcome in outcomes if not isinstance(outcome, str)]
        names = max((sample.names for sample, _ in parsed), key=len, default=[])
        every: dict[str, dict[Any, None]] = {}
        for name, levels in (item for _, own in parsed for item in own.items()):
            every.setdefault(name, {}).update(dict.fromkeys(levels))

        def checked(sample: Sample, own: dict[str, Any]) -> Sample | str:
            if sample.nobs <= len(sample.names):
                return sample
            for name, levels in every.items():
                if lacking := [level for level in levels if level not in own.get(name, ())]:
                    return _lacking(name, lacking)
            lacking = [name for name in names if name not in sample.names]
            return undetermined(lacking) if lacking else sample

        return [o if isinstance(o, str) else checked(*o) for o in outcomes], names

    def _alone(self, rows: Indices) -> tuple[Sample, dict[str, Any]] | str:
        try:
            sample, design, _ = self.parsed(rows)
        except (ValueError, patsy.PatsyError) as error:
            return str(error)
        return replace(sample, index=None, positions=rows[sample.given_rows]), design.levels


def _lacking(factor: str, levels: Any) -> str:
    return f"A level is missing: it has no rows of {factor} with {listed([*map(repr, levels)])}."


def _grouped(frame: pd.DataFrame, by: Any) -> tuple[pd.Index, Indices, Indices]:
    """The keys of the groups that have rows, the rows by group, and each group's bounds."""
    # A column carries the positions, because grouping by time reorders the rows.
    by = [*map(from_polars, by)] if isinstance(by, list) else from_polars(by)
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
