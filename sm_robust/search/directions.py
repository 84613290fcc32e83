"""Deterministic starts: halves of the rows, cut along directions where outliers show.

Every function takes and returns arrays with a column for each row of the data.
"""

import numpy as np

from sm_robust.linalg.compiled import Array, Mask, kernel
from sm_robust.linalg.standardize import bounding_weights

SHARPENING_STEPS = 12


def drawn_in(columns: Array) -> Array:
    """Centred columns with gross rows shortened, so that none swamps a covariance."""
    centered = columns - medians(columns)
    spreads = medians(np.abs(centered))
    centered /= np.where(spreads > 0, spreads, 1.0)
    return centered * np.sqrt(bounding_weights(centered / 5))


def medians(values: Array) -> Array:
    middle = values.shape[1] // 2
    return np.partition(values, middle, axis=1)[:, middle, None]


def whiten(columns: Array) -> Array:
    """Coordinates with mean zero and covariance I, less any flat direction."""
    centered = columns - columns.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(centered @ centered.T / centered.shape[1])
    kept = variances > 1e-13 * variances[-1]
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ centered


def projections(z: Array, seeds: int, rng: np.random.Generator) -> Array:
    """Whitened rows, projected on directions of high skewness or of two groups.

    The directions start from the skewness vector, the extreme kurtosis axes and
    `seeds` rows. Each is sharpened in three ways. All are affine equivariant.
    """
    lengths = np.einsum("ji,ji->i", z, z)
    axes = np.linalg.eigh((z * lengths) @ z.T)[1].T
    far = np.argsort(lengths)[-(seeds // 3) :]
    chosen = np.concatenate([far, rng.integers(len(lengths), size=seeds - len(far))])
    first = np.vstack([z @ lengths, axes[:2], axes[-2:], z[:, chosen].T])
    count, directions = len(first), np.tile(_unit(first), (3, 1))
    for _ in range(SHARPENING_STEPS):
        scores = directions @ z
        _sharpen(scores, count)
        directions = _unit(scores @ z.T)
    directions = np.vstack([_unit(first[:5]), directions])
    repeated = np.triu(np.abs(directions @ directions.T) > 0.995, 1).any(axis=0)
    return directions[~repeated] @ z


def _unit(directions: Array) -> Array:
    return directions / np.sqrt(np.einsum("kj,kj->k", directions, directions) + 1e-300)[:, None]


@kernel
def _sharpen(scores: Array, count: int) -> None:
    """Turn scores t into t^2, tanh(4 t) and the upper of two groups, `count` lines of each."""
    n = scores.shape[1]
    for k in range(count):
        skewed, flat, split = scores[k], scores[count + k], scores[2 * count + k]
        for i in range(n):
            skewed[i] *= skewed[i]
            # A rational tanh, which vectorises.
            t = max(min(4 * flat[i], 3.0), -3.0)
            flat[i] = t * (27 + t * t) / (27 + 9 * t * t)
        cut = 0.0
        for _ in range(3):
            size, total = 1e-9, 0.0
            for i in range(n):
                size += split[i] > cut
                total += split[i] if split[i] > cut else 0.0
            cut = total * (1 / size - 1 / (n - size)) / 2
        for i in range(n):
            split[i] = split[i] > cut


def sensitivities(z: Array, y: Array) -> Array:
    """Pena and Yohai's (1999) principal sensitivity components, for whitened regressors."""
    n = len(y)
    q = np.vstack([np.ones(n), z]) / np.sqrt(n)
    deleted = (y - (q @ y) @ q) / np.maximum(1 - np.einsum("ji,ji->i", q, q), 1e-8)
    return np.linalg.eigh((q * deleted**2) @ q.T)[1].T @ q


def coordinate_distances(centered: Array) -> Array:
    """Squared distances under scatters built a coordinate at a time, as in DetMCD.

    The axes come from the coordinates, their tanh, their ranks and the spatial
    signs (Hubert, Rousseeuw and Verdonck 2012), and are scaled by their MADs.
    """
    lengths = np.einsum("ji,ji->i", centered, centered)
    ranks = centered.argsort(axis=1).argsort(axis=1) - (len(lengths) - 1) / 2
    distances = [lengths]
    for scores in (np.tanh(centered / 1.5), ranks, centered / np.sqrt(lengths + 1e-300)):
        rotated = np.linalg.eigh(scores @ scores.T)[1].T @ centered
        rotated -= medians(rotated)
        rotated /= medians(np.abs(rotated)) + 1e-8
        distances.append(np.einsum("ji,ji->i", rotated, rotated))
    return np.array(distances)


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
