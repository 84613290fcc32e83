"""Fits saved by each released format still open. Never write the stored files again."""

import gzip
import json
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sm_robust import storage
from tests.saved import write

SAVED = Path(__file__).parent.parent / "saved"
FORMATS = range(1, storage.FORMAT + 1)


@pytest.mark.parametrize("number", FORMATS)
def test_stored_fits_open_whole(number):
    fits = pickle.loads(gzip.decompress((SAVED / f"format{number}.pickle.gz").read_bytes()))
    for name, expected in json.loads((SAVED / f"format{number}.json").read_text()).items():
        fit = fits[name]
        for fact, values in write.dated_facts(fit).items():
            np.testing.assert_allclose(values, expected[fact], rtol=1e-9, atol=1e-12)
        assert list(fit.resid.index) == list(write.dated().dropna().index)
        assert set(write.dated().index[:4]) <= set(fit.outliers().index)
        assert "np.log(z)" in str(fit.summary())


def stored_results(number):
    stored, figures = (
        gzip.decompress((SAVED / f"format{number}-others.{kind}.gz").read_bytes())
        for kind in ("pickle", "json")
    )
    figures = json.loads(figures)
    return [
        pytest.param(name, data, figures[name], id=f"{number} {name}")
        for name, data in pickle.loads(stored).items()
    ]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    ("name", "stored", "expected"), [case for k in FORMATS for case in stored_results(k)]
)
def test_every_kind_of_result_opens_whole_and_can_be_saved_again(name, stored, expected):
    result = pickle.loads(stored)
    for opened in (result, pickle.loads(pickle.dumps(result))):
        for values, figures in zip(write.facts(name, opened), expected, strict=True):
            np.testing.assert_allclose(values, figures, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("number", FORMATS)
def test_a_new_process_opens_them_without_an_import(number):
    code = (
        "import gzip, pickle, sys\n"
        "stored = pickle.load(gzip.open(sys.argv[1]))\n"
        "print(*(type(pickle.loads(stored[name])).__name__ for name in sys.argv[2:]))"
    )
    command = [
        sys.executable,
        "-c",
        code,
        SAVED / f"format{number}-others.pickle.gz",
        "influence",
        "groups",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["Influence", "GroupResults"], done.stderr


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_results_name_only_public_classes_and_refuse_a_later_format(monkeypatch):
    public = {"sm_robust.groups", "sm_robust.covariance", "sm_robust.sklearn", "sm_robust.methods"}
    results = write.results()
    names = ("groups", "groups l1", "covariance mcd", "regressor", "robust covariance")
    for name in (*names, *(name for name in results if "adapted" in name)):
        words = {word for _, word, _ in pickletools.genops(pickle.dumps(results[name]))}
        assert {w for w in words if str(w).startswith(("sm_robust.", "pandas", "patsy"))} <= public
        with monkeypatch.context() as patch:
            patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
            stored = pickle.dumps(results[name])
        with pytest.raises(ValueError, match="later release"):
            pickle.loads(stored)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_stored_glms_and_wide_results_open_whole():
    stored = pickle.loads(gzip.decompress((SAVED / "format2-more.pickle.gz").read_bytes()))
    assert stored.keys() == write.MORE.keys()
    for name, (data, figures) in stored.items():
        for values, expected in zip(write.MORE[name][1](pickle.loads(data)), figures, strict=True):
            np.testing.assert_allclose(values, expected, rtol=1e-7, atol=1e-9)
