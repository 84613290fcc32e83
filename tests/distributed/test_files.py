"""Dask frames that were read from files, whose index repeats and tells nothing of the order."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import sm_robust as smr
from benchmarks.recipes import grouped_data

FORMULA = "y ~ x1 + x2"


@pytest.fixture(params=["parquet", "csv"])
def frames(request, tmp_path):
    data = grouped_data(12, 50).assign(**{f"unused{k}": k for k in range(10)})
    data.loc[[3, 170, 171], "x1"] = np.nan
    for k, part in data.groupby("group"):
        getattr(part, f"to_{request.param}")(tmp_path / f"{k:02}.{request.param}", index=False)
    frame = getattr(dd, f"read_{request.param}")(str(tmp_path / f"*.{request.param}"))
    return frame, frame.compute()


def test_values_land_on_their_own_rows(frames):
    frame, data = frames
    fit, expected = (smr.rlm(FORMULA, rows).fit() for rows in frames)
    joined = frame.assign(f=fit.fittedvalues, r=fit.resid, p=fit.predict(frame)).compute()
    assert_allclose(joined.y, data.y)
    assert_allclose(joined.f, expected.predict(data))
    assert_allclose(joined.p, joined.f)
    assert_allclose(joined.r, joined.y - joined.f, atol=1e-12)
    rejected = data.dropna()[expected.weights.to_numpy() < 0.01]
    assert_frame_equal(frame[fit.weights < 0.01].compute(), rejected)


def test_outliers_say_which_row_they_are(frames):
    _, data = frames
    fit, expected = (smr.rlm(FORMULA, rows).fit() for rows in frames)
    listed = fit.outliers().compute()
    assert_frame_equal(listed, expected.outliers())
    rows = data.iloc[listed.position]
    assert len(rows) > 50
    assert_allclose(rows.y - expected.predict(rows), listed.resid)


def test_remove_data(stars):
    fit = smr.rlm("light ~ temperature", dd.from_pandas(stars, npartitions=3)).fit()
    table, predictions = str(fit.summary()), fit.predict(stars)
    fit.remove_data()
    for result in (fit, pickle.loads(pickle.dumps(fit))):
        assert str(result.summary()) == table
        assert_series_equal(result.predict(stars), predictions)
        assert result._results.resid is None


@pytest.mark.parametrize("adapt", [True, False])
@pytest.mark.parametrize(("seed", "p", "weight"), [(29, 5, 1e6), (30, 2, 1e7)])
def test_a_few_very_heavy_weights(seed, p, weight, adapt):
    rng, n = np.random.default_rng(seed), 120_000
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    formula = f"y ~ {' + '.join(data)}"
    data = data.assign(y=1 + data.sum(axis=1) + rng.normal(size=n), w=1.0)
    data.loc[rng.choice(n, 100, replace=False), "w"] = weight
    fit, expected = (
        smr.rlm(formula, rows, method=smr.methods.MM(adapt=adapt), var_weights="w").fit()
        for rows in (dd.from_pandas(data, npartitions=2), data)
    )
    assert_allclose((fit.params - expected.params) / expected.bse, 0, atol=1e-4)
