"""The tables that describe a fit."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from statsmodels.iolib import summary as first_format
from statsmodels.iolib import summary2 as second_format
from statsmodels.iolib.table import SimpleTable
from statsmodels.iolib.tableformatting import fmt_params

from sm_robust.markup import Summary, Summary2

if TYPE_CHECKING:
    from sm_robust.regression.results import RLMResults


def linear_facts(fit: "RLMResults", yname: str | None) -> tuple[dict[str, str], dict[str, str]]:
    method, n = fit.method, int(fit.nobs)
    p = n - int(fit.df_resid)
    efficiency, breakdown = method.efficiency_at(n, p), method.breakdown_point(n, p)
    if fit.sample.absorbs and breakdown:
        # The start rests on pairs of rows, which either row spoils.
        breakdown = 1 - (1 - breakdown) ** 0.5
    left = {
        "Dep. Variable:": str(fit.model.endog_names if yname is None else yname),
        "Model:": "RLM",
        "Method:": method.name + ", adapted" * bool(fit.adaptations),
        "Norm:": method.norm_name,
        "Scale Est.:": fit.fit_options["scale_est"],
        "Cov Type:": fit.cov_type + " jackknife" * fit.jackknifed + " + scale" * fit.counts_scale,
        "Converged:": "yes" if fit.converged else "NO",
        "Rows rejected:": f"{fit.n_rejected}",
    }
    right = {
        "No. Observations:": f"{n}",
        "Df Residuals:": f"{fit.df_resid:.0f}",
        "Df Model:": f"{fit.df_model:.0f}",
        "Breakdown point:": "not assured" if breakdown is None else f"{breakdown:.0%}",
        "Efficiency:": "varies" if efficiency is None else f"{efficiency:.0%}",
        "Scale:": f"{fit.scale:.5g}",
        "R-squared:": f"{fit.rsquared:.3f}",
        "Adj. R-squared:": f"{fit.rsquared_adj:.3f}",
    }
    if fit.n_clusters:
        right["No. Clusters:"] = f"{fit.n_clusters}"
    if fit.sample.weights:
        left["Weights:"] = ", ".join(name.removesuffix("_weights") for name in fit.sample.weights)
    return left, right


def _notes(fit: "RLMResults") -> list[str]:
    sample, notes = fit.model.sample, [finding.message for finding in fit.findings]
    notes += fit.notes
    for count, reason in ((sample.n_missing, "missing values"), (sample.n_zero_weight, "weight 0")):
        if count:
            notes.append(f"{count} {'row' if count == 1 else 'rows'} with {reason} dropped.")
    return [textwrap.fill(f"[{k}] {note}", 78) for k, note in enumerate(notes, 1)]


def _has_tests(fit: "RLMResults") -> bool:
    return not (fit.exact_fit or np.isnan(fit.bse).all())


def _names(fit: "RLMResults", xname: list[str] | None) -> list[str]:
    return [str(name) for name in (fit.model.exog_names if xname is None else xname)]


def summary(
    fit: Any, yname: str | None, xname: list[str] | None, title: str | None, alpha: float
) -> Summary:
    left, right = ([(name, [value]) for name, value in side.items()] for side in fit.facts(yname))
    tables, labels = first_format.Summary(), {"yname": "", "xname": _names(fit, xname)}
    tables.add_table_2cols(fit, gleft=left, gright=right, title=title or fit.title, **labels)
    if not _has_tests(fit):
        values = [[f"{value:.5g}"] for value in fit.params]
        tables.tables.append(SimpleTable(values, ["coef"], labels["xname"], txt_fmt=fmt_params))
    else:
        tables.add_table_params(fit, alpha=alpha, use_t=fit.use_t, **labels)
    notes = _notes(fit)
    return Summary(tables.tables, notes and ["Notes:", *notes])


def summary2(
    fit: Any, yname: str | None, xname: list[str] | None, title: str | None,
    alpha: float, float_format: str,
) -> Summary2:  # fmt: skip
    left, right = fit.facts(yname)
    tables = Summary2()
    tables.add_dict(left | right, align="l")
    params = second_format.summary_params(
        fit, xname=_names(fit, xname), alpha=alpha, use_t=fit.use_t
    )
    tables.add_df(params if _has_tests(fit) else params.iloc[:, :1], float_format=float_format)
    tables.add_title(title or fit.title)
    for note in _notes(fit):
        tables.add_text(note)
    return tables
