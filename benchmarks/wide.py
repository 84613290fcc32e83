"""Robust principal components and the MRCD, beside rrcov."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

import sm_robust as smr
from benchmarks.tables import by_row, table
from benchmarks.timing import best_time, ms, r_time
from r_reference import session
from sm_robust.kernels.arrays import Array

VARIANCES = np.array([25.0, 16, 12, 9, 6])
NOISE = 0.3
SIZES = (100, 400), (1000, 50)


def spiked(
    n: int, p: int, share: float, kind: str, tight: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Five components and noise, with the first rows moved off their subspace. Also its axes."""
    axes, k, bad = np.linalg.qr(rng.standard_normal((p, 6)))[0], len(VARIANCES), int(share * n)
    x = rng.standard_normal((n, k)) * np.sqrt(VARIANCES) @ axes[:, :k].T
    x += NOISE * rng.standard_normal((n, p))
    x[:bad] = x[:bad] * (0.1 if tight else 1.0) + 12 * axes[:, k]
    x[:bad] += (kind == "bad leverage") * 20 * axes[:, 0]
    return x, axes[:, :k]


def angle(loadings: Array, axes: Array) -> float:
    return float(subspace_angles(loadings, axes).max())


def r_loadings(x: Array) -> Array:
    return session.call("pca_hubert", x=x, k=len(VARIANCES))["loadings"]


@table("pca")
def accuracy(samples: int = 40) -> pd.DataFrame:
    rows = {}
    for (n, p), kind, tight in product(SIZES, ("orthogonal", "bad leverage"), (False, True)):
        rng, row = np.random.default_rng(1), {}
        for share in (0.1, 0.2, 0.3):
            angles = []
            for _ in range(samples):
                x, axes = spiked(n, p, share, kind, tight, rng)
                clean = PCA(len(VARIANCES), svd_solver="full").fit(x[int(share * n) :])
                fits = smr.pca(x, len(VARIANCES)).loadings, r_loadings(x), clean.components_.T
                angles.append([angle(loadings, axes) for loadings in fits])
            ours, theirs, best = np.mean(angles, axis=0)
            row[f"{share:.0%}"] = f"**{ours / best:.2f}** ({theirs / best:.2f})"
        rows[f"{n:,} x {p}, {kind}, {'tight' if tight else 'spread'}"] = row
    return by_row(rows, "Outliers")


DEVIATIONS = {
    "equal": lambda p: np.ones(p),
    "falling as 1 / j": lambda p: 1 / np.arange(1, p + 1),
    "four large": lambda p: np.append([5.0, 4, 3, 3], np.full(p - 4, NOISE)),
}


def alarm_rate(fit: Callable[[Array], Any], n: int, deviations: Array, samples: int) -> float:
    rng = np.random.default_rng(1)
    draws = (rng.standard_normal((n, len(deviations))) * deviations for _ in range(samples))
    return float(np.mean([len(fit(x).outliers()) > 0 for x in draws]))


@table("pca-alarms")
def alarms() -> pd.DataFrame:
    fits = {"pca": smr.pca, "2 components": partial(smr.pca, n_components=2)}
    rows = {}
    for n, p in ((10, 5), (20, 100), (50, 10), (300, 6), *SIZES):
        row = {
            name: max(alarm_rate(fit, n, kind(p), 400) for kind in DEVIATIONS.values())
            for name, fit in fits.items()
        }
        row["mrcd"] = alarm_rate(smr.covariance.mrcd, n, np.ones(p), 200)
        rows[f"{n:,} x {p}"] = {name: f"{rate:.1%}" for name, rate in row.items()}
    return by_row(rows, "n x p")


@table("speed-wide")
def speed() -> pd.DataFrame:
    rng, rows = np.random.default_rng(1), {}
    races = {
        "CovMrcd": (smr.covariance.mrcd, ((50, 100), (100, 400))),
        "PcaHubert": (partial(smr.pca, n_components=3), ((100, 400), (10_000, 10))),
    }
    for peer, (fit, sizes) in races.items():
        for n, p in sizes:
            x = spiked(n, p, 0.1, "bad leverage", False, rng)[0]
            fit(x)
            (ours, result), theirs = best_time(partial(fit, x)), r_time(peer, x)[0]
            row = {
                "ours, ms": ms(ours),
                "R, ms": ms(theirs),
                "times as fast": f"**{theirs / ours:.1f}**",
            }
            if peer == "CovMrcd":
                other = session.call("mrcd_search", x=x, h=result.support.sum(), rho=result.rho)
                row["our objective less R's"] = f"{result.objective - other['objective'][0]:.2f}"
            rows[f"`{peer}`, {n:,} x {p}"] = row
    x = spiked(100, 20_000, 0.1, "bad leverage", False, rng)[0]
    rows["MRCD, 100 x 20,000"] = {"ours, ms": ms(best_time(partial(smr.covariance.mrcd, x))[0])}
    return by_row(rows, "Peer")
