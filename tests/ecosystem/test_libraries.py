"""Other libraries accept our fits, and we accept their frames."""

import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

import sm_robust as smr


def test_polars(frame):
    polars = pytest.importorskip("polars")
    frame = frame.reset_index(drop=True)
    frame.loc[9, ["x", "g"]] = None
    other = polars.from_pandas(frame).with_columns(polars.col("g").cast(polars.Enum(list("abcde"))))
    fit, expected = (
        smr.rlm("y ~ x + g", data, var_weights=data["w"]).fit() for data in (other, frame)
    )
    assert_series_equal(fit.params, expected.params)
    assert_series_equal(fit.predict(other), expected.predict(frame))
    assert_allclose(
        smr.covariance.mcd(other["x", "y"]).location, smr.covariance.mcd(frame[["x", "y"]]).location
    )


def test_marginaleffects(frame):
    marginaleffects = pytest.importorskip("marginaleffects")
    fit = smr.rlm("y ~ x + z + g", frame).fit()
    slopes = marginaleffects.avg_slopes(fit, variables="x")
    assert_allclose(
        [slopes["estimate"][0], slopes["std_error"][0]], [fit.params.x, fit.bse.x], rtol=1e-3
    )


def test_maketables(frame):
    maketables = pytest.importorskip("maketables")
    fit = smr.rlm("y ~ x + z", frame).fit()
    assert f"{fit.params.x:.3f}" in maketables.ETable([fit]).df.to_string()
