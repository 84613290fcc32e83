"""A file for each estimator's check."""

from collections.abc import Callable
from typing import Any

from r_reference.checks.lmrob import check_lmrob
from r_reference.checks.rlm import check_rlm
from r_reference.report import Report

BY_NAME: dict[str, Callable[[Any], Report]] = {"MM": check_lmrob, "S": check_lmrob, "M": check_rlm}
