"""Estimators of the scale of samples. Each estimates a normal's standard deviation."""

from typing import Any

import numpy as np

from sm_robust.inputs.axes import NanPolicy, reduce_samples
from sm_robust.kernels.arrays import Array
from sm_robust.norms.losses import NORMAL_QUARTILE, bisquare_weights
from sm_robust.scale import ordered

# The small-sample factors that R's robustbase applies, from n = 2 on.
_QN_FACTORS = (
    0.399356,
    0.99365,
    0.51321,
    0.84401,
    0.6122,
    0.85877,
    0.66993,
    0.87344,
    0.72014,
    0.88906,
    0.75743,
)
_QN_EVEN, _QN_ODD = (-77.0, 6.987, 1.9654, 3.67561, 1.0), (-5.172, -2.1284, 1.60188, 1.0)
_SN_FACTORS = (0.743, 1.851, 0.954, 1.351, 0.993, 1.198, 1.005, 1.131)


def qn(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *, small_sample: bool = True
) -> Any:
    """Rousseeuw and Croux's (1993) Qn: about the first quartile of all pairwise distances.

    It is 2.21914 times the k-th smallest, where k = C(n // 2 + 1, 2), and 82% efficient.
    One value has scale 0. In R: `robustbase::Qn`.

    >>> print(f"{qn([1.0, 2.0, 4.0, 8.0, 100.0]):.4f}")
    5.6189
    """

    def estimate(rows: Array) -> Array:
        n = rows.shape[1]
        if n == 1:
            return np.zeros(len(rows))
        factor = (
            _QN_FACTORS[n - 2] if n <= 12 else 1 / np.polyval(_QN_ODD if n % 2 else _QN_EVEN, 1 / n)
        )
        rank = (n // 2 + 1) * (n // 2) // 2 - 1
        return (
            2.21914
            * factor**small_sample
            * ordered.pair_order_statistics(ordered.finite(rows), -1.0, rank)
        )

    return reduce_samples(estimate, x, axis, nan_policy)


def sn(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *, small_sample: bool = True
) -> Any:
    """Rousseeuw and Croux's (1993) Sn: 1.1926 times the median of each value's median distance.

    It is 58% efficient. In R: `robustbase::Sn`.

    >>> print(f"{sn([1.0, 2.0, 4.0, 8.0, 100.0]):.4f}")
    4.8336
    """

    def estimate(rows: Array) -> Array:
        n = rows.shape[1]
        factor = _SN_FACTORS[max(n - 2, 0)] if n <= 9 else n / (n - 0.9 * (n % 2))
        return (
            1.1926 * factor**small_sample * ordered.median_of_median_distances(ordered.finite(rows))
        )

    return reduce_samples(estimate, x, axis, nan_policy)


def tau(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *, small_sample: bool = False
) -> Any:
    """The tau-scale of Maronna and Zamar (2002): a root mean square, capped at 3 MADs.

    It is taken about a mean with bisquare weights at 4.5 MADs, and is 80% efficient.
    `small_sample` divides by n - 2. In R: `robustbase::scaleTau2`.

    >>> print(f"{tau([1.0, 2.0, 4.0, 8.0, 9.0, 30.0]):.4f}")
    5.3897
    """

    def estimate(rows: Array) -> Array:
        deviations = ordered.finite(rows) - ordered.medians(rows)[:, None]
        n = rows.shape[1]
        mads = ordered.median_deviations(deviations)
        u = ordered.in_units(deviations, mads)
        weights = bisquare_weights(u, 4.5)
        u -= ((weights * u).sum(axis=1) / weights.sum(axis=1))[:, None]
        count = n - 2 if small_sample and n > 2 else n
        expected = ordered.expected_clipped_square(3 * NORMAL_QUARTILE)
        return mads * np.sqrt(np.minimum(u * u, 9).sum(axis=1) / (count * expected))

    return reduce_samples(estimate, x, axis, nan_policy)


def proposal_2(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *, k: float = 1.5
) -> Any:
    """The scale that goes with `smr.location.proposal_2`. In R: `MASS::hubers`.

    >>> print(f"{proposal_2([1.0, 2.0, 3.0, 4.0, 5.0]):.4f}")
    1.7921
    """
    return reduce_samples(lambda rows: ordered.proposal_2(rows, k)[1], x, axis, nan_policy)
