"""M against MASS."""

from typing import Any

from statsmodels.robust.scale import HuberScale

from r_reference.norms import in_r
from r_reference.regression import RegressionCheck
from r_reference.report import EQUATION, Report
from sm_robust import RLMResults
from sm_robust.scale import BisquareScale


def check_rlm(fit: RLMResults) -> Report:
    method: Any = fit.method
    comparison, norm = RegressionCheck(fit, "rlm"), in_r(method.norm)
    if "family" not in norm:
        comparison.report.notes.append("R lacks this norm, so it called the norm's own functions.")
    start = None if method.start_params is None else comparison.for_r(method.start_params)
    constants = {"MAD": None, "proposal 2": 1.345}
    if type(method.scale) is HuberScale:
        constants["HuberScale"] = method.scale.d
    if method.scale_name in constants:
        return comparison.finish(
            comparison.ask("rlm_fit", norm=norm, k2=constants[method.scale_name], start=start)
        )
    if isinstance(method.scale, BisquareScale) and method.update_scale:
        n, p = comparison.x.shape
        rule = {"tuning": method.scale.norm.c, "share": method.scale.breakdown * (1 - p / n)}
        answer = comparison.ask("bisquare_fit", norm=norm, start=start, **rule)
        return comparison.finish(answer, EQUATION)

    scale: Any = fit.scale / comparison.y_unit
    if isinstance(method.scale, HuberScale) and method.update_scale:
        scale = lambda resid: method.scale(fit.df_resid, fit.nobs, resid)  # noqa: E731
    comparison.report.notes.append("rlm lacks this scale, so R was given ours.")
    return comparison.finish(
        comparison.ask("reweighted_fit", norm=norm, scale=scale, start=start), EQUATION
    )
