"""Estimators of location, with SciPy's `axis` and `nan_policy`.

Where more than half of a sample is tied, those that need a scale return the median.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from sm_robust.location.adaptive import (
    adaptive_huber,
    bias,
    hogg_q,
    hogg_t1,
    hogg_t2,
    kurtosis,
    skewness,
)
from sm_robust.location.m_estimates import (
    andrews_amt,
    huber_p15,
    m_estimate,
    proposal_2,
    tukey_biweight,
)
from sm_robust.location.order_statistics import (
    edgeworth,
    hodges_lehmann,
    mean,
    median,
    outmean,
    short,
    trimmed_mean,
)

__all__ = [
    "STIGLER", "adaptive_huber", "andrews_amt", "bias", "edgeworth", "hodges_lehmann", "hogg_q",
    "hogg_t1", "hogg_t2", "huber_p15", "kurtosis", "m_estimate", "mean", "median", "outmean",
    "proposal_2", "short", "skewness", "trimmed_mean", "tukey_biweight",
]  # fmt: skip

#: The eleven estimators of Stigler (1977).
STIGLER: dict[str, Callable[..., Any]] = {
    "mean": mean,
    "median": median,
    "edgeworth": edgeworth,
    "outmean": outmean,
    **{f"trim{share}": partial(trimmed_mean, proportion=share / 100) for share in (10, 15, 25)},
    "huber_p15": huber_p15,
    "andrews_amt": andrews_amt,
    "tukey_biweight": tukey_biweight,
    "hogg_t1": hogg_t1,
}
