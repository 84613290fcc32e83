"""Have R confirm a result of sm_robust."""

from typing import Any

from statsmodels.robust.norms import RobustNorm

from r_reference import checks
from r_reference.checks.covariance import check_covariance
from r_reference.checks.univariate import check_estimator, check_norm
from r_reference.report import AGREES, BETTER, DIFFERS, Report
from r_reference.session import RUnavailableError, versions
from sm_robust import RLMResults
from sm_robust.covariance import CovarianceResults

__all__ = ["AGREES", "BETTER", "DIFFERS", "RUnavailableError", "Report", "check", "versions"]


def check(result: Any, data: Any = None) -> Report:
    """Fit again in R, and return our figures beside R's.

    `result` is a regression or covariance result, a norm, or a function of
    `smr.location` or `smr.scale` with the `data` to apply it to.

    The report prints as a table. Its `verdict` is `AGREES`, `BETTER` or `DIFFERS`,
    and `ok` is false only for the last. `BETTER` means that R's search stopped
    short, and that R, started from our solution, found our objective and stayed.
    """
    if isinstance(result, RobustNorm):
        return check_norm(result)
    if data is not None:
        return check_estimator(result, data)
    if isinstance(result, CovarianceResults):
        return check_covariance(result)
    result = getattr(result, "_results", result)
    if not isinstance(result, RLMResults):
        raise TypeError(f"check takes a result of sm_robust; got {type(result).__name__}.")
    if result.method.name.lower() not in checks.BY_NAME:
        raise NotImplementedError(f"There is no R check for the {result.method.name} estimate.")
    return checks.BY_NAME[result.method.name.lower()](result)
