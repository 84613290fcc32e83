"""The default fit beside lmrob, on the real regressions."""

from functools import cache, partial

import numpy as np
import pandas as pd
import patsy

import sm_robust as smr
from benchmarks import real_data
from benchmarks.tables import by_row, table
from benchmarks.timing import best_time, r_time
from r_reference.session import RError

LEAST_SCALE = 1e-6
SIZES = {"up to 200 rows": 200, "201 to 2,000 rows": 2000, "over 2,000 rows": np.inf}


regression = cache(real_data.regression)


def by_formula(name: str) -> pd.Series:
    return smr.rlm(*regression(name), eval_env=real_data.NAMES).fit().bse


def design(name: str) -> tuple[np.ndarray, np.ndarray]:
    """With a dummy for each level, as R has it."""
    formula, data = real_data.regression(name)
    y, x = map(np.asarray, patsy.dmatrices(formula, data, real_data.NAMES))
    return y[:, 0], x[:, ~smr.RLM(y, x).problem.aliased]


def part(name: str, size: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    y, x = design(name)
    rows = np.random.default_rng(seed).choice(len(y), size, replace=False)
    return y[rows], x[rows]


def times(name: str) -> dict[str, float]:
    y, x = design(name)
    calls = {"formula": partial(by_formula, name), "arrays": lambda: smr.RLM(y, x).fit().bse}
    ours = {way: best_time(call, 0.2)[0] for way, call in calls.items()}
    try:
        (formula, scale), (arrays, _) = r_time("lmrob", x, y), r_time("lmrob.fit", x, y)
    except RError:
        formula = arrays = scale = np.nan
    # With a scale of 0, lmrob stops at once and has no errors. That time is for no fit.
    has_fit = scale > LEAST_SCALE * y.std()
    return {"n": len(y), **ours, "lmrob": formula, "lmrob.fit": arrays, "has_fit": float(has_fit)}


@table("speed-real")
def speed() -> pd.DataFrame:
    all_times = pd.DataFrame({name: times(name) for name in real_data.REGRESSIONS.index}).T
    ratios = {
        "by formula": all_times.lmrob / all_times.formula,
        "from arrays": all_times["lmrob.fit"] / all_times.arrays,
    }
    sizes = pd.cut(all_times.n, [0, *SIZES.values()], labels=list(SIZES))
    timed, fitted = all_times.lmrob.notna(), all_times.has_fit > 0
    groups = {
        "all that `lmrob` fits": all_times.index[fitted],
        **all_times[fitted].groupby(sizes, observed=True).groups,
        "with those where its scale is 0": all_times.index[timed],
    }
    rows = {}
    for label, names in groups.items():
        row = rows[label] = {"count": f"{len(names)}"}
        for way, ratio in ratios.items():
            row[way] = f"**{np.exp(np.log(ratio[names]).mean()):.1f}**"
            row[f"slower than R, {way}"] = f"{(ratio[names] < 1).sum()}"
            row[f"least, {way}"] = f"{ratio[names].min():.1f} ({ratio[names].idxmin()})"
    return by_row(rows, "Regressions")
