"""The covariance estimators: stored answers, searches, invariance and bad input."""

import itertools
from functools import partial

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import sm_robust as smr
from benchmarks import covariance_quality as quality
from benchmarks.recipes import variables_data
from sm_robust.covariance import hybrid, mcd, mve, s
from sm_robust.covariance.rocke_searches import STRATEGIES
from sm_robust.exceptions import ExactFitWarning
from tests.support import CASES, case_data

each_estimator = pytest.mark.parametrize(
    "estimator", quality.ESTIMATORS.values(), ids=quality.ESTIMATORS
)
tables = st.builds(
    lambda *args: variables_data(*args)[0],
    st.integers(30, 120),
    st.integers(2, 5),
    st.integers(0, 9999),
)


@pytest.fixture
def salinity():
    return smr.datasets.load("salinity").iloc[:, :3]


def test_mcd_has_the_stored_values():
    result = mcd(case_data("cov_control"))
    stored = CASES["cov_control"]["reference"]["covMcd_nsamp20000"]
    assert list(np.flatnonzero(result.support)) == stored["best_0based"]
    assert result.objective == pytest.approx(stored["logdet"])
    assert_allclose(result.location, stored["center"])
    assert_allclose(result.covariance, stored["cov"], rtol=1e-8)


@each_estimator
def test_planted_rows_are_the_outliers(estimator):
    result = estimator(case_data("cov_control"))
    assert set(result.distances.nlargest(8).index) == set(result.outliers().index) == set(range(8))


@each_estimator
@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("cov_units_1e-5", 1e-5),
        ("cov_units_1e-150", 1e-150),
        ("cov_units_1e150", 1e150),
        ("cov_outlier_1e300", 1),
    ],
)
def test_equals_its_plain_twin(estimator, name, unit):
    result, twin = (estimator(case_data(name, twin)) for twin in (False, True))
    assert_allclose(result.location / unit, twin.location, atol=1e-7)
    assert_allclose(result.covariance / unit / unit, twin.covariance, rtol=1e-6)
    assert_array_equal(result.outliers().index, twin.outliers().index)


@each_estimator
@pytest.mark.parametrize(
    ("name", "count", "plane"),
    [
        ("cov_binary_column", 64, [0, 0, 1, 0]),
        ("cov_hyperplane_all", 80, np.array([2, -1, -1, 1]) / 6**0.5),
    ],
)
def test_hyperplanes(estimator, name, count, plane):
    with pytest.warns(ExactFitWarning, match=f"{count} of 80 rows"):
        result = estimator(case_data(name))
    assert (result.exact_fit, result.objective, result.support.sum()) == (True, -np.inf, count)
    assert_allclose(result.hyperplane, plane, atol=1e-9)
    assert_allclose(result.covariance @ plane[:3], 0, atol=1e-9)
    assert set(result.outliers().index) == set(range(8)) | set(np.flatnonzero(~result.support))
    assert "Exact fit" in str(result.summary())


