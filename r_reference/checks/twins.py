"""Grouped fits, Dask frames and frequency weights, by way of a plain fit to the same rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import patsy

import sm_robust as smr
from r_reference import session
from r_reference.report import TOLERANCE, Report
from sm_robust.groups import GLMGroupResults, GroupResults
from sm_robust.inference.vcov import Vcov
from sm_robust.regression.fitting import Options

# R needs minutes for a fit to more rows.
MOST_ROWS = 200_000

# A fit to a Dask frame stops a millionth of a standard error short, to save passes.
DASK_TOLERANCE = 1e-5


def _in_place_of(twin: Report, fit: Any, figures: dict[str, Any], tolerance: float) -> Report:
    """The report of a twin, with other coefficients, errors and scale as ours."""
    rows, twin.rows = twin.rows, []
    for row in rows:
        quantity = row["quantity"].removesuffix(f" ({fit.cov_type})")
        if quantity not in figures:
            twin.rows.append(row)
            continue
        ours = figures[quantity]
        if np.ndim(ours):
            ours = ours[[*map(str, fit.model.exog_names)].index(row["term"])]
        twin.compare(
            row["quantity"], ours, row["R"], row["source"], [row["term"]], row["floor"], tolerance
        )
    return twin


def _gather(report: Report, key: Any, own: Report, figures: dict[str, Any]) -> None:
    """Add the worst row of each of the figures, and of anything else that fails."""
    worst = {
        row["quantity"]: row
        for row in sorted(own.rows, key=lambda r: (not r["ok"], r["difference"]))
    }
    shown = [
        row for name, row in worst.items() if name.partition(" (")[0] in figures or not row["ok"]
    ]
    report.rows += [row | {"term": f"{key}: {row['term']}".strip(": ")} for row in shown]
    report.by_peer &= own.by_peer or own.better
    report.better |= own.better
    report.error = report.error or (own.error and f"{key}: {own.error}")


def check_groups(fits: GroupResults, check: Callable[[Any], Report]) -> Report:
    report = Report(f"{len(fits)} groups beside R", by_peer=True)
    for key in fits:
        fit, names = fits[key], fits.columns_of(key)
        params, bse = (table.loc[key, names].to_numpy() for table in (fits.params, fits.bse))
        # A group's table leaves out what aliased columns make ambiguous.
        params, bse = np.where(
            np.isnan(params) & bool(fit.aliased), [fit.params, fit.bse], [params, bse]
        )
        figures = {"coefficient": params, "std err": bse, "scale": fits.scale[key]}
        own = _in_place_of(check(fit), fit, figures, TOLERANCE)
        _gather(report, key, own, figures)
    return report


def check_glm_groups(fits: GLMGroupResults, check: Callable[[Any], Report]) -> Report:
    report = Report(f"{len(fits)} groups beside R", by_peer=True)
    for key, fit in fits.items():
        _gather(report, key, check(fit), {"coefficient": fit.params})
    return report


def _figures(fit: Any) -> dict[str, Any]:
    names = {"coefficient": "params", "std err": "bse", "scale": "scale", "R-squared": "rsquared"}
    return {label: getattr(fit, name) for label, name in names.items()}


def check_partitioned(fit: Any, check: Callable[[Any], Report]) -> Report:
    if len(fit.data) > MOST_ROWS:
        raise ValueError(
            f"R is given at most {MOST_ROWS:,} rows. Check the fit to a sample of the frame."
        )
    reader = fit.reader
    model = smr.rlm(
        reader.formula, fit.data.compute(), method=fit.method, var_weights=reader.weights,
        eval_env=patsy.EvalEnvironment([reader.namespace]),
    )  # fmt: skip
    twin = model.fit(cov_type=fit.cov_type, tol=type(fit.method).tol)
    return _in_place_of(check(twin), twin, _figures(fit), DASK_TOLERANCE)


def can_repeat(fit: smr.RLMResults) -> bool:
    sample = fit.sample
    return (
        not (sample.repeats or sample.absorbs or fit.model.exog is None) and fit.nobs <= MOST_ROWS
    )


def check_repeated(fit: smr.RLMResults, check: Callable[[Any], Report]) -> Report:
    """Frequency weights mean the repeated rows, which R's functions can take."""
    model = smr.RLM.from_sample(
        replace(fit.sample, repeats=True), fit.model.design, fit.method, None
    )
    vcov = Vcov(fit.cov_type, fit.cov_kwds).for_copies(fit.fit)
    twin = model.fit_with(Options(fit.method, vcov, fit.use_t), 0)
    return _in_place_of(check(twin), twin, _figures(fit), TOLERANCE)


def check_process(fits: smr.QuantileProcess, check: Callable[[Any], Report]) -> Report:
    """Each quantile, and the test of equal slopes with the one covariance that R has too."""
    report = Report(f"{len(fits)} regression quantiles beside rq", by_peer=True)
    for q, fit in fits.items():
        own = check(fit)
        figures = {"coefficient": fits.params[q].to_numpy(), "std err": fits.bse[q].to_numpy()}
        _gather(report, f"q = {q:g}", _in_place_of(own, fit, figures, TOLERANCE), figures)
    model, first = fits.model, fits[fits.q[0]]
    is_plain = not model.sample.weights and model.data.const_idx == 0 and not first.aliased
    if (
        is_plain
        and len(fits) > 1 < model.exog.shape[1]
        and all(fit.unique for fit in fits.values())
    ):
        ours = model.fit(fits.q, cov_type="ker").test_equal_slopes()
        theirs = report.heard(session.call("equal_slopes", x=model.exog, y=model.endog, q=fits.q))
        report.compare("equal slopes: F", ours.statistic, theirs["statistic"], "anova.rq")
        report.compare("equal slopes: p", ours.pvalue, theirs["pvalue"], "anova.rq", floor=1.0)
    return report
