"""Have R confirm a result of sm_robust."""

import warnings
from typing import Any

from statsmodels.robust.norms import RobustNorm

from r_reference import checks
from r_reference.checks.covariance import check_covariance
from r_reference.checks.derived import check_derived
from r_reference.checks.generalized import check_glm
from r_reference.checks.panels import check_panel, check_squares
from r_reference.checks.twins import (
    can_repeat,
    check_glm_groups,
    check_groups,
    check_partitioned,
    check_process,
    check_repeated,
)
from r_reference.checks.univariate import check_estimator, check_norm
from r_reference.checks.wide import check_mrcd, check_pca
from r_reference.report import AGREES, BETTER, CONFIRMED, DIFFERS, Report
from r_reference.session import RError, RUnavailableError, versions
from sm_robust import GLMResults, PCAResults, QuantileProcess, RLMResults
from sm_robust.covariance import CovarianceResults
from sm_robust.exceptions import ModelWarning
from sm_robust.groups import GLMGroupResults, GroupResults

__all__ = [
    "AGREES", "BETTER", "CONFIRMED", "DIFFERS", "RUnavailableError", "Report", "check", "versions",
]  # fmt: skip


def check(result: Any, data: Any = None) -> Report:
    """Fit again in R, and return our figures beside R's.

    `result` is a regression, GLM, grouped, covariance or PCA result, a norm, or a function of
    `smr.location` or `smr.scale` with the `data` to apply it to.

    The report prints as a table. Its `verdict` is one of these, and `ok` is false for the last:

    - `AGREES`: an R function reached our estimate from the data and the options alone.
    - `BETTER`: its search stopped short. Started from our solution, R stayed there.
    - `CONFIRMED`: no R function gives this result, and R solved its equations.
    - `DIFFERS`: anything else, an error in R included.

    Parameters
    ----------
    result
        What to check.
    data
        The sample, where `result` is a function.

    Returns
    -------
    Report
    """
    try:
        # The refits would repeat the fit's own warnings.
        with warnings.catch_warnings(action="ignore", category=ModelWarning):
            return _checked(getattr(result, "_results", result), data)
    except RError as error:
        return Report(f"{type(result).__name__} beside R", error=str(error))


def _checked(result: Any, data: Any) -> Report:
    if isinstance(result, RobustNorm):
        return check_norm(result)
    if data is not None:
        return check_estimator(result, data)
    if isinstance(result, CovarianceResults):
        return check_mrcd(result) if result.rho else check_covariance(result)
    if isinstance(result, PCAResults):
        return check_pca(result)
    if isinstance(result, QuantileProcess):
        return check_process(result, check)
    if isinstance(result, GLMResults):
        return check_glm(result)
    if isinstance(result, GLMGroupResults):
        return check_glm_groups(result, check)
    if isinstance(result, GroupResults):
        return check_groups(result, check)
    if not isinstance(result, RLMResults):
        raise TypeError(f"check takes a result of sm_robust; got {type(result).__name__}.")
    if hasattr(result, "passes"):
        return check_partitioned(result, check)
    if result.method.name.lower() not in checks.BY_NAME:
        raise NotImplementedError(f"There is no R check for the {result.method.name} estimate.")
    if "freq_weights" in result.sample.weights and can_repeat(result):
        return check_repeated(result, check)
    own_check = check_panel if result.sample.absorbs else checks.BY_NAME[result.method.name.lower()]
    comparison = own_check(result)
    if comparison.is_plain:
        comparison.add_default()
        check_derived(comparison)
    elif result.method.is_least_squares:
        check_squares(comparison)
    return comparison.report
