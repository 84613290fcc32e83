"""Norms, and estimators of location and scale."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from r_reference import session
from r_reference.norms import in_r
from r_reference.report import EQUATION, Report
from sm_robust import norms

_WRITTEN = {
    norms.AMT: ("andrews", ("a",)),
    norms.AndrewWave: ("andrews", ("a",)),
    norms.OutHuber: ("out_huber", ("c", "d")),
    norms.Asymmetric: ("asymmetric", ("c", "quantile")),
}

_PEERS = {
    "mean": "mean", "median": "median", "hodges_lehmann": "wilcox.test", "m_estimate": "huberM",
    "proposal_2": "hubers", "scale.proposal_2": "hubers", "scale.qn": "Qn", "scale.sn": "Sn",
    "scale.tau": "scaleTau2", "scale.m_scale": "lmrob.S",
}  # fmt: skip


def check_norm(norm: norms.RobustNorm) -> Report:
    named, source = in_r(norm), "Mpsi, Mchi"
    if type(norm) in _WRITTEN:
        family, constants = _WRITTEN[type(norm)]
        named = {"family": family, "tuning": [getattr(norm, name) for name in constants]}
        source = EQUATION
    if "family" not in named:
        raise NotImplementedError(f"R has no {type(norm).__name__} norm to check against.")
    report = Report(f"{type(norm).__name__} beside R", by_peer=source != EQUATION)
    u = np.linspace(-12.3, 11.9, 97)
    answer = report.heard(session.call("norm_values", u=u, **named))
    for name, ours in (("rho", norm.rho(u)), ("psi", norm.psi(u)), ("slope", norm.psi_deriv(u))):
        report.compare(name, ours, answer[name], source, floor=1.0)
    report.compare("weights", norm.weights(u), answer["psi"] / u, source, floor=1.0)
    return report


def check_estimator(estimator: Callable[..., Any], data: Any) -> Report:
    """Options are checked too, if `functools.partial` binds them."""
    function, options = (
        (estimator.func, dict(estimator.keywords))
        if isinstance(estimator, partial)
        else (estimator, {})
    )
    module = getattr(function, "__module__", "")
    if not module.startswith(("sm_robust.location", "sm_robust.scale")):
        raise TypeError("With data, check takes a function of smr.location or smr.scale.")
    name = ("scale." if module.startswith("sm_robust.scale") else "") + function.__name__
    x = np.asarray(data, dtype=float).ravel()
    if name == "scale.m_scale":
        options["tuning"] = norms.tuned(
            norms.TukeyBiweight(), breakdown=options.get("breakdown", 0.5)
        ).c
    if options.get("norm") is not None:
        options["norm"] = in_r(options["norm"])
    report = Report(f"{name} beside R", by_peer=name in _PEERS)
    answer = report.heard(session.call("estimate", name=name, x=x, options=options))
    spread = (
        1.0
        if name in ("skewness", "bias")
        else np.median(np.abs(x - np.median(x))) or np.ptp(x) * 1e-3
    )
    report.compare(name, estimator(x), answer["value"], _PEERS.get(name, EQUATION), floor=spread)
    return report
