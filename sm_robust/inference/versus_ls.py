"""The robust fit beside least squares."""

import textwrap
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc
from statsmodels.robust.norms import LeastSquares

from sm_robust.core.design import known, unit_weights
from sm_robust.core.solution import ON_PLANE, LevelFit, Scores, Solution
from sm_robust.core.tolerances import TIED
from sm_robust.inference.hypotheses import TestResult
from sm_robust.inference.vcov import Vcov
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.leverage import LEVERAGE_CAP
from sm_robust.kernels.products import residuals
from sm_robust.methods import M
from sm_robust.methods.base import Fit

# Least squares shrinks a residual by a power of 1 - h, which grows with h as in HC4, and
# with p / n. They were chosen so that the `test-levels` benchmark holds 5%.
LEAST_POWER, MOST_POWER, CROWDING = 0.6, 3.0, 0.2


@dataclass(frozen=True, repr=False, eq=False)
class LeastSquaresComparison:
    """Both fits in `table`. `test` is None where `note` says why."""

    table: pd.DataFrame
    test: TestResult | None
    note: str = ""

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.5g}".format)
        return f"{table}\n{self.test or textwrap.fill(self.note, 78)}"


def compare_ls(
    fit: Fit, vcov: Vcov, params: Array, bse: Array, has_constant: bool
) -> LeastSquaresComparison:
    """Both fits with the same kind of errors, and the test of their difference."""
    vcov, fit = vcov.for_copies(fit), fit.repeated()
    (problem, method, solution), name = fit, fit.method.name
    ones, resid, levels, rows = (
        np.ones(problem.n),
        solution.resid(problem),
        None,
        problem.with_columns(problem.columns, problem.discrete),
    )
    if problem.absorbed:
        levels, has_constant = LevelFit.of(problem, np.zeros(0), ones), False
        rows = problem.with_columns(levels.within(problem), problem.discrete)
        alone = replace(problem, columns=resid[None])
        resid = LevelFit.of(alone, np.zeros(0), ones).within(alone)[0]
    ls = rows.solve(unit_weights, known(resid))
    left = residuals(rows.columns, resid, ls.beta)
    # In a unit of its own, so that a gross residual's square stays finite.
    size = float(np.abs(left).max()) or 1.0
    squares = Solution(
        solution.beta + ls.beta,
        size,
        0.0,
        known(Scores(left, ones, left / size, ones)),
        levels=levels,
    )
    alike = vcov if vcov.kind.from_scores else Vcov("HC4", {})
    root = alike.kind.root(
        Fit(problem, M(LeastSquares()), squares), alike, np.random.default_rng(0)
    )
    columns = {
        name: params, f"{name} std err": bse,
        "LS": problem.params(squares.beta), "LS std err": problem.standard_errors(root),
    }  # fmt: skip
    table = pd.DataFrame(columns, problem.names).dropna(axis=1, how="all")
    table["difference"] = table[name] - table["LS"]
    testable = method.has_errors and method.treats_rows_alike and problem.p > has_constant
    if solution.exact_fit or not testable:
        note = (
            "There is no test. It needs slopes, a scale above 0, and an estimate that treats "
            "all rows alike and has a normal limit, which LMS and the GM-estimates do not."
        )
        return LeastSquaresComparison(table, None, note)
    return LeastSquaresComparison(
        table, _test(fit, vcov, ls.root, rows.columns, left, has_constant)
    )


def _test(
    fit: Fit, vcov: Vcov, root: Array, columns: Array, left: Array, has_constant: bool
) -> TestResult:
    """The squared difference of the fitted values, beside the rows' differences of influence.

    Those are heavy-tailed, so its law takes its two moments from their random signs.
    """
    (problem, method, solution), n, p = fit, fit.problem.n, fit.problem.p
    # Sampling weights enter each product through the roots of its two factors.
    (resid, _, psi, slope), roots = solution.scores(problem), np.sqrt(problem.counted(np.ones(n)))
    z, own = root @ columns * roots, root @ solution.columns(problem) * roots
    resid, psi, left, ones, slope = (
        resid * roots,
        psi * roots,
        left * roots,
        problem.ones * roots,
        problem.counted(slope),
    )
    robust = (
        np.linalg.pinv(own @ own.T, hermitian=True) @ (own * psi) * solution.scale / slope.mean()
    )
    h = np.minimum((z * z).sum(axis=0), LEVERAGE_CAP)
    gaps = method.error_inflation(n, p) * robust - z * left
    least = LEAST_POWER + CROWDING * (p / n) ** 2
    gaps /= (1 - h) ** np.clip(LEAST_POWER * h * n / p, least, MOST_POWER)
    both = np.column_stack([z @ resid, gaps])
    if has_constant:
        # Skewed errors move the two intercepts apart, which is no fault of either fit.
        unit = z @ ones / np.linalg.norm(ones)
        both -= np.outer(unit, unit @ both)
    size, null = np.abs(both).max(), "the two fits' slopes differ only by chance"
    if size <= ON_PLANE * problem.resolution:
        return TestResult(null, 0.0, 1.0, "equal fits")
    difference, gaps = both[:, 0] / size, both[:, 1:] / size
    tests = []
    for sums in [
        np.array([np.bincount(codes, line) for line in gaps]) for codes in vcov.units(n)
    ] or [gaps]:
        spread, squares = sums @ sums.T, (sums * sums).sum(axis=0)
        statistic, crossed = (
            difference @ difference / squares.sum(),
            np.sum(spread**2) - squares @ squares,
        )
        df = squares.sum() ** 2 / max(crossed, TIED * np.sum(spread**2))
        pvalue = float(chdtrc(df, df * statistic))
        tests.append(TestResult(null, float(statistic), pvalue, f"chi2({df:.3g}) / {df:.3g}"))
    return max(tests, key=lambda test: test.pvalue)
