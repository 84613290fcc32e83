"""The GM-estimates, their leverage weights and the modified residuals."""

from typing import Any

import numpy as np
import pandas as pd

import sm_robust as smr
from r_reference import session
from r_reference.checks.covariance import check_covariance
from r_reference.checks.trimmed import check_lms
from r_reference.norms import in_r
from r_reference.regression import RegressionCheck
from r_reference.report import EQUATION
from sm_robust.covariance import CovarianceResults
from sm_robust.covariance.leverage import SOLVERS, UNSEEN, regressor_scatter, unseen_sizes
from sm_robust.inputs.variables import complete_rows
from sm_robust.regression.fitting import fit_options


def check_gm(fit: smr.RLMResults) -> RegressionCheck:
    if fit.exact_fit:
        return check_lms(_start(fit))
    method: Any = fit.method
    comparison, start = RegressionCheck(fit, "Velilla's equations"), _start(fit)
    report, v = comparison.report, np.asarray(fit.details.leverage_weights)
    if isinstance(method.start, smr.methods.LMS):
        report.include("start", check_lms(start).report)
    if isinstance(method.leverage, str):
        _check_leverage(comparison, method.leverage, v)
    start_beta = comparison.for_r(comparison.start_params())
    answer = comparison.ask(
        "gm_fit",
        norm=in_r(method.norm),
        v=v,
        start=start_beta,
        steps=method.steps,
        schweppe=method.name == "Schweppe",
        fallback_scale=start.scale / comparison.y_unit,
    )
    if "rlm" in answer:
        theirs = comparison.params({"coefficients": answer["rlm"]})
        report.compare(
            "root", fit.params[comparison.kept], theirs, "one step of rlm", floor=comparison.natural
        )
    _check_modified(comparison, answer)
    return comparison.finish(answer)


def _start(fit: Any) -> smr.RLMResults:
    model, method = fit.model, smr.methods.resolve(fit.method.start)
    rng = np.random.default_rng(0)
    return smr.RLMResults(model, fit_options(method), method.solve(model.problem, rng), rng)


def _check_leverage(comparison: RegressionCheck, estimator: str, v: np.ndarray) -> None:
    exog = comparison.fit.model.problem.exog[:, comparison.kept]
    found = regressor_scatter(exog, SOLVERS[estimator], np.random.default_rng(0))
    seen = np.empty(0, np.intp) if found is None else found[1]
    sizes = unseen_sizes(exog, seen, comparison.fit.model.problem.var_weights)
    # What is left is the ellipsoid's part of each weight.
    v = v * np.maximum(sizes / UNSEEN, 1.0)
    if found is None:
        comparison.report.compare("leverage weights", v, np.ones(len(v)), EQUATION)
        return
    scatter, table = found[0], exog[:, found[1]]
    name = estimator if estimator == "hybrid" else estimator.upper()
    result = CovarianceResults(
        name, {"search": "pooled"}, complete_rows(pd.DataFrame(table)), scatter
    )
    comparison.report.include(name, check_covariance(result))
    # Beyond 2,000 rows the search depends on the seed, which the fit does not keep.
    if len(v) <= 2000:
        x = scatter.columns(table)[1:].T
        center, shape = scatter.moments()
        center = (center - scatter.centers) / scatter.spreads
        theirs = session.call("leverage_weights", x=x, center=center, scatter=shape)["v"]
        comparison.report.compare("leverage weights", v, theirs, EQUATION, floor=1.0)


def _check_modified(comparison: RegressionCheck, answer: dict[str, Any]) -> None:
    fit, model = comparison.fit, comparison.fit.model
    if comparison.clipped:
        return
    terms = fit.modified_terms()
    columns = np.cumsum(comparison.kept)[
        [j for j in model.terms.columns_of(terms) if comparison.kept[j]]
    ]
    roots = model.problem.ones
    theirs = session.call(
        "modified_residuals",
        x=comparison.x,
        r=comparison.y - comparison.x @ answer["coefficients"],
        columns=columns,
        constant=roots * model.k_constant,
    )
    ours = model.sample.repeat(np.asarray(fit.modified_resid(terms, standardized=True)))
    comparison.report.compare("modified residuals", ours, theirs["modified"], EQUATION, floor=1.0)
