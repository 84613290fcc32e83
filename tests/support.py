"""Data that several test files read."""

import json
from pathlib import Path

import pandas as pd
import pytest

HERE = Path(__file__).parent
CASES = {case["name"]: case for case in json.loads((HERE / "cases" / "cases.json").read_text())}


def case_data(name, twin=False):
    case = CASES[name]
    dtype = None if twin else case.get("dtype")
    return pd.read_csv(HERE / "cases" / case["twin" if twin else "file"], dtype=dtype)


def read_in_place(name):
    """A data set that may not be redistributed, from beside the checkout."""
    path = HERE.parent.parent / "shared" / "data" / "read_in_place" / name
    if not path.exists():
        pytest.skip(f"{name} may not be redistributed, and is not beside this checkout")
    return pd.read_csv(path)
