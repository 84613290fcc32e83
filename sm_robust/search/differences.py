"""A start for the slopes of a panel, from differences within its levels, which have no effects."""

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.standardize import FRAME_ROWS, centers_and_units
from sm_robust.kernels.arrays import Array, take_rows
from sm_robust.search.s import ScaleSearch
from sm_robust.search.sampling import canonical_order, nested_samples, settled_rng
from sm_robust.solvers.panel import Panel


def start_from_differences(panel: Panel, search: ScaleSearch) -> tuple[Array, float]:
    """The S-estimate of pairs of rows, and the scale of one row. It is the same for any seed."""
    lines, codes, n = panel.lines, panel.absorbed.codes[0], len(panel.y)
    rows, sizes = np.arange(n), np.diff(panel.bounds)[codes]
    # Each row meets the one half a level further on. In a level of even size, that is mutual.
    places = rows - panel.bounds[codes]
    firsts = np.flatnonzero(np.where(sizes % 2, sizes > 1, 2 * places < sizes))
    seconds = (rows - places + (places + sizes // 2) % sizes)[firsts]
    if n <= FRAME_ROWS:
        order = canonical_order(lines)
        order = order[codes[order].argsort(kind="stable")]
        firsts, seconds = order[firsts], order[seconds]
    table = take_rows(lines, firsts) - take_rows(lines, seconds)
    table /= np.hypot(*(1 / panel.lengths[side] for side in (firsts, seconds)))
    units = np.hypot(*centers_and_units(table[:-1].T, every_row=False))
    table[:-1] /= units[:, None]
    pairs = Rows(table[:-1], table[-1], np.zeros(len(units), bool), panel.problem.resolution)
    rng = settled_rng()
    sample = nested_samples(pairs, rng, most=2)[-2:][0] if pairs.n > FRAME_ROWS else pairs
    minima = search.run(sample, rng)[0]
    return minima.points[0] / units, float(minima.scales[0])
