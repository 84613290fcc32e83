"""The simulations of Velilla and of Koenker and Bassett, and those methods' coverage."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import sm_robust as smr
from benchmarks.recipes import design
from benchmarks.regression_quality import coverage
from benchmarks.tables import by_row, table
from sm_robust.kernels.arrays import Array

LAWS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "t5": lambda rng, n: rng.standard_t(5, n),
    "uniform": lambda rng, n: rng.random(n),
    "Laplace": lambda rng, n: rng.laplace(size=n),
    "exponential": lambda rng, n: rng.exponential(size=n),
}


# His M-estimate keeps the MAD of its first residuals.
VELILLA = {"m": smr.methods.M(update_scale=False), "mallows": "mallows", "schweppe": "schweppe"}


def misleading_share(method: Any, samples: int, modified: bool = False) -> float:
    """How often residuals and fitted values have a correlation beyond 0.31, at n = 40."""
    rng, correlations = np.random.default_rng(1), []
    for _ in range(samples):
        x, errors = rng.standard_normal((2, 40)) * np.where(rng.random(40) < 0.25, 4, 1)
        fit = smr.RLM(1 + x + errors, np.column_stack([np.ones(40), x]), method=method).fit(
            cov_type="HC0"
        )
        correlations.append(
            np.corrcoef(fit.modified_resid() if modified else fit.resid, fit.fittedvalues)[0, 1]
        )
    return float(np.mean(np.abs(correlations) > 0.31))


def symmetry_rejections(law: str, samples: int) -> float:
    rng = np.random.default_rng(1)
    fits = (
        smr.RLM(LAWS[law](rng, 200), design(200, 3, rng), method="boscovich").fit()
        for _ in range(samples)
    )
    return float(np.mean([fit.symmetry_test().pvalue < 0.05 for fit in fits]))


def pareto_errors(n: int, samples: int) -> dict[str, float]:
    """n times the mean squared error of the mean predicted at x = 1, under Pareto(3) errors."""
    rng, errors = np.random.default_rng(1), []
    for _ in range(samples):
        x, y = design(n, 2, rng), 1 + rng.pareto(3, n)
        robust = (smr.RLM(y, x, method=method).fit().params for method in ("boscovich", "l1"))
        errors.append([beta.sum() - 1.5 for beta in (*robust, np.linalg.lstsq(x, y)[0])])
    return dict(
        zip(
            ("Boscovich", "L1", "least squares"),
            n * np.mean(np.square(errors), axis=0),
            strict=True,
        )
    )


@table("velilla")
def velilla_table() -> pd.DataFrame:
    rows = {
        kind: {
            name: f"{misleading_share(method, 1000, modified):.1%}"
            for name, method in VELILLA.items()
        }
        for kind, modified in (("robust residuals", False), ("modified residuals", True))
    }
    return by_row(rows)


@table("coverage-trimmed")
def trimmed_coverage_table() -> pd.DataFrame:
    methods = {
        "lts": "lts",
        "lts, raw": smr.methods.LTS(reweight=False),
        "mallows": "mallows",
        "schweppe": "schweppe",
    }
    rows = {
        f"({n}, 5)": {
            name: f"{coverage('normal', n, 5, 1000, method):.1%}"
            for name, method in methods.items()
        }
        for n in (50, 200)
    }
    return by_row(rows, "(n, p)")


@table("coverage-l1")
def l1_coverage_table() -> pd.DataFrame:
    kinds = {
        "L1, sandwich": ("l1", "sandwich"), "L1, iid": ("l1", "iid"), "L1, ker": ("l1", "ker"),
        "Boscovich, sandwich": ("boscovich", "sandwich"), "Boscovich, iid": ("boscovich", "iid"),
        "Boscovich, Huber": (smr.methods.Boscovich(smr.norms.HuberT()), "sandwich"),
    }  # fmt: skip
    rows = {
        errors: {
            name: f"{coverage(errors, 200, 5, 2000, method, cov_type=kind):.1%}"
            for name, (method, kind) in kinds.items()
        }
        for errors in ("normal", "t5", "gamma", "variance 0.1 + 0.9 x1^2")
    }
    return by_row(rows, "Errors")


@table("symmetry")
def symmetry_table() -> pd.DataFrame:
    return by_row(
        {"rejections at 5%": {law: f"{symmetry_rejections(law, 10_000):.3f}" for law in LAWS}}
    )


@table("pareto")
def pareto_table() -> pd.DataFrame:
    return by_row(
        {
            "n x mean squared error": {
                name: f"{error:.2f}" for name, error in pareto_errors(1000, 10_000).items()
            }
        }
    )
