"""One regression for each group of rows."""

import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import patsy

from sm_robust import methods, storage
from sm_robust.exceptions import FailedGroupsWarning
from sm_robust.inference.covariance import checked_cov_type, covariance_root
from sm_robust.inference.outliers import outlier_pvalues
from sm_robust.inputs.formula import as_frame, callers_environment, from_formula
from sm_robust.inputs.roles import is_row_wise, roles_in
from sm_robust.inputs.sample import Sample
from sm_robust.inputs.tables import InfiniteValuesError, check_alpha, listed
from sm_robust.linalg.compiled import Array, Indices
from sm_robust.linalg.problem import Problem, prepare
from sm_robust.model import RLM
from sm_robust.progress import progress

# Rows, counting a fit's fixed cost as 1,000, that go to a worker at a time.
BATCH_ROWS = 100_000


class _Fit(NamedTuple):
    params: Array
    bse: Array
    scale: float
    converged: bool
    resid: Array
    weights: Array


@dataclass(frozen=True)
class _Task:
    """What a worker needs besides the rows."""

    method: methods.Method
    cov_type: str
    cov_kwds: dict[str, Any]
    seed: int

    def fit(self, sample: Sample) -> _Fit | str:
        try:
            problem, rng = _problem(sample), np.random.default_rng(self.seed)
            solution = self.method.solve(problem, rng)
            root = covariance_root(
                problem, self.method, solution, self.cov_type, self.cov_kwds, rng
            )
        except ValueError as error:
            return str(error)
        params, scale = problem.params(solution.beta), solution.scale * problem.y_unit
        return _Fit(
            params,
            problem.standard_errors(root),
            scale,
            solution.converged,
            solution.resid,
            solution.weights,
        )

    def fit_each(self, samples: list[Sample]) -> list[_Fit | str]:
        return [self.fit(sample) for sample in samples]


def _problem(sample: Sample) -> Problem:
    y, exog, weights = (
        sample.repeat(sample.y),
        sample.repeat(sample.exog),
        sample.weights.get("var_weights"),
    )
    if len(y) <= exog.shape[1]:
        raise ValueError(f"Too few rows: n = {len(y)} for p = {exog.shape[1]} coefficients.")
    problem = prepare(y, exog, None if weights is None else sample.repeat(weights))
    if problem.p < exog.shape[1]:
        names = [
            name for name, aliased in zip(sample.names, problem.aliased, strict=True) if aliased
        ]
        raise ValueError(
            f"Its rows do not determine {listed(names)}: a level is missing, or a column "
            "is aliased."
        )
    return problem


@dataclass(frozen=True, repr=False, eq=False)
class GroupResults:
    """The fits of `fit_groups`. `fits[key]` is one group's whole result.

    Attributes
    ----------
    params, bse
        Frames with a row for each group that was fitted.
    scale, nobs, converged
        Series over those groups.
    failures
        The reason for each group that was not.
    """

    params: pd.DataFrame
    bse: pd.DataFrame
    scale: pd.Series
    nobs: pd.Series
    converged: pd.Series
    failures: pd.Series
    _task: _Task
    _source: "_Source"
    _fits: dict[int, tuple[Sample, _Fit]]

    def __getitem__(self, key: Any) -> Any:
        task, source = self._task, self._source
        options: Any = {"cov_type": task.cov_type, "cov_kwds": task.cov_kwds, "rng": task.seed}
        return RLM.from_sample(*source.parsed(source.keys.get_loc(key))[:2], task.method, None).fit(
            **options
        )

    def tidy(self) -> pd.DataFrame:
        """A row for each group and term, with its coefficient, error and t-value."""
        columns = {"coef": self.params, "std err": self.bse, "t": self.params / self.bse}
        return pd.DataFrame(
            {name: table.rename_axis(columns="term").stack() for name, table in columns.items()}
        )

    @cached_property
    def _rows(self) -> pd.DataFrame:
        groups, parts = [], []
        for k, (sample, fit) in self._fits.items():
            problem, ends = (
                _problem(sample),
                np.cumsum(sample.weights.get("freq_weights", np.ones(len(sample.y)))).astype(int)
                - 1,
            )
            pvalues = outlier_pvalues(problem, fit.resid, fit.scale / problem.y_unit)
            columns: Any = (
                sample.positions,
                (fit.resid * problem.resid_units)[ends],
                fit.weights[ends],
                pvalues[ends],
            )
            parts.append(np.column_stack(columns))
            groups.append(np.full(len(ends), k))
        table = np.vstack(parts)
        labels = self._source.keys[np.concatenate(groups)].to_frame(index=False)
        rows = pd.concat(
            [labels, pd.DataFrame(table[:, 1:], columns=["resid", "weight", "pvalue"])], axis=1
        )
        return rows.set_axis(self._source.data.index[table[:, 0].astype(np.intp)])

    def outliers(self, alpha: float = 0.05) -> pd.DataFrame:
        """The rows that each group's own `outliers(alpha)` flags, on the data's index."""
        check_alpha(alpha)
        return self._rows[self._rows["pvalue"].to_numpy() < alpha]

    def __repr__(self) -> str:
        return f"{self.params}\n{len(self.params)} groups fitted, {len(self.failures)} failures"


