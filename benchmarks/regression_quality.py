"""Whether the regression search finds the clean fit, and whether intervals cover."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import sm_robust as smr
from benchmarks.recipes import clustered_data, design
from benchmarks.tables import by_row, table
from sm_robust.kernels.arrays import Array

Errors = Callable[[Array, np.random.Generator], Array]

ERRORS: dict[str, Errors] = {
    "normal": lambda x, rng: rng.standard_normal(len(x)),
    "variance 0.1 + 0.9 x1^2": lambda x, rng: rng.normal(0, np.sqrt(0.1 + 0.9 * x[:, 1] ** 2)),
    "8 added to 10% of y": lambda x, rng: (
        rng.standard_normal(len(x)) + 8 * (np.arange(len(x)) < len(x) // 10)
    ),
    "t5": lambda x, rng: rng.standard_t(5, len(x)),
    "gamma": lambda x, rng: rng.gamma(2.0, size=len(x)),
}

DESIGNS = (
    ("normal", 25, 5), ("normal", 50, 10), ("normal", 100, 20),
    ("variance 0.1 + 0.9 x1^2", 50, 10), ("variance 0.1 + 0.9 x1^2", 200, 5),
    ("8 added to 10% of y", 50, 10),
)  # fmt: skip

CLUSTERS = (
    ("one", 20, 0.3), ("one", 40, 0.2), ("one", 40, 0.3), ("two", 20, 0.3), ("two", 40, 0.3),
    ("three", 20, 0.3), ("three", 40, 0.3), ("diffuse", 20, 0.3), ("diffuse", 40, 0.3),
)  # fmt: skip


def covers(fit: Any) -> Array:
    """Whether each 95% interval holds zero."""
    low, high = np.asarray(fit.conf_int()).T
    return (low <= 0) & (high >= 0)


def coverage(
    errors: str, n: int, p: int, samples: int, method: Any = "mm", **options: Any
) -> float:
    """How often the first slope's interval holds the truth. Unequal variances make it hard."""
    rng, hits = np.random.default_rng(1), []
    for _ in range(samples):
        x = design(n, p, rng)
        hits.append(covers(smr.RLM(ERRORS[errors](x, rng), x, method=method).fit(**options))[1])
    return float(np.mean(hits))


def rare_level_coverage(samples: int) -> Array:
    """The coverage for levels of one, two and three rows, beside one of 54."""
    rng = np.random.default_rng(1)
    dummies = np.eye(4)[np.repeat(range(4), [54, 1, 2, 3]), 1:]
    fits = (
        smr.RLM(rng.standard_normal(60), np.hstack([design(60, 2, rng), dummies])).fit()
        for _ in range(samples)
    )
    return np.mean([covers(fit)[2:] for fit in fits], axis=0)


def captured(kind: str, p: int, share: float, runs: int, method: str = "mm") -> int:
    """The runs in which the fit follows the cluster."""
    sets = (clustered_data(kind, p, share, seed) for seed in range(runs))
    return sum(
        smr.RLM(y, x, method=method).fit().weights[~clean].mean() > 0.1 for y, x, clean in sets
    )


def efficiency(method: Any, n: int, p: int, samples: int) -> float:
    """Least squares' mean squared error over the method's, under normal errors."""
    rng, errors = np.random.default_rng(1), np.zeros(2)
    for _ in range(samples):
        x, y = design(n, p, rng), rng.standard_normal(n)
        betas = np.array([np.linalg.lstsq(x, y)[0], smr.RLM(y, x, method=method).fit().params])
        errors += (betas**2).sum(axis=1)
    return errors[0] / errors[1]


@table("coverage")
def coverage_table() -> pd.DataFrame:
    kinds = {
        "MM, HC4": {},
        "MM, lmrob": {"cov_type": "lmrob"},
        "M, HC4": {"method": "m"},
        "S, HC4": {"method": "s"},
    }
    rows = {
        f"{errors} ({n}, {p})": {
            name: f"{coverage(errors, n, p, 1000, **kind):.1%}" for name, kind in kinds.items()
        }
        for errors, n, p in DESIGNS
    }
    for size, rate in zip(
        ("one row", "two rows", "three rows"), rare_level_coverage(2000), strict=True
    ):
        rows[f"a factor level of {size}"] = {"MM, HC4": f"{rate:.1%}"}
    return by_row(rows, "Errors (n, p)")


@table("regression-search")
def search_table() -> pd.DataFrame:
    rows = {
        f"{kind}, {share:.0%}, p = {p}": {"captured, of 40": str(captured(kind, p, share, 40))}
        for kind, p, share in CLUSTERS
    }
    return by_row(rows, "Clusters")


@table("small-sample")
def small_sample_table() -> pd.DataFrame:
    row = {
        f"small_sample={flag}": f"{efficiency(smr.methods.MM(small_sample=flag), 50, 10, 2000):.3f}"
        for flag in (False, True)
    }
    return by_row({"efficiency at n = 50, p = 10": row})
