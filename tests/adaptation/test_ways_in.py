"""Groups, Dask frames and saved fits adapt as a single fit does."""

import pickle

import dask
import dask.dataframe as dd
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import sm_robust as smr
from tests.adaptation import samples
from tests.adaptation.samples import FORMULA, KINDS, each_sample, fitted


def reloaded(fit):
    return pickle.loads(pickle.dumps(fit))


def test_groups():
    parts = {sample.__name__: sample() for sample in (*KINDS, samples.clean)}
    for part in parts.values():
        part.loc[1, "y"] += 500
    data = pd.concat(parts, names=["part"]).reset_index(level=0).reset_index(drop=True)
    made = smr.fit_groups(FORMULA, data, "part")
    assert set(made.adaptations) == {(), *((kind,) for kind in KINDS.values())}
    for fits in (made, reloaded(made)):
        listed = fits.outliers()
        for name, rows in data.groupby("part"):
            expected = fitted(rows)
            assert fits.adaptations[name] == fits[name].adaptations == expected.adaptations
            assert_allclose(fits.params.loc[name], expected.params, rtol=1e-6)
            assert_allclose(fits.bse.loc[name], expected.bse, rtol=1e-6)
            assert set(listed.index) & set(rows.index) == set(expected.outliers().index)


@pytest.mark.parametrize(
    ("sample", "size"),
    [(sample, ()) for sample in KINDS]
    + [(sample, (120_000,)) for sample in KINDS if sample is not samples.few_rows],
)
def test_dask(sample, size):
    data = sample(*size)
    expected = fitted(data)
    with dask.config.set(scheduler="synchronous"):
        fit = fitted(dd.from_pandas(data, npartitions=2))
        assert_allclose(fit.sresid.compute(), expected.sresid, rtol=1e-5, atol=1e-5)
        assert_allclose(fit.scales.compute(), expected.scales, rtol=1e-5)
        assert list(fit.outliers().compute().index) == list(expected.outliers().index)
    assert fit.adaptations == expected.adaptations == (KINDS[sample],)
    assert_allclose((fit.params - expected.params) / expected.bse, 0, atol=1e-4)
    assert_allclose(fit.bse, expected.bse, rtol=1e-5)
    assert (fit.notes, fit.n_rejected) == (expected.notes, expected.n_rejected)


@each_sample
def test_saved_fits(sample):
    data = sample()
    data.loc[1, "y"] += 500
    fit = fitted(data)
    for loaded in (reloaded(fit), reloaded(reloaded(fit))):
        assert loaded.adaptations == fit.adaptations == (KINDS[sample],)
        assert str(loaded.summary()) == str(fit.summary())
        for name in ("params", "bse", "scales", "sresid", "weights"):
            assert_series_equal(getattr(loaded, name), getattr(fit, name))
        assert_frame_equal(loaded.outliers(), fit.outliers())
        assert_frame_equal(*(f.get_prediction(data).summary_frame() for f in (loaded, fit)))
        # These work the covariance out again from the rows' scores.
        assert_frame_equal(loaded.bootstrap(50).params, fit.bootstrap(50).params)
        assert_frame_equal(loaded.drop1(), fit.drop1())
        assert loaded.compare_ls().test.pvalue == pytest.approx(fit.compare_ls().test.pvalue)
        assert_allclose(loaded.get_influence().dfbeta, fit.get_influence().dfbeta, atol=1e-9)
        assert [list(r.rows) for r in loaded.rivals] == [list(r.rows) for r in fit.rivals]


@each_sample
def test_prediction_needs_no_rows(sample):
    data = sample()
    fit = fitted(data)
    table, predictions = str(fit.summary()), fit.get_prediction(data).summary_frame()
    fit.remove_data()
    assert str(reloaded(fit).summary()) == table
    assert_frame_equal(reloaded(fit).get_prediction(data).summary_frame(), predictions)
