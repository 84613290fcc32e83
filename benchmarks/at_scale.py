"""Thousands of grouped fits, and a fit to more rows than a worker can hold."""

import tempfile
import time
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster

import sm_robust as smr
from benchmarks.recipes import grouped_data, leverage_data
from benchmarks.tables import by_row, table
from benchmarks.timing import best_time, ms, r_groups_time
from r_reference import session

FILES, FILE_ROWS = 100, 500_000
REGRESSORS = [f"x{j}" for j in range(1, 10)]


@table("speed-groups")
def groups() -> pd.DataFrame:
    nox = session.call("example_variables", package="robustbase", name="NOxEmissions")["x"]
    sets = {
        "2,000 groups of 30 rows": grouped_data(2000, 30),
        "NOxEmissions, 338 days": pd.DataFrame(nox, columns=["group", "y", "x1", "x2"]),
    }
    rows = {}
    for name, data in sets.items():
        fit = partial(smr.fit_groups, "y ~ x1 + x2", data, by="group")
        ours = best_time(fit)[0]
        theirs = r_groups_time(data[["y", "x1", "x2", "group"]])
        rows[name] = {
            "ours, ms": ms(ours),
            "`lapply(split(...), lmrob)`, ms": ms(theirs),
            "times as fast": f"**{theirs / ours:.1f}**",
            "ours with two jobs, ms": ms(best_time(partial(fit, n_jobs=2))[0]),
        }
    return by_row(rows)


def peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


@table("speed-dask")
def partitioned() -> pd.DataFrame:
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for k in range(FILES):
            y, x = leverage_data(FILE_ROWS, 10, seed=k)
            part = pd.DataFrame(x[:, 1:], columns=REGRESSORS).assign(y=y)
            part.to_parquet(Path(folder, f"{k}.parquet"), compression=None, use_dictionary=False)
        for workers in (1, 2):
            options = {
                "threads_per_worker": 1,
                "memory_limit": "1GB",
                "host": "127.0.0.1",
                "dashboard_address": None,
            }
            with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
                began = time.perf_counter()
                fit = smr.rlm(f"y ~ {' + '.join(REGRESSORS)}", dd.read_parquet(folder)).fit()
                rows[str(workers)] = {
                    "seconds": f"{time.perf_counter() - began:.0f}",
                    "passes": str(fit.passes),
                    "a worker's peak memory, MB": f"{max(client.run(peak_megabytes).values()):.0f}",
                    "largest error of a coefficient": f"{(fit.params - 1).abs().max():.4f}",
                }
    return by_row(rows, "Workers")
