"""Labels and distances of a covariance result."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import sm_robust as smr
from sm_robust.covariance import hybrid


def test_frames_and_arrays(salinity):
    holed = salinity.convert_dtypes()
    holed.loc[3, "trend"] = pd.NA
    result, plain = hybrid(holed), hybrid(salinity.drop(3).to_numpy())
    assert (result.n_missing, result.nobs, list(result.covariance)) == (1, 27, list(salinity))
    assert_allclose(result.correlation, plain.correlation)
    assert type(plain.distances) is np.ndarray
    new = result.mahalanobis(holed.iloc[:, ::-1])
    assert np.isnan(new[3])
    pd.testing.assert_series_equal(new.drop(3), result.distances)


def test_columns_of_one_name():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "a", "b"])
    result = smr.covariance.mcd(frame)
    np.testing.assert_allclose(result.mahalanobis(frame), result.distances)
