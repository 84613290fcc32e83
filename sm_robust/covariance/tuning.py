"""Constants that make the covariance estimators consistent, or efficient, at the normal."""

import functools

import numpy as np
from scipy.optimize import brentq

from sm_robust.core.distributions import chi2_quantile
from sm_robust.covariance.ellipsoids import ROUNDING
from sm_robust.kernels.arrays import Array
from sm_robust.norms.losses import BISQUARE, PLATEAU, Loss, terms

TYPICAL = 0.975  # The customary share of normal rows that keep their full weight.
STEP, SPAN = 1 / 2048, 9  # The grid of distances. Farther from sqrt(p), their mass is below 1e-17.
NARROWEST, WIDEST = 0.1, 1e5  # Bisquares that bracket the tuning constant.


@functools.lru_cache
def _distance_grid(p: int) -> tuple[Array, Array]:
    """Distances of standard normal rows, with their probabilities."""
    d = np.arange(max(np.sqrt(p) - SPAN, 0) + STEP / 2, np.sqrt(p) + SPAN, STEP)
    log_density = (p - 1) * np.log(d) - d * d / 2
    mass = np.exp(log_density - log_density.max())
    return d, mass / mass.sum()


@functools.lru_cache
def bisquare_for_breakdown(breakdown: float, p: int) -> Loss:
    d, mass = _distance_grid(p)

    def gap(c: float) -> float:
        return mass @ terms(Loss(BISQUARE, c), d)[0] / (c * c / 6) - breakdown

    return Loss(BISQUARE, brentq(gap, NARROWEST, WIDEST, xtol=ROUNDING))


def bisquare_efficiency(c: float, p: int, of: str) -> float:
    """Of the location or of the shape (Lopuhaa 1989)."""
    d, mass = _distance_grid(p)
    _, weight, slope = terms(Loss(BISQUARE, c), d)
    if of == "location":
        return (mass @ ((p - 1) * weight + slope)) ** 2 / p / (mass @ (weight * d) ** 2)
    variance = p * (p + 2) * mass @ (weight * d * d) ** 2
    return (mass @ (d * d * (slope + (p + 1) * weight))) ** 2 / variance


@functools.lru_cache
def bisquare_for_efficiency(efficiency: float, p: int, of: str, least: float) -> Loss:
    """Never narrower than `least`, the S-estimate's, which would lower the breakdown point."""
    if bisquare_efficiency(least, p, of) >= efficiency:
        return Loss(BISQUARE, least)
    c = brentq(lambda c: bisquare_efficiency(c, p, of) - efficiency, least, WIDEST, xtol=ROUNDING)
    return Loss(BISQUARE, c)


@functools.lru_cache
def plateau_loss(p: int) -> tuple[Loss, float]:
    """Weights that fall from the 97.5% to the 99.99% distance, and their consistency factor."""
    start, end = np.sqrt([chi2_quantile(TYPICAL, p), chi2_quantile(0.9999, p)])
    loss, (d, mass) = Loss(PLATEAU, start, end - start), _distance_grid(p)
    weights = mass * terms(loss, d)[1]
    return loss, p * weights.sum() / (weights @ d**2)
