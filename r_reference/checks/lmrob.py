"""S and MM against robustbase."""

from typing import Any

import numpy as np

from r_reference.norms import in_r
from r_reference.regression import RegressionCheck
from sm_robust import RLMResults, methods
from sm_robust.adaptation import far_rows, spread


def check_lmrob(fit: RLMResults) -> RegressionCheck:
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
        "small_sample": is_mm and method.small_sample,
        "subsets": int(np.clip(2e8 / (n * p * p), 100, 3000)),
    }
    if fit.adaptations:
        comparison.report.notes.append(
            f"The fit adapted ({', '.join(fit.adaptations)}). lmrob.S confirmed the S stage. R "
            "worked out the scales, at the places and without the far rows that the summary names."
        )
    options["adapt"] = _places(fit) if method.adapts else None
    start = comparison.start_params()
    if comparison.counts is None:
        answer = comparison.searched(
            lambda start: comparison.ask("lmrob_fit", start=start, **options), start
        )
    else:
        comparison.report.notes.append("lmrob has no such weights. R started from our S-estimate.")
        answer = comparison.ask(
            "lmrob_fit", start=comparison.for_r(start), counts=comparison.counts, **options
        )
    report = comparison.finish(answer).report
    for name, ours in (("breakdown", method.breakdown), ("efficiency", method.efficiency_at(n, p))):
        if name in answer:
            # Tuning constants have six digits.
            report.compare(name, ours, answer[name], "Mchi, Mpsi", tolerance=2e-5)
    return comparison


def _places(fit: RLMResults) -> dict[str, Any]:
    """R finds ties and few rows itself. It is told where the far and the wider rows are."""
    problem, details = fit.model.problem, fit.details
    near = np.ones(problem.n, bool) & far_rows.is_near(problem, details.gaps)
    told: dict[str, Any] = {"near": near, "response": problem.endog}
    if model := details.scale_model:
        rows = problem.subset(lambda _: near)
        levels = model.basis(rows.exog, rows.var_weights)[1 : 1 + len(model.levels)]
        told["places"] = {
            "count": 1 + 4 * rows.varied.sum() + sum(len(f.labels) for f in rows.factors),
            "levels": {str(k): level for k, level in enumerate(levels)},
            "regressors": {str(end.place): rows.regressors[end.place] for end in model.ends},
        }
        if model.by_weight:
            told["places"] |= {"weights": rows.var_weights, "heavy": rows.ones**2 > spread.HEAVY}
    return told
