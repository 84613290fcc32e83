"""Simulated data, shared by the benchmarks and the tests."""

import numpy as np
import pandas as pd
from scipy.stats import chi2

from sm_robust.kernels.arrays import Array


def design(n: int, p: int, rng: np.random.Generator) -> Array:
    """A constant and p - 1 standard normal columns."""
    x = rng.standard_normal((n, p))
    x[:, 0] = 1.0
    return x


def leverage_data(n: int, p: int, seed: int = 0) -> tuple[Array, Array]:
    """y = 1 + the sum of the regressors + N(0, 1), with 10% bad leverage points."""
    rng = np.random.default_rng(seed)
    x = design(n, p, rng)
    y = x.sum(axis=1) + rng.standard_normal(n)
    bad = rng.choice(n, n // 10, replace=False)
    x[bad, 1] += 6
    y[bad] -= 12
    return y, x


def timing_data(n: int, p: int, seed: int = 0) -> tuple[Array, Array]:
    """Correlated regressors in mixed units, one lognormal, t errors and 12% bad leverage points."""
    rng = np.random.default_rng(seed)
    x = design(n, p, rng)
    x[:, 1:] = np.sqrt(0.5) * (x[:, 1:] + rng.standard_normal((n, 1)))
    x[:, -1] = np.exp(x[:, -1])
    y = x.sum(axis=1) + rng.standard_t(5, n)
    bad = rng.choice(n, round(0.12 * n), replace=False)
    x[bad, 1] += 6
    y[bad] -= 12
    x[:, 1:] *= np.geomspace(0.01, 1000, p - 1)
    return y, x


def clustered_data(
    kind: str, p: int, share: float, seed: int, height: float = 100.0
) -> tuple[Array, Array, Array]:
    """500 rows with a share moved to far clusters, then disguised by a linear map.

    `kind` is "one", "two", "three" or "diffuse". Returns y, X and the clean rows' mask.
    """
    rng = np.random.default_rng(seed)
    x = design(500, p, rng)
    y = rng.standard_normal(500)
    bad = int(500 * share)
    if kind != "diffuse":
        x[:bad, 1:] *= 0.1
        y[:bad] *= 0.1
    for k, rows in enumerate(np.array_split(np.arange(bad), {"two": 2, "three": 3}.get(kind, 1))):
        sign = -1 if kind == "two" and k else 1
        x[rows, 1 + k * (kind == "three")] += 10 * sign
        y[rows] += height * sign
    left, right = (np.linalg.qr(rng.standard_normal((p - 1, p - 1)))[0] for _ in range(2))
    x[:, 1:] = x[:, 1:] @ (left * np.geomspace(1, 30, p - 1)) @ right
    return y + x @ rng.normal(0, 5, p), x, np.arange(500) >= bad


def panel_data(firms: int, years: int, seed: int = 0) -> pd.DataFrame:
    """`leverage_data` with two regressors, and an effect for each firm."""
    y, x = leverage_data(firms * years, 3, seed)
    effects = np.random.default_rng(seed + 1).normal(0, 5, firms).repeat(years)
    names = np.repeat([f"firm {k}" for k in range(firms)], years)
    return pd.DataFrame({"y": y + effects, "x1": x[:, 1], "x2": x[:, 2], "firm": names})


def variables_data(n: int, p: int, seed: int = 0) -> tuple[Array]:
    """`leverage_data` as p variables: y and the regressors."""
    y, x = leverage_data(n, p, seed)
    x[:, 0] = y
    return (x,)


def shifted_data(
    p: int, share: float, spread: float, k: float, seed: int, whitened: bool = False
) -> tuple[Array, Array]:
    """500 normal rows, a share of them scaled and moved along the diagonal, and their mask."""
    x = np.random.default_rng(seed).standard_normal((500, p))
    bad = np.arange(500) < 500 * share
    x[bad] = spread * x[bad] + k * np.sqrt(chi2.ppf(0.999, p) / p)
    if whitened:
        variances, axes = np.linalg.eigh(np.cov(x.T))
        x = (x - x.mean(axis=0)) @ (axes / np.sqrt(variances)) @ axes.T
    return x, bad


def grouped_data(groups: int, size: int, seed: int = 0) -> pd.DataFrame:
    """`leverage_data` with two regressors, cut into groups."""
    y, x = leverage_data(groups * size, 3, seed)
    return pd.DataFrame({"y": y, "x1": x[:, 1], "x2": x[:, 2], "group": np.arange(len(y)) // size})
