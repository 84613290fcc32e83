"""Fits saved by each released format still open. Never write the stored files again."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sm_robust import storage

SAVED = Path(__file__).parent.parent / "saved"
FORMULA = "y ~ center(x) + np.log(z) + g"


def data():
    k = np.arange(60)
    frame = pd.DataFrame({"x": np.sin(k), "z": 1 + k % 7, "g": np.resize(list("abc"), 60)})
    frame["y"] = frame.x + np.cos(k * k) + 20 * (k < 4)
    frame.loc[9, "x"] = np.nan
    return frame.assign(w=1 + k % 2).set_axis(pd.date_range("2020", periods=60, name="day"))


def facts(fit):
    names = ("params", "bse", "pvalues", "scale", "objective", "resid", "weights")
    values = {name: getattr(fit, name) for name in names} | {"predict": fit.predict(data()[:5])}
    return {name: np.ravel(value).tolist() for name, value in values.items()}


@pytest.mark.parametrize("number", range(1, storage.FORMAT + 1))
def test_stored_fits_open_whole(number):
    fits = pickle.loads(gzip.decompress((SAVED / f"format{number}.pickle.gz").read_bytes()))
    for name, expected in json.loads((SAVED / f"format{number}.json").read_text()).items():
        fit = fits[name]
        for fact, values in facts(fit).items():
            np.testing.assert_allclose(values, expected[fact], rtol=1e-9, atol=1e-12)
        assert list(fit.resid.index) == list(data().dropna().index)
        assert set(data().index[:4]) <= set(fit.outliers().index)
        assert "np.log(z)" in str(fit.summary())
