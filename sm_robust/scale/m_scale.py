"""The M-estimate of scale."""

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.robust.norms import RobustNorm, TukeyBiweight
from statsmodels.robust.scale import HuberScale

from sm_robust.linalg.compiled import Array
from sm_robust.norms import tuned
from sm_robust.norms.losses import loss_of
from sm_robust.scale.rules import ScaleRule, m_scale_rule, solve_m_scale


def _solve(rule: ScaleRule, values: Array) -> float:
    sizes = np.abs(values[values != 0])
    if len(sizes) == 0:
        return 0.0
    unit = float(np.median(sizes))
    return unit * solve_m_scale(rule, np.minimum(sizes, 1e100 * unit) / unit, 1.0, 0.0, 1e-12)


def m_scale(
    x: ArrayLike, *, breakdown: float = 0.5, norm: RobustNorm | None = None, ddof: float = 0
) -> float:
    """The s that solves sum(rho(x / s)) = breakdown (n - ddof), for a rho that rises to 1.

    It measures size about zero, so centre `x` first unless it holds residuals. The
    norm, a bisquare by default, is tuned to give the standard deviation at the
    normal (Yohai 1987). In R: `robustbase::lmrob.S(only.scale = TRUE)`.

    >>> round(m_scale([-1.2, 0.3, 0.8, -0.5, 1000.0]), 3)
    1.223
    """
    values = np.asarray(x, dtype=float).ravel()
    loss = loss_of(tuned(norm or TukeyBiweight(), breakdown=breakdown))
    if np.isnan(values).any():
        raise ValueError("x holds NaN. Drop the missing values first.")
    if len(values) <= ddof:
        raise ValueError(f"x has {len(values)} values, and needs more than ddof = {ddof}.")
    return _solve(m_scale_rule(loss, breakdown, len(values) - ddof), values)


class BisquareScale(HuberScale):
    """The bisquare M-scale of residuals, as `scale_est` for `sm.RLM` or `smr.RLM`.

    >>> import statsmodels.api as sm
    >>> stack = sm.datasets.stackloss.load()
    >>> model = sm.RLM(stack.endog, sm.add_constant(stack.exog))
    >>> round(float(model.fit(scale_est=BisquareScale()).scale), 2)
    3.22
    """

    __module__ = "sm_robust.scale"

    def __init__(self, breakdown: float = 0.5) -> None:
        self.breakdown = breakdown
        self.norm = tuned(TukeyBiweight(), breakdown=breakdown)

    def rule(self, df_resid: float) -> ScaleRule:
        return m_scale_rule(loss_of(self.norm), self.breakdown, df_resid)

    def __call__(self, df_resid: float, nobs: float, resid: ArrayLike) -> float:
        return _solve(self.rule(df_resid), np.asarray(resid, dtype=float))
