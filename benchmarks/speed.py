"""Each method beside its peers, on the same data."""

import platform
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import statsmodels.api as sm
from sklearn.covariance import MinCovDet
from statsmodels.robust.covariance import CovDetMCD

import r_reference
import sm_robust as smr
from benchmarks.recipes import leverage_data, variables_data
from benchmarks.tables import by_row, table
from benchmarks.timing import best_time, ms, r_time
from r_reference.__main__ import reports, verdicts

SIZES = ((100, 5), (1000, 10), (10_000, 10), (5000, 50), (100_000, 20), (1_000_000, 10))

Call = Callable[..., Any]


@dataclass(frozen=True)
class Race:
    """Our call, which returns its objective, and the peers with the sizes that they run."""

    ours: Call
    r_peers: tuple[str, ...]
    sizes: range = range(6)
    python_peers: dict[str, tuple[Call, range]] = field(default_factory=dict)
    data: Callable[[int, int], tuple[Any, ...]] = leverage_data


def regression(method: Any) -> Call:
    def fit(y: Any, x: Any) -> float:
        result = smr.RLM(y, x, method=method).fit()
        _ = result.bse
        return result.objective

    return fit


RACES = {
    "mm": Race(regression("mm"), ("lmrob.fit",)),
    "m": Race(
        regression("m"),
        ("rlm",),
        python_peers={"sm.RLM": (lambda y, x: sm.RLM(y, x).fit().bse, range(6))},
    ),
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


def run(race: Race) -> pd.DataFrame:
    rows = {}
    for k in race.sizes:
        data = race.data(*SIZES[k])
        race.ours(*data)
        ours, objective = best_time(partial(race.ours, *data))
        theirs, their_objective = min(r_time(peer, *data[::-1]) for peer in race.r_peers)
        row = {"ours, ms": ms(ours), f"`{'`, `'.join(race.r_peers)}`, ms": ms(theirs)}
        row["times as fast"] = f"**{theirs / ours:.1f}**"
        if their_objective == their_objective:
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
