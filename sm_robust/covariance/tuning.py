"""Constants that make the covariance estimators consistent, or efficient, at the normal."""

import functools

import numpy as np
from scipy.optimize import brentq

from sm_robust.core.distributions import chi2_quantile
from sm_robust.kernels.arrays import Array
from sm_robust.norms.losses import BISQUARE, PLATEAU, ROCKE, Loss, terms


@functools.lru_cache
def _distance_grid(p: int) -> tuple[Array, Array]:
    """Distances of standard normal rows, with their probabilities."""
    step = 1 / 2048
    d = np.arange(max(np.sqrt(p) - 9, 0) + step / 2, np.sqrt(p) + 9, step)
    log_density = (p - 1) * np.log(d) - d * d / 2
    mass = np.exp(log_density - log_density.max())
    return d, mass / mass.sum()


@functools.lru_cache
def bisquare_for_breakdown(breakdown: float, p: int) -> Loss:
    d, mass = _distance_grid(p)

    def gap(c: float) -> float:
        return mass @ terms(Loss(BISQUARE, c), d)[0] / (c * c / 6) - breakdown

    return Loss(BISQUARE, brentq(gap, 0.1, 1e5, xtol=1e-12))


def bisquare_efficiency(c: float, p: int, of: str) -> float:
    """Of the location or of the shape (Lopuhaa 1989)."""
    d, mass = _distance_grid(p)
    _, weight, slope = terms(Loss(BISQUARE, c), d)
    if of == "location":
        return (mass @ ((p - 1) * weight + slope)) ** 2 / p / (mass @ (weight * d) ** 2)
    return (mass @ (d * d * (slope + (p + 1) * weight))) ** 2 / (
        p * (p + 2) * mass @ (weight * d * d) ** 2
    )


@functools.lru_cache
def bisquare_for_efficiency(efficiency: float, p: int, of: str, least: float) -> Loss:
    """Never narrower than `least`, the S-estimate's, which would lower the breakdown point."""
    if bisquare_efficiency(least, p, of) >= efficiency:
        return Loss(BISQUARE, least)
    return Loss(
        BISQUARE,
        brentq(lambda c: bisquare_efficiency(c, p, of) - efficiency, least, 1e5, xtol=1e-12),
    )


def rocke_loss(rejection: float, p: int) -> Loss:
    """The band of squared distances beyond which `rejection` of normal rows fall."""
    return Loss(ROCKE, min(chi2_quantile(1 - rejection, p) / p - 1, 1.0))


@functools.lru_cache
def plateau_loss(p: int) -> tuple[Loss, float]:
    """Weights that fall from the 97.5% to the 99.99% distance, and their consistency factor."""
    start, end = np.sqrt([chi2_quantile(0.975, p), chi2_quantile(0.9999, p)])
    loss, (d, mass) = Loss(PLATEAU, start, end - start), _distance_grid(p)
    weights = mass * terms(loss, d)[1]
    return loss, p * weights.sum() / (weights @ d**2)
