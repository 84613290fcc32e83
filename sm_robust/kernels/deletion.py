"""What a row's own part in the principal components hides, found without refitting."""

import math

import numpy as np

from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import kernel

# The iteration is quadratic, so a root that has moved by this share is as good as exact.
PRECISION, MOST_STEPS = 1e-12, 40

# A root stays this share of their gap away from the eigenvalues on either side of it.
NEAREST, FARTHEST = 1e-30, 1 - 1e-15


@kernel
def deleted_squares(squares: Array, sums: Array, k: int) -> Array:
    """Each row's squared scores on the first k components of the other rows.

    The cross products have the eigenvalues `sums`, falling strictly to 0, and a row y takes y y'
    from them. `squares` has its squared coordinates, 0 last. Each new eigenvalue mu solves
    sum(y^2 / (sums - mu)) = 1 (Bunch, Nielsen and Sorensen 1978). The result has the squared
    scores, and below them the new eigenvalues.
    """
    out = np.empty((2, len(squares), k))
    for i in range(len(squares)):
        z = squares[i]
        for j in range(k):
            gap = sums[j] - sums[j + 1]
            fall = min(max(z[j], NEAREST * gap), gap / 2)
            for _ in range(MOST_STEPS):
                above = above_slope = below = below_slope = 0.0
                for m in range(j + 1):
                    inverse = 1 / ((sums[m] - sums[j]) + fall)
                    above += z[m] * inverse
                    above_slope += z[m] * inverse * inverse
                for m in range(j + 1, len(sums)):
                    inverse = 1 / ((sums[j] - sums[m]) - fall)
                    below += z[m] * inverse
                    below_slope += z[m] * inverse * inverse
                # Either sum is taken as a constant and its nearest pole, which gives a quadratic.
                near, far = above_slope * fall * fall, below_slope * (gap - fall) ** 2
                rest = 1 + (below - far / (gap - fall)) - (above - near / fall)
                linear = rest * gap + near + far
                root = math.sqrt(max(linear * linear - 4 * rest * near * gap, 0.0))
                last = fall
                fall = (
                    2 * near * gap / (linear + root) if linear > 0 else (linear - root) / (2 * rest)
                )
                fall = min(max(fall, NEAREST * gap), FARTHEST * gap)
                if not abs(fall - last) > PRECISION * fall:
                    break
            is_root = NEAREST * gap < fall < FARTHEST * gap
            out[0, i, j] = 1 / (above_slope + below_slope) if is_root else 0.0
            out[1, i, j] = sums[j] - fall
    return out
