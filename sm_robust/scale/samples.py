"""Estimators of the scale of samples. Each estimates a normal's standard deviation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.robust.norms import RobustNorm, TukeyBiweight
from statsmodels.robust.scale import HuberScale

from sm_robust.core.standardize import LARGEST
from sm_robust.inputs.axes import NanPolicy, reduce_samples
from sm_robust.kernels.arrays import Array
from sm_robust.norms import tuned
from sm_robust.norms.losses import NORMAL_QUARTILE, loss_of
from sm_robust.scale import ordered
from sm_robust.scale.rules import ScaleRule, m_scale_rule, solve_m_scale

# The small-sample factors that R's robustbase applies, from n = 2 on.
_QN_FACTORS = (
    0.399356, 0.99365, 0.51321, 0.84401, 0.6122, 0.85877, 0.66993, 0.87344, 0.72014, 0.88906,
    0.75743,
)  # fmt: skip
_QN_EVEN, _QN_ODD = (-77.0, 6.987, 1.9654, 3.67561, 1.0), (-5.172, -2.1284, 1.60188, 1.0)
_SN_FACTORS = (0.743, 1.851, 0.954, 1.351, 0.993, 1.198, 1.005, 1.131)
M_SCALE_TOL = 1e-12  # Near the rounding error of the sum of rho.


def qn(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *, small_sample: bool = True
) -> Any:
    """Rousseeuw and Croux's (1993) Qn: about the first quartile of all pairwise distances.

    It is 2.21914 times the k-th smallest, where k = C(n // 2 + 1, 2), and 82% efficient.
    One value has scale 0. In R: `robustbase::Qn`.

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.
    small_sample
        Whether to correct for the size of the sample.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{qn([1.0, 2.0, 4.0, 8.0, 100.0]):.4f}")
    5.6189
    """

    def estimate(rows: Array) -> Array:
        n = rows.shape[1]
        if n == 1:
            return np.zeros(len(rows))
        curve = _QN_ODD if n % 2 else _QN_EVEN
        factor = _QN_FACTORS[n - 2] if n <= 12 else 1 / np.polyval(curve, 1 / n)
        rank = (n // 2 + 1) * (n // 2) // 2 - 1
        distances = ordered.pair_order_statistics(ordered.finite(rows), -1.0, rank)
        return 2.21914 * factor**small_sample * distances

    return reduce_samples(estimate, x, axis, nan_policy)


def sn(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *, small_sample: bool = True
) -> Any:
    """Rousseeuw and Croux's (1993) Sn: 1.1926 times the median of each value's median distance.

    It is 58% efficient. In R: `robustbase::Sn`.

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.
    small_sample
        Whether to correct for the size of the sample.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{sn([1.0, 2.0, 4.0, 8.0, 100.0]):.4f}")
    4.8336
    """

    def estimate(rows: Array) -> Array:
        n = rows.shape[1]
        factor = _SN_FACTORS[max(n - 2, 0)] if n <= 9 else n / (n - 0.9 * (n % 2))
        distances = ordered.median_of_median_distances(ordered.finite(rows))
        return 1.1926 * factor**small_sample * distances

    return reduce_samples(estimate, x, axis, nan_policy)


def tau(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *, small_sample: bool = False
) -> Any:
    """The tau-scale of Maronna and Zamar (2002): a root mean square, capped at 3 MADs.

    It is taken about a mean with bisquare weights at 4.5 MADs, and is 80% efficient.
    `small_sample` divides by n - 2. In R: `robustbase::scaleTau2`.

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.
    small_sample
        Whether to correct for the size of the sample.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{tau([1.0, 2.0, 4.0, 8.0, 9.0, 30.0]):.4f}")
    5.3897
    """

    def estimate(rows: Array) -> Array:
        deviations = ordered.finite(rows) - ordered.medians(rows)[:, None]
        n = rows.shape[1]
        mads, u, shifts = ordered.bisquare_step(deviations, 4.5)
        u -= shifts[:, None]
        count = n - 2 if small_sample and n > 2 else n
        expected = ordered.expected_clipped_square(3 * NORMAL_QUARTILE)
        return mads * np.sqrt(np.minimum(u * u, 9).sum(axis=1) / (count * expected))

    return reduce_samples(estimate, x, axis, nan_policy)


def proposal_2(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *, k: float = 1.5
) -> Any:
    """The scale that goes with `smr.location.proposal_2`. In R: `MASS::hubers`.

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.
    k
        Huber's constant.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{proposal_2([1.0, 2.0, 3.0, 4.0, 5.0]):.4f}")
    1.7921
    """
    return reduce_samples(lambda rows: ordered.proposal_2(rows, k)[1], x, axis, nan_policy)


def _solve(rule: ScaleRule, values: Array) -> float:
    sizes = np.abs(values[values != 0])
    if len(sizes) == 0:
        return 0.0
    unit = float(np.median(sizes))
    sizes = np.minimum(sizes, LARGEST * unit) / unit
    return unit * solve_m_scale(rule, sizes, 1.0, 0.0, M_SCALE_TOL)


def m_scale(
    x: ArrayLike, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *,
    breakdown: float = 0.5, norm: RobustNorm | None = None, ddof: float = 0,
) -> Any:  # fmt: skip
    """The s that solves sum(rho(x / s)) = breakdown (n - ddof), for a rho that rises to 1.

    It measures size about zero, so centre `x` first unless it holds residuals. The
    norm, a bisquare by default, is tuned to give the standard deviation at the
    normal (Yohai 1987). In R: `robustbase::lmrob.S(only.scale = TRUE)`.

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.
    breakdown
        The share of arbitrary values to withstand, at most 0.5.
    norm
        A norm with a bounded rho. By default the bisquare.
    ddof
        The degrees of freedom that the residuals have lost.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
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

    Parameters
    ----------
    breakdown
        The share of arbitrary residuals to withstand, at most 0.5.

    Examples
    --------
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
