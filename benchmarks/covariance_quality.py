"""Whether covariance estimators find shifted clusters, and how often they cry wolf."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2

from benchmarks.recipes import shifted_data
from benchmarks.tables import by_row, table
from benchmarks.timing import best_time, ms
from sm_robust import covariance
from sm_robust.covariance.rocke_searches import STRATEGIES

Estimator = Callable[..., covariance.CovarianceResults]

ESTIMATORS: dict[str, Estimator] = {
    "hybrid": covariance.hybrid,
    "mcd": covariance.mcd,
    "mve": covariance.mve,
    "s": covariance.s,
    "s, rocke": partial(covariance.s, norm="rocke"),
    "mm": covariance.mm,
}

SIZES = ((38, 5), (50, 2), (100, 10), (200, 5), (500, 20))


def separates(result: covariance.CovarianceResults, bad: Any) -> bool:
    beyond = result.distances**2 > chi2.ppf(0.975, len(result.location))
    return beyond[bad].mean() >= 0.9 and beyond[~bad].mean() < 0.3


def success(estimator: Estimator, spread: float, whitened: bool, repeats: int = 5) -> float:
    grid = itertools.product(range(repeats), (10, 20, 30), (0.2, 0.3, 0.4), (2, 4))
    sets = (
        shifted_data(p, share, spread, k, seed, whitened)
        for seed, (_, p, share, k) in enumerate(grid)
    )
    return float(np.mean([separates(estimator(x), bad) for x, bad in sets]))


def false_alarms(estimator: Estimator, n: int, p: int, samples: int) -> float:
    rng = np.random.default_rng(1)
    return float(
        np.mean(
            [len(estimator(rng.standard_normal((n, p))).outliers()) > 0 for _ in range(samples)]
        )
    )


def planted_found(estimator: Estimator, n: int, p: int, samples: int) -> float:
    """The share found of 5% of rows that were put 8 standard deviations from the centre."""
    rng, count, found = np.random.default_rng(1), max(n // 20, 1), []
    for _ in range(samples):
        x, moves = rng.standard_normal((n, p)), rng.standard_normal((count, p))
        x[:count] = 8 * moves / np.linalg.norm(moves, axis=1, keepdims=True)
        found.append(np.isin(range(count), estimator(x).outliers().index))
    return float(np.mean(found))


@table("covariance-search")
def search_table() -> pd.DataFrame:
    rows = {
        name: {
            f"spread {spread}{', whitened' * white}": f"{success(estimator, spread, white):.0%}"
            for spread in (1, 0.1)
            for white in (False, True)
        }
        for name, estimator in ESTIMATORS.items()
    }
    return by_row(rows, "Success in 90 runs")


@table("covariance-alarms")
def alarms_table() -> pd.DataFrame:
    rows = {
        f"{n} x {p}": {
            name: f"{false_alarms(ESTIMATORS[name], n, p, 1000):.1%}"
            for name in ("hybrid", "mcd", "mve", "mm")
        }
        | {"planted, found by hybrid": f"{planted_found(covariance.hybrid, n, p, 300):.1%}"}
        for n, p in ((10, 2), (20, 10), *SIZES)
    }
    return by_row(rows, "Clean sets with an alarm")


@table("start-size")
def start_size_table() -> pd.DataFrame:
    x, bad = shifted_data(2, 0.4, 1, 4, 0, whitened=True)
    rng = np.random.default_rng(0)
    row = {
        str(size): str(
            sum(
                separates(covariance.s(x, start=rng.choice(500, size, replace=False)), bad)
                for _ in range(100)
            )
        )
        for size in (250, 100, 10, 5, 3)
    }
    return by_row({"clean solutions from 100 starts": row}, "Rows in the start")


@table("searches")
def searches_table() -> pd.DataFrame:
    """Each search gets the starts that it can afford in 30 ms."""
    kinds = {
        "clean, 100 x 10": [
            np.random.default_rng(seed).standard_normal((100, 10)) for seed in range(30)
        ],
        "30% shifted, 500 x 10": [shifted_data(10, 0.3, 1, 2, seed, True)[0] for seed in range(30)],
        "30% shifted, 500 x 20": [shifted_data(20, 0.3, 1, 2, seed, True)[0] for seed in range(30)],
    }
    rows: dict[str, dict[str, str]] = {search: {} for search in STRATEGIES}
    for kind, sets in kinds.items():
        objectives, times = {}, {}
        for search in STRATEGIES:
            starts = 20
            for _ in range(5):
                run = partial(covariance.mcd, search=search, starts=starts)
                times[search] = best_time(partial(run, sets[0]), 0.1)[0]
                starts = int(np.clip(starts * 0.03 / times[search], 1, 100_000))
            objectives[search] = np.array([run(x).objective for x in sets])
        lowest = np.min(list(objectives.values()), axis=0)
        for search, values in objectives.items():
            rows[search][kind] = f"{np.mean(values - lowest):.3f} ({ms(times[search])} ms)"
    return by_row(rows, "Mean excess of the log determinant")
