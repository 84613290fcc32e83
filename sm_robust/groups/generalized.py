"""One generalised linear fit for each group of rows."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import patsy
from joblib import Parallel, delayed
from scipy import stats

from sm_robust import exceptions
from sm_robust.generalized.model import GLM, check_family
from sm_robust.groups.results import tidy_table
from sm_robust.groups.source import grouped_rows
from sm_robust.progress import progress

# The options of the model that have a value for each row. The others are those of `fit`.
BY_ROW = ("offset", "exposure", "var_weights", "freq_weights", "sampling_weights")

BY_ROW_REFUSAL = "fit_groups takes no options with a value for each row, such as clusters."


class GLMGroupResults(Mapping[Any, Any]):
    """The fits of `fit_groups` with a family. `fits[key]` is one group's whole result.

    `params`, `bse`, `nobs`, `converged` and `failures` are as in `GroupResults`, and
    `dispersion` is a series too.
    """

    __module__ = "sm_robust.groups"

    def __init__(self, keys: pd.Index, outcomes: list[Any]) -> None:
        failed = np.array([isinstance(outcome, str) for outcome in outcomes], bool)
        reasons = [outcome for outcome in outcomes if isinstance(outcome, str)]
        self.failures = pd.Series(reasons, keys[failed], object, "reason")
        if failed.all():
            raise ValueError(f"No group could be fitted. {' '.join(reasons[:1])}")
        keys, fits = keys[~failed], [fit for fit in outcomes if not isinstance(fit, str)]
        self._fits = dict(zip(keys, fits, strict=True))
        self.params = pd.DataFrame([fit.params for fit in fits]).set_axis(keys)
        self.bse = pd.DataFrame([fit.bse for fit in fits]).set_axis(keys)
        self.nobs = pd.Series([fit.model.wnobs for fit in fits], keys, name="nobs")
        self.dispersion = pd.Series([fit.dispersion for fit in fits], keys, name="dispersion")
        self.converged = pd.Series([fit.converged for fit in fits], keys, name="converged")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __getitem__(self, key: Any) -> Any:
        return self._fits[key]

    def count_findings(self) -> dict[type[Warning], int]:
        return Counter(finding.category for fit in self.values() for finding in fit.findings)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each group and each of its terms, with the columns of a summary's table."""
        law = stats.t([[fit.df_resid if fit.use_t else np.inf] for fit in self.values()])
        return tidy_table(self.params, self.bse, law, alpha)

    def outliers(self, alpha: float = 0.05, good_leverage: bool = False) -> pd.DataFrame:
        """Each group's own `outliers()`, with the group's key before the data's index."""
        tables = {key: fit.outliers(alpha, good_leverage) for key, fit in self.items()}
        return pd.concat(tables, names=list(self.params.index.names))

    def __repr__(self) -> str:
        return f"{self.params}\n{len(self)} groups fitted, {len(self.failures)} failures"


def fit_families(
    formula: str, data: pd.DataFrame, by: Any, model: dict[str, Any], n_jobs: int | None,
    options: dict[str, Any],
) -> GLMGroupResults:  # fmt: skip
    """`model` has the options of `smr.glm` that all groups share."""
    check_family(model["family"])
    if {"groups", "time"} & dict(options.get("cov_kwds") or {}).keys():
        raise ValueError(BY_ROW_REFUSAL)
    given = {name: value for name in BY_ROW if (value := options.pop(name, None)) is not None}

    def fitted(rows: Any) -> Any:
        own = {
            k: v if isinstance(v, str | pd.Series) else np.asarray(v)[rows]
            for k, v in given.items()
        }
        try:
            return GLM.from_formula(formula, data.iloc[rows], **model, **own).fit(**options)
        except (ValueError, patsy.PatsyError) as error:
            return str(error)

    keys, order, bounds = grouped_rows(data, by)
    tasks = (delayed(fitted)(order[low:high]) for low, high in pairwise(bounds))
    fits, parallel = [], Parallel(n_jobs, prefer="threads", return_as="generator")
    quiet = warnings.catch_warnings(action="ignore", category=exceptions.ModelWarning)
    with quiet, progress(len(keys), "groups") as bar:
        for fit in parallel(tasks):
            fits.append(fit)
            bar.update()
    return GLMGroupResults(keys, fits)
