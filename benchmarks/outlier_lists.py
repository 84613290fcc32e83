"""How much of a shifted cluster the outlier lists hold, and how often they alarm without one."""

import numpy as np
import pandas as pd

import sm_robust as smr
from benchmarks.recipes import design
from benchmarks.tables import by_row, table

SHIFTS, SHARES = (4, 5, 6, 7, 8, 10), (0.01, 0.1, 0.2, 0.4)

# Each size, with its number of samples.
SIZES = {50: 60, 1000: 10, 10_000: 3, 100_000: 1}


def listed_share(kind: str, n: int, share: float, shift: float, samples: int) -> float:
    """Of the rows that were moved: in the first of 5 variables, or in a response on 5 columns."""
    rng, count, found = np.random.default_rng(1), max(round(share * n), 1), []
    moves = shift * (np.arange(n) < count)
    for _ in range(samples):
        if kind == "covariance":
            x = rng.standard_normal((n, 5))
            x[:, 0] += moves
            pvalues = smr.covariance.hybrid(x).pvalues()
        else:
            fit = smr.RLM(rng.standard_normal(n) + moves, design(n, 5, rng)).fit()
            pvalues = fit.outlier_table()["pvalue"].to_numpy()
        found.append(pvalues[:count] < 0.05)
    return float(np.mean(found))


def new_row_alarms(n: int, p: int, samples: int) -> float:
    rng = np.random.default_rng(1)
    results = (smr.covariance.hybrid(rng.standard_normal((n, p))) for _ in range(samples))
    return float(
        np.mean([len(r.outliers(new=rng.standard_normal((500, p)))) for r in results]) / 500
    )


def tied_data(kind: str, rng: np.random.Generator) -> np.ndarray:
    """300 clean rows of 4 variables with correlation 0.5."""
    x = (rng.standard_normal((300, 4)) + rng.standard_normal((300, 1))) / np.sqrt(2)
    if kind == "ratings":
        return (4 + 0.8 * x).round().clip(1, 5)
    if kind == "rounded":
        return (2 * x).round()
    x[:, 0] = x[:, 0] > 1.3 if kind == "binary" else x[:, 0] * (rng.random(300) < 0.5)
    return x


TIED = ("ratings", "rounded", "binary", "half zeros")


def tied_alarms(kind: str, samples: int) -> tuple[float, float]:
    """How often clean data give a list, and how often a row coded 99 is in it."""
    rng, outcomes = np.random.default_rng(1), []
    for _ in range(samples):
        x = tied_data(kind, rng)
        alarm = len(smr.covariance.hybrid(x).outliers()) > 0
        x[0, 0] = 99
        outcomes.append((alarm, 0 in smr.covariance.hybrid(x).outliers().index))
    return tuple(np.mean(outcomes, axis=0))


@table("outlier-power")
def power_table() -> pd.DataFrame:
    rows = {
        f"{kind}, {n:,} rows, {share:.0%}": {
            str(shift): f"{listed_share(kind, n, share, shift, samples):.0%}" for shift in SHIFTS
        }
        for kind in ("regression", "covariance")
        for n, samples in SIZES.items()
        for share in SHARES
    }
    return by_row(rows, "Listed, at a shift of")


@table("tied-alarms")
def tied_table() -> pd.DataFrame:
    names = ("clean sets with an alarm", "the code is listed")
    rows = {
        kind: {
            name: f"{rate:.1%}" for name, rate in zip(names, tied_alarms(kind, 300), strict=True)
        }
        for kind in TIED
    }
    return by_row(rows, "Ties")


@table("new-rows")
def new_rows_table() -> pd.DataFrame:
    sizes = ((30, 5), (100, 5), (1000, 5))
    row = {f"{n:,} x {p}": f"{new_row_alarms(n, p, 1500):.2%}" for n, p in sizes}
    return by_row({"clean new rows that alarm at 0.27%": row}, "Fitted rows")
