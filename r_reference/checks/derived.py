"""What follows from a regression: R works it out from its own fit."""

from typing import Any

import numpy as np

import sm_robust as smr
from r_reference import session
from r_reference.norms import in_r
from r_reference.regression import RegressionCheck
from r_reference.report import EQUATION
from sm_robust.kernels.arrays import Array

# These magnify the sixth digit of a fit.
TOLERANCE = 1e-4

# Each term costs both sides a search, so beyond this n p^2 times the terms only one is tested.
DROP_BUDGET = 2e6

# The degrees of freedom that a row gives to the scale, by the manual.
STEADINESS = {"MM": 0.8}
USUAL_STEADINESS = 0.15


def check_derived(comparison: RegressionCheck) -> None:
    fit, answer = comparison.fit, comparison.answer
    if fit.exact_fit or not comparison.report.ok:
        return
    model = Derived(comparison)
    model.rsquared()
    model.outliers()
    if comparison.covariance is not None:
        model.intervals(comparison.covariance)
    if "psi" in answer and not comparison.clipped:
        parts = comparison.sandwich(answer, "HC0")
        if fit.method.has_influence:
            model.influence(parts)
        if fit.method.has_deviance:
            model.deviances(parts["bread"])


class Derived:
    def __init__(self, comparison: RegressionCheck) -> None:
        self.comparison, self.fit, self.answer = comparison, comparison.fit, comparison.answer
        self.method: Any = self.fit.method
        self.beta, self.scale = self.answer["coefficients"], self.answer["scale"].item()
        self.shrink = self.answer.get("shrink", np.ones(len(comparison.y)))
        self.df = getattr(self.fit, "df_resid_inference", self.fit.df_resid)

    def compare(self, quantity: str, ours: Any, theirs: Any, floor: Any = 1.0) -> None:
        report = self.comparison.report
        report.compare(quantity, ours, theirs, EQUATION, floor=floor, tolerance=TOLERANCE)

    def by_row(self, values: Any) -> Array:
        return self.fit.sample.repeat(np.asarray(values))

    def rsquared(self) -> None:
        fit, method, ask = self.fit, self.method, self.comparison.ask
        given = {"beta": self.beta, "ones": self.comparison.roots, "constant": fit.k_constant}
        if method.name == "L1" or (method.name == "Boscovich" and method.norm is None):
            if self.comparison.clipped:
                return
            answer = ask(
                "quantile_rsquared",
                q=method.quantile,
                at_mean=method.name != "L1",
                scale=self.scale,
                **given,
            )
        else:
            norm = in_r(
                method.norm if method.name in ("Mallows", "Schweppe") else method.fitted_norm
            )
            widths = np.divide(
                1, self.shrink, where=self.shrink > 0, out=np.full(len(self.shrink), 1e-100)
            )
            scale = self.scale * self.answer.get("widening", 1.0) * widths
            answer = ask(
                "weighted_rsquared", scale=scale, norm=norm, tapered=method.is_monotone, **given
            )
        self.compare("R-squared", fit.rsquared, answer["rsquared"])
        n, p = self.comparison.x.shape
        adjusted = 1 - (1 - answer["rsquared"]) * (n - fit.k_constant) / (n - p)
        self.compare("adjusted R-squared", fit.rsquared_adj, adjusted)

    def intervals(self, covariance: Array) -> None:
        comparison, followed = self.comparison, self.shrink > 0
        followed &= (np.abs(comparison.x) < comparison.limit).all(axis=1)
        theirs = session.call(
            "interval_margins", x=comparison.x[followed], cov=covariance,
            scales=self.scale / self.shrink[followed], df=self.df if self.fit.use_t else np.inf,
        )  # fmt: skip
        unit = (comparison.row_unit / comparison.roots)[followed]
        fitted = comparison.exog[followed] @ comparison.params(self.answer)
        prediction = self.fit.get_prediction()
        for name, key in (("confidence", "mean"), ("prediction", "new"))[
            : 1 + (self.method.quantile == 0.5)
        ]:
            ours = self.by_row(prediction.conf_int(obs=key == "new"))[followed] - fitted[:, None]
            margins = unit * theirs[key]
            floor = np.repeat(unit * self.scale, 2)
            self.compare(f"{name} intervals", ours, np.outer(margins, [-1, 1]), floor)

    def outliers(self) -> None:
        method, adaptations = self.method, self.fit.adaptations
        has_scale = method.quantile == 0.5 and method.scale_name != "fixed"
        theirs = self.comparison.ask(
            "regression_outliers", beta=self.beta, scale=self.scale, shrink=self.shrink,
            steadiness=has_scale * STEADINESS.get(method.name, USUAL_STEADINESS),
            floored="ties" in adaptations or "spread" in adaptations,
        )  # fmt: skip
        ours = self.by_row(self.fit.outlier_table()["pvalue"])
        self.compare("outlier p-values", ours, theirs["pvalues"])

    def influence(self, parts: dict[str, Any]) -> None:
        ours, comparison = self.fit.get_influence(), self.comparison
        self.compare("hat values", self.by_row(ours.hat_matrix_diag), parts["hat"])
        self.compare("Cook's distances", self.by_row(ours.cooks_distance[0]), parts["cooks"], 0.01)
        changes = parts["dfbeta"] @ comparison.mixing.T * comparison.units / comparison.floor
        self.compare(
            "dfbeta", self.by_row(ours.dfbeta)[:, comparison.kept] / comparison.floor, changes
        )

    def deviances(self, bread: Array) -> None:
        fit, comparison, terms = self.fit, self.comparison, self.fit.model.terms
        # Dropping a term may free a column that was aliased.
        names = (
            []
            if fit.aliased
            else [t for t in terms.outermost if len(terms.columns[t]) < len(comparison.kept)]
        )
        (n, p), table = comparison.x.shape, None
        if names and len(names) * n * p * p <= DROP_BUDGET:
            table = fit.drop1()
        for term in names if table is not None else names[-1:]:
            kept = np.delete(np.arange(p), terms.columns[term])
            smaller = self._smaller(kept) if term == names[-1] else None
            ours: dict[tuple[str, str], float] = {}
            if table is not None:
                row = table.loc[term]
                ours |= {
                    ("drop1", "statistic"): row["deviance"],
                    ("drop1", "pvalue"): row["pvalue"],
                    ("drop1", "rfpe"): row["rfpe"],
                }
            if smaller is not None:
                test = fit.compare_deviance(smaller)
                ours |= {
                    ("compare_deviance", "statistic"): test.statistic,
                    ("compare_deviance", "pvalue"): test.pvalue,
                }
            theirs = self._deviance(kept, bread, None)
            if not np.isclose(
                next(iter(ours.values())), theirs["statistic"], TOLERANCE, TOLERANCE
            ).all():
                comparison.report.by_peer = False
                comparison.report.notes.append(
                    f"Without {term}, R ended at another minimum. It then started from ours."
                )
                params = np.zeros(p)
                params[kept] = (smaller or self._smaller(kept)).params
                theirs = self._deviance(kept, bread, comparison.for_r(params)[kept])
            if self.method.name == "L1" and (theirs["warnings"] or fit.model.problem.factors):
                # Each L1 solution has its own density, and so has each set of factors.
                theirs.pop("rfpe", None)
            for (call, figure), value in ours.items():
                if figure in theirs:
                    self.compare(f"{call}: {figure} of {term}", value, theirs[figure])

    def _smaller(self, kept: np.ndarray) -> Any:
        model = self.fit.model
        repeat = model.sample.repeat
        weights = None if model.var_weights is None else repeat(model.var_weights)
        y, exog = repeat(model.endog), repeat(model.exog[:, kept])
        smaller = smr.RLM(y, exog, method=self.method.for_other_columns(), var_weights=weights)
        return smaller.fit(cov_type="HC0")

    def _deviance(self, kept: np.ndarray, bread: Array, start: Array | None) -> dict[str, Any]:
        method = self.method
        return session.call(
            "deviance_test", x=self.comparison.x, y=self.comparison.y, beta=self.beta,
            scale=self.scale, shrink=self.shrink, norm=in_r(method.fitted_norm),
            q=method.quantile if method.name == "L1" else None, kept=kept + 1,
            search=method.name == "MM", start=start, bread=bread,
            cov=self.comparison.covariance, df=self.df, rows=self.comparison.rows,
        )  # fmt: skip
