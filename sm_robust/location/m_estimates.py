"""M-estimates of location."""

import warnings
from typing import Any

import numpy as np
from statsmodels.robust.norms import HuberT, RobustNorm

from sm_robust.core.tolerances import TINY
from sm_robust.exceptions import ConvergenceWarning
from sm_robust.inputs.axes import NanPolicy, reduce_samples
from sm_robust.kernels.arrays import Array
from sm_robust.norms import AMT
from sm_robust.norms.losses import NORMAL_QUARTILE, loss_of, terms
from sm_robust.scale import ordered

MOST_STEPS, STEP_TOL = 2000, 1e-11  # Reweighting converges only linearly, so it gets many steps.
NEAR, LEAST_SLOPE, NEWTON_STEPS = 0.02, 0.3, 50  # Beyond these, Newton may jump roots or cycle.


def _standardized(rows: Array, scale: float | None = None) -> tuple[Array, Array, Array]:
    """Each sample's median and normalised MAD, and its values in those units."""
    centers = ordered.medians(rows)
    deviations = ordered.finite(rows) - centers[:, None]
    if scale is None:
        units = ordered.median_deviations(deviations) / NORMAL_QUARTILE
    else:
        units = np.full(len(rows), scale)
    return centers, units, ordered.in_units(deviations, units)


def _root(rows: Array, norm: RobustNorm, scale: float | None) -> Array:
    (centers, units, u), loss = _standardized(rows, scale), loss_of(norm)
    shifts, moving = np.zeros(len(rows)), np.arange(len(rows))
    for turn in range(MOST_STEPS):
        _, weights, slopes = terms(loss, u.ravel()).reshape(3, *u.shape)
        pull = np.einsum("ki,ki->k", weights, u)
        mass = np.einsum("ki->k", weights)
        slope = np.einsum("ki->k", slopes)
        # Reweighting finds the root nearest the median, and Newton's steps finish it.
        newton = (np.abs(pull) < NEAR * mass) & (slope > LEAST_SLOPE * mass) & (turn < NEWTON_STEPS)
        steps = pull / np.maximum(np.where(newton, slope, mass), TINY)
        shifts[moving] += steps
        going = np.abs(steps) > STEP_TOL * (1 + np.abs(shifts[moving]))
        if not going.any():
            return centers + units * shifts
        u, moving = (u - steps[:, None])[going], moving[going]
    warnings.warn(
        f"{len(moving)} location estimates did not converge.", ConvergenceWarning, stacklevel=5
    )
    return centers + units * shifts


def one_huber_step(rows: Array, k: Array | float) -> Array:
    centers, units, u = _standardized(rows)
    clipped = np.clip(u, -k, k)
    return centers + units * np.einsum("ki->k", clipped) / np.maximum((clipped == u).sum(axis=1), 1)


def m_estimate(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *,
    norm: RobustNorm | None = None, scale: float | None = None,
) -> Any:  # fmt: skip
    """The root t of sum(psi((x - t) / s)) that is reached from the median.

    The norm is any of statsmodels' or ours, by default Huber's. The scale s stays
    fixed, by default at the normalised MAD. In R: `robustbase::huberM`.

    From Huber (1964).

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.
    norm
        Any norm. By default Huber's.
    scale
        The fixed scale. By default the normalised MAD.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{m_estimate([1.0, 2.0, 3.0, 4.0, 100.0]):.4f}")
    3.0000
    """
    if scale is not None and not 0 < scale < np.inf:
        raise ValueError(f"scale must be a positive number; got {scale!r}.")
    return reduce_samples(lambda rows: _root(rows, norm or HuberT(), scale), x, axis, nan_policy)


def andrews_amt(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """Andrews' AMT: the root of sum(sin(z)) over abs(z) < pi, where z = (x - t) / (2.1 MAD).

    From Stigler (1977).

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{andrews_amt([1.0, 2.0, 3.0, 4.0, 100.0]):.4f}")
    2.5000
    """
    return m_estimate(x, axis, nan_policy, norm=AMT())


def huber_p15(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """One Newton step from the median, with Huber's psi at 1.5 normalised MADs.

    From Stigler (1977).

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{huber_p15([1.0, 2.0, 3.0, 4.0, 100.0]):.4f}")
    3.0560
    """
    return reduce_samples(lambda rows: one_huber_step(rows, 1.5), x, axis, nan_policy)


def tukey_biweight(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """Six biweight steps from the median, each at 6 MADs about the current value.

    From Stigler (1977).

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{tukey_biweight([1.0, 2.0, 3.0, 4.0, 100.0]):.4f}")
    2.5000
    """

    def estimate(rows: Array) -> Array:
        centers, rows = ordered.medians(rows), ordered.finite(rows)
        for _ in range(6):
            mads, _, shifts = ordered.bisquare_step(rows - centers[:, None], 6.0)
            centers += mads * shifts
        return centers

    return reduce_samples(estimate, x, axis, nan_policy)


def proposal_2(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *, k: float = 1.5
) -> Any:
    """Huber's (1964) proposal 2, solved exactly: sum(psi) = 0 and sum(psi^2) = (n - 1) E psi^2.

    `smr.scale.proposal_2` is its scale. In R: `MASS::hubers`.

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
    >>> float(proposal_2([1.0, 2.0, 3.0, 4.0, 5.0]))
    3.0
    """
    return reduce_samples(lambda rows: ordered.proposal_2(rows, k)[0], x, axis, nan_policy)
