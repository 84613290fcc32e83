"""The robust fit beside least squares."""

import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from sm_robust.inference.hypotheses import TestResult
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import moments, residuals
from sm_robust.methods.base import Fit


@dataclass(frozen=True, repr=False, eq=False)
class LeastSquaresComparison:
    """Both fits in `table`. `test` is None where `note` says why."""

    table: pd.DataFrame
    test: TestResult | None
    note: str = ""

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.5g}".format)
        return f"{table}\n{self.test or textwrap.fill(self.note, 78)}"


def compare_ls(fit: Fit, params: Array, bse: Array, has_constant: bool) -> LeastSquaresComparison:
    """Under independent, identical errors the difference has covariance t^2 (X'X)^-1.

    t^2 is the variance of s psi(u) / mean(psi'(u)) - r, the difference between a row's
    influence on each fit (Maravina and Martin 2022).
    """
    (problem, method, solution), name = fit, fit.method.name
    resid, _, psi, slope = solution.scores(problem)
    x, n, p = problem.columns, problem.n, problem.p
    root = problem.plain_root()
    pull = root @ moments(x, resid)
    deviation = np.hypot.reduce(residuals(x, resid, pull @ root)) / np.sqrt(n - p)
    columns = {
        name: params,
        f"{name} std err": bse,
        "LS": problem.params(solution.beta + pull @ root),
        "LS std err": problem.standard_errors(deviation * root.T),
    }
    table = pd.DataFrame(columns, problem.names).dropna(axis=1, how="all")
    table["difference"] = table[name] - table["LS"]

    df, ones = p - has_constant, problem.ones
    if solution.exact_fit or df == 0 or not (method.has_errors and method.treats_rows_alike):
        note = (
            "There is no test. It needs slopes, a scale above 0, and an estimate that treats "
            "all rows alike and has a normal limit, which LMS and the GM-estimates do not."
        )
        return LeastSquaresComparison(table, None, note)
    inflation = method.error_inflation(n, p)
    gaps = inflation * solution.scale * psi / slope.mean() - resid
    if has_constant:
        # Skewed errors move the two intercepts apart, which is no fault of either fit.
        unit = root @ moments(x, ones) / np.linalg.norm(ones)
        pull, gaps = pull - (pull @ unit) * unit, gaps - ones * (gaps @ ones) / (ones @ ones)
    spread = np.hypot.reduce(gaps) / np.sqrt(n - p)
    if inflation != 1:
        # The scores of S and LTS understate how far they stray from least squares.
        excess = max(inflation**2 / (method.efficiency_at(n, p) or 1.0) - 1, 0)
        spread = max(spread, solution.scale * np.sqrt(excess))
    statistic = (
        float(np.hypot.reduce(pull) / spread) ** 2 / df if spread > problem.resolution else 0.0
    )
    null = "the two fits' slopes differ only by chance"
    return LeastSquaresComparison(
        table, TestResult(null, statistic, float(fdtrc(df, n - p, statistic)), f"F({df}, {n - p})")
    )
