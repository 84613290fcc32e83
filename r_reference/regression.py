"""What every regression check shares: the data as R gets them, and the comparison."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation
from statsmodels.robust.norms import LeastSquares
from statsmodels.stats.sandwich_covariance import kernel_dict

from r_reference import session
from r_reference.report import EQUATION, TOLERANCE, Report
from sm_robust import RLMResults, methods
from sm_robust.kernels.arrays import Array

# R's solvers lose digits beyond these sizes.
ORDINARY = 1e4
GROSS = 1e7

# Gross values whose size shapes the fit go to R as they are, up to this.
FOLLOWED = 1e12

DEFAULT_CALLS = {
    "MM": "lmrob",
    "S": "lmrob.S",
    "M": "rlm",
    "LTS": "ltsReg",
    "LMS": "lqs",
    "L1": "rq",
}

# What R's sandwich takes from a fit, for each row.
BY_ROW = (
    "psi",
    "slope",
    "weights",
    "u",
    "shrink",
    "chi",
    "chi_slope",
    "basis",
    "effect",
    "level_distance",
    "lengths",
    "levels",
    "linked",
)


class RegressionCheck:
    """A fit, its data in the form that R can solve, and the report so far.

    R's coefficients b stand for `offset + units * (mixing @ b)`.
    """

    def __init__(self, fit: RLMResults, peer: str) -> None:
        model = fit.model
        if model.exog is None:
            raise ValueError("The check needs the data, which remove_data has dropped.")
        self.fit, self.peer = fit, peer
        self.report = Report(f"{fit.method.name} estimate beside {peer}")
        self.kept = np.array([name not in fit.aliased for name in model.exog_names])
        self.names = [name for name in model.exog_names if name not in fit.aliased]
        table = self._standardized(
            model.sample.repeat(np.column_stack([model.exog[:, self.kept], model.endog]))
        )
        self.exog, self.limit = model.sample.repeat(model.exog[:, self.kept]), GROSS
        self.roots, self.row_unit = np.ones(len(table)), self.y_unit
        if model.var_weights is not None:
            typical = model.problem.standardizer.typical_weight
            self.roots = np.sqrt(model.sample.repeat(model.var_weights) / typical)
            table *= self.roots[:, None]
            self.y_unit *= np.sqrt(typical)
        self.counts, self.sampled = model.problem.counts, model.problem.sampled
        self.x, self.y = table[:, :-1], table[:, -1]

    @property
    def is_plain(self) -> bool:
        """Whether R's functions can take the rows: each counts once, and no factor is absorbed."""
        return self.counts is None and not self.fit.sample.absorbs

    @property
    def rows(self) -> dict[str, Any]:
        """What the density at a quantile needs to know of the data."""
        problem = self.fit.model.problem
        return {
            "counts": self.counts, "sampled": self.sampled, "response": problem.endog,
            "roots": self.roots, "unit": self.y_unit,
            "factors": {str(k): factor.codes for k, factor in enumerate(problem.factors)},
            "own": [bool(factor.columns) for factor in problem.factors] or None,
        }  # fmt: skip

    def _standardized(self, table: Array) -> Array:
        centers, spreads = np.median(table, axis=0), median_abs_deviation(table)
        largest = np.abs(table).max(axis=0)
        spreads = np.where(spreads > 0, spreads, np.where(largest > 0, largest, 1.0))
        self.natural = spreads[-1] / spreads[:-1]
        constant = np.flatnonzero((table[:, :-1] == table[0, :-1]).all(axis=0))[:1]
        centers *= len(constant)
        centers[constant] = 0.0
        sizes = np.abs(table) / (spreads + np.abs(centers))
        self.clipped = bool(sizes.max() > (FOLLOWED if self._follows(sizes > GROSS) else GROSS))
        if (
            self.clipped
            or max(spreads.max(), 1 / spreads.min(), np.abs(centers / spreads).max()) > ORDINARY
        ):
            self.report.notes.append(
                "R got the data centred and rescaled, as it needs at these sizes."
            )
        else:
            centers, spreads = 0 * centers, np.ones(len(spreads))
        self.y_unit, self.units = spreads[-1], spreads[-1] / spreads[:-1]
        self.mixing = np.eye(len(self.units))
        self.offset = np.zeros(len(self.units))
        for j in constant:
            self.mixing[j] -= (centers / spreads)[:-1] * spreads[j] / table[0, j]
            self.offset[j] = centers[-1] / table[0, j]
        table = (table - centers) / spreads
        if self.clipped:
            self.report.notes.append(
                f"Values beyond {GROSS:g} deviations were cut off there for R."
            )
        return np.clip(table, -GROSS, GROSS) if self.clipped else table

    def _follows(self, gross: Array) -> bool:
        """Whether the fit depends on the size of any of these values."""
        if self.fit.method.name in ("Boscovich", "Mallows", "Schweppe"):
            return True
        return bool(gross[self.fit.model.sample.repeat(self.fit.weights) > 0, :-1].any())

    def for_r(self, params: Any) -> Array:
        return np.linalg.solve(
            self.mixing, (np.asarray(params)[self.kept] - self.offset) / self.units
        )

    def start_params(self) -> Array:
        """The fit that the method started from. An exact fit is its own."""
        beta = self.fit.solution.start
        return self.fit.params if beta is None else self.fit.model.problem.params(beta)

    def errors(self, covariance: Array) -> Array:
        variances = np.diag(self.mixing @ np.atleast_2d(covariance) @ self.mixing.T)
        return np.abs(self.units) * np.sqrt(variances)

    def params(self, answer: dict[str, Any]) -> Array:
        return self.offset + self.units * (self.mixing @ answer["coefficients"])

    def ask(self, function: str, **arguments: Any) -> dict[str, Any]:
        return self.report.heard(session.call(function, x=self.x, y=self.y, **arguments))

    def objective(self, answer: dict[str, Any]) -> float:
        return float(answer["objective"][0] * self.y_unit**self.fit.method.objective_power)

    def _counts_cut_values(self) -> bool:
        """An unbounded objective counts the very size of the values that were cut off."""
        unit = self.y_unit**self.fit.method.objective_power
        return self.clipped and self.fit.objective > GROSS * unit

    def searched(
        self, solve: Callable[[Array | None], dict[str, Any]], start: Any, tie: float = TOLERANCE
    ) -> dict[str, Any]:
        """R's own search, or R from our solution if that is as good and lies elsewhere."""
        try:
            answer = solve(None)
        except session.RError as error:
            self.report.notes.append(
                f"R's own search failed, so it started from our solution: {error}"
            )
            return solve(self.for_r(start))
        ours, theirs = self.fit.objective, self.objective(answer)
        if self._counts_cut_values():
            ours = self.objective(solve(self.for_r(start)))
        gaps = np.abs(self.params(answer) - self.fit.params[self.kept])
        if "start" in answer:
            # Two S-fits may tie and lead to one M-step, and yet give other errors.
            starts = self.params({"coefficients": answer["start"]}), np.asarray(start)[self.kept]
            gaps = np.maximum(gaps, np.abs(starts[0] - starts[1]))
        tied = abs(ours - theirs) <= tie * theirs
        if tied and (gaps > 1e-5 * self.natural).any():
            self.report.notes.append("R's search ended at another minimum that is as low.")
            self.report.compare(
                "objective of R's search",
                ours,
                theirs,
                self._source(answer, "objective"),
                tolerance=tie,
            )
        elif ours < theirs and not tied:
            self.report.better = True
            self.report.notes.append(f"R's own search stopped at the objective {theirs:.8g}.")
        else:
            return answer
        self.report.notes.append("The table shows R started from our solution.")
        return solve(self.for_r(start))

    def _source(self, answer: dict[str, Any], figure: str) -> str:
        """R's script lists under "peer" the figures that are as its function returned them."""
        return self.peer if figure in answer.get("peer", ()) else EQUATION

    def finish(
        self, answer: dict[str, Any], objective_tolerance: float = TOLERANCE
    ) -> "RegressionCheck":
        """Compare all that R's answer holds, and all that follows from it.

        It must have `coefficients`, `scale` and `objective`. Standard errors come from an
        entry named after the `cov_type`, or else from the rows' `weights`, `psi` and `slope`.
        """
        fit, compare, source = self.fit, self.report.compare, partial(self._source, answer)
        self.report.by_peer = source("coefficients") == self.peer
        self.report.notes += answer.get("note", [])
        self.answer, (self.covariance, errors_source) = answer, self._covariance(answer)
        errors = None if self.covariance is None else self.errors(self.covariance)
        self.floor = self.natural if errors is None else np.minimum(errors, self.natural)
        ours = fit.params[self.kept]
        compare(
            "coefficient", ours, self.params(answer), source("coefficients"), self.names, self.floor
        )
        if errors is not None:
            compare(
                f"std err ({fit.cov_type})", fit.bse[self.kept], errors, errors_source, self.names
            )
        floor = TOLERANCE * self.y_unit * fit.exact_fit
        compare("scale", fit.scale, answer["scale"] * self.y_unit, source("scale"), floor=floor)
        if "weights" in answer:
            weights = fit.sample.repeat(fit.weights)
            compare("weights", weights, answer["weights"], source("weights"), floor=1.0)
        if "objective" in answer and not self._counts_cut_values():
            theirs = self.objective(answer)
            compare(
                "objective",
                fit.objective,
                theirs,
                source("objective"),
                tolerance=objective_tolerance,
            )
        return self

    def sandwich(self, answer: dict[str, Any], cov_type: str) -> dict[str, Any]:
        rows = {name: answer[name] for name in BY_ROW if name in answer}
        rows["counts"], is_squares = self.counts, type(self.fit.method.fitted_norm) is LeastSquares
        kwds = sandwich_keywords(cov_type, self.fit.cov_kwds, is_squares)
        kwds |= {"sampled": self.sampled, "absorbed": answer.get("absorbed", 0.0)}
        kwds |= {"doubt": answer.get("doubt", 0.0), "inflation": answer.get("inflation", 1.0)}
        return session.call(
            "sandwich",
            x=answer.get("within", self.x),
            scale=answer["scale"],
            type=cov_type,
            kwds=kwds,
            rows=rows,
        )

    def _covariance(self, answer: dict[str, Any]) -> tuple[Array | None, str]:
        cov_type = self.fit.cov_type
        if (
            np.isnan(self.fit.cov_root).all()
            and self.fit.nobs * min(q := self.fit.method.quantile, 1 - q) < 1
        ):
            return None, EQUATION
        if cov_type == "lmrob" and self.fit.adaptations:
            cov_type = "HC0"
        if cov_type in answer:
            return answer[cov_type], {"lmrob": ".vcov.avar1", "ker": "summary.rq"}.get(
                cov_type, EQUATION
            )
        if "psi" in answer and cov_type not in (*self.fit.method.own_cov_types, "bootstrap"):
            return self.sandwich(answer, cov_type)["cov"] + answer.get("grid", 0.0), EQUATION
        if cov_type != "none" and not self.fit.exact_fit:
            self.report.notes.append("R gave no standard errors to compare.")
        return None, EQUATION

    def add_default(self) -> None:
        """What the call that a user of R would make gives, and why it differs."""
        fit, name = self.fit, DEFAULT_CALLS.get(self.fit.method.name)
        if name is None or not self.is_plain:
            return
        try:
            plain = session.call(
                "default_fit", x=self.x, y=self.y, name=name, q=fit.method.quantile
            )
        except session.RError as error:
            self.report.notes.append(f"The default call of {name} failed: {error}")
            return
        ours, theirs = fit.params[self.kept], self.params(plain)
        scale = plain.get("scale", np.full(1, np.nan)).item() * self.y_unit
        table = pd.DataFrame(
            {"ours": [*ours, fit.scale], name: [*theirs, scale]}, [*self.names, "(scale)"]
        )
        gap = np.max(np.abs(ours - theirs) / (np.abs(theirs) + self.floor))
        self.report.show_default(table, gap, self._reason(name, plain))
        if np.shape(plain.get("cov", 0)) == (len(ours),) * 2 and fit.method.has_errors:
            table["our std err"] = [*fit.bse[self.kept], np.nan]
            table[f"{name} std err"] = [*self.errors(plain["cov"]), np.nan]
            if fit.cov_type != name:
                self.report.reason += (
                    f" Its errors have its own formula, and ours are {fit.cov_type}."
                )

    def _reason(self, name: str, plain: dict[str, Any]) -> str:
        method: Any = self.fit.method
        if self.fit.adaptations:
            return f"{name} does not adapt, and this fit did: {', '.join(self.fit.adaptations)}."
        usual = methods.resolve(method.name)
        for option in (f.name for f in fields(method) if f.name not in ("adapt", "quantile")):
            values = [getattr(own, option) for own in (method, usual)]
            if len({repr((type(v), getattr(v, "__dict__", v))) for v in values}) > 1:
                return f"This fit has the option {option}, which that call lacks."
        if "note" in self.answer:
            return self.answer["note"][0]
        if plain["warnings"]:
            return f"{name} warned: {' '.join(plain['warnings'][0].split())}"
        return "Its default search is shorter than the one above, and ends at another minimum."


def sandwich_keywords(cov_type: str, kwds: dict[str, Any], is_squares: bool) -> dict[str, Any]:
    usual = {"cluster": True, "hac-panel": "hac", "hac-groupsum": "cluster"}.get(cov_type, False)
    correct = kwds.get("use_correction", usual)
    keywords = {
        "correct": bool(correct), "correction": str(correct), "groups": kwds.get("groups"),
        "time": kwds.get("time"),
        "jackknife": bool(kwds.get("jackknife", correct and not is_squares)),
    }  # fmt: skip
    if "maxlags" in kwds:
        window = kwds.get("weights_func", kwds.get("kernel", "bartlett"))
        keywords["window"] = (window if callable(window) else kernel_dict[window])(kwds["maxlags"])
    return keywords
