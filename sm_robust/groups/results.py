"""The results of grouped fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from sm_robust.diagnostics.outliers import outlier_pvalues
from sm_robust.groups.fitting import Fit, Task
from sm_robust.groups.source import Source
from sm_robust.inference.vcov import HUBER_COV_TYPES
from sm_robust.inputs.options import check_alpha
from sm_robust.inputs.sample import Sample
from sm_robust.kernels.arrays import Array
from sm_robust.regression.model import RLM
from sm_robust.regression.results import ratio

COLUMNS = ["resid", "weight", "pvalue"]


@dataclass(frozen=True, repr=False, eq=False)
class GroupResults(Mapping[Any, Any]):
    """The fits of `fit_groups`. `fits[key]` is one group's whole result.

    As a mapping, it has the keys of the groups that were fitted.

    Attributes
    ----------
    params, bse
        Frames with a row for each group that was fitted.
    scale, nobs, converged, exact_fit
        Series over those groups.
    failures
        The reason for each group that was not.
    """

    params: pd.DataFrame
    bse: pd.DataFrame
    scale: pd.Series
    nobs: pd.Series
    converged: pd.Series
    exact_fit: pd.Series
    failures: pd.Series
    _task: Task
    _source: Source
    _fits: dict[int, tuple[Any, Fit]]

    @classmethod
    def of(
        cls, task: Task, source: Source, names: list[str],
        samples: Sequence[Sample | str], outcomes: Sequence[Fit | str],
    ) -> "GroupResults":  # fmt: skip
        fits = {k: fit for k, fit in enumerate(outcomes) if isinstance(fit, Fit)}
        reasons = {k: reason for k, reason in enumerate(outcomes) if k not in fits}
        failures = pd.Series([*reasons.values()], source.keys[[*reasons]], object, "reason")
        if not fits:
            raise ValueError(f"No group could be fitted. {failures.index[0]!r}: {failures.iloc[0]}")
        params, bse, scale, converged, resid, _ = zip(*fits.values(), strict=True)
        keys = source.keys[[*fits]]
        return cls(
            pd.DataFrame(np.array(params), keys, names),
            pd.DataFrame(np.array(bse), keys, names),
            pd.Series(scale, keys, name="scale"),
            pd.Series(map(len, resid), keys, name="nobs"),
            pd.Series(converged, keys, name="converged"),
            pd.Series(np.equal(scale, 0), keys, name="exact_fit"),
            failures,
            task,
            source,
            {k: (samples[k], fit) for k, fit in fits.items()},
        )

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
        model = RLM.from_sample(sample, design, task.method, index)
        return model.fit(cov_type=task.cov_type, cov_kwds=task.cov_kwds, rng=task.seed)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each group and term, with the columns of a summary's table."""
        check_alpha(alpha)
        normal = self._task.cov_type in HUBER_COV_TYPES
        df = np.inf if normal else self.nobs.to_numpy()[:, None] - self.params.shape[1]
        t = ratio(self.params.to_numpy(), self.bse.to_numpy())
        margin = self.bse * stats.t.isf(alpha / 2, df)
        columns = {
            "coef": self.params,
            "std err": self.bse,
            "t": t,
            "pvalue": 2 * stats.t.sf(np.abs(t), df),
            "lower": self.params - margin,
            "upper": self.params + margin,
        }
        keys, terms = self.params.index, self.params.columns.rename("term")
        levels = [keys.get_level_values(k).repeat(len(terms)) for k in range(keys.nlevels)]
        index = pd.MultiIndex.from_arrays(
            [*levels, terms.take(np.tile(range(len(terms)), len(keys)))]
        )
        return pd.DataFrame({name: np.ravel(table) for name, table in columns.items()}, index)

    def outliers(self, alpha: float = 0.05) -> pd.DataFrame:
        """The rows that each group's own `outliers(alpha)` flags, on the data's index.

        Their `leverage` and `kind` cost a search of their own, and are in `fits[key].outliers()`.
        """
        check_alpha(alpha)
        return self._rows[self._rows["pvalue"].to_numpy() < alpha]

    @cached_property
    def _rows(self) -> pd.DataFrame:
        positions = [sample.positions for sample, _ in self._fits.values()]
        groups = np.repeat([*self._fits], [len(part) for part in positions])
        table = np.hstack([_by_row(*pair) for pair in self._fits.values()]).T
        parts = (
            self._source.keys[groups]
            .to_frame(index=False)
            .rename(columns={name: f"group {name}" for name in COLUMNS}),
            pd.DataFrame(table, columns=COLUMNS),
        )
        return pd.concat(parts, axis=1).set_axis(self._source.data.index[np.concatenate(positions)])

    def __repr__(self) -> str:
        return f"{self.params}\n{len(self.params)} groups fitted, {len(self.failures)} failures"


def _by_row(sample: Sample, fit: Fit) -> Array:
    problem = sample.problem()
    pvalues = outlier_pvalues(problem, fit.resid, fit.scale / problem.y_unit)
    columns = (
        problem.uncut(fit.resid, problem.beta(fit.params)) * problem.resid_units,
        fit.weights,
        pvalues,
    )
    return np.array([sample.collapse(column) for column in columns])
