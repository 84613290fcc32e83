"""Threads, small formula fits, start-up, memory and growth."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import sm_robust as smr
from benchmarks.recipes import panel_data, timing_data
from benchmarks.tables import ROOT, by_row, table
from benchmarks.timing import best_time, ms, r_time

MILLION = """
import sm_robust as smr
from benchmarks.recipes import timing_data
from benchmarks.timing import best_time
y, x = timing_data(1_000_000, 10)
seconds, fit = best_time(lambda: smr.RLM(y, x).fit(), 3)
print(seconds, fit.params.tobytes().hex() + fit.bse.tobytes().hex())
"""

FIRST_FIT = """
import numpy as np, pandas as pd, {module} as api
data = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 11))).add_prefix("x")
api.{model}("x0 ~ " + " + ".join(data.columns[1:]), data).fit().summary()
"""


FIRST_USE = """
import time, matplotlib, sm_robust as smr
matplotlib.use("agg")
began = time.perf_counter()
fit = smr.rlm({formula!r}, smr.datasets.load({name!r})).fit()
fit.outliers(), fit.plot_diagnostics()
print(time.perf_counter() - began)
"""


def process(code: str, **environment: str) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, cwd=ROOT,
        check=True, capture_output=True, text=True,
    )  # fmt: skip
    return time.perf_counter() - began, done.stdout


def threads() -> str:
    runs = [process(MILLION, NUMBA_NUM_THREADS=k)[1].split() for k in "121212"]
    times, answers = zip(*runs, strict=True)
    one, two = np.array(times, dtype=float).reshape(-1, 2).min(axis=0)
    same = "the same bits" if len(set(answers)) == 1 else "DIFFERENT results"
    return f"{one / two:.2f} times as fast as one, with {same}"


def small_formula() -> str:
    y, x = timing_data(100, 5)
    data = pd.DataFrame(x[:, 1:], columns=list("abcd")).assign(y=y)
    ours, ols = (
        best_time(lambda model=model: str(model("y ~ a + b + c + d", data).fit().summary()))[0]
        for model in (smr.rlm, smf.ols)
    )
    return f"{ms(ours)} ms; `smf.ols` takes {ms(ols)} ms"


def start_up() -> tuple[str, str]:
    ours = FIRST_FIT.format(module="sm_robust", model="rlm")
    ols = FIRST_FIT.format(module="statsmodels.formula.api", model="ols")
    with tempfile.TemporaryDirectory() as cache:
        first, *later = (process(ours, NUMBA_CACHE_DIR=cache)[0] for _ in range(4))
    stock = min(process(ols)[0] for _ in range(3))
    return f"{first:.1f} s", f"{min(later):.2f} s; `smf.ols` takes {stock:.2f} s"


def first_use(formula: str, name: str) -> str:
    def once() -> float:
        with tempfile.TemporaryDirectory() as cache:
            code = FIRST_USE.format(formula=formula, name=name)
            return float(process(code, NUMBA_CACHE_DIR=cache)[1])

    return f"{min(once(), once()):.1f} s"


def compile_ahead() -> str:
    with tempfile.TemporaryDirectory() as cache:
        code = "from sm_robust.warm_up import compile_all; compile_all()"
        return f"{process(code, NUMBA_CACHE_DIR=cache)[0]:.0f} s"


def memory() -> str:
    y, x = timing_data(1_000_000, 10)
    tracemalloc.start()
    smr.RLM(y, x).fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / x.nbytes:.2f} times the design matrix"


def growth() -> str:
    sets = [timing_data(n, 10) for n in (100_000, 1_000_000, 10_000_000)]
    times = np.array([best_time(lambda data=data: smr.RLM(*data).fit())[0] for data in sets])
    return "{:.1f} and {:.1f} times the time".format(*times[1:] / times[:-1])


def wide() -> str:
    return f"{best_time(smr.RLM(*timing_data(2000, 500)).fit, once=True)[0]:.1f} s"


def panel() -> str:
    data = panel_data(200, 5)
    plain = smr.methods.MM(adapt=False)
    ours, fit = best_time(lambda: smr.rlm("y ~ x1 + x2 + firm", data, method=plain).fit())
    theirs, scale = r_time("lmrob.fit", fit.model.exog, fit.model.endog)
    return (
        f"{ours:.2f} s, scale {fit.scale:.4f}; `lmrob.fit` takes {theirs:.1f} s, scale {scale:.4f}"
    )


@table("overheads")
def overheads() -> pd.DataFrame:
    first, later = start_up()
    rows = {
        "Two threads, 1,000,000 x 10": threads(),
        "Formula, fit and summary, 100 x 5": small_formula(),
        "First process after installing: import, compile, fit": first,
        "The first fit, outliers and plot: one regressor": first_use(
            "light ~ temperature", "stars"
        ),
        "The same with three": first_use("y ~ x1 + x2 + x3", "hbk"),
        "`python -m sm_robust compile`": compile_ahead(),
        "A later process: import and fit": later,
        "Peak extra memory, 1,000,000 x 10": memory(),
        "From 100,000 rows to 1 and then 10 million": growth(),
        "2,000 rows x 500": wide(),
        "Dummies for 200 firms with 5 rows each, `adapt=False`": panel(),
    }
    return by_row({name: {"Measured": text} for name, text in rows.items()}, "MM")
