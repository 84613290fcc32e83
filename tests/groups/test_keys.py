"""The keys of grouped fits."""

import pickle

import numpy as np
import pandas as pd

import sm_robust as smr
from tests.support import line_data


def test_groups_by_month_of_unsorted_rows():
    data = line_data(0, 60).assign(t=pd.date_range("2020-01-01", "2020-02-29")[::-1])
    data["y"] = np.where(data.t.dt.month == 1, 50, -50) * data.x + data.y
    fits = smr.fit_groups("y ~ x", data, by=pd.Grouper(key="t", freq="MS"))
    np.testing.assert_allclose(fits.params["x"], [52, -48], atol=1)


def test_groups_with_missing_keys_pickle():
    data = line_data(0, 80).assign(g=["a", None] * 40, k=np.repeat([0, 1], 40))
    fits = pickle.loads(pickle.dumps(smr.fit_groups("y ~ np.exp(x)", data, by=["g", "k"])))
    for key, params in fits.params.iterrows():
        np.testing.assert_allclose(fits[key].params, params)
    alone = smr.rlm("y ~ np.exp(x)", data[data.g.isna() & (data.k == 0)]).fit()
    np.testing.assert_allclose(fits[np.nan, 0].params, alone.params)
