"""Whether searches on real data end at one objective, and at one no worse than R's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import sm_robust as smr
from benchmarks import real_data
from benchmarks.real_speed import design, part
from benchmarks.tables import by_row, table
from benchmarks.timing import r_best
from r_reference import examples, session

TRIES = 10
SAME = 1e-7  # Objectives that differ by a smaller share are equal.
MOST_ROWS, MOST_COLUMNS = 10_000, 20  # R's ten searches take too long beyond these.
PART_ROWS = 120, 1000
RRCOV = {"rice": 6, "bus": 18, "hemophilia": 2, "soil": 4, "un86": 7}
PEERS = {"s": "lmrob.fit", "lts": "ltsReg", "lms": "lqs"}

Search = Callable[[Any, int], float]


def gaps(search: Search, n: int, theirs: Callable[[], float]) -> dict[str, float]:
    """The relative ranges over orders and over seeds, and the worst seed's excess over R."""
    orders = [search(np.random.default_rng(k).permutation(n), 0) for k in range(TRIES)]
    seeds = [search(np.arange(n), k) for k in range(TRIES)]
    try:
        best = theirs()
    except session.RError:
        best = np.inf
    least = min(seeds)
    excess = max(seeds) / best - 1 if 0 < best < np.inf else np.nan
    if not least:
        return {"row order": float(max(orders) > 0), "rng": float(max(seeds) > 0), "above R": 0.0}
    return {"row order": np.ptp(orders) / least, "rng": np.ptp(seeds) / least, "above R": excess}


def regression_gaps(y: Any, x: Any, method: str) -> dict[str, float]:
    def search(rows: Any, rng: int) -> float:
        model = smr.RLM(y[rows], x[rows], method=method)
        return model.fit(rng=rng, cov_type=None if method == "lms" else "HC0").objective

    return gaps(search, len(y), lambda: r_best(PEERS[method], x, y))


def mcd_gaps(x: np.ndarray) -> dict[str, float]:
    """As a variance: the p-th root of the determinant."""
    n, p = x.shape
    return gaps(
        lambda rows, rng: np.exp(smr.covariance.mcd(x[rows], rng=rng).objective / p),
        n,
        lambda: np.exp(r_best("covMcd", x) / p),
    )


def all_gaps() -> dict[str, pd.DataFrame]:
    shapes = {name: design(name)[1].shape for name in real_data.REGRESSIONS.index}
    names = [name for name, (n, p) in shapes.items() if n <= MOST_ROWS and p <= MOST_COLUMNS]
    found = {
        method.upper(): pd.DataFrame(
            {name: regression_gaps(*design(name), method) for name in names}
        ).T
        for method in PEERS
    }
    tables = {name: examples.variables(name).to_numpy() for name in examples.COVARIANCES}
    for name, p in RRCOV.items():
        tables[name] = session.call("example_variables", package="rrcov", name=name)["x"][:, :p]
    return found | {"MCD": pd.DataFrame({name: mcd_gaps(x) for name, x in tables.items()}).T}


def counted(found: dict[str, pd.DataFrame]) -> pd.DataFrame:
    def cell(column: pd.Series) -> str:
        count = (column > SAME).sum()
        return f"{count}, up to {column.max():.2%} ({column.idxmax()})" if count else "0"

    rows = {
        f"{method}, {len(frame)} data sets": {name: cell(column) for name, column in frame.items()}
        for method, frame in found.items()
    }
    return by_row(rows, "Data sets that differ")


table("one-answer")(lambda: counted(all_gaps()))


@table("one-answer-parts")
def parts() -> pd.DataFrame:
    found = {}
    for size in PART_ROWS:
        names = [name for name in real_data.REGRESSIONS.index if len(design(name)[0]) > 1.5 * size]
        drawn = {name: part(name, size) for name in names}
        sets = {
            name: (y, x)
            for name, (y, x) in drawn.items()
            if np.linalg.matrix_rank(x) == x.shape[1] <= MOST_COLUMNS
        }
        for method in PEERS:
            own = {name: regression_gaps(*data, method) for name, data in sets.items()}
            found[f"{method.upper()}, {size:,} rows"] = pd.DataFrame(own).T
    return counted(found)
