"""One regression for each group of rows."""

import warnings
from typing import Any

from sm_robust import exceptions, methods
from sm_robust.groups.fitting import Task, fit_all
from sm_robust.groups.results import GroupResults
from sm_robust.groups.source import Source
from sm_robust.inputs.formula import callers_environment
from sm_robust.inputs.options import Seed, as_integer
from sm_robust.regression.fitting import chosen_method, fit_options

__all__ = ["GroupResults", "fit_groups"]


# What the one warning says of the groups that have each kind of trouble.
TROUBLES = {
    exceptions.FailedGroupsWarning: "could not be fitted. See `failures`",
    exceptions.ExactFitWarning: "are exact fits, with errors of 0. See `exact_fit`",
    exceptions.ConvergenceWarning: "did not converge. See `converged`",
    exceptions.AliasedColumnsWarning: "have aliased columns. See `notes`",
    exceptions.FarRowsWarning: "have a slope that far rows decide. See `notes`",
    exceptions.UndeterminedLevelWarning: "have a level that the data do not determine. See `notes`",
}


def fit_groups(
    formula: str, data: Any, by: Any, *, method: str | methods.Method | None = None, M: Any = None,
    n_jobs: int | None = None, var_weights: Any = None, freq_weights: Any = None,
    sampling_weights: Any = None, rng: Seed = 0, **options: Any,
) -> GroupResults:  # fmt: skip
    """Fit one model to each group of rows. A group's numbers are those of its own single fit.

    `by` is whatever `DataFrame.groupby` takes, and `n_jobs` is joblib's. A group that
    cannot be fitted is listed in `failures`, with a warning, and the rest go on. Rows with
    missing values are dropped. The other options mean what they do in `smr.rlm` and `fit`.

    >>> import sm_robust as smr
    >>> fits = smr.fit_groups("growth ~ PA", smr.datasets.load("wagner_growth"), by="period")
    >>> fits.params.shape
    (3, 2)
    """
    task = Task(fit_options(chosen_method(method, M), **options), as_integer(rng))
    if task.options.method.options_by_row() or {"groups", "time"} & task.options.vcov.kwds.keys():
        raise ValueError("fit_groups takes no options with a value for each row, such as clusters.")
    weights = {
        "var_weights": var_weights,
        "freq_weights": freq_weights,
        "sampling_weights": sampling_weights,
    }
    source = Source.of(formula, data, by, callers_environment(None), weights, task.options.method)
    samples = source.samples()
    fits = GroupResults(task, source, samples, fit_all(task, samples, n_jobs))
    counts = fits.count_findings() | {exceptions.FailedGroupsWarning: len(fits.failures)}
    for category, text in TROUBLES.items():
        if count := counts.get(category):
            warnings.warn(f"{count} of {len(samples)} groups {text}.", category, stacklevel=2)
    return fits
