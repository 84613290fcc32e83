"""The M-estimate of scale."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.robust.norms import RobustNorm, TukeyBiweight
from statsmodels.robust.scale import HuberScale

from sm_robust.inputs.axes import NanPolicy, reduce_samples
from sm_robust.kernels.arrays import Array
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
    x: ArrayLike, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *,
    breakdown: float = 0.5, norm: RobustNorm | None = None, ddof: float = 0,
) -> Any:  # fmt: skip
    """The s that solves sum(rho(x / s)) = breakdown (n - ddof), for a rho that rises to 1.

    It measures size about zero, so centre `x` first unless it holds residuals. The
    norm, a bisquare by default, is tuned to give the standard deviation at the
    normal (Yohai 1987). In R: `robustbase::lmrob.S(only.scale = TRUE)`.

    >>> print(f"{m_scale([-1.2, 0.3, 0.8, -0.5, 1000.0]):.3f}")
    1.223
    """
    loss = loss_of(tuned(norm or TukeyBiweight(), breakdown=breakdown))

    def estimate(rows: Array) -> Array:
        n = rows.shape[1]
        if n <= ddof:
            raise ValueError(f"x has {n} values, and needs more than ddof = {ddof}.")
        return np.array([_solve(m_scale_rule(loss, breakdown, n - ddof), row) for row in rows])

    return reduce_samples(estimate, x, axis, nan_policy, sort=False)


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
