"""Statistics of sorted samples, one in each row."""

import math

import numpy as np

from sm_robust.core.standardize import LARGEST
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import FIRST, kernel, leaf
from sm_robust.kernels.select import select_pair, select_size
from sm_robust.norms.losses import BISQUARE, Loss, terms

# Infinite values count as this far out, where differences are still finite.
FARTHEST = 4e307
LISTED_PAIRS = 2000  # So few pairs are quicker to list than to narrow down.
FEW_VALUES = 64  # Up to here, trying every window vectorises, and beats following the best one.


def medians(rows: Array) -> Array:
    n = rows.shape[1]
    return rows[:, n // 2].copy() if n % 2 else rows[:, n // 2 - 1] / 2 + rows[:, n // 2] / 2


def finite(rows: Array) -> Array:
    return rows if np.isfinite(rows[:, [0, -1]]).all() else np.clip(rows, -FARTHEST, FARTHEST)


def median_deviations(deviations: Array) -> Array:
    """The median size of deviations, which need not be sorted."""
    sizes = np.abs(deviations)
    sizes.sort(axis=1)
    return medians(sizes)


def in_units(deviations: Array, units: Array) -> Array:
    """Deviations over their sample's unit, cut off before they overflow. 0 if that is 0."""
    with np.errstate(over="ignore"):
        return np.clip(deviations / np.where(units > 0, units, np.inf)[:, None], -LARGEST, LARGEST)


def bisquare_step(deviations: Array, c: float) -> tuple[Array, Array, Array]:
    """Each sample's MAD, and in that unit its deviations and their mean under bisquare weights."""
    mads = median_deviations(deviations)
    u = in_units(deviations, mads)
    weights = terms(Loss(BISQUARE, c), u.ravel())[1].reshape(u.shape)
    return mads, u, np.einsum("ki,ki->k", weights, u) / np.einsum("ki->k", weights)


@leaf
def _count_pairs(x: Array, sign: float, cut: float, strict: bool, ends: Indices) -> int:
    """For each i, where its pairs x[j] + sign x[i] pass `cut`. Returns how many do not."""
    n, skip, total = len(x), int(sign < 0), 0
    cut = np.nextafter(cut, -np.inf) if strict else cut
    turn = j = 0
    # One merge of two sorted sequences, without branches.
    while turn < n:
        i = turn if skip else n - 1 - turn
        ends[i] = max(j, i + skip)
        within = (j < n) & (x[min(j, n - 1)] + sign * x[i] <= cut)
        j, turn = j + within, turn + 1 - within
    for i in range(n):
        total += ends[i] - i - skip
    return total


@leaf
def _gather(x: Array, sign: float, left: Indices, right: Indices, stride: int, out: Array) -> int:
    """Every `stride`-th pair between `left` and `right`."""
    count, offset = 0, stride // 2
    for i in range(len(x)):
        j = left[i] + offset
        while j < right[i]:
            out[count] = x[j] + sign * x[i]
            count, j = count + 1, j + stride
        offset = j - right[i]
    return count


@kernel
def pair_order_statistics(rows: Array, sign: float, rank: int) -> Array:
    """The `rank`-th smallest, from 0, of x[j] - x[i] for j > i, or of x[j] + x[i] for j >= i.

    A sample of the pairs that are left gives two cuts that enclose the answer, as in
    Floyd and Rivest's selection. Few rounds of O(n) leave few enough pairs to list.
    """
    n, skip, found = rows.shape[1], int(sign < 0), np.empty(len(rows))
    capacity, pairs = max(2 * n, LISTED_PAIRS), (n - skip) * (n - skip + 1) // 2
    left = np.empty(n, np.intp)
    right = np.empty(n, np.intp)
    ends = np.empty(n, np.intp)
    listed = np.empty(capacity + 1)
    for k in range(len(rows)):
        x, below, above, hit = rows[k], 0, pairs, False
        for i in range(n):
            left[i], right[i] = i + skip, n
        while above - below > capacity and not hit:
            count = _gather(x, sign, left, right, (above - below) // (capacity // 8) + 1, listed)
            place = (rank - below) / (above - below) * count
            margin = 0.7 * math.sqrt(count)
            for upper in (False, True):
                spot = int(min(max(place + margin if upper else place - margin, 0), count - 1))
                cut = found[k] = select_pair(listed[:count], spot)[0]
                for strict in (upper, not upper):
                    total = _count_pairs(x, sign, cut, strict, ends)
                    hit = (total > rank) != strict
                    if not hit:
                        break
                if hit:
                    break
                if below <= total <= rank:
                    left, ends, below = ends, left, total
                elif rank < total <= above:
                    right, ends, above = ends, right, total
        if not hit:
            rest = listed[: _gather(x, sign, left, right, FIRST + 1, listed)]
            found[k] = (
                select_size(rest, rank - below) if skip else select_pair(rest, rank - below)[0]
            )
    return found


@leaf
def _window_distances(x: Array, reach: int, out: Array) -> None:
    """For each value, the least distance that takes in `reach` others."""
    n, low = len(x), 0
    if n <= FEW_VALUES:
        for i in range(n):
            out[i] = np.inf
        for low in range(n - reach):
            first, last = x[low], x[low + reach]
            for i in range(n):
                out[i] = min(out[i], max(x[i] - first, last - x[i]))
        return
    # The nearest values are a window that only moves up.
    for i in range(n):
        while low + reach + 1 < n and x[low + reach + 1] - x[i] <= x[i] - x[low]:
            low += 1
        out[i] = max(x[i] - x[low], x[low + reach] - x[i])


@kernel
def median_of_median_distances(rows: Array) -> Array:
    """The low median over i of the high median over j of |x[i] - x[j]|, in O(n)."""
    n, found = rows.shape[1], np.empty(len(rows))
    reach, inner = n // 2, np.empty(n)
    for k in range(len(rows)):
        _window_distances(rows[k], reach, inner)
        found[k] = select_size(inner, (n + 1) // 2 - 1)
    return found


def proposal_2(rows: Array, k: float) -> tuple[Array, Array]:
    """Huber's joint location and scale of each sample."""
    if not 0 < k < np.inf:
        raise ValueError(f"k must be a positive number; got {k!r}.")
    n, centers = rows.shape[1], medians(rows)
    deviations = finite(rows) - centers[:, None]
    units = median_deviations(deviations)
    nearest = np.where(deviations == 0, FARTHEST, np.abs(deviations)).min(axis=1)
    units = np.where(units > 0, units, nearest)
    total = (n - 1) * expected_clipped_square(k)
    shifts, scales = _solve_proposal_2(in_units(deviations, units), k, total)
    return centers + units * shifts, units * scales


def expected_clipped_square(k: float) -> float:
    """E min(Z^2, k^2) for a standard normal Z."""
    tail = math.erfc(k / math.sqrt(2))
    return 1 - tail + k * k * tail - k * math.sqrt(2 / math.pi) * math.exp(-k * k / 2)


@kernel
def _solve_proposal_2(rows: Array, k: float, total: float) -> tuple[Array, Array]:
    """Clip the ends one by one as the scale falls. For given ends the solution is explicit."""
    n, middle = rows.shape[1], rows.shape[1] // 2
    shifts, scales = np.zeros(len(rows)), np.zeros(len(rows))
    sums, squares = np.zeros(n + 1), np.zeros(n + 1)
    for sample in range(len(rows)):
        x, low, high = rows[sample], 0, n
        # Sums run outward from the middle, so that an outlier spoils none without it.
        for i in range(middle, n):
            sums[i + 1], squares[i + 1] = sums[i] + x[i], squares[i] + x[i] * x[i]
        for i in range(middle - 1, -1, -1):
            sums[i], squares[i] = sums[i + 1] - x[i], squares[i + 1] - x[i] * x[i]
        while x[low] < x[high - 1]:
            inside, tilt = high - low, (n - high - low) / (high - low)
            mean = (sums[high] - sums[low]) / inside
            left = total - k * k * (n - inside + tilt * tilt * inside)
            spread = squares[high] - squares[low] - inside * mean * mean
            scale = math.sqrt(spread / left) if left > 0 else math.inf
            top, bottom = (x[high - 1] - mean) / (k + k * tilt), (mean - x[low]) / (k - k * tilt)
            if scale >= max(top, bottom):
                shifts[sample], scales[sample] = mean + k * scale * tilt, scale
                break
            high, low = (high - 1, low) if top >= bottom else (high, low + 1)
    return shifts, scales
