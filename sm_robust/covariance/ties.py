"""Tied columns: ratings, rounded values, a binary column, or one half filled with zeros.

Half of their rows can be very tight, and the rest are ordinary all the same. So rows are judged
as if each such column held some further noise.
"""

import numpy as np
from scipy.linalg import solve_triangular

from sm_robust.core.standardize import frame_rows
from sm_robust.covariance.ellipsoids import FLAT, PRECISE, TIE_DIGITS, root_of_gram
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.products import weighted_gram

# A column is tied if this share of the rows has one value, and a few rows have it and lack it.
SHARED, FEWEST = 0.2, 3

# Beyond this many times the median distance from that value, a row has no say in the noise.
GROSS = 5.0

# A step between values counts as that of a difference of two rounded numbers.
ROUNDING = 1 / 6


def tied_columns(columns: Array) -> dict[int, tuple[float, Array]]:
    """For each tied line of the columns, its commonest value, and its values that are not gross."""
    n, found = columns.shape[1], {}
    sample = np.sort(columns[1:, frame_rows(n)], axis=1)
    run = max(int(SHARED * sample.shape[1] / 2), 1)
    repeated = sample[:, run:] == sample[:, :-run]
    for j in np.flatnonzero(repeated.any(axis=1)).tolist():
        x, values = columns[j + 1], np.unique(sample[j, run:][repeated[j]])
        counts = np.array([np.count_nonzero(x == value) for value in values])
        if max(SHARED * n, FEWEST) <= counts.max() <= n - FEWEST:
            modes = values[counts == counts.max()]
            mode = float(modes[np.argmin(np.abs(modes).round(TIE_DIGITS))])
            sizes = np.abs(x - mode)
            found[j + 1] = mode, x[sizes <= GROSS * (1 + PRECISE) * np.median(sizes[sizes > 0])]
    return found


def tie_noise(columns: Array) -> Array:
    """The further variance of each line: that of rounding, and what its kurtosis asks for.

    With it, a normal column that was filled with zeros has the variance of its other values.
    """
    noise = np.zeros(len(columns))
    for j, (mode, x) in tied_columns(columns).items():
        squares, step = (x - x.mean()) ** 2, np.abs(x[x != mode] - mode).min()
        excess = (squares @ squares) / (3 * squares.sum()) - squares.mean()
        noise[j] = ROUNDING * step**2 + max(excess, 0.0)
    return noise


def _with_noise(gram: Array, noise: Array) -> tuple[Array, float]:
    root, least = np.zeros_like(gram), 4 * FLAT * np.append(0.0, np.diag(gram)[1:] + FLAT)
    return root, root_of_gram(gram + np.diag(np.maximum(gram[0, 0] * noise, least)), root)


def noisy_fit(columns: Array, weights: Array | Mask, noise: Array) -> tuple[Array, float]:
    """As `fitted`, with noise in the variables. It is never flat."""
    return _with_noise(weighted_gram(columns, weights.astype(float, copy=False)), noise)


def widened(root: Array, noise: Array) -> Array:
    """An ellipsoid with noise in its variables."""
    if not noise.any():
        return root
    factor = solve_triangular(
        np.vstack([np.eye(len(root))[0], root[1:]]), np.eye(len(root)), lower=True
    )
    return _with_noise(factor @ factor.T, noise)[0]
