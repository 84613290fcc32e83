"""A file for each estimator's check."""

from collections.abc import Callable
from typing import Any

from r_reference.checks.gm import check_gm
from r_reference.checks.lmrob import check_lmrob
from r_reference.checks.quantile import check_boscovich, check_l1
from r_reference.checks.rlm import check_rlm
from r_reference.checks.trimmed import check_lms, check_lts
from r_reference.regression import RegressionCheck

BY_NAME: dict[str, Callable[[Any], RegressionCheck]] = {
    "mm": check_lmrob,
    "s": check_lmrob,
    "m": check_rlm,
    "lts": check_lts,
    "lms": check_lms,
    "mallows": check_gm,
    "schweppe": check_gm,
    "l1": check_l1,
    "boscovich": check_boscovich,
}
