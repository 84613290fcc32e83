"""The robust fit beside least squares."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from sm_robust.core.rank import inverse_root
from sm_robust.inference.hypotheses import TestResult
from sm_robust.kernels.products import moments, residuals


@dataclass(frozen=True, repr=False, eq=False)
class LeastSquaresComparison:
    """Both fits in `table`. `test` is None where `note` says why."""

    table: pd.DataFrame
    test: TestResult | None
    note: str = ""

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.5g}".format)
        return f"{table}\n{self.test or textwrap.fill(self.note, 78)}"


def compare_ls(fit: Any) -> LeastSquaresComparison:
    """Under independent, identical errors the difference has covariance t^2 (X'X)^-1.

    t^2 is the variance of s psi(u) / mean(psi'(u)) - r, the difference between a row's
    influence on each fit (Maravina and Martin 2022).
    """
    problem, solution, name = fit.model.problem, fit.solution, fit.method.name
    x, n, p = problem.columns, problem.n, problem.p
    root = inverse_root(x, np.ones(n))
    pull = root @ moments(x, solution.resid)
    deviation = np.hypot.reduce(residuals(x, solution.resid, pull @ root)) / np.sqrt(n - p)
    columns = {
        name: fit.params,
        f"{name} std err": fit.bse,
        "LS": problem.params(solution.beta + pull @ root),
        "LS std err": problem.standard_errors(deviation * root.T),
    }
    table = pd.DataFrame(columns, fit.model.exog_names).dropna(axis=1, how="all")
    table["difference"] = table[name] - table["LS"]

    df, ones = p - fit.k_constant, problem.ones
    if fit.exact_fit or df == 0 or fit.cov_type == "none" or "leverage_weights" in fit.details:
        note = (
            "There is no test. It needs slopes, a scale above 0, and an estimate that treats "
            "all rows alike and has a normal limit, which LMS and the GM-estimates do not."
        )
        return LeastSquaresComparison(table, None, note)
    inflation = fit.method.error_inflation(n, p)
    gaps = inflation * solution.scale * solution.psi / solution.slope.mean() - solution.resid
    if fit.k_constant:
        # Skewed errors move the two intercepts apart, which is no fault of either fit.
        unit = root @ moments(x, ones) / np.linalg.norm(ones)
        pull, gaps = pull - (pull @ unit) * unit, gaps - ones * (gaps @ ones) / (ones @ ones)
    spread = np.hypot.reduce(gaps) / np.sqrt(n - p)
    if inflation != 1:
        # The scores of S and LTS understate how far they stray from least squares.
        spread = max(
            spread,
            solution.scale * np.sqrt(max(inflation**2 / fit.method.efficiency_at(n, p) - 1, 0)),
        )
    statistic = (
        float((np.hypot.reduce(pull) / spread) ** 2 / df) if spread > 1e-8 * solution.scale else 0.0
    )
    null = "the two fits' slopes differ only by chance"
    return LeastSquaresComparison(
        table, TestResult(null, statistic, float(fdtrc(df, n - p, statistic)), f"F({df}, {n - p})")
    )
