"""S and MM against robustbase."""

from typing import Any

import numpy as np

from r_reference.norms import in_r
from r_reference.regression import RegressionCheck
from r_reference.report import Report
from sm_robust import RLMResults, methods


def check_lmrob(fit: RLMResults) -> Report:
    method: Any = fit.method
    is_mm = isinstance(method, methods.MM)
    chi = in_r((method.start if is_mm else method).fitted_norm)
    if "family" not in chi:
        raise NotImplementedError(
            f"robustbase has no {type(method.norm).__name__} norm to check against."
        )
    comparison = RegressionCheck(fit, "lmrob" if is_mm else "lmrob.S")
    n, p = comparison.x.shape
    options = {
        "family": chi["family"],
        "chi": chi["tuning"],
        "psi": in_r(method.fitted_norm)["tuning"] if is_mm else None,
        "breakdown": method.breakdown,
        "widening": np.sqrt(n / (n - p)) if is_mm and method.small_sample else 1.0,
        "subsets": int(np.clip(2e8 / (n * p * p), 100, 3000)),
    }
    start = comparison.start_params()
    answer = comparison.searched(
        lambda start: comparison.ask("lmrob_fit", start=start, **options), start
    )
    report = comparison.finish(answer)
    for name, ours in (("breakdown", method.breakdown), ("efficiency", method.efficiency_at(n, p))):
        if name in answer:
            # Tuning constants have six digits.
            report.compare(name, ours, answer[name], "Mchi, Mpsi", tolerance=2e-5)
    return report
