"""One regression for each group of rows."""

import warnings
from typing import Any

from sm_robust import methods
from sm_robust.exceptions import ConvergenceWarning, ExactFitWarning, FailedGroupsWarning
from sm_robust.groups.fitting import Task, fit_all
from sm_robust.groups.results import GroupResults
from sm_robust.groups.source import Source
from sm_robust.inference.vcov import checked_cov_type
from sm_robust.inputs.formula import callers_environment
from sm_robust.inputs.options import Seed, as_integer

__all__ = ["GroupResults", "fit_groups"]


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
    rng: Seed = 0,
) -> GroupResults:
    """Fit one model to each group of rows. A group's numbers are those of its own single fit.

    `by` is whatever `DataFrame.groupby` takes, and `n_jobs` is joblib's. A group that
    cannot be fitted is listed in `failures`, with a warning, and the rest go on. Rows with
    missing values are dropped. The other options mean what they do in `smr.rlm` and `fit`;
    a norm or `maxiter` goes into the `method`.

    >>> import sm_robust as smr
    >>> fits = smr.fit_groups("growth ~ PA", smr.datasets.load("wagner_growth"), by="period")
    >>> fits.params.shape
    (3, 2)
    """
    chosen, cov_kwds = methods.resolve(method), dict(cov_kwds or {})
    task = Task(chosen, checked_cov_type(chosen, cov_type, cov_kwds), cov_kwds, as_integer(rng))
    if chosen.options_by_row() or task.cov_type == "cluster":
        raise ValueError("fit_groups takes no options with a value for each row, such as clusters.")
    weights = {"var_weights": var_weights, "freq_weights": freq_weights}
    source = Source.of(formula, data, by, callers_environment(None), weights)
    samples, names = source.samples()
    fits = GroupResults.of(task, source, names, samples, fit_all(task, samples, n_jobs))
    troubles = (
        (len(fits.failures), FailedGroupsWarning, "could not be fitted. See `failures`"),
        (
            fits.exact_fit.sum(),
            ExactFitWarning,
            "are exact fits, with errors of 0. See `exact_fit`",
        ),
        ((~fits.converged).sum(), ConvergenceWarning, "did not converge. See `converged`"),
    )
    for count, category, text in troubles:
        if count:
            warnings.warn(f"{count} of {len(samples)} groups {text}.", category, stacklevel=2)
    return fits
