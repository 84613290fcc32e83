"""Generalised linear models."""

from typing import Any

import numpy as np

from r_reference import session
from r_reference.regression import sandwich_keywords
from r_reference.report import EQUATION, Report
from sm_robust import GLMResults, Mqle
from sm_robust.kernels.arrays import Array

_LINKS = {
    "Logit": "logit", "Probit": "probit", "CLogLog": "cloglog", "Cauchy": "cauchit", "Log": "log",
    "Identity": "identity", "Sqrt": "sqrt", "InversePower": "inverse",
}  # fmt: skip


def check_glm(fit: GLMResults) -> Report:
    model, kept = fit.model, fit.outcome.leverage_weights
    law, equations, own = model.law, model.equations, ~model.problem.aliased
    family, link = type(fit.family).__name__, type(fit.family.link).__name__
    if link not in _LINKS:
        raise NotImplementedError(f"R has no {link} link to check against.")
    if fit.separated:
        raise ValueError("A separated fit has no finite estimate for R to confirm.")
    rows, report = kept > 0, Report(f"{family} fit by {fit.method.name} beside R")
    given: dict[str, Any] = {
        "x": model.exog[rows][:, own], "totals": law.totals[rows], "sizes": law.sizes[rows],
        "offset": equations.offset[rows], "family": family, "link": _LINKS[link],
    }  # fmt: skip
    params, bse, names = fit.params[own], fit.bse[own], np.array(model.exog_names)[own].tolist()
    method, weights = fit.method, np.asarray(fit.weights)[rows]
    is_plain = family == "Binomial" or (family == "Poisson" and (law.sizes == 1).all())
    if isinstance(method, Mqle) and is_plain and (equations.counts == 1).all():
        answer = report.heard(session.call("glmrob_fit", kept=kept[rows], c=method.c, **given))
        report.by_peer, source = True, "glmrob"
        if fit.cov_type == "glmrob":
            report.compare("standard error", bse, answer["bse"], source, names)
    else:
        given |= {"counts": equations.counts[rows], "kept": kept[rows], "start": params}
        given |= {"n": model.problem.design.n, "dispersion": fit.dispersion}
        given |= {"c": method.c} if isinstance(method, Mqle) else {"a": method.a}
        function = "huber_step" if isinstance(method, Mqle) else "deviance_weights_step"
        answer = report.heard(session.call("glm_step", step=function, **given))
        source, misfit = EQUATION, answer["misfit"]
        if method.fits_dispersion(law):
            # At the family's own variance, a smaller one is not on offer.
            is_least = fit.dispersion == (family == "Binomial")
            report.compare("dispersion's ratio", 1.0, misfit.clip(float(is_least)), source)
        report.notes.append("R takes the leverage weights as given.")
        report.compare(
            "standard error", bse, np.sqrt(np.diag(_covariance(fit, answer))), source, names
        )
    report.compare("coefficient", params, answer["coefficients"], source, names, floor=bse)
    report.compare("weight", weights, answer["weights"] * kept[rows], source, floor=1.0)
    return report


def _covariance(fit: GLMResults, answer: dict[str, Any]) -> Array:
    if fit.cov_type == "glmrob":
        return answer["glmrob"]
    problem, kept = fit.model.problem, fit.outcome.leverage_weights
    rows = {name: np.zeros(len(kept)) for name in ("psi", "slope", "weights", "shrink")}
    for name, line in rows.items():
        line[kept > 0] = answer["lengths"] if name == "shrink" else answer[name] * kept[kept > 0]
    kwds = sandwich_keywords(fit.cov_type, fit.cov_kwds, is_squares=False)
    kwds |= {"sampled": problem.sampled, "absorbed": 0.0, "doubt": 0.0, "inflation": 1.0}
    return session.call(
        "sandwich", x=problem.exog[:, ~problem.aliased], rows=rows | {"counts": problem.counts},
        scale=1.0, type=fit.cov_type, kwds=kwds,
    )["cov"]  # fmt: skip