@each_estimator
@pytest.mark.parametrize("n", [60, 5000])
def test_a_slanted_hyperplane_of_a_bare_majority(estimator, n):
    x = np.random.default_rng(0).standard_normal((n, 3))
    x[: n * 3 // 5, 2] = 5 + x[: n * 3 // 5, :2] @ [1, 2]
    with pytest.warns(ExactFitWarning):
        assert estimator(x).support.sum() == n * 3 // 5


@each_estimator
def test_most_rows_equal(estimator):
    x = np.random.default_rng(0).standard_normal((30, 2))
    x[:20] = [1, 2]
    with pytest.warns(ExactFitWarning):
        result = estimator(x)
    assert_allclose(result.location, [1, 2])
    assert_array_equal(result.outliers().index, range(20, 30))


@each_estimator
@pytest.mark.parametrize("rows", [11, 8, 6])
def test_few_rows_give_a_positive_definite_estimate(estimator, rows):
    assert np.linalg.eigvalsh(estimator(case_data("cov_n11_p4").head(rows)).covariance).min() > 0


@pytest.mark.parametrize("search", [*STRATEGIES, "exact"])
def test_every_search_finds_the_enumerated_subset(search):
    result = mcd(case_data("cov_n11_p4"), search=search)
    stored = CASES["cov_n11_p4"]["reference"]["exhaustive_mcd"]
    assert list(np.flatnonzero(result.support)) == stored["rows_0based"]
    assert (result.search, result.objective) == (search, pytest.approx(stored["logdet"]))
    assert result.n_hits >= 1


@pytest.mark.parametrize("search", STRATEGIES)
@pytest.mark.parametrize("estimator", [mcd, mve, s, hybrid])
def test_every_search_serves_every_estimator_on_many_rows(search, estimator):
    (x,) = variables_data(6000, 3)
    assert_allclose(estimator(x, search=search).location, [1, 0, 0], atol=0.5)


@pytest.mark.parametrize("name", ["cov_seed_dependent", "cov_control"])
@each_estimator
def test_one_answer_for_every_seed(estimator, name):
    assert np.ptp([estimator(case_data(name), rng=seed).objective for seed in range(10)]) < 1e-7


@pytest.mark.parametrize("search", ["pooled", "exact"])
def test_the_exact_mve_of_salinity(salinity, search):
    result = mve(salinity, search=search)
    assert list(salinity.index[result.support]) == [
        1,
        7,
        8,
        9,
        12,
        13,
        14,
        18,
        19,
        20,
        21,
        22,
        25,
        26,
        27,
        28,
    ]
    assert_allclose(
        [*result.location, result.objective], [10.423216, 3.177329, 22.143594, 5.618136], atol=1e-6
    )


def test_the_classes_of_ellipsoid_are_nested(salinity):
    assert mve(salinity, ellipsoids="elemental", search="exact").objective == pytest.approx(
        5.835234
    )
    sizes = [
        mve(salinity.head(14), ellipsoids=kind, search="exact").objective
        for kind in ("all", "subsets", "elemental")
    ]
    assert sizes[0] < sizes[1] <= sizes[2]


@given(st.integers(0, 9999), st.integers(1, 3), st.integers(7, 10))
def test_exact_searches_equal_enumeration(seed, p, h):
    x = np.random.default_rng(seed).standard_t(2, (11, p))
    subsets = [x[list(rows)] for rows in itertools.combinations(range(11), h)]
    least = min(np.linalg.slogdet(np.atleast_2d(np.cov(rows.T)))[1] for rows in subsets)
    assert mcd(x, h=h, search="exact").objective == pytest.approx(least)
    if h == 10:
        least = min(mve(rows, h=h).objective for rows in subsets)
        assert mve(x, h=h, search="exact").objective == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("estimator", [mcd, mve, partial(mve, ellipsoids="subsets")])
def test_a_large_exact_search_is_refused(estimator):
    with pytest.raises(ValueError, match="An exact search takes at most"):
        estimator(case_data("cov_control"), search="exact")


@each_estimator
@pytest.mark.parametrize("p", [1, 4])
def test_consistent_at_the_normal(estimator, p):
    result = estimator(np.random.default_rng(0).standard_normal((20_000, p)))
    assert_allclose(result.covariance, np.eye(p), atol=0.12)


@each_estimator
@given(tables, st.integers(-100, 100), st.floats(-1e5, 1e5))
def test_units_offsets_and_row_order(estimator, x, power, offset):
    units = np.append(np.ones(x.shape[1] - 1), 3 * 10.0**power)
    order = np.random.default_rng(0).permutation(len(x))
    base, other = estimator(x), estimator((x[order] + offset) * units)
    assert_allclose(other.distances, base.distances[order], rtol=1e-5)
    assert other.objective == pytest.approx(base.objective + 2 * np.log(units).sum(), abs=1e-6)


@each_estimator
def test_thread_count(estimator, monkeypatch):
    (x,), results = variables_data(140_000, 2), []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        results.append(estimator(x).covariance)
    assert_array_equal(*results)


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


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mcd(x.assign(site="a")), "'site' must hold numbers"),
        (lambda x: mcd(x.assign(trend=np.inf)), r"inf.*'trend'"),
        (lambda x: mcd(x.head(4)), "n = 4 for p = 3"),
        (lambda x: mcd(x, h=10), "from 15 to 28"),
        (lambda x: mcd(x, starts=0), "starts must be"),
        (lambda x: s(x, search="exact"), "search must be one of"),
        (lambda x: mve(x, ellipsoids="any"), "ellipsoids must be one of"),
        (lambda x: mcd(x).outliers(5), "alpha"),
        (lambda x: mcd(x).mahalanobis(x[["trend"]]), "lack the columns"),
    ],
)
def test_refusals(salinity, call, message):
    with pytest.raises(ValueError, match=message):
        call(salinity)


def test_names_stay_text_in_the_plot_and_the_summary(stars):
    result = hybrid(stars.set_axis([r"$\nope$", "<b>"], axis=1))
    figure = result.plot()
    figure.canvas.draw()
    assert {text.get_text() for text in figure.axes[0].texts} >= {"30", "34"}
    assert len(figure.axes[1].lines) == 2
    assert "<b>" not in result.summary().as_html()
    pyplot.close(figure)


@pytest.mark.simulation
@pytest.mark.parametrize("whitened", [False, True])
@pytest.mark.parametrize(
    ("estimator", "spread", "least"), [(mcd, 1, 0.85), (hybrid, 1, 0.92), (hybrid, 0.1, 0.7)]
)
def test_shifted_clusters_are_found(estimator, spread, least, whitened):
    assert quality.success(estimator, spread, whitened) >= least


@pytest.mark.simulation
@pytest.mark.parametrize(("n", "p"), quality.SIZES[:4])
def test_false_alarms(n, p):
    assert 0.03 <= quality.false_alarms(hybrid, n, p, 500) <= 0.08
    assert quality.planted_found(hybrid, n, p, 100) >= 0.99
