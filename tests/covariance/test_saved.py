"""Covariance results, pickled by this release and in format 1."""

import gzip
import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_equal

import r_reference
import sm_robust as smr
from sm_robust import storage

pytestmark = pytest.mark.filterwarnings("ignore::sm_robust.exceptions.ExactFitWarning")

ROOT = Path(__file__).parents[2]
STORED = pickle.loads(gzip.decompress((ROOT / "tests/saved/format1-others.pickle.gz").read_bytes()))
OLD = [name for name in STORED if name.startswith(("covariance", "robust covariance"))]
ESTIMATORS = ["hybrid", "mcd", "mve", "s", "mm"]
FIGURES = [
    "method", "options", "search", "location", "covariance", "raw_location", "raw_covariance",
    "distances", "support", "objective", "hyperplane", "converged", "n_hits", "n_missing", "notes",
]  # fmt: skip


def tables():
    x = np.random.default_rng(0).normal(size=(40, 3))
    x[:3] += 9
    x[7, 1] = np.nan
    frame = pd.DataFrame(x, columns=list("abc"))
    days = pd.date_range("2020-01-01", periods=40, tz="Europe/Paris", name="day")
    return {
        "array": x,
        "dates": frame.set_axis(days).set_axis(days[:3], axis=1),
        "levels": frame.set_axis(pd.MultiIndex.from_product([list("uv"), range(20)])),
        "exact fit": frame.assign(c=2 * frame.a),
    }


def opened(name):
    result = pickle.loads(STORED[name])
    return getattr(result, "result_", result)


def assert_same(result, other):
    for name in FIGURES:
        ours, theirs = getattr(result, name), getattr(other, name)
        assert type(ours) is type(theirs)
        if isinstance(ours, pd.Series | pd.DataFrame):
            assert ours.equals(theirs), name
        else:
            assert_equal(ours, theirs, name)
    assert vars(result.scatter.estimate).keys() == vars(other.scatter.estimate).keys()
    pd.testing.assert_frame_equal(result.outliers(), other.outliers())


@pytest.mark.parametrize("table", tables())
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_result_comes_back_whole_and_names_only_what_lasts(estimator, table):
    result, named = getattr(smr.covariance, estimator)(tables()[table]), set()
    result.summary()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    assert_same(result, Recorder(io.BytesIO(pickle.dumps(result))).load())
    ours = {name for name in named if not name.startswith("numpy.")}
    assert ours == {"sm_robust.covariance.CovarianceResults"}


def test_the_stored_fields_change_only_with_the_format():
    state = smr.covariance.mcd(tables()["array"]).__getstate__()
    assert state["format"] == storage.FORMAT
    assert " ".join(state) == "format method options data scatter"
    assert " ".join(state["data"]) == "table names index positions n_missing"
    assert " ".join(state["scatter"]) == "centers spreads estimate free planes"
    assert " ".join(state["scatter"]["estimate"]) == (
        "root raw_root support objective hits search converged boundary breakdown"
    )


def test_a_later_format_is_refused():
    blank = object.__new__(smr.covariance.CovarianceResults)
    with pytest.raises(ValueError, match="later release"):
        blank.__setstate__({"format": storage.FORMAT + 1})


@pytest.mark.parametrize("name", OLD)
def test_an_old_result_can_be_read_plotted_and_saved_again(name):
    result = opened(name)
    assert result.exact_fit == (name == "covariance exact")
    assert len(result.outliers()) == 3
    assert result.method in str(result.summary())
    pyplot.close(result.plot(variables=result.data.names[:2]))
    assert_same(result, pickle.loads(pickle.dumps(result)))


@pytest.mark.r
@pytest.mark.parametrize("name", OLD)
def test_an_old_result_agrees_with_r(name):
    report = r_reference.check(opened(name))
    assert report.ok, report


def test_an_old_result_opens_before_the_library_is_imported():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    command, stored = [sys.executable, "-c", code], STORED["covariance mcd"]
    run = subprocess.run(command, input=stored, capture_output=True, check=True, cwd=ROOT)
    assert run.stdout.strip() == b"<CovarianceResults: MCD, 89 x 3>"


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_estimator_is_a_function_that_pickles_though_a_module_has_its_name(estimator):
    function = getattr(smr.covariance, estimator)
    assert pickle.loads(pickle.dumps(function)) is function
