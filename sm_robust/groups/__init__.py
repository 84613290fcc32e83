"""One regression for each group of rows."""

import warnings
from typing import Any

from sm_robust import exceptions
from sm_robust.groups.fitting import Task, fit_all
from sm_robust.groups.generalized import BY_ROW_REFUSAL, GLMGroupResults, fit_families
from sm_robust.groups.results import GroupResults
from sm_robust.groups.source import Source
from sm_robust.inputs.formula import as_frame, callers_environment
from sm_robust.inputs.options import Seed, as_integer
from sm_robust.inputs.tables import as_pandas
from sm_robust.regression.fitting import chosen_method, fit_options

__all__ = ["GLMGroupResults", "GroupResults", "fit_groups"]


# What the one warning says of the groups that have each kind of trouble.
TROUBLES = {
    exceptions.FailedGroupsWarning: "could not be fitted. See `failures`",
    exceptions.ExactFitWarning: "are exact fits, with errors of 0. See `exact_fit`",
    exceptions.ConvergenceWarning: "did not converge. See `converged`",
    exceptions.AliasedColumnsWarning: "have aliased columns. See `notes`",
    exceptions.SeparationWarning: "are separated. See their `separated`",
    exceptions.FarRowsWarning: "have a slope that far rows decide. See `notes`",
    exceptions.UndeterminedLevelWarning: "have a level that the data do not determine. See `notes`",
}


def fit_groups(
    formula: str, data: Any, by: Any, *, method: Any = None, M: Any = None, family: Any = None,
    n_jobs: int | None = None, var_weights: Any = None, freq_weights: Any = None,
    sampling_weights: Any = None, rng: Seed = 0, **options: Any,
) -> Any:  # fmt: skip
    """Fit one model to each group of rows. A group's numbers are those of its own single fit.

    A group that cannot be fitted is listed in `failures`, with a warning, and the rest go on.
    Rows with missing values are dropped. With a `family`, the options are those of `smr.glm`.

    Parameters
    ----------
    formula
        A patsy formula, such as "y ~ x + C(g)".
    data
        A pandas or Polars frame.
    by
        Whatever `DataFrame.groupby` takes.
    method, M
        As in `smr.rlm`.
    family
        A family of `smr.glm`.
    n_jobs
        The number of workers, as in joblib.
    var_weights, freq_weights, sampling_weights
        As in `RLM`: an array, a series or a column's name.
    rng
        The seed or generator. The default is fixed.
    options
        Those of `fit`, such as `cov_type`.

    Returns
    -------
    GroupResults or GLMGroupResults

    Examples
    --------
    >>> import sm_robust as smr
    >>> fits = smr.fit_groups("growth ~ PA", smr.datasets.load("wagner_growth"), by="period")
    >>> fits.params.shape
    (3, 2)
    """
    weights = {
        "var_weights": var_weights,
        "freq_weights": freq_weights,
        "sampling_weights": sampling_weights,
    }
    environment = callers_environment(None)
    fits: GroupResults | GLMGroupResults
    if family is not None:
        if M is not None:
            raise ValueError("M is a linear fit's norm. With a family, choose by method.")
        model = {"family": family, "method": method or "default", "eval_env": environment}
        frame, options = as_frame(as_pandas(data))[0], options | weights | {"rng": as_integer(rng)}
        fits = fit_families(formula, frame, by, model, n_jobs, options)
    else:
        task = Task(fit_options(chosen_method(method, M), **options), as_integer(rng))
        if (
            task.options.method.options_by_row()
            or {"groups", "time"} & task.options.vcov.kwds.keys()
        ):
            raise ValueError(BY_ROW_REFUSAL)
        source = Source.of(formula, data, by, environment, weights, task.options.method)
        samples = source.samples()
        fits = GroupResults(task, source, samples, fit_all(task, samples, n_jobs))
    total = len(fits) + len(fits.failures)
    counts = fits.count_findings() | {exceptions.FailedGroupsWarning: len(fits.failures)}
    for category, text in TROUBLES.items():
        if count := counts.get(category):
            warnings.warn(f"{count} of {total} groups {text}.", category, stacklevel=2)
    return fits
