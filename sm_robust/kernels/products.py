"""Matrix products over rows.

A design is held as `columns`, a C-ordered p x n array, so that every loop over
rows reads consecutive memory.
"""

import numpy as np
from scipy.linalg.blas import dtrmm

from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import FIRST, Function, in_kernels, interpreted, kernel, leaf
from sm_robust.kernels.threads import map_blocks, sum_blocks

# Rows handled at a time: few enough to stay in cache while each column pair is read.
TILE = 512
LINE = TILE + 24  # Room for a tile, with some to spare for its alignment.

# From this many columns, it pays to copy out a subset below this share before it is summed.
WIDE, SPARSE = 24, 0.7

# BLAS and LAPACK overtake these loops at 100 to 400 columns, as the processor has it.
BLAS_COLUMNS = 300

SPARE = 3  # The last block of a product may reach so far beyond it.


@leaf
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@leaf
def add_multiple(target: Array, factor: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@leaf
def fill_product(target: Array, sign: float, columns: Array, factors: Array, start: int) -> None:
    """Write sign X b, over the rows from `start` on. Four columns at a time spare stores."""
    last, stop = len(factors) - 1, start + len(target)
    for i in range(len(target)):
        target[i] = 0.0
    for j in range(0, last + 1, 4):
        x0, x1 = columns[j, start:stop], columns[min(j + 1, last), start:stop]
        x2 = columns[min(j + 2, last), start:stop]
        x3 = columns[min(j + 3, last), start:stop]
        b0, b1 = sign * factors[j], sign * factors[j + 1] if j + 1 <= last else 0.0
        b2 = sign * factors[j + 2] if j + 2 <= last else 0.0
        b3 = sign * factors[j + 3] if j + 3 <= last else 0.0
        for i in range(len(target)):
            target[i] += b0 * x0[i] + b1 * x1[i] + b2 * x2[i] + b3 * x3[i]


@leaf
def add_matrix(target: Array, source: Array) -> None:
    for j in range(len(source)):
        add_multiple(target[j], 1.0, source[j])


@leaf
def fill_residuals(
    columns: Array, y: Array, beta: Array, start: int, stop: int, out: Array
) -> None:
    for low in range(start, stop, TILE):
        high = min(low + TILE, stop)
        tile, response = out[low:high], y[low:high]
        fill_product(tile, -1.0, columns, beta, low)
        # Last, or huge coefficients that cancel would round y away and feign an exact fit.
        add_multiple(tile, 1.0, response)


def by_width(compiled: Function, p: int) -> Function:
    """A kernel, or for many columns its source, whose products then go to BLAS."""
    return compiled if p < BLAS_COLUMNS else interpreted(compiled)


def _new_residuals(columns: Array, y: Array, beta: Array) -> Array:
    out = np.empty(len(y))
    fill_residuals(columns, y, beta, FIRST, len(y), out)
    return out


@in_kernels(_new_residuals)
def residuals(columns: Array, y: Array, beta: Array) -> Array:
    """y - X beta."""
    out = np.empty(len(y))
    map_blocks(lambda start, stop: fill_residuals(columns, y, beta, start, stop, out), len(y))
    return out


@leaf
def add_gram(columns: Array, start: int, weights: Array, gram: Array) -> None:
    """Add X'WX, over the rows from `start` on, to the lower triangle of `gram`.

    Nine entries are summed at once, which keeps them in registers. `gram` needs
    two spare rows and columns, as `empty_gram` gives it.
    """
    last = len(columns) - 1
    for offset in range(0, len(weights), TILE):
        w = weights[offset : offset + TILE]
        low = start + offset
        high = low + len(w)
        for j in range(0, last + 1, 3):
            a0 = columns[j, low:high]
            a1 = columns[min(j + 1, last), low:high]
            a2 = columns[min(j + 2, last), low:high]
            for k in range(0, j + 1, 3):
                b0 = columns[k, low:high]
                b1 = columns[min(k + 1, last), low:high]
                b2 = columns[min(k + 2, last), low:high]
                s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
                for i in range(len(w)):
                    w0, w1, w2 = w[i] * a0[i], w[i] * a1[i], w[i] * a2[i]
                    x0, x1, x2 = b0[i], b1[i], b2[i]
                    s00, s01, s02 = s00 + w0 * x0, s01 + w0 * x1, s02 + w0 * x2
                    s10, s11, s12 = s10 + w1 * x0, s11 + w1 * x1, s12 + w1 * x2
                    s20, s21, s22 = s20 + w2 * x0, s21 + w2 * x1, s22 + w2 * x2
                sums = (s00, s01, s02, s10, s11, s12, s20, s21, s22)
                for m in range(9):
                    gram[j + m // 3, k + m % 3] += sums[m]


@leaf
def fill_dots(first: Array, second: Array, out: Array) -> None:
    """first second', twelve entries at once. For short lines it is quicker than BLAS.

    `out` needs `SPARE` more rows and columns.
    """
    last, end = len(first) - 1, len(second) - 1
    for j in range(0, last + 1, 4):
        a0, a1 = first[j], first[min(j + 1, last)]
        a2, a3 = first[min(j + 2, last)], first[min(j + 3, last)]
        for k in range(0, end + 1, 3):
            b0, b1, b2 = second[k], second[min(k + 1, end)], second[min(k + 2, end)]
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = s30 = s31 = s32 = 0.0
            for i in range(len(a0)):
                x0, x1, x2 = b0[i], b1[i], b2[i]
                s00, s01, s02 = s00 + a0[i] * x0, s01 + a0[i] * x1, s02 + a0[i] * x2
                s10, s11, s12 = s10 + a1[i] * x0, s11 + a1[i] * x1, s12 + a1[i] * x2
                s20, s21, s22 = s20 + a2[i] * x0, s21 + a2[i] * x1, s22 + a2[i] * x2
                s30, s31, s32 = s30 + a3[i] * x0, s31 + a3[i] * x1, s32 + a3[i] * x2
            sums = (s00, s01, s02, s10, s11, s12, s20, s21, s22, s30, s31, s32)
            for m in range(12):
                out[j + m // 3, k + m % 3] = sums[m]


@leaf
def _clear(gram: Array) -> None:
    for j in range(len(gram)):
        for k in range(len(gram)):
            gram[j, k] = 0.0


@kernel
def empty_gram(p: int) -> Array:
    gram = np.empty((p + 2, p + 2))
    _clear(gram)
    return gram


@leaf
def fill_cross_products(
    columns: Array, start: int, weights: Array, values: Array, gram: Array, moment: Array
) -> None:
    """X'v over the rows from `start` on, and X'WX as by `add_gram` unless `gram` is empty."""
    _clear(gram)
    for j in range(len(moment)):
        moment[j] = 0.0
    for low in range(0, len(weights), TILE):
        high = min(low + TILE, len(weights))
        for j in range(len(moment)):
            moment[j] += dot(values[low:high], columns[j, start + low : start + high])
        if len(gram):
            add_gram(columns, start + low, weights[low:high], gram)


@kernel
def symmetric(gram: Array) -> Array:
    """The full p x p matrix of which `add_gram` summed one triangle."""
    p = len(gram) - 2
    full = np.empty((p, p))
    for j in range(p):
        for k in range(j + 1):
            full[j, k] = full[k, j] = gram[j, k]
    return full


def moments(columns: Array, values: Array) -> Array:
    """X'v."""
    return sum_blocks(
        lambda start, stop: (_moments(columns, start, values[start:stop]),), len(values)
    )[0]


@kernel
def _moments(columns: Array, start: int, values: Array) -> Array:
    moment = np.empty(len(columns))
    for j in range(len(columns)):
        moment[j] = dot(values, columns[j, start : start + len(values)])
    return moment


@kernel
def _add_packed(columns: Array, start: int, weights: Array, gram: Array) -> None:
    """Copy out the rows that have weight, a tile at a time."""
    tile = np.empty((len(columns) + 1, TILE + 8))
    places = np.empty(TILE, np.intp)
    count = 0
    for i in range(len(weights)):
        places[count], tile[-1, count] = start + i, weights[i]
        count += weights[i] != 0
        if count == TILE or i == len(weights) - 1:
            for j in range(len(columns)):
                for k in range(count):
                    tile[j, k] = columns[j, np.uintp(places[k])]
            add_gram(tile[:-1], FIRST, tile[-1, :count], gram)
            count = 0


@leaf
def _count_weighted(weights: Array) -> int:
    count = 0
    for i in range(len(weights)):
        count += weights[i] != 0
    return count


def _looped_gram(columns: Array, weights: Array, start: int = FIRST) -> Array:
    gram = empty_gram(len(columns))
    if len(columns) >= WIDE and _count_weighted(weights) < SPARSE * len(weights):
        _add_packed(columns, start, weights, gram)
    else:
        add_gram(columns, start, weights, gram)
    return symmetric(gram)


def block_gram(columns: Array, weights: Array, start: int = FIRST) -> Array:
    """X'WX, over the rows from `start` on."""
    if len(columns) < BLAS_COLUMNS:
        return _looped_gram(columns, weights, start)
    gram = np.zeros((len(columns), len(columns)))
    for sign in (1, -1):
        if len(rows := np.flatnonzero(sign * weights > 0)):
            part = columns.take(start + rows, axis=1)
            part *= np.sqrt(sign * weights[rows])
            gram += sign * (part @ part.T)
    return gram


@in_kernels(_looped_gram)
def weighted_gram(columns: Array, weights: Array) -> Array:
    """X'WX."""
    return sum_blocks(
        lambda start, stop: (block_gram(columns, weights[start:stop], start),), len(weights)
    )[0]


@leaf
def _fill_distances(columns: Array, root: Array, start: int, room: Array, out: Array) -> None:
    p, stop = len(columns), start + len(out)
    # On cache lines, and not a whole page apart, where loads would wait for the others' stores.
    z = room[8 - np.intp(room.ctypes.data) % 64 // 8 :]
    z0, z1, z2 = z[:TILE], z[LINE:], z[2 * LINE :]
    for low in range(start, stop, TILE):
        high = min(low + TILE, stop)
        tile = out[low - start : high - start]
        for i in range(len(tile)):
            tile[i] = z0[i] = z1[i] = z2[i] = 0.0
        # Three rows of the root meet four columns at a time, to spare loads and stores.
        for j in range(0, p, 3):
            for k in range(0, min(j + 3, p), 4):
                x0, x1 = columns[k, low:high], columns[min(k + 1, p - 1), low:high]
                x2, x3 = columns[min(k + 2, p - 1), low:high], columns[min(k + 3, p - 1), low:high]
                a, b, c = _entries(root, j, k), _entries(root, j + 1, k), _entries(root, j + 2, k)
                for i in range(len(tile)):
                    u0, u1, u2, u3 = x0[i], x1[i], x2[i], x3[i]
                    z0[i] += a[0] * u0 + a[1] * u1 + a[2] * u2 + a[3] * u3
                    z1[i] += b[0] * u0 + b[1] * u1 + b[2] * u2 + b[3] * u3
                    z2[i] += c[0] * u0 + c[1] * u1 + c[2] * u2 + c[3] * u3
            for i in range(len(tile)):
                tile[i] += z0[i] * z0[i] + z1[i] * z1[i] + z2[i] * z2[i]
                z0[i] = z1[i] = z2[i] = 0.0


@leaf
def _entries(lower: Array, j: int, k: int) -> tuple[float, float, float, float]:
    """Four entries of a row, with 0 for any outside the triangle."""
    last = j if j < len(lower) else -1
    return (
        lower[j, k] if k <= last else 0.0,
        lower[j, k + 1] if k + 1 <= last else 0.0,
        lower[j, k + 2] if k + 2 <= last else 0.0,
        lower[j, k + 3] if k + 3 <= last else 0.0,
    )


def block_distances(columns: Array, root: Array, start: int, out: Array) -> None:
    """Fill `out` with the squared distances of the rows from `start` on."""
    if len(columns) < BLAS_COLUMNS:
        _fill_distances(columns, root, start, np.empty(3 * LINE), out)
    else:
        z = dtrmm(1.0, root.T, columns[:, start : start + len(out)].T, side=1)
        np.einsum("ij,ij->i", z, z, out=out)


def _all_distances(columns: Array, root: Array) -> Array:
    out = np.empty(columns.shape[1])
    _fill_distances(columns, root, FIRST, np.empty(3 * LINE), out)
    return out


@in_kernels(_all_distances)
def squared_distances(columns: Array, root: Array) -> Array:
    """|root x|^2 for every row x, for a lower triangular `root`."""
    out = np.empty(columns.shape[1])
    map_blocks(lambda start, stop: block_distances(columns, root, start, out[start:stop]), len(out))
    return out
