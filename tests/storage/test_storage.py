"""Saved fits open whole."""

import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import sm_robust as smr
from sm_robust import storage


def reloaded(fit):
    return pickle.loads(pickle.dumps(fit))


@pytest.mark.parametrize("method", smr.methods.BY_NAME)
def test_round_trip(frame, method, tmp_path):
    frame.loc["row9", "x"] = np.nan
    fit = smr.rlm("y ~ center(x) + np.log(z) + g", frame, method=method, var_weights="w").fit()
    fit.save(tmp_path / "fit.pickle")
    loaded = sm.load(tmp_path / "fit.pickle")
    assert str(loaded.summary()) == str(fit.summary())
    for name in ("params", "bse", "resid", "weights", "sresid", "pvalues"):
        assert_series_equal(getattr(loaded, name), getattr(fit, name))
    assert_series_equal(loaded.predict(frame), fit.predict(frame))
    assert_allclose(
        loaded.solution.resid(loaded.problem), fit.solution.resid(fit.problem), atol=1e-12
    )
    assert_series_equal(loaded.model.fit().params, fit.params)
    assert_series_equal(reloaded(loaded).params, fit.params)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020", periods=80, tz="Europe/Oslo", name="day"),
        pd.period_range("2020", periods=80, freq="M"),
        pd.MultiIndex.from_product([list("ab"), range(40)], names=["side", "k"]),
        pd.CategoricalIndex(list("uv") * 40),
        pd.interval_range(0, 80),
    ],
)
def test_any_index(frame, index):
    assert reloaded(smr.rlm("y ~ x", frame.set_axis(index)).fit()).resid.index.equals(index)


def test_only_lasting_names_are_stored(frame):
    frame["secret"] = "not for the file"
    stored = pickle.dumps(smr.rlm("y ~ x + g", frame).fit())
    words = {value for _, value, _ in pickletools.genops(stored) if isinstance(value, str)}
    assert not [word for word in words if word.startswith(("sm_robust.", "pandas", "patsy"))]
    assert b"not for the file" not in stored


def test_a_lost_function_costs_only_prediction(frame):
    def local(values):
        return values**2

    fit = smr.rlm("y ~ x + local(z)", frame, method="m").fit(scale_est=lambda r: np.abs(r).mean())
    loaded = reloaded(fit)
    assert str(loaded.summary()) == str(fit.summary())
    with pytest.raises(ValueError, match="could not be saved"):
        loaded.predict(frame)
    loaded.model.design.namespace["local"] = local
    assert_allclose(loaded.predict(frame), fit.fittedvalues)


def test_remove_data(frame, tmp_path):
    fit = smr.rlm("y ~ x + g", frame, var_weights="w").fit()
    table, predictions = str(fit.summary()), fit.predict(frame)
    _ = fit.resid, fit.sresid
    fit.save(tmp_path / "fit.pickle", remove_data=True)
    stored, loaded = (tmp_path / "fit.pickle").read_bytes(), sm.load(tmp_path / "fit.pickle")
    assert not [
        v for v in (b"row7", *(frame[c].to_numpy()[7].tobytes() for c in "xyw")) if v in stored
    ]
    assert str(loaded.summary()) == table
    assert_series_equal(loaded.predict(frame), predictions)
    assert_frame_equal(loaded.conf_int(), fit.conf_int())


def test_a_later_format_is_refused(frame, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        stored = pickle.dumps(smr.rlm("y ~ x", frame).fit())
    with pytest.raises(ValueError, match="later release"):
        pickle.loads(stored)
