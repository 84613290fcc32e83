"""Quantile regression on ties and in the tails, and nine quantiles beside quantreg."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import sm_robust as smr
from benchmarks.default_fit import DESIGNS, hard_coverage
from benchmarks.recipes import design, timing_data
from benchmarks.tables import by_row, table
from benchmarks.timing import best_time, ms, r_time

L1 = smr.methods.L1

Counts = Callable[[np.random.Generator, int], np.ndarray]

GRIDS: dict[str, Counts] = {
    **{
        f"Poisson({mean})": partial(lambda m, rng, n: rng.poisson(m, n), mean)
        for mean in (0.7, 2.2, 2.5, 2.67, 2.8, 20.67)
    },
    "ratings from 1 to 5": lambda rng, n: rng.choice(5, n, p=[0.1, 0.15, 0.25, 0.3, 0.2]) + 1,
    "normal of deviation 3, rounded": lambda rng, n: rng.normal(0.5, 3, n).round(),
}


def rejections(draw: Counts, n: int, shift: int, samples: int) -> float:
    """How often two arms of n / 2 differ in their medians at 5%."""
    rng, x = np.random.default_rng(1), np.column_stack([np.ones(n), np.arange(n) % 2])
    fits = (smr.RLM(draw(rng, n) + shift * x[:, 1], x, method="l1").fit() for _ in range(samples))
    return float(np.mean([fit.pvalues[1] < 0.05 for fit in fits]))


@table("quantile-ties")
def ties_table() -> pd.DataFrame:
    rows = {
        title: {f"n = {n:,}": f"{rejections(draw, n, 0, 1000):.1%}" for n in (60, 400, 4000)}
        | {"a shift of 2, n = 400": f"{rejections(draw, 400, 2, 300):.0%}"}
        for title, draw in GRIDS.items()
    }
    return by_row(rows, "Response")


LAWS = {"normal": stats.norm(), "exponential": stats.expon(), "lognormal": stats.lognorm(1.0)}


def in_the_tail(law: Any, n: int, q: float, dummy: bool, samples: int) -> tuple[float, float]:
    """The first slope's coverage, and its median error over its true spread."""
    rng, outcomes = np.random.default_rng(1), []
    for _ in range(samples):
        x = design(n, 3, rng)
        x[:, 1] = np.arange(n) < n / 10 if dummy else x[:, 1]
        fit = smr.RLM(law.rvs(n, random_state=rng), x, method=L1(q)).fit()
        outcomes.append((fit.params[1], fit.bse[1], fit.pvalues[1] > 0.05))
    slopes, errors, covered = np.transpose(outcomes)
    return covered.mean(), np.median(errors) / slopes.std()


TAILS = (
    (200, 0.9),
    (200, 0.95),
    (200, 0.975),
    (500, 0.99),
    (1000, 0.95),
    (5000, 0.99),
    (200, 0.99),
)


@table("quantile-tails")
def tails_table() -> pd.DataFrame:
    rows = {
        f"{n:,}; {q}": {
            f"{name}, {'dummy' if dummy else 'x'}": "{:.0%}; {:.1f}".format(
                *in_the_tail(law, n, q, dummy, 1000)
            )
            for name, law in LAWS.items()
            for dummy in (False, True)
        }
        for n, q in TAILS
    }
    return by_row(rows, "n; q")


def half_zeros(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return rng.exponential(size=200) * (rng.random(200) < 0.5), design(200, 3, rng)


def zeros_apart(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return rng.lognormal(1, 0.5, 200) * (rng.random(200) < 0.5), design(200, 3, rng)


ZEROS = {"half zeros, half exponential": half_zeros, "half zeros, half lognormal": zeros_apart}
HARD = {
    title: draw
    for title, draw in DESIGNS.items()
    if "1,000" not in title and "0 x 20" not in title and "x 40" not in title
}


@table("quantile-designs")
def designs_table() -> pd.DataFrame:
    rows = {
        title: {
            method: f"{hard_coverage(draw, 1000, method)[0]:.1%}" for method in ("l1", "boscovich")
        }
        for title, draw in (HARD | ZEROS).items()
    }
    return by_row(rows, "Design")


def unequal_slopes(n: int, growth: float, clustered: bool, samples: int) -> float:
    """How often the test at three quantiles rejects, where the deviation is exp(growth x1)."""
    rng, groups, rejected = np.random.default_rng(1), np.arange(n) // 5, 0
    options = (
        {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
        if clustered
        else {"cov_type": "sandwich"}
    )
    for _ in range(samples):
        noise = rng.standard_normal((n, 3)) + clustered * rng.standard_normal((n // 5, 3))[groups]
        x = np.column_stack([np.ones(n), noise[:, 1:]])
        fits = smr.QuantReg(noise[:, 0] * np.exp(growth * x[:, 1]), x).fit(
            [0.25, 0.5, 0.75], **options
        )
        rejected += fits.test_equal_slopes().pvalue < 0.05
    return rejected / samples


@table("speed-quantiles")
def speed_table() -> pd.DataFrame:
    rows, levels = {}, np.arange(1, 10) / 10
    for n, p in ((1_000, 5), (20_000, 10), (200_000, 10)):
        y, x = timing_data(n, p)
        ours = best_time(partial(lambda y, x: smr.QuantReg(y, x).fit(levels).bse, y, x))[0]
        theirs = r_time("rq.ppro", x, y)[0]
        rows[f"{n:,} x {p}"] = {
            "ours, ms": ms(ours),
            "`rq`, ms": ms(theirs),
            "times as fast": f"**{theirs / ours:.1f}**",
        }
    return by_row(rows, "n x p")
