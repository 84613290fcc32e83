"""Absorbed effects against dummies in R, and least squares against fixest and survey."""

from typing import Any

import numpy as np

from r_reference import session
from r_reference.norms import in_r
from r_reference.regression import RegressionCheck
from sm_robust import RLMResults

# The rows times the squared levels: beyond this, each of R's steps takes a minute.
MOST_WORK = 5e10


def _levels(fit: RLMResults) -> np.ndarray:
    effects = sorted(fit.sample.effects, key=lambda effect: -len(effect.levels))
    return np.column_stack([effect.codes for effect in effects])


def check_panel(fit: RLMResults) -> RegressionCheck:
    method: Any = fit.method
    comparison, levels = RegressionCheck(fit, "its dummies in R"), _levels(fit)
    if len(levels) * (levels.max(axis=0).sum() ** 2.0) > MOST_WORK or fit.exact_fit:
        raise ValueError("R checks a panel with dummies, so it must be small, and no exact fit.")
    rule = None
    if method.name == "MM" and not fit.adaptations:
        rule = {"name": "S-scale", "breakdown": method.breakdown} | in_r(method.start.fitted_norm)
    elif method.scale_name in ("MAD", "proposal 2"):
        rule = {"name": method.scale_name}
    scales = ", at our scales" if rule is None else ""
    comparison.report.notes.append(f"R reweighted from our solution, with dummies{scales}.")
    shrink, ones = fit.solution.shrink, np.ones(len(levels))
    answer = comparison.ask(
        "panel_fit", levels=levels, roots=comparison.roots, sampled=comparison.sampled,
        shrink=ones if shrink is None else shrink(fit.problem),
        counts=ones if comparison.counts is None else comparison.counts,
        norm=in_r(method.fitted_norm), rule=rule, scale=fit.scale / comparison.y_unit,
        start=comparison.for_r(fit.problem.params(fit.solution.beta)),
        r=fit.resid * comparison.roots / comparison.row_unit,
    )  # fmt: skip
    n, p = len(levels) if comparison.counts is None else fit.nobs, len(comparison.names)
    comparison.report.compare("residual df", fit.df_resid, n - p - answer["absorbed"], "qr")
    if method.name == "S" and fit.cov_type == "cluster":
        # Its errors come from refits.
        del answer["psi"]
    elif method.name == "S":
        efficiency = session.call("normal_efficiency", **in_r(method.fitted_norm))["efficiency"]
        answer["inflation"] = 1 + (1 / efficiency - 1) ** 2 * (p + 3) / n
    return comparison.finish(answer | {"doubt": 3.0 * (method.name == "MM")})


def check_squares(comparison: RegressionCheck) -> None:
    """Least squares has functions in R, for one way of clusters or a survey's design."""
    fit, report = comparison.fit, comparison.report
    groups, absorbs = fit.cov_kwds.get("groups"), fit.sample.absorbs
    is_usual = fit.cov_kwds.keys() <= {"groups"} and (groups is None or groups.shape[1] == 1)
    if not (
        is_usual
        and fit.cov_type in ("cluster", "design")
        and (comparison.sampled or comparison.counts is None)
    ):
        return
    name, roots = "feols" if absorbs else "svyglm", comparison.roots
    answer = report.heard(
        session.call(
            "squares_fit", x=comparison.x / roots[:, None], y=comparison.y / roots,
            levels=_levels(fit) if absorbs else None,
            groups=None if groups is None else groups[:, 0],
            weights=roots**2 * (1.0 if comparison.counts is None else comparison.counts),
        )
    )  # fmt: skip
    kept, names = comparison.kept, comparison.names
    report.compare(
        f"coefficient by {name}",
        fit.params[kept],
        comparison.params(answer),
        name,
        names,
        comparison.floor,
    )
    report.compare(
        f"std err by {name}", fit.bse[kept], comparison.errors(answer["cov"]), name, names
    )
    report.by_peer = True
