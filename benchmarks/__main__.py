"""`python -m benchmarks [table ...]`: measure, and rewrite those tables in the docs."""

import os

# One thread each, set before NumPy, Numba and R read it.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"

import argparse
import importlib
import warnings

from benchmarks.tables import TABLES, write

MODULES = (
    "speed",
    "real_speed",
    "overheads",
    "regression_quality",
    "covariance_quality",
    "paper_studies",
    "inference_quality",
    "default_fit_tables",
    "outlier_lists",
    "panels",
    "glm",
    "wide",
    "one_answer",
    "quantiles",
    "fitted_factors",
    "univariate_speed",
    "at_scale",
    "unseen",
)


def main() -> None:
    for module in MODULES:
        importlib.import_module(f"benchmarks.{module}")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"by default all of: {', '.join(TABLES)}")
    warnings.simplefilter("ignore")
    for name in parser.parse_args().tables or TABLES:
        print(f"\n{name}\n{write(name)}", flush=True)


if __name__ == "__main__":
    main()
