"""Absorbed levels whose errors are much wider than the others', or whose responses tie."""

import math

import numpy as np
from scipy.special import bdtrc, chdtrc

from sm_robust.adaptation.signs import CLIPPED
from sm_robust.adaptation.spread import ALPHA
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.kernels.levels import middle_values
from sm_robust.norms.losses import SAFE
from sm_robust.scale import qn

# With fewer rows, a level's spread cannot be told from two outliers.
FEWEST = 5

# A level starts to get its own scale where its Qn is exp(2 / sqrt(rows)) scales, and has the whole
# of it at twice that exponent. Under one scale, fewer than this share pass the first.
MARGIN, CHANCE = 2.0, 0.01


def level_widths(u: Array, bounds: Indices) -> Array | None:
    """Each level's scale over the fit's, if more of them are wide, or any is wider, than by chance.

    `u` are standardised residuals, in the order of the levels.
    """
    sizes = np.diff(bounds)
    sums = np.diff(np.append(0.0, np.minimum(u * u, CLIPPED).cumsum())[bounds])
    judged, logs = sizes >= FEWEST, np.zeros(len(sizes))
    suspect = judged & (sums > sizes)
    for size in np.unique(sizes[suspect]):
        levels = np.flatnonzero(suspect & (sizes == size))
        own = u[bounds[levels, None] + np.arange(size)].clip(-SAFE, SAFE)
        # Noise is two-sided, and contamination one-sided.
        sides = [(np.maximum(sign * own, 0) ** 2).mean(axis=1) for sign in (1, -1)]
        most = np.sqrt(2 * np.minimum(*sides))
        wide = most > math.exp(MARGIN / math.sqrt(size))
        logs[levels[wide]] = np.log(np.minimum(qn(own[wide], axis=1), most[wide]).clip(1))
    excess = logs - MARGIN / np.sqrt(np.maximum(sizes, 1))
    if not (wide := excess > 0).any():
        return None
    df = sizes[wide] - 1
    widest = judged.sum() * chdtrc(df, df * np.exp(2 * logs[wide])).min()
    if min(widest, bdtrc(wide.sum() - 1, judged.sum(), CHANCE)) > ALPHA / 2:
        return None
    return np.exp(np.minimum(logs, 2 * excess).clip(0))


def tied_rows(y: Array, codes: Indices, bounds: Indices) -> Mask:
    """The rows that share their level's median response with another. They are in its order."""
    tied = np.zeros(len(y), bool)
    for middle in middle_values(y, bounds):
        equal = np.flatnonzero(y == middle[codes])
        tied[equal[np.bincount(codes[equal])[codes[equal]] > 1]] = True
    return tied
