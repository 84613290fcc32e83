"""Fits to a Dask frame, on a real cluster of two worker processes."""

import os
import pickle

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import sm_robust as smr
from benchmarks.recipes import grouped_data, leverage_data
from tests.support import known_miss

pytestmark = pytest.mark.xdist_group("cluster")

FORMULA = "y ~ x1 + x2 + g"


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def data():
    y, x = leverage_data(120_000, 3)
    frame = pd.DataFrame(
        {
            "y": y,
            "x1": x[:, 1],
            "x2": x[:, 2],
            "g": np.tile(list("abc"), 40_000),
            "w": 1 + np.arange(120_000) % 4,
        }
    )
    frame.loc[frame.index[x[:, 1] < 0][-4:], "g"] = "rare"
    frame.loc[[5, 70_000], "x2"] = np.nan
    return frame


def partitioned(*frames):
    return dd.from_map(
        lambda k: frames[k], range(len(frames)), meta=frames[0].head(0), enforce_metadata=False
    )


def assert_same_fit(fit, expected):
    assert_allclose((fit.params - expected.params) / expected.bse, 0, atol=1e-5)
    assert_series_equal(fit.bse, expected.bse, rtol=1e-6)
    assert (fit.scale, fit.rsquared) == pytest.approx((expected.scale, expected.rsquared), rel=1e-7)
    assert (fit.nobs, fit.n_rejected, fit.converged) == (expected.nobs, expected.n_rejected, True)


@pytest.mark.parametrize("method", ["mm", "s", "m"])
def test_equals_the_fit_in_memory(data, method):
    fit = smr.rlm(FORMULA, dd.from_pandas(data, npartitions=3), method=method).fit()
    expected = smr.rlm(FORMULA, data, method=method).fit()
    assert_same_fit(fit, expected)
    assert str(fit.summary()).count("2 rows with missing values") == 1
    assert method == "m" or fit.passes <= 15


@known_miss("it takes 17")
def test_hubers_m_takes_at_most_15_passes(data):
    assert smr.rlm(FORMULA, dd.from_pandas(data, npartitions=3), method="m").fit().passes <= 15


def test_unkind_partitions(data):
    bad, rare = data.y - data.x1 - data.x2 < -8, data.g == "rare"
    rest = data[~bad & ~rare].sort_values("y")
    frame = partitioned(
        data[:0], rest[:50_000], data[bad], data[:0], rest[50_000:], data[rare & ~bad]
    )
    fit = smr.rlm(FORMULA, frame).fit()
    assert_same_fit(fit, smr.rlm(FORMULA, data).fit())
    assert fit.passes <= 15


def test_stateful_terms_computed_factors_and_weights(data):
    formula = "y ~ center(x1) + standardize(x2) + C(w > 2)"
    data = data.sort_values("x2").assign(v=lambda d: d.w - 1)
    fit = smr.rlm(
        formula, dd.from_pandas(data.reset_index(drop=True), npartitions=3), var_weights="v"
    ).fit()
    expected = smr.rlm(formula, data, var_weights="v").fit()
    assert_same_fit(fit, expected)
    for result in (fit, pickle.loads(pickle.dumps(fit))):
        assert_allclose(result.predict(data[:5]), expected.predict(data[:5]), rtol=1e-6)
        assert_allclose(result.conf_int(), fit.conf_int())


def test_rows_come_back_lazily(data):
    fit, expected = (
        smr.rlm(FORMULA, frame).fit() for frame in (dd.from_pandas(data, npartitions=3), data)
    )
    for name in ("resid", "weights"):
        assert isinstance(getattr(fit, name), dd.Series)
        assert_series_equal(
            getattr(fit, name).compute(),
            getattr(expected, name).reindex(data.index),
            check_names=False,
            atol=1e-5,
        )
    flagged = fit.outliers().compute()
    assert list(flagged.index) == list(expected.outliers().index)
    assert (flagged.kind == "bad leverage").mean() > 0.99