@dataclass(frozen=True)
class _Source:
    """The data, and each group's rows in it."""

    formula: str
    data: pd.DataFrame
    namespace: dict[str, Any]
    weights: dict[str, Any]
    keys: pd.Index
    rows: list[Indices]

    @property
    def environment(self) -> patsy.EvalEnvironment:
        return patsy.EvalEnvironment([self.namespace])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"namespace": storage.pack_namespace(self.namespace)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, namespace=storage.unpack_namespace(state["namespace"]))

    def parsed(self, k: int) -> tuple[Sample, Any, Any]:
        """What the formula makes of one group alone."""
        chosen = np.zeros(len(self.data), dtype=bool)
        chosen[self.rows[k]] = True
        return from_formula(self.formula, self.data, self.environment, "drop", self.weights, chosen)

    def samples(self) -> tuple[list[Sample | str], list[str]]:
        """Each group's sample or the reason that it has none, and the names of the columns."""
        try:
            whole = from_formula(self.formula, self.data, self.environment, "drop", self.weights)[0]
        except InfiniteValuesError:
            whole = None
        if whole is None or not is_row_wise(patsy.ModelDesc.from_formula(self.formula)):
            # center(x) and its like mean something else in each group.
            samples = [self._alone(k) for k in range(len(self.rows))]
            names = max(
                (sample.names for sample in samples if isinstance(sample, Sample)),
                key=len,
                default=[],
            )
            return [_with_columns(sample, names) for sample in samples], names
        places = np.full(len(self.data), -1)
        places[np.arange(len(self.data)) if whole.positions is None else whole.positions] = (
            np.arange(len(whole.y))
        )
        samples = []
        for rows in self.rows:
            rows = rows[places[rows] >= 0]
            own = places[rows]
            weights = {name: column[own] for name, column in whole.weights.items()}
            samples.append(
                Sample(
                    whole.y[own],
                    whole.exog[own],
                    whole.y_name,
                    whole.names,
                    None,
                    weights,
                    len(own),
                    rows,
                )
            )
        return samples, whole.names

    def _alone(self, k: int) -> Sample | str:
        try:
            return dataclasses.replace(self.parsed(k)[0], index=None)
        except (ValueError, patsy.PatsyError) as error:
            return str(error)


def _with_columns(sample: Sample | str, names: list[str]) -> Sample | str:
    if isinstance(sample, str) or sample.names == names:
        return sample
    lacking = [name for name in names if name not in sample.names]
    return f"Its rows do not determine {listed(lacking)}: a level is missing."


