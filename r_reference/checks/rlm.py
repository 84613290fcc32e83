"""M against MASS."""

from typing import Any

from statsmodels.robust.scale import HuberScale

from r_reference.norms import in_r
from r_reference.regression import RegressionCheck
from sm_robust import RLMResults
from sm_robust.scale import BisquareScale


def check_rlm(fit: RLMResults) -> RegressionCheck:
    method: Any = fit.method
    comparison, norm = RegressionCheck(fit, "rlm"), in_r(method.norm)
    if "family" not in norm:
        comparison.report.notes.append("R lacks this norm, so it called the norm's own functions.")
    start = None if method.start_params is None else comparison.for_r(method.start_params)
    if comparison.counts is not None:
        name = method.scale_name if method.scale_name in ("MAD", "proposal 2") else None
        given = {"name": name, "scale": fit.scale / comparison.y_unit, "counts": comparison.counts}
        return comparison.finish(comparison.ask("counted_m_fit", norm=norm, start=start, **given))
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
        return comparison.finish(answer)

    scale = _given_scale(fit, comparison.y_unit)
    once = not method.update_scale
    if once and method.start_scale and not isinstance(method.scale, float | int):
        scale = method.start_scale / comparison.y_unit
    return comparison.finish(
        comparison.ask("reweighted_fit", norm=norm, scale=scale, start=start, once=once)
    )


def _given_scale(fit: RLMResults, unit: float) -> Any:
    """The number or the function that the user gave, or else the name of R's."""
    scale = fit.method.scale  # type: ignore[attr-defined]
    if isinstance(scale, str):
        return scale.lower()
    if isinstance(scale, HuberScale):
        return lambda resid: scale(fit.df_resid, fit.nobs, resid)
    return (lambda resid: scale(resid * unit) / unit) if callable(scale) else scale / unit
