"""Estimators of location and scale beside their peers."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.robust import norms

from benchmarks.recipes import leverage_data
from benchmarks.tables import by_row, table
from benchmarks.timing import best_time, ms, r_loop_time, r_time
from sm_robust import location, scale

TRIM = ("scipy.stats.trim_mean", partial(stats.trim_mean, proportiontocut=0.1))
HUBER = ("R: huberM", "robustbase::huberM")


def estimate_location(norm: norms.RobustNorm) -> tuple[str, Any]:
    return "statsmodels' estimate_location", partial(
        norms.estimate_location, scale=1.0, norm=norm, maxiter=999
    )


# Each estimator's nearest peer: a Python function, or the code of an R function.
NEAREST = {
    location.mean: ("numpy.mean", np.mean),
    location.median: ("numpy.median", np.median),
    location.trimmed_mean: TRIM,
    location.outmean: TRIM,
    location.short: TRIM,
    location.hogg_t1: TRIM,
    location.hogg_t2: TRIM,
    location.hogg_q: TRIM,
    location.edgeworth: ("numpy.quantile", partial(np.quantile, q=[0.25, 0.5, 0.75])),
    location.skewness: ("scipy.stats.skew", stats.skew),
    location.hodges_lehmann: ("R: wilcox.test", "function(x) wilcox.test(x, conf.int = TRUE)"),
    location.huber_p15: HUBER,
    location.adaptive_huber: HUBER,
    location.m_estimate: HUBER,
    location.proposal_2: ("R: hubers", "MASS::hubers"),
    location.andrews_amt: estimate_location(norms.AndrewWave()),
    location.tukey_biweight: estimate_location(norms.TukeyBiweight()),
    scale.qn: ("R: Qn", "robustbase::Qn"),
    scale.sn: ("R: Sn", "robustbase::Sn"),
    scale.tau: ("R: scaleTau2", "robustbase::scaleTau2"),
}


@table("speed-qn")
def one_sample() -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = {}
    for n in (1000, 10_000, 100_000, 1_000_000):
        y, row = leverage_data(n, 10)[0], rows.setdefault(f"{n:,}", {})
        for estimator, peer in ((scale.qn, "Qn"), (scale.sn, "Sn")):
            ours, theirs = best_time(partial(estimator, y))[0], r_time(peer, y)[0]
            row |= {f"{estimator.__name__}, ms": ms(ours), f"`{peer}`, ms": ms(theirs)}
            row[f"{estimator.__name__}, times as fast"] = f"**{theirs / ours:.1f}**"
    return by_row(rows, "n")


@table("speed-samples")
def many_samples() -> pd.DataFrame:
    samples = np.random.default_rng(0).standard_normal((10_000, 20))
    rows = {}
    loops = {}
    for estimator, (name, peer) in NEAREST.items():
        if peer not in loops:
            in_r = isinstance(peer, str)
            loops[peer] = (
                r_loop_time(peer, samples)
                if in_r
                else best_time(lambda f=peer: [f(x) for x in samples])[0]
            )
        ours = best_time(partial(estimator, samples, axis=1), 0.2)[0]
        rows[estimator.__name__] = {
            "ours, ms": ms(ours), "peer": name, "its loop, ms": ms(loops[peer]),
            "times as fast": f"**{loops[peer] / ours:.0f}**",
        }  # fmt: skip
    return by_row(rows, "Estimator")
