"""The results of grouped fits."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy
from scipy import stats

from sm_robust.core.design import known
from sm_robust.core.solution import ratio
from sm_robust.diagnostics import outliers
from sm_robust.diagnostics.leverage import regressor_distances
from sm_robust.groups import storage
from sm_robust.groups.fitting import GroupFit, Task
from sm_robust.groups.source import Source
from sm_robust.inputs.options import check_alpha
from sm_robust.inputs.sample import Sample
from sm_robust.inputs.underlying import variable_map
from sm_robust.kernels.arrays import Array
from sm_robust.regression.model import RLM


class GroupResults(Mapping[Any, Any]):
    """The fits of `fit_groups`. `fits[key]` is one group's whole result.

    As a mapping, it has the keys of the groups that were fitted.

    Attributes
    ----------
    params, bse
        Frames with a row for each group that was fitted, and NaN where it has no such term.
    scale, nobs, converged, exact_fit, n_rivals, adaptations
        Series over those groups.
    failures
        The reason for each group that was not.
    """

    __module__ = "sm_robust.groups"

    def __init__(
        self, task: Task, source: Source,
        samples: Sequence[Sample | str], outcomes: Sequence[GroupFit | str],
    ) -> None:  # fmt: skip
        self._task, self._source, self._samples, self._outcomes = task, source, samples, outcomes
        self._fits = {
            k: (sample, fit) for k, (sample, fit) in enumerate(zip(samples, outcomes, strict=True))
            if isinstance(sample, Sample) and isinstance(fit, GroupFit)
        }  # fmt: skip
        reasons = {k: reason for k, reason in enumerate(outcomes) if k not in self._fits}
        self.failures = pd.Series([*reasons.values()], source.keys[[*reasons]], object, "reason")
        if not self._fits:
            key, reason = next(self.failures.items())
            raise ValueError(f"No group could be fitted. {key!r}: {reason}")
        keys, fits = source.keys[[*self._fits]], [fit for _, fit in self._fits.values()]
        own = [tuple(sample.names) for sample, _ in self._fits.values()]
        names = pd.Index([name for some, _ in Counter(own).most_common() for name in some]).unique()
        places = {some: names.get_indexer(pd.Index(some)) for some in set(own)}
        tables = np.full((2, len(keys), len(names)), np.nan)
        cells = (
            np.repeat(range(len(own)), [*map(len, own)]),
            np.concatenate([places[n] for n in own]),
        )
        tables[0][cells] = np.concatenate([fit.params for fit in fits])
        tables[1][cells] = np.concatenate([fit.bse for fit in fits])
        self.params, self.bse = (pd.DataFrame(table, keys, names) for table in tables)
        self.scale = pd.Series([fit.scale for fit in fits], keys, name="scale")
        self.nobs = pd.Series([sample.nobs for sample, _ in self._fits.values()], keys, name="nobs")
        self.converged = pd.Series([fit.converged for fit in fits], keys, name="converged")
        self.exact_fit = (self.scale == 0).rename("exact_fit")
        self.adaptations = pd.Series([fit.adaptations for fit in fits], keys, name="adaptations")
        self.n_rivals = pd.Series([fit.n_rivals for fit in fits], keys, "Int64", "n_rivals")

    def __iter__(self) -> Iterator[Any]:
        return iter(self.params.index)

    def __len__(self) -> int:
        return len(self.params)

    def __contains__(self, key: Any) -> bool:
        # Part of a key, such as a month of dates, would give a slice.
        index = self.params.index
        return key in index and isinstance(index.get_loc(key), int | np.integer)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __getitem__(self, key: Any) -> Any:
        task, source = self._task, self._source
        if key not in self:
            reason = self.failures.to_dict().get(key, "No group has that key.")
            raise KeyError(f"{key!r}: {reason}")
        sample, design, index = source.parsed(source.rows(source.keys.get_loc(key)))
        model = RLM.from_sample(sample, design, task.options.method, index)
        return model.fit_with(task.options, task.seed)

    def columns_of(self, key: Any) -> list[str]:
        """The columns of `params` that hold a group's coefficients, in the order of its own fit."""
        return self._fits[self._source.keys.get_loc(key)][0].names

    def count_findings(self) -> dict[type[Warning], int]:
        return Counter(f.category for _, fit in self._fits.values() for f in fit.findings)

    @property
    def notes(self) -> pd.Series:
        """The warnings and notes of each group's summary, a row for each."""
        notes = {
            k: [finding.message for finding in fit.findings] + fit.notes
            for k, (_, fit) in self._fits.items()
        }
        keys = self._source.keys[[k for k in notes for _ in notes[k]]]
        return pd.Series([note for own in notes.values() for note in own], keys, object, "note")

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each group and each of its terms, with the columns of a summary's table.

        Parameters
        ----------
        alpha
            One less the intervals' coverage.

        Returns
        -------
        DataFrame
        """
        df = np.array([[fit.df_resid] for _, fit in self._fits.values()])
        law = stats.t(df) if self._task.options.use_t else stats.norm
        return tidy_table(self.params, self.bse, law, alpha, self.exact_fit.to_numpy())

    def outliers(self, alpha: float = 0.05, good_leverage: bool = False) -> pd.DataFrame:
        """Each group's own `outliers()`, on the data's index, after the group's key.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.
        good_leverage
            Whether to add the far rows that follow the fit.

        Returns
        -------
        DataFrame
        """
        check_alpha(alpha)
        # Leverages cost a search, which a group with nothing to list is spared.
        listed = [k for k, p in self._pvalues.items() if good_leverage or p.min() < alpha]
        parts = [self._by_row(k) for k in listed or [next(iter(self._fits))]]
        *columns, limits, positions, groups = map(np.concatenate, zip(*parts, strict=True))
        resid, weights, distances, pvalues = columns
        index = self._source.data.index
        table = outliers.outlier_frame(
            resid, weights, distances, pvalues, index[positions], limits, alpha
        )
        keys = self._source.keys[groups].to_frame(index=False).set_axis(table.index)
        keys = keys.rename(columns={name: f"group {name}" for name in (*table, "position")})
        table = pd.concat([keys, table], axis=1)
        return outliers.listed_rows(table, good_leverage, None if index.is_unique else positions)

    @cached_property
    def _pvalues(self) -> dict[int, Array]:
        pvalues, steadiness = {}, self._task.options.method.steadiness
        for k, (sample, fit) in self._fits.items():
            if sample.absorbs:
                pvalues[k] = self[self._source.keys[k]].outlier_table()["pvalue"].to_numpy()
                continue
            problem = sample.problem()
            resid, scale = known(problem.standard_resid(fit.resid)), fit.scale / problem.y_unit
            shrink = None if fit.shrink is None else known(fit.shrink)
            tests = outliers.RowTests.of(problem, resid, shrink, scale, steadiness, fit.adaptations)
            pvalues[k] = tests.pvalues(problem)
        return pvalues

    def _by_row(self, k: int) -> tuple[np.ndarray, ...]:
        (sample, fit), n = self._fits[k], len(self._fits[k][0].y)
        problem, variables = sample.problem(), None
        # A function in the formula may not have been saved.
        with contextlib.suppress(patsy.PatsyError):
            own, design, _ = self._source.parsed(self._source.rows(k))
            variables = variable_map(design, own.names)
        distances, limit = regressor_distances(problem, variables, known(fit.weights))
        columns = fit.resid, fit.weights, distances(problem), self._pvalues[k]
        return *map(sample.collapse, columns), np.full(n, limit), sample.given_rows, np.full(n, k)

    def __repr__(self) -> str:
        rivals = (self.n_rivals > 0).sum()
        note = f", {rivals} with a rival fit: see `notes`" if rivals else ""
        return f"{self.params}\n{len(self)} groups fitted, {len(self.failures)} failures{note}"

    def __getstate__(self) -> dict[str, Any]:
        return storage.packed(self._task, self._source, self._samples, self._outcomes)

    def __setstate__(self, state: dict[str, Any]) -> None:
        GroupResults.__init__(self, *storage.unpacked(state))


def tidy_table(
    params: pd.DataFrame, bse: pd.DataFrame, law: Any, alpha: float, exact: Any = False
) -> pd.DataFrame:
    check_alpha(alpha)
    t = ratio(params.to_numpy(), bse.to_numpy())
    t[exact] = np.nan
    margin = bse * law.isf(alpha / 2)
    columns = {
        "coef": params, "std err": bse, "t": t, "pvalue": 2 * law.sf(np.abs(t)),
        "lower": params - margin, "upper": params + margin,
    }  # fmt: skip
    keys, terms = params.index, params.columns.rename("term")
    levels = [keys.get_level_values(k).repeat(len(terms)) for k in range(keys.nlevels)]
    index = pd.MultiIndex.from_arrays([*levels, terms.take(np.tile(range(len(terms)), len(keys)))])
    table = pd.DataFrame({name: np.ravel(table) for name, table in columns.items()}, index)
    return table[table["coef"].notna()]
