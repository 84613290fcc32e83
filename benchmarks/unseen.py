"""Harder data than the main benchmark's, through each way of calling, and what follows a fit."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot

import sm_robust as smr
from benchmarks.recipes import design, timing_data
from benchmarks.speed import L1_PEERS, fastest, regression
from benchmarks.tables import by_row, table
from benchmarks.timing import best_time, ms
from r_reference import check
from sm_robust.kernels.arrays import Array

PEERS = {"mm": ("lmrob.fit",), "m": ("rlm",), "lts": ("ltsReg",), "l1": L1_PEERS}


def kinds(n: int = 5000) -> dict[str, tuple[Array, Array]]:
    rng = np.random.default_rng(7)
    plain, noise = design(n, 8, rng), rng.standard_normal(n)
    skewed = np.exp(np.cumsum(design(n, 8, rng) * (np.arange(8) > 0), axis=1) / 2)
    levels = np.hstack([plain[:, :3], np.eye(40)[rng.integers(40, size=n), 1:]])
    designs = {
        "no outliers": (plain, noise),
        "correlated, skewed regressors": (skewed, noise),
        "Cauchy errors": (plain, rng.standard_cauchy(n)),
        "40% outliers": (plain, noise + 20 * (rng.random(n) < 0.4)),
        "40 factor levels": (levels, noise),
        "p = 2": (plain[:, :2].copy(), noise),
        "p = 200": (design(n, 200, rng), noise),
    }
    return {name: (x.sum(axis=1) + errors, x) for name, (x, errors) in designs.items()}


@table("speed-unseen")
def harder_data() -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = {}
    for kind, (y, x) in kinds().items():
        row = rows[kind] = {}
        races = {
            name: (partial(regression(name), y, x), peers, (y, x)) for name, peers in PEERS.items()
        }
        if "levels" not in kind and "200" not in kind:
            z = np.column_stack([y, x[:, 1:]])
            races["mcd"] = (lambda z=z: smr.covariance.mcd(z).objective, ("covMcd",), (z,))
        for name, (call, peers, data) in races.items():
            ours = best_time(call, 0.2)[0]
            try:
                row[name] = f"{fastest(peers, data)[0] / ours:.1f} ({ms(ours)} ms)"
            except ValueError:
                row[name] = f"R fails ({ms(ours)} ms)"
    return by_row(rows, "5,000 rows: times as fast as R")


@table("speed-hard")
def hard_calls() -> pd.DataFrame:
    rng, n = np.random.default_rng(7), 20_000
    sparse = rng.lognormal(size=(n, 4)) * (rng.random((n, 4)) < 0.4)
    x = np.column_stack([design(n, 2, rng), sparse, rng.integers(2, size=(n, 2))])
    zeros, long = (x.sum(axis=1) + rng.standard_t(3, n), x), timing_data(1_000_000, 5)
    calls = {
        f"{name}, 20,000 x 8 with mostly zeros": partial(regression(name), *zeros)
        for name in ("mm", "lts", "lms", "mallows")
    }
    calls["lms, 1,000,000 x 5"] = partial(regression("lms"), *long)
    model = smr.RLM(*timing_data(3000, 200), method="m")
    calls["m and `outliers()`, 3,000 x 200"] = lambda: model.fit().outliers()
    return by_row({name: {"ms": ms(best_time(call)[0])} for name, call in calls.items()}, "Call")


def drawn(fit: Any) -> None:
    figure = fit.plot_diagnostics()
    figure.canvas.draw()
    pyplot.close(figure)


@table("speed-calls")
def calls() -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = {}
    for n in (100, 10_000, 1_000_000):
        y, x = timing_data(n, 5)
        frame = pd.DataFrame(x, columns=list("kabcd")).assign(y=y)
        model = partial(smr.rlm, "y ~ a + b + c + d", frame)
        ways: dict[str, Callable[[], Any]] = {
            "least squares, `np.linalg.lstsq`": partial(np.linalg.lstsq, x, y),
            "MM from arrays": lambda y=y, x=x: smr.RLM(y, x).fit(),
            "MM with weights": lambda y=y, x=x: smr.RLM(y, x, var_weights=1 + x[:, 2] ** 2).fit(),
            "MM from frames": lambda frame=frame: smr.RLM(frame.y, frame[list("kabcd")]).fit(),
            "MM from a formula": lambda model=model: model().fit(),
            "MM from scikit-learn": partial(smr.sklearn.RobustRegressor().fit, x[:, 1:], y),
        }
        after: dict[str, Callable[[Any], Any]] = {
            "`summary`": lambda fit: str(fit.summary()),
            "`outliers`": lambda fit: fit.outliers(),
            "`get_prediction`": lambda fit, frame=frame: fit.get_prediction(frame).summary_frame(),
            "`get_influence`": lambda fit: fit.get_influence().summary_frame(),
            "`plot_diagnostics`": drawn,
        } | ({"`r_reference.check`": check} if n <= 10_000 else {})
        times = {name: best_time(call, 0.2)[0] for name, call in ways.items()}
        for name, call in after.items():
            # A result remembers what it has computed, so each run gets a new one.
            times[name] = min(
                best_time(partial(call, model().fit()), once=True)[0] for _ in range(2)
            )
        for name, seconds in times.items():
            rows.setdefault(name, {})[f"{n:,} x 5"] = ms(seconds)
    return by_row(rows, "Milliseconds")
