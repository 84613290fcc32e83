"""LTS against robustbase, and LMS against MASS."""

from typing import Any

import numpy as np

from r_reference.regression import RegressionCheck
from r_reference.report import EQUATION
from sm_robust import RLMResults
from sm_robust.search.subset_size import subset_size


def check_lts(fit: RLMResults) -> RegressionCheck:
    method: Any = fit.method
    comparison = RegressionCheck(fit, "ltsReg")
    n, p = comparison.x.shape
    h, fraction = subset_size(method.h, n, p)
    options = {"h": h, "fraction": fraction, "reweight": method.reweight}
    options["constant"] = fit.model.data.const_idx is not None
    options["subsets"] = int(np.clip(3e8 / (n * p * p), 500, 5000))
    answer = comparison.searched(
        lambda start: comparison.ask("lts_fit", start=start, **options), comparison.start_params()
    )
    return comparison.finish(answer)


def check_lms(fit: RLMResults) -> RegressionCheck:
    method: Any = fit.method
    comparison = RegressionCheck(fit, "lqs")
    h, _ = subset_size(method.h, *comparison.x.shape)
    answer = comparison.searched(
        lambda start: comparison.ask("lms_fit", h=h, start=start), fit.params
    )
    report = comparison.finish(answer).report
    if "bound" in answer:
        bound = answer["bound"] * comparison.y_unit**2
        report.compare(
            "narrowest strip on these rows", fit.objective, bound, EQUATION, tolerance=1e-3
        )
    return comparison