def fit_groups(
    formula: str,
    data: Any,
    by: Any,
    *,
    method: str | methods.Method = "mm",
    n_jobs: int | None = None,
    var_weights: Any = None,
    freq_weights: Any = None,
    cov_type: str | None = None,
    cov_kwds: dict[str, Any] | None = None,
    rng: int = 0,
) -> GroupResults:
    """Fit one model to each group of rows. A group's numbers are those of its own single fit.

    `by` is whatever `DataFrame.groupby` takes, and `n_jobs` is joblib's. A group that
    cannot be fitted is listed in `failures`, with a warning, and the rest go on. The other
    options are those of `smr.rlm` and of `fit`.

    >>> import sm_robust as smr
    >>> fits = smr.fit_groups("growth ~ PA", smr.datasets.load("wagner_growth"), by="period")
    >>> fits.params.shape
    (3, 2)
    """
    chosen, cov_kwds, (frame, _) = methods.resolve(method), dict(cov_kwds or {}), as_frame(data)
    task = _Task(chosen, checked_cov_type(chosen, cov_type, cov_kwds), cov_kwds, int(rng))
    if task.cov_type == "cluster" or any(
        np.ndim(getattr(chosen, name)) for name in chosen.row_options
    ):
        raise ValueError("fit_groups takes no options with a value for each row, such as clusters.")
    weights = {"var_weights": var_weights, "freq_weights": freq_weights}
    known = callers_environment(None).namespace
    roles = roles_in(patsy.ModelDesc.from_formula(formula))
    namespace = {name: known[name] for name in roles if name not in frame and name in known}
    source = _Source(formula, frame.copy(), namespace, weights, *_grouped_rows(frame, by))
    samples, names = source.samples()
    outcomes = _fit_all(task, samples, n_jobs)

    fits = {k: (samples[k], fit) for k, fit in enumerate(outcomes) if isinstance(fit, _Fit)}
    failed, keys = [k for k in range(len(outcomes)) if k not in fits], source.keys[list(fits)]
    failures = pd.Series(
        [outcomes[k] for k in failed], source.keys[failed], dtype=object, name="reason"
    )
    if not fits:
        raise ValueError(f"No group could be fitted. {failures.index[0]!r}: {failures.iloc[0]}")
    if failed:
        warnings.warn(
            f"{len(failed)} of {len(outcomes)} groups could not be fitted. See `failures`.",
            FailedGroupsWarning,
            stacklevel=2,
        )
    params, bse, scale, converged, resid, _ = zip(*(fit for _, fit in fits.values()), strict=True)
    return GroupResults(
        pd.DataFrame(np.array(params), keys, names), pd.DataFrame(np.array(bse), keys, names),
        pd.Series(scale, keys, name="scale"), pd.Series(map(len, resid), keys, name="nobs"),
        pd.Series(converged, keys, name="converged"), failures, task, source, fits,  # type: ignore[arg-type]
    )  # fmt: skip


def _grouped_rows(frame: pd.DataFrame, by: Any) -> tuple[pd.Index, list[Indices]]:
    """The keys of the groups that have rows, and the positions of those rows."""
    # A column carries the positions, because grouping by time reorders the rows.
    marked = frame.assign(**{" position": np.arange(len(frame))})
    grouped = marked.groupby(by, observed=True, dropna=False)[" position"]
    sizes = grouped.size()
    keys = sizes.index[sizes.to_numpy() > 0]
    if keys.nlevels > 1:
        # Rebuilt, so that a key with a missing part can be looked up.
        keys = pd.MultiIndex.from_frame(keys.to_frame(allow_duplicates=True), names=keys.names)
    return keys, [np.sort(part.to_numpy()) for _, part in grouped if len(part)]


def _fit_all(task: _Task, samples: Sequence[Sample | str], n_jobs: int | None) -> list[_Fit | str]:
    ready = [sample for sample in samples if isinstance(sample, Sample)]
    work = np.cumsum([len(sample.y) + 1000 for sample in ready]) // BATCH_ROWS
    batches = [
        [ready[k] for k in batch]
        for batch in np.split(np.arange(len(ready)), np.flatnonzero(np.diff(work)) + 1)
    ]
    fits: list[_Fit | str] = []
    with progress(len(ready), "groups") as bar:
        for batch in joblib.Parallel(n_jobs, return_as="generator")(
            map(joblib.delayed(task.fit_each), batches)
        ):
            fits += batch
            bar.update(len(batch))
    ordered = iter(fits)
    return [sample if isinstance(sample, str) else next(ordered) for sample in samples]
