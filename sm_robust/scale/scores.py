"""Each row's term in the equation of a scale, from which a sandwich counts that scale's error."""

import numpy as np

from sm_robust.core.design import Column, Rows
from sm_robust.core.solution import ScaleScores
from sm_robust.kernels.threads import map_blocks
from sm_robust.norms.losses import NORMAL_QUARTILE, AnyLoss, terms

# The MAD's density is taken from the rows within this factor of it, about a fifth of them.
WINDOW = 1.25


def m_scale_scores(
    rows: Rows, resid: Column, loss: AnyLoss, mean: float, scale: float
) -> ScaleScores:
    """Of the scale at which rho has this mean."""
    values = resid(rows)
    chi, slope, _ = terms(loss, values, scale)

    def finish(start: int, stop: int) -> None:
        v = values[start:stop] / scale
        chi[start:stop] -= mean
        slope[start:stop] *= v * v

    map_blocks(finish, rows.n)
    return ScaleScores(chi, slope)


def mad_scores(rows: Rows, resid: Column, scale: float, center: float = 0.0) -> ScaleScores:
    """Of the median of the sizes. Its chi is a step, which is made a ramp in log(size)."""
    sizes = np.abs(resid(rows) - center) / (NORMAL_QUARTILE * scale)
    width = 2 * np.log(WINDOW)
    inside = (sizes > 1 / WINDOW) & (sizes < WINDOW)
    return ScaleScores(np.log(sizes.clip(1 / WINDOW, WINDOW)) / width, inside / width)
