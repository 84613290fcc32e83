"""The tables of the default fit on unkind data, and of the tests and methods beside it."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import sm_robust as smr
from benchmarks import real_data
from benchmarks.default_fit import (
    DESIGNS,
    PLAIN,
    SHIFTS,
    Draw,
    coded_misses,
    contaminated_ratio,
    draws,
    hard_coverage,
    normal,
    resampled_coverage,
)
from benchmarks.tables import by_row, markdown, table
from benchmarks.timing import best_time, ms

SAMPLES = 1000

# Resamples of each real regression, and the most rows in one.
RESAMPLES, MOST_ROWS = 200, 1000

# With a dummy for every two or three rows, each resample lacks some level.
RESAMPLED = [name for name in real_data.REGRESSIONS.index if name not in ("murder", "rental")]


def coverage_rows() -> dict[str, dict[str, str]]:
    rows = {}
    for title, draw in DESIGNS.items():
        covered, error, adapted = hard_coverage(draw, SAMPLES)
        rows[title] = {
            "coverage": f"{covered:.1%}", "adapted": f"{adapted:.1%}",
            "error over least squares'": f"{error:.2f}",
        }  # fmt: skip
    for name, slope in (("k401k", "mrate"), ("mroz", "exper")):
        covered = resampled_coverage(name, SAMPLES)[slope]
        rows[f"rows resampled from {name}, for {slope}"] = {"coverage": f"{covered:.1%}"}
    return rows


def is_dummy(name: str, column: str) -> bool:
    _, x, names = real_data.arrays(name)
    return len(np.unique(x[:, names.index(column)])) == 2


def real_measures() -> dict[str, str]:
    names = real_data.REGRESSIONS.index
    slopes = pd.concat(
        {name: resampled_coverage(name, RESAMPLES, most=MOST_ROWS) for name in RESAMPLED}
    ).dropna()
    own = slopes[[not is_dummy(*key) for key in slopes.index]]
    fits = [smr.rlm(*real_data.regression(name), eval_env=real_data.NAMES).fit() for name in names]
    exact, adapted = np.sum([(fit.exact_fit, bool(fit.adaptations)) for fit in fits], axis=0)
    rows = {
        "real regressions that adapt": f"{adapted} of {len(names)}",
        "real regressions that end in an exact fit": f"{exact} of {len(names)}",
        "real slopes that cover under 80%": f"{(slopes < 0.8).mean():.1%} of {len(slopes)}",
        "the same, without the dummies": f"{(own < 0.8).mean():.1%} of {len(own)}",
        "the worst slope": f"{slopes.min():.0%}, {' in '.join(slopes.idxmin()[::-1])}",
    }
    for code in (9999, -99, 1e20):
        misses = [miss for name in names for miss in coded_misses(name, code)]
        rows[f"fits that the code {code:g} moves by 2 errors"] = f"{sum(misses)} of {len(misses)}"
    return rows


@table("default-fit")
def default_fit_tables() -> str:
    adapted = max(
        hard_coverage(partial(normal, n, p), SAMPLES)[2]
        for n, p in ((15, 5), (30, 10), (50, 2), (100, 5), (200, 10), (1000, 5))
    )
    worst = max(
        contaminated_ratio(share, shift, spread, 100)
        for share in (0.1, 0.2, 0.3)
        for shift in SHIFTS
        for spread in (1.0, 0.1)
    )
    measures = real_measures() | {
        "clean normal samples that adapt, worst of 6 sizes": f"{adapted:.1%}",
        "error under one-sided contamination over plain MM's, worst of 36": f"{worst:.2f}",
    }
    others = pd.DataFrame({"Measured": measures})
    return f"{markdown(by_row(coverage_rows(), 'Design'))}\n\n{markdown(others)}"


def clustered(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """50 clusters of 8, which share half of the variance of the errors and of each regressor."""
    noise = rng.standard_normal((400, 4)) + np.repeat(rng.standard_normal((50, 4)), 8, axis=0)
    return noise[:, 0], np.column_stack([np.ones(400), noise[:, 1:]])


def rejections(draw: Draw, samples: int, **options: Any) -> dict[str, float]:
    """How often each test rejects at 5%. The deviance tests the hard coefficient."""
    pvalues = []
    for y, x in draws(draw, samples):
        fit, smaller = smr.RLM(y, x).fit(**options), smr.RLM(y, np.delete(x, 1, axis=1)).fit()
        pvalues.append({"compare_ls": fit.compare_ls().test.pvalue})
        pvalues[-1]["compare_deviance"] = fit.compare_deviance(smaller).pvalue
        # It is the same test, and refits once for each column.
        if x.shape[1] <= 5:
            pvalues[-1]["drop1"] = fit.drop1().pvalue["x1"]
    return (pd.DataFrame(pvalues) < 0.05).mean().to_dict()


@table("test-levels")
def test_levels_table() -> pd.DataFrame:
    rates = {
        title: rejections(draw, SAMPLES // 4 if title.endswith(("x 20", "x 40")) else SAMPLES)
        for title, draw in DESIGNS.items()
    }
    rates["50 clusters of 8"] = rejections(
        clustered, SAMPLES, cov_type="cluster", cov_kwds={"groups": np.arange(400) // 8}
    )
    rows = {title: {k: f"{v:.1%}" for k, v in row.items()} for title, row in rates.items()}
    return by_row(rows, "Design")


@table("other-methods")
def other_methods_table() -> pd.DataFrame:
    titles = [title for title in DESIGNS if any(k in title for k in ("x1^2", "500 and 100"))]
    rows = {
        title: {
            method: f"{hard_coverage(DESIGNS[title], 100, method)[0]:.0%}"
            for method in ("m", "s", "lts", "mallows", "schweppe", "l1", "boscovich")
        }
        for title in (*titles, "lognormal x, deviation proportional to x, n = 200")
    }
    return by_row(rows, "Design")


def whole_fit(y: np.ndarray, x: np.ndarray, method: Any) -> Any:
    return smr.RLM(y, x, method=method).fit()


@table("adaptation-cost")
def cost_table() -> pd.DataFrame:
    data = {
        f"normal, {n:,} x {p}": normal(n, p, np.random.default_rng(1))
        for n, p in ((50, 3), (1000, 10), (100_000, 10))
    }
    data |= {name: real_data.arrays(name)[:2] for name in ("wage2", "card", "CASchools", "wage1")}
    rows = {}
    for title, (y, x) in data.items():
        fits = [partial(whole_fit, y, x, method) for method in ("mm", PLAIN)]
        # In turns, so that both see the same machine.
        own, plain = np.min([[best_time(fit, 0.2)[0] for fit in fits] for _ in range(5)], axis=0)
        rows[title] = {
            "MM(), ms": ms(own), "MM(adapt=False), ms": ms(plain),
            "adaptations": ", ".join(fits[0]().adaptations) or "none",
        }  # fmt: skip
    return by_row(rows, "Data")
