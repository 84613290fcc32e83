"""Each method beside its peers, on the same data."""

import contextlib
import platform
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.covariance import MinCovDet
from sklearn.linear_model import QuantileRegressor
from statsmodels.robust.covariance import CovDetMCD

import r_reference
import sm_robust as smr
from benchmarks.recipes import timing_data
from benchmarks.tables import by_row, table
from benchmarks.timing import best_time, ms, r_time
from r_reference.__main__ import reports, verdicts
from r_reference.session import RError

SIZES = ((100, 5), (1000, 10), (10_000, 10), (5000, 50), (100_000, 20), (1_000_000, 10))

Call = Callable[..., Any]


def variables_data(n: int, p: int) -> tuple[Any]:
    """y and the regressors, as p variables."""
    y, x = timing_data(n, p)
    x[:, 0] = y
    return (x,)


@dataclass(frozen=True)
class Race:
    """Our call, which returns its objective, and the peers with the sizes that they run."""

    ours: Call
    r_peers: tuple[str, ...]
    sizes: range = range(6)
    python_peers: dict[str, tuple[Call, range]] = field(default_factory=dict)
    data: Callable[[int, int], tuple[Any, ...]] = timing_data


def regression(method: Any) -> Call:
    def fit(y: Any, x: Any) -> float:
        result = smr.RLM(y, x, method=method).fit()
        _ = result.bse
        return result.objective

    return fit


L1_PEERS = ("rq.br", "rq.fn", "rq.pfn")

RACES = {
    "mm": Race(regression("mm"), ("lmrob.fit",)),
    "m": Race(
        regression("m"),
        ("rlm",),
        python_peers={"sm.RLM": (lambda y, x: sm.RLM(y, x).fit().bse, range(6))},
    ),
    "lts": Race(regression("lts"), ("ltsReg",), range(5)),
    "lms": Race(regression("lms"), ("lqs",), range(4)),
    "l1": Race(
        regression("l1"),
        L1_PEERS,
        range(1, 6),
        {
            "QuantReg": (lambda y, x: sm.QuantReg(y, x).fit().bse, range(6)),
            "QuantileRegressor": (
                lambda y, x: QuantileRegressor(alpha=0).fit(x[:, 1:], y),
                range(3),
            ),
        },
    ),
    "boscovich": Race(lambda y, x: regression("boscovich")(y, x) * np.nan, L1_PEERS, range(1, 6)),
    "mcd": Race(
        lambda x: smr.covariance.mcd(x).objective,
        ("covMcd",),
        python_peers={
            "MinCovDet": (lambda x: MinCovDet(random_state=0).fit(x), range(4)),
            "CovDetMCD": (lambda x: CovDetMCD(x).fit((sum(x.shape) + 1) // 2), range(5)),
        },
        data=variables_data,
    ),
    "mve": Race(
        lambda x: smr.covariance.mve(x).objective, ("CovMve",), range(5), data=variables_data
    ),
    "covariance-s": Race(
        lambda x: smr.covariance.s(x).objective, ("CovSest",), range(4), data=variables_data
    ),
}


def fastest(peers: tuple[str, ...], data: tuple[Any, ...]) -> tuple[float, float]:
    """The time and objective of the fastest peer that can fit these data."""
    results = []
    for peer in peers:
        with contextlib.suppress(RError):
            results.append(r_time(peer, *data[::-1]))
    return min(results)


def run(race: Race) -> pd.DataFrame:
    rows = {}
    for k in race.sizes:
        data = race.data(*SIZES[k])
        race.ours(*data)
        ours, objective = best_time(partial(race.ours, *data))
        theirs, their_objective = fastest(race.r_peers, data)
        row = {"ours, ms": ms(ours), f"`{'`, `'.join(race.r_peers)}`, ms": ms(theirs)}
        row["times as fast"] = f"**{theirs / ours:.1f}**"
        if np.isfinite([objective, their_objective]).all():
            gap = (objective - their_objective) / max(abs(their_objective), 1)
            row["our objective"] = "equal" if abs(gap) < 1e-7 else "lower" if gap < 0 else "HIGHER"
        for name, (call, sizes) in race.python_peers.items():
            if k in sizes:
                row[f"`{name}`, ms"] = ms(best_time(partial(call, *data))[0])
        rows["{:,} x {}".format(*SIZES[k])] = row
    return by_row(rows, "n x p")


for name, race in RACES.items():
    table(f"speed-{name}")(partial(run, race))


@table("machine")
def machine() -> str:
    info = Path("/proc/cpuinfo")
    models = (
        re.findall(r"model name\s*: (.*)", info.read_text())
        if info.exists()
        else [platform.processor()]
    )
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "statsmodels"))
    return (
        f"Measured on {len(models)} cores of an {models[0]}, with Python "
        f"{platform.python_version()}, {packages}, {r_reference.versions()}."
    )


@table("r-agreement")
def agreement() -> pd.DataFrame:
    return verdicts(list(reports())).rename_axis("Data")


@table("speed-gm")
def gm() -> pd.DataFrame:
    rows = {}
    for n, p in SIZES[:4]:
        y, x = timing_data(n, p)
        calls = {name: partial(regression(name), y, x) for name in ("lms", "mallows", "schweppe")}
        calls["leverage weights"] = partial(smr.leverage_weights, x)
        rows[f"{n:,} x {p}"] = {
            f"{name}, ms": ms(best_time(call)[0]) for name, call in calls.items()
        }
    return by_row(rows, "n x p")
