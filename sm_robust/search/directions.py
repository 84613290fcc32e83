"""Deterministic starts: halves of the rows, cut along directions where outliers show.

Every function takes and returns arrays with a column for each row of the data.
"""

from typing import Any

import numpy as np

from sm_robust.core.standardize import bounding_weights
from sm_robust.core.tolerances import TIED_DIGITS, TINY
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.cholesky import SINGULAR
from sm_robust.kernels.compiled import leaf

SHARPENING_STEPS, MOST_STEPS = 6, 40  # And one for every three dimensions, up to the second.
STRENGTH_DIGITS = 4  # Strengths that agree to so many digits tie, so that rounding ranks none.
SAME_DIRECTION = 0.995  # At a higher cosine, two directions pick nearly the same rows.
LEAST_SPREAD, LEAST_MAD = 1e-8, 1e-12  # For divisors that ties or a leverage of 1 make zero.

# Most of a sharpened vector is the old direction. Without this share of that part, a step goes
# five times as far and passes over chance clusters. Without all of it, no direction settles.
HASTE = 0.8

# tanh(steepness (t - cut)) parts whitened scores into groups of about 50, 40 and 25%.
# Hard splits, as by two-means, stop at the nearest spurious direction.
SPLITS = ((4.0, 0.0), (2.2, 0.25), (2.0, 0.55))
KINDS = 1 + len(SPLITS)


def drawn_in(columns: Array) -> Array:
    """Centred columns with gross rows shortened, so that none swamps a covariance."""
    centered = columns - high_medians(columns)
    spreads = high_medians(np.abs(centered))
    centered /= np.where(spreads > 0, spreads, 1.0)
    return centered * np.sqrt(bounding_weights(centered / 5))


def high_medians(values: Array) -> Array:
    middle = values.shape[1] // 2
    return np.partition(values, middle, axis=1)[:, middle, None]


def whiten(columns: Array) -> Array:
    """Coordinates with mean zero and covariance I, less any flat direction."""
    centered = columns - columns.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(centered @ centered.T / centered.shape[1])
    kept = variances > SINGULAR * variances[-1]
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ centered


def projections(z: Array, seeds: int, most: int) -> Array:
    """Whitened rows, projected on directions of high skewness or of two groups.

    The directions start from the skewness vector, the extreme kurtosis axes and
    `seeds` rows. Each is sharpened in four ways, and the `most` strongest are
    kept. All are affine equivariant.
    """
    lengths = np.einsum("ji,ji->i", z, z)
    axes = np.linalg.eigh((z * lengths) @ z.T)[1].T
    # A tight cluster's rows are short once whitened, and a scattered one's are long.
    ranks = np.linspace(0, len(lengths) - 1, seeds).astype(int)
    chosen = np.argsort(lengths.round(TIED_DIGITS), kind="stable")[ranks]
    first = np.vstack([z @ lengths, axes[:2], axes[-2:], z[:, chosen].T])
    # Single precision is twice as fast, and a direction only has to sort rows into halves.
    count, single = len(first), z.astype(np.float32)
    directions: Any = np.tile(_unit(first), (KINDS, 1)).astype(np.float32)
    for _ in range(min(SHARPENING_STEPS + len(z) // 3, MOST_STEPS)):
        scores = directions @ single
        _sharpen(scores, count)
        sharpened = scores @ single.T
        inertia = np.einsum("kj,kj->k", sharpened, directions)[:, None] * directions
        directions = _unit(sharpened - HASTE * inertia)
    # The length of a sharpened vector measures the feature that it was sharpened for.
    strengths = np.einsum("kj,kj->k", sharpened, sharpened).reshape(KINDS, count)
    order = (
        np.argsort(-(strengths / strengths.max()).round(STRENGTH_DIGITS), axis=1, kind="stable")
        + count * np.arange(KINDS)[:, None]
    )
    directions = np.vstack([_unit(first[:5]), directions[order.T.ravel()]])
    repeated = np.triu(np.abs(directions @ directions.T) > SAME_DIRECTION, 1).any(axis=0)
    return directions[~repeated][:most] @ z


def _unit(directions: Array) -> Array:
    squares = np.einsum("kj,kj->k", directions, directions)
    return directions / np.sqrt(squares + LEAST_MAD**2)[:, None]


@leaf
def _sharpen(scores: Array, count: int) -> None:
    """Turn `count` lines of scores t into t^2, and as many into each soft split."""
    for k in range(len(scores)):
        line = scores[k]
        if k < count:
            for i in range(len(line)):
                line[i] *= line[i]
            continue
        split, three = SPLITS[k // count - 1], np.float32(3)
        steepness, cut = np.float32(split[0]), np.float32(split[1])
        for i in range(len(line)):
            # A rational tanh, which vectorises.
            t = max(min(steepness * (line[i] - cut), three), -three)
            line[i] = t * (three + t * t / (three * three)) / (three + t * t)


def sensitivities(z: Array, y: Array) -> Array:
    """Pena and Yohai's (1999) principal sensitivity components, for whitened regressors."""
    n = len(y)
    q = np.vstack([np.ones(n), z]) / np.sqrt(n)
    deleted = (y - (q @ y) @ q) / np.maximum(1 - np.einsum("ji,ji->i", q, q), LEAST_SPREAD)
    return np.linalg.eigh((q * deleted**2) @ q.T)[1].T @ q


def coordinate_distances(centered: Array) -> Array:
    """Squared distances under scatters built a coordinate at a time, as in DetMCD.

    The axes come from the coordinates, their tanh, their ranks and the spatial
    signs (Hubert, Rousseeuw and Verdonck 2012), and are scaled by their MADs.
    """
    lengths = np.einsum("ji,ji->i", centered, centered)
    ranks = centered.argsort(axis=1).argsort(axis=1) - (len(lengths) - 1) / 2
    distances = [lengths]
    for scores in (np.tanh(centered / 1.5), ranks, centered / np.sqrt(lengths + TINY)):
        rotated = np.linalg.eigh(scores @ scores.T)[1].T @ centered
        rotated -= high_medians(rotated)
        rotated /= high_medians(np.abs(rotated)) + LEAST_SPREAD
        distances.append(np.einsum("ji,ji->i", rotated, rotated))
    return np.array(distances)


def outlyingness(scores: Array) -> Array:
    """Each row's largest distance from the median of a projection, in MADs."""
    deviations = np.abs(scores - high_medians(scores))
    return (deviations / (high_medians(deviations) + LEAST_MAD)).max(axis=0)


def smallest(values: Array, size: int) -> Mask:
    """The `size` smallest in each row of `values`, and any that tie with them."""
    return values <= np.partition(values, size - 1, axis=1)[:, size - 1, None]


def halves(scores: Array, size: int) -> Mask:
    """The lower, upper and central `size` rows along each projection."""
    ordered = np.sort(scores, axis=1)
    margin = (scores.shape[1] - size) // 2
    central = (scores >= ordered[:, margin, None]) & (scores <= ordered[:, -1 - margin, None])
    return np.vstack(
        [scores <= ordered[:, size - 1, None], scores >= ordered[:, -size, None], central]
    )
