"""The same rows give the same results in memory, as a group, on Dask and in scikit-learn."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sm_robust as smr
from sm_robust.distributed import subsample

METHODS = {
    "mm": smr.methods.MM(), "widened": smr.methods.MM(small_sample=True),
    "s": smr.methods.S(), "m": smr.methods.M(),
}  # fmt: skip

TROUBLES = ["outliers", "rival", "lost level", "exact fit", "aliased", "missing", "few rows"]


def troubled(trouble, seed, n):
    rng = np.random.default_rng(seed)
    n = 9 if trouble == "few rows" else n
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)})
    data["g"], noise = np.resize(list("abc"), n), rng.normal(size=n)
    some = data.index < 0.3 * n
    if trouble == "rival":
        data.loc[some, "x"] = 10 + data.x / 10
        noise = np.where(some, 15 + noise / 10, noise)
    elif trouble == "lost level":
        data.loc[:4, "g"] = "rare"
        noise[:5] = -60, -20, 20, 20.1, 70
    elif trouble == "exact fit":
        noise *= some
    else:
        noise[:2] += 20
    data["y"] = data.x + (data.g == "b") + noise
    if trouble == "aliased":
        data["z"] = 2 * data.x
    if trouble == "missing":
        data.loc[[5, n - 1], "z"] = np.nan
    return data


def with_warnings(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call()
    return result, [
        w.category for w in caught if issubclass(w.category, smr.exceptions.ModelWarning)
    ]


def assert_same_on_dask(data, method, options, tol, leverage=True):
    def fit(rows):
        return smr.rlm("y ~ x + z + g", rows, method=METHODS[method]).fit(**options)

    own, warned = with_warnings(lambda: fit(data))
    other, also_warned = with_warnings(lambda: fit(dd.from_pandas(data, npartitions=3)))
    assert warned == also_warned
    assert other.summary().extra_txt == own.summary().extra_txt
    names = ("params", "bse", "scale", "objective", "rsquared", "n_rejected")
    for name in names if own.exact_fit else (*names, "pvalues"):
        assert_allclose(getattr(other, name), getattr(own, name), rtol=tol, atol=tol, err_msg=name)
    columns = ["resid", "weight", "pvalue", *["leverage", "kind"] * leverage]
    assert_frame_equal(
        other.outliers().compute()[columns], own.outliers()[columns],
        rtol=tol, atol=tol, check_index_type=False,
    )  # fmt: skip
    for rival, expected in zip(*(getattr(f, "rivals", []) for f in (other, own)), strict=True):
        assert_allclose(rival.params, expected.params, atol=tol)
        assert list(rival.rejected_rows) == list(expected.rejected_rows)
    return own


cases = given(
    st.sampled_from(TROUBLES),
    st.integers(0, 1000),
    st.integers(30, 120),
    st.sampled_from([*METHODS]),
)


@cases
@example("rival", 0, 100, "mm")
@example("lost level", 0, 60, "mm")
@example("few rows", 0, 60, "mm")
@example("exact fit", 0, 60, "mm")
def test_a_dask_frame(trouble, seed, n, method):
    assert_same_on_dask(troubled(trouble, seed, n), method, {}, 1e-7)


@pytest.mark.parametrize("trouble", TROUBLES[:-1])
@pytest.mark.parametrize("method", ["mm", "widened", "m"])
def test_a_dask_frame_with_more_rows_than_its_sample(trouble, method, monkeypatch):
    monkeypatch.setattr(subsample, "SAMPLE_ROWS", 700)
    options = {"cov": "H2"} if trouble == "missing" else {}
    own = assert_same_on_dask(troubled(trouble, 1, 2400), method, options, 1e-4, leverage=False)
    assert trouble != "rival" or method == "m" or own.rivals


def test_stackloss_has_one_list_of_outliers(stackloss):
    listed = [
        smr.rlm("loss ~ air_flow + temperature + acid", rows).fit().outliers()
        for rows in (stackloss, dd.from_pandas(stackloss, npartitions=2))
    ]
    assert list(listed[0].index) == list(listed[1].compute().index)


@cases
@example("rival", 0, 100, "mm")
@example("lost level", 0, 60, "mm")
@example("exact fit", 0, 60, "mm")
def test_a_group(trouble, seed, n, method):
    data, other = troubled(trouble, seed, n), troubled("outliers", 0, 200)
    both = pd.concat([data.assign(key=0), other.assign(key=1)], ignore_index=True)
    options = {"method": METHODS[method]}
    own, warned = with_warnings(smr.rlm("y ~ x + z + g", data, **options).fit)
    fits, also = with_warnings(lambda: smr.fit_groups("y ~ x + z + g", both, "key", **options))
    assert set(warned) == set(also)
    notes = " ".join((own.summary().extra_txt or "").split())
    assert all(note in notes for note in fits.notes[fits.notes.index == 0])
    assert all(finding.message in set(fits.notes) for finding in own.findings)
    assert fits.n_rivals[0] == len(getattr(own, "rivals", []))
    params = fits.params.loc[0].dropna()
    assert_allclose(params, own.params[params.index], atol=1e-8)
    for good in (False, True):
        listed = fits.outliers(good_leverage=good).query("key == 0").drop(columns="key")
        assert_frame_equal(listed, own.outliers(good_leverage=good), check_index_type=False)


@settings(max_examples=10)
@cases
@example("lost level", 0, 60, "mm")
def test_scikit_learn(trouble, seed, n, method):
    data = troubled(trouble, seed, n).dropna()
    own, warned = with_warnings(smr.rlm("y ~ x + z + g", data, method=METHODS[method]).fit)
    adapter = smr.sklearn.RobustRegressor(METHODS[method])
    other, also = with_warnings(lambda: adapter.fit(own.model.exog[:, 1:], data.y).result_)
    assert warned == also
    assert_allclose([*other.params, other.rsquared], [*own.params, own.rsquared], atol=1e-8)
    assert_allclose(other.outliers().pvalue, own.outliers().pvalue, atol=1e-8)
