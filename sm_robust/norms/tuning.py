"""Tuning constants for a given efficiency or breakdown point, at the normal."""

import copy
import functools
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from statsmodels.robust.norms import RobustNorm

from sm_robust.core.tolerances import TIED
from sm_robust.kernels.arrays import Array
from sm_robust.norms.losses import COMPILED, AnyLoss, Loss, loss_of, terms

# Constants are rounded to the digits that papers print and R uses (1.54764), so
# that a fit can be reproduced from its summary.
DIGITS = 6
GRID_END, GRID_STEP = 9, 1 / 2048  # The normal's mass beyond is under 1e-18.
FAR_OUT = (1e6, 1e12)  # A rho that is the same at both is bounded.
LOG_FACTORS, FACTOR_TOL = (-5.0, 7.0), 1e-11  # Stretches from 1/150 to 1,100, finer than DIGITS.

Value = TypeVar("Value")


class Stretched(RobustNorm):
    """A norm with its argument divided by `factor`, which tunes any norm."""

    __module__ = "sm_robust.norms"

    def __init__(self, norm: RobustNorm, factor: float) -> None:
        self.norm, self.factor = norm, factor

    def rho(self, z: ArrayLike) -> Array:
        return self.factor**2 * self.norm.rho(np.divide(z, self.factor))

    def psi(self, z: ArrayLike) -> Array:
        return self.factor * self.norm.psi(np.divide(z, self.factor))

    def weights(self, z: ArrayLike) -> Array:
        return self.norm.weights(np.divide(z, self.factor))

    def psi_deriv(self, z: ArrayLike) -> Array:
        return self.norm.psi_deriv(np.divide(z, self.factor))


@functools.cache
def _normal_grid() -> tuple[Array, Array]:
    u = np.arange(-GRID_END + GRID_STEP / 2, GRID_END, GRID_STEP)
    return u, GRID_STEP * np.exp(-u * u / 2) / np.sqrt(2 * np.pi)


def expected_rho(loss: AnyLoss, factor: float = 1.0) -> float:
    """E rho(Z / factor) for a standard normal Z."""
    u, mass = _normal_grid()
    return float((mass * terms(loss, u, factor)[0]).sum())


def remembered(function: Callable[..., Value]) -> Callable[..., Value]:
    """Remember the answers for compiled losses. Other norms can be changed in place."""
    cached = functools.lru_cache(function)

    @functools.wraps(function)
    def call(loss: AnyLoss, *args: object) -> Value:
        return (cached if isinstance(loss, Loss) else function)(loss, *args)

    return call


@remembered
def largest_rho(loss: AnyLoss) -> float:
    """The bound of rho, or infinity."""
    near, far = terms(loss, np.array(FAR_OUT))[0]
    return float(far) if far <= near * (1 + TIED) else np.inf


@remembered
def _efficiency(loss: AnyLoss, factor: float = 1.0) -> float:
    u, mass = _normal_grid()
    psi = u * terms(loss, u, factor)[1]
    # E psi' = E Z psi(Z), which also holds where psi jumps.
    slope, variance = (mass * u * psi).sum(), (mass * psi * psi).sum()
    return float(slope**2 / variance) if variance > 0 else 0.0


@remembered
def weight_ratio(loss: AnyLoss) -> float:
    """E weight(Z) / E psi'(Z): what makes a weighted mean square consistent."""
    u, mass = _normal_grid()
    weights = mass * terms(loss, u)[1]
    return float(weights.sum() / (weights * u * u).sum())


def _breakdown(loss: AnyLoss, factor: float = 1.0) -> float:
    return expected_rho(loss, factor) / largest_rho(loss)


def efficiency(norm: RobustNorm) -> float:
    """The M-estimate's efficiency at the normal, (E psi')^2 / E psi^2.

    Parameters
    ----------
    norm
        Any of statsmodels' norms or ours, or a subclass of your own.

    Returns
    -------
    float

    Examples
    --------
    >>> from statsmodels.robust.norms import HuberT
    >>> round(efficiency(HuberT(1.345)), 3)
    0.95
    """
    return _efficiency(loss_of(norm))


def breakdown(norm: RobustNorm) -> float:
    """The breakdown point of the S-estimate with this norm, E rho / max rho or 1 less it.

    Parameters
    ----------
    norm
        Any of statsmodels' norms or ours, or a subclass of your own.

    Returns
    -------
    float
    """
    share = _breakdown(loss_of(norm))
    return min(share, 1 - share)


@remembered
def _factor(loss: AnyLoss, measure: Callable[[AnyLoss, float], float], goal: float) -> float:
    def gap(log_factor: float) -> float:
        return measure(loss, np.exp(log_factor)) - goal

    if gap(LOG_FACTORS[0]) * gap(LOG_FACTORS[1]) >= 0:
        raise ValueError(f"No tuning of this norm gives the {measure.__name__[1:]} {goal}.")
    return float(np.exp(brentq(gap, *LOG_FACTORS, xtol=FACTOR_TOL)))


def tuned(
    norm: RobustNorm, *, efficiency: float | None = None, breakdown: float | None = None
) -> RobustNorm:
    """A copy of `norm`, stretched to an efficiency or to a breakdown point at the normal.

    Parameters
    ----------
    norm
        Any of statsmodels' norms or ours, or a subclass of your own.
    efficiency
        The efficiency of the M-estimate at the normal. Give this or `breakdown`.
    breakdown
        The breakdown point of the S-estimate, for a bounded rho.

    Returns
    -------
    RobustNorm

    Examples
    --------
    >>> from statsmodels.robust.norms import TukeyBiweight
    >>> tuned(TukeyBiweight(), efficiency=0.85).c
    3.44369
    >>> tuned(TukeyBiweight(), breakdown=0.5).c
    1.54764
    """
    loss = loss_of(norm)
    if efficiency is not None and breakdown is None:
        if not 0 < efficiency < 1:
            raise ValueError(
                f"efficiency must lie between 0 and 1, such as 0.95; got {efficiency}."
            )
        measure, goal = _efficiency, efficiency
    elif breakdown is not None and efficiency is None:
        if not 0 < breakdown <= 0.5:
            raise ValueError(f"breakdown must be above 0 and at most 0.5; got {breakdown}.")
        if np.isinf(largest_rho(loss)):
            raise ValueError(
                f"{type(norm).__name__} has an unbounded rho, and so no breakdown point. "
                "Use a bounded norm, such as TukeyBiweight."
            )
        measure, goal = _breakdown, breakdown
    else:
        raise ValueError("Give either efficiency or breakdown.")
    factor = _factor(loss, measure, goal)
    if not isinstance(loss, Loss):
        return Stretched(norm, factor)
    family, stretched = COMPILED[type(norm)], copy.copy(norm)
    for name in family.constants[: family.lengths]:
        setattr(stretched, name, float(f"{factor * getattr(norm, name):.{DIGITS}g}"))
    return stretched