def test_a_killed_worker_changes_nothing(data, tmp_path):
    def read(k):
        reads = tmp_path / "reads"
        with reads.open("a") as file:
            file.write(".")
        if reads.stat().st_size > 10 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(1)
        return data[k * 40_000 : (k + 1) * 40_000]

    calm = smr.rlm(
        FORMULA, partitioned(*(data[k * 40_000 : (k + 1) * 40_000] for k in range(3)))
    ).fit()
    fit = smr.rlm(
        FORMULA, dd.from_map(read, range(3), meta=data.head(0), enforce_metadata=False)
    ).fit()
    assert (tmp_path / "killed").exists()
    assert_series_equal(fit.params, calm.params, rtol=1e-12)


@pytest.mark.parametrize(
    ("formula", "change"),
    [
        ("y ~ x1 + g", "a rare level with outliers"),
        ("y ~ x1 + g + np.sqrt(w)", "a rare level that an expression drops"),
        ("y ~ x1 + standardize(u)", "a rare dummy"),
        ("y ~ x1 + u", "a column that differs in five rows"),
    ],
)
def test_what_a_plain_sample_would_miss(data, formula, change):
    data = data.assign(g=data.g.replace("rare", "a"), w=data.w * 1.0, u=0.0)
    data.loc[:99, "g"] = "rare"
    if "outliers" in change:
        data.loc[:34, "y"] += 30
    elif "drops" in change:
        data.loc[5:99, "w"] = -1.0
    else:
        data["u"] = data.x1 * ("differs" in change) + 3 * (data.index < 5)
        data.loc[:4, "y"] = 1 + data.x1[:5] + 15 + np.linspace(-1, 1, 5)
    with np.errstate(invalid="ignore"):
        expected = smr.rlm(formula, data).fit()
    for seed in range(3):
        fit = smr.rlm(formula, dd.from_pandas(data, npartitions=3)).fit(rng=seed)
        assert_same_fit(fit, expected)
        assert fit.passes <= 15


def test_weights_that_are_missing_or_zero(data):
    data = data[:2000].assign(w=np.tile([1.0, 0.0, 2.0, np.nan], 500)).fillna({"x2": 0})
    frame = dd.from_pandas(data, npartitions=3)
    notes = smr.rlm("y ~ x1", frame, var_weights="w").fit(cov_type=None).summary().extra_txt
    assert notes == smr.rlm("y ~ x1", data, var_weights="w").fit().summary().extra_txt
    with pytest.raises(ValueError, match="var_weights"):
        smr.rlm("y ~ x1", frame, var_weights="w", missing="raise").fit()


def test_lazy_values_line_up_with_the_frame(stars):
    frame = dd.from_pandas(stars, npartitions=4)
    fit = smr.rlm("light ~ temperature", frame).fit()
    for fitted in (fit.predict(), fit.predict(frame)):
        assert_allclose((frame.light - fitted).compute(), fit.resid.compute(), atol=1e-12)


def test_few_rows(stars):
    assert_same_fit(
        *(
            smr.rlm("light ~ temperature", frame).fit()
            for frame in (dd.from_pandas(stars, npartitions=4), stars)
        )
    )


def test_refusals(data):
    frame = dd.from_pandas(data, npartitions=3)
    with pytest.raises(ValueError, match="'mm', 's' and 'm'"):
        smr.rlm(FORMULA, frame, method="lts")
    with pytest.raises(ValueError, match="add a column"):
        smr.rlm("y ~ I(x1 - x1.mean())", frame)
    with pytest.raises(ValueError, match=r"inf.*'x1'"):
        smr.rlm(
            FORMULA,
            dd.from_pandas(data.assign(x1=data.x1.mask(data.index == 9, np.inf)), npartitions=3),
        ).fit()


def test_groups_on_the_cluster():
    data = grouped_data(250, 20)
    with joblib.parallel_config(backend="dask"):
        remote = smr.fit_groups("y ~ x1 + x2", data, by="group", n_jobs=-1)
    assert_frame_equal(remote.params, smr.fit_groups("y ~ x1 + x2", data, by="group").params)
