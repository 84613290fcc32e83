"""The levels of the tests and intervals that follow a fit."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import sm_robust as smr
from benchmarks.recipes import clustered_data, design, leverage_data
from benchmarks.regression_quality import covers
from benchmarks.tables import by_row, table
from benchmarks.timing import best_time, ms

SIZES = ((25, 5), (50, 5), (50, 10), (100, 5), (200, 5))


def clean_fits(n: int, p: int, samples: int, method: Any = "mm") -> Iterator[Any]:
    rng = np.random.default_rng(1)
    for _ in range(samples):
        yield smr.RLM(rng.standard_normal(n), design(n, p, rng), method=method).fit()


def rate(event: Callable[[Any], Any], n: int, p: int, samples: int, method: Any = "mm") -> float:
    return float(np.mean([event(fit) for fit in clean_fits(n, p, samples, method)]))


def pvalues(fit: Any) -> np.ndarray:
    """Those of `outlier_table()`, without the search for leverage points."""
    return fit._tests.pvalues(fit.problem)


def alarm(fit: Any) -> bool:
    return pvalues(fit).min() < 0.05


def planted_found(n: int, p: int, samples: int) -> float:
    rng, count, found = np.random.default_rng(1), max(n // 20, 1), []
    for _ in range(samples):
        y = rng.standard_normal(n)
        y[:count] = 8 * rng.choice([-1, 1], count)
        found.append(pvalues(smr.RLM(y, design(n, p, rng)).fit())[:count] < 0.05)
    return float(np.mean(found))


def new_rows_covered(fit: Any, obs: bool) -> float:
    rng = np.random.default_rng(int(1e6 * abs(fit.params[0])))
    low, high = fit.get_prediction(design(20, len(fit.params), rng)).conf_int(obs=obs).T
    y = rng.standard_normal(20) * obs
    return float(np.mean((low <= y) & (y <= high)))


def deviance_rejects(fit: Any) -> bool:
    smaller = smr.RLM(fit.model.endog, fit.model.exog[:, :-2], method=fit.method).fit()
    return fit.compare_deviance(smaller).pvalue < 0.05


EVENTS: dict[str, Callable[[Any], Any]] = {
    "outliers() is not empty": alarm,
    "there is a rival": lambda fit: len(fit.rivals) > 0,
    "compare_ls rejects": lambda fit: fit.compare_ls().test.pvalue < 0.05,
    "compare_deviance rejects, 2 terms": deviance_rejects,
    "f_test rejects, 2 terms": lambda fit: fit.f_test(np.eye(len(fit.params))[-2:]).pvalue < 0.05,
    "interval for the mean covers": lambda fit: new_rows_covered(fit, False),
    "interval for a new row covers": lambda fit: new_rows_covered(fit, True),
    "bootstrap interval covers": lambda fit: covers(fit.bootstrap(500))[1:].mean(),
}


def dependent_coverage(kind: str, cov_type: str, samples: int) -> float:
    """400 rows: 50 clusters of 8, a 20 x 20 grid, or a series with correlation 0.5 at lag 1."""
    rng, hits, rows = np.random.default_rng(1), [], np.arange(400)
    groups = (rows // 8)[:, None] if kind == "one-way" else np.column_stack([rows // 20, rows % 20])
    kwds = {"cluster": {"groups": groups}, "HAC": {"maxlags": 8}}.get(cov_type)
    for _ in range(samples):
        noise = rng.standard_normal((400, 3))
        if kind == "series":
            noise = lfilter([1], [1, -0.5], noise, axis=0)
        else:
            noise += sum(rng.standard_normal((50, 3))[codes] for codes in groups.T)
        y, noise[:, 0] = noise[:, 0].copy(), 1.0
        hits.append(covers(smr.RLM(y, noise).fit(cov_type=cov_type, cov_kwds=kwds))[1:])
    return float(np.mean(hits))


def rivals_shown(p: int, runs: int) -> tuple[int, int]:
    """How many data sets a near cluster captures, and how many of those show the clean fit."""
    captured = shown = 0
    for seed in range(runs):
        y, x, clean = clustered_data("one", p, 0.3, seed, height=20)
        fit = smr.RLM(y, x).fit()
        if fit.weights[~clean].mean() > 0.1:
            captured += 1
            shown += any(
                set(np.flatnonzero(~clean)) <= set(rival.rejected_rows) for rival in fit.rivals
            )
    return captured, shown


@table("levels")
def levels_table() -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = {name: {} for name in (*EVENTS, "planted outliers found")}
    for n, p in SIZES:
        outcomes = np.array(
            [[event(fit) for event in EVENTS.values()] for fit in clean_fits(n, p, 1000)]
        )
        for name, value in zip(
            rows, (*outcomes.mean(axis=0), planted_found(n, p, 500)), strict=True
        ):
            rows[name][f"({n}, {p})"] = f"{value:.1%}"
    return by_row(rows, "MM, at (n, p)")


@table("dependent")
def dependent_table() -> pd.DataFrame:
    rows = {
        title: {
            "HC4": f"{dependent_coverage(kind, 'HC4', 1000):.1%}",
            "cluster or HAC": f"{dependent_coverage(kind, cov_type, 1000):.1%}",
        }
        for title, kind, cov_type in (
            ("50 clusters of 8", "one-way", "cluster"),
            ("20 x 20 crossed clusters", "two-way", "cluster"),
            ("400 in series, 8 lags", "series", "HAC"),
        )
    }
    return by_row(rows, "Rows")


@table("rivals")
def rivals_table() -> pd.DataFrame:
    names = ("captured, of 40", "with the clean fit as a rival")
    return by_row(
        {
            str(p): dict(zip(names, map(str, rivals_shown(p, 40)), strict=True))
            for p in (5, 10, 20, 40)
        },
        "p",
    )


@table("bootstrap")
def bootstrap_table() -> pd.DataFrame:
    y, x = leverage_data(1000, 10)
    one, fit = best_time(lambda: smr.RLM(y, x).fit())
    fast = best_time(fit.bootstrap)[0]
    pairs = rate(lambda fit: covers(fit.bootstrap(200))[1:].mean(), 100, 5, 300, "m")
    rows = {
        "2,000 fast replicates at 1,000 x 10": f"{ms(fast)} ms, or {fast / one:.1f} fits",
        "Coverage of the pairs bootstrap, Huber's M at (100, 5)": f"{pairs:.1%}",
    }
    return by_row({name: {"Measured": text} for name, text in rows.items()})
