"""Robust principal components and the MRCD."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import sm_robust as smr
from benchmarks import wide
from sm_robust.covariance.subspace import Components

mrcd = smr.covariance.mrcd
BOTH = pytest.mark.parametrize("fit", [smr.pca, mrcd])


def spectra(n=60, p=80, seed=0, share=0.1):
    x = wide.spiked(n, p, share, "bad leverage", False, np.random.default_rng(seed))[0]
    return pd.DataFrame(x).add_prefix("w").rename("s{}".format)


@pytest.mark.parametrize("size", wide.SIZES)
@pytest.mark.parametrize("kind", ["orthogonal", "bad leverage"])
@pytest.mark.parametrize("tight", [False, True])
@pytest.mark.parametrize("share", [0.1, 0.3])
def test_outliers_do_not_turn_the_subspace(size, kind, tight, share):
    x, axes = wide.spiked(*size, share, kind, tight, np.random.default_rng(0))
    result, bad = smr.pca(x, 5), int(share * len(x))
    clean = PCA(5, svd_solver="full").fit(x[bad:]).components_.T
    assert wide.angle(result.loadings, axes) < 1.2 * wide.angle(clean, axes)
    assert set(range(bad)) <= set(result.outliers().index)


@pytest.mark.parametrize("p", [1, 4, 50])
def test_a_rows_own_distances_are_those_from_a_fit_without_it(p):
    x = np.random.default_rng(p).normal(size=(15, p))
    refits = [Components.of(np.delete(x, i, 0)).new_squares(x[[i]], 3) for i in range(len(x))]
    np.testing.assert_allclose(Components.of(x).own_squares(3), np.hstack(refits), atol=1e-9)


def test_each_kind_of_outlier_is_named_among_fitted_and_new_rows():
    x = np.random.default_rng(0).normal(size=(200, 4)) * [9, 5, 0.2, 0.2]
    x[:3] = [[90, 0, 0, 0], [0, 0, 9, 0], [90, 0, 0, 9]]
    result, kinds = smr.pca(x), ["good leverage", "orthogonal outlier", "bad leverage"]
    assert result.outliers().kind.tolist() == kinds
    assert result.outliers(new=x[:6]).kind.tolist() == kinds
    assert "components, 2, was chosen by explained variance" in str(result.summary())


@pytest.mark.parametrize("scale", [False, True])
def test_labels_scores_and_distances_agree(scale):
    x = spectra()
    result = smr.pca(x, 3, scale=scale)
    assert result.loadings.index.equals(x.columns)
    assert (result.loadings.max() == result.loadings.abs().max()).all()
    pd.testing.assert_frame_equal(result.transform(x[x.columns[::-1]]), result.scores)
    pd.testing.assert_frame_equal(
        (x - result.center) / result.scales @ result.loadings, result.scores
    )
    left = (x - result.inverse_transform(result.scores)) / result.scales
    np.testing.assert_allclose(np.linalg.norm(left, axis=1), result.orthogonal_distances)
    np.testing.assert_allclose(
        result.scores**2 @ (1 / result.eigenvalues), result.score_distances**2
    )
    assert len(result.plot().axes) == 3


@settings(max_examples=10)
@given(
    st.sampled_from([(30, 40), (60, 6), (2500, 6)]), st.integers(0, 99),
    st.sampled_from([1e-30, 3.0, 1e30]), st.booleans(),
)  # fmt: skip
def test_units_offsets_and_order_do_not_matter(size, seed, unit, tied):
    x = spectra(*size, seed)
    x["w0"] = np.sign(x.w0) if tied else x.w0
    units = unit * np.arange(1, size[1] + 1)
    moved = ((x + 100) * units).sample(frac=1, random_state=seed)
    first, second = (smr.pca(table, 2, scale=True) for table in (x, moved))
    np.testing.assert_allclose(second.scores.loc[x.index], first.scores, atol=1e-6)
    first, second = mrcd(x), mrcd(moved)
    np.testing.assert_allclose(second.distances[x.index], first.distances, rtol=1e-6)
    assert set(first.outliers().index) == set(second.outliers().index)


@BOTH
@pytest.mark.parametrize("size", [(60, 80), (300, 6)])
@pytest.mark.parametrize("code", [1e20, -1e300])
def test_one_gross_value_is_one_outlier(fit, size, code):
    x = spectra(*size, share=0)
    coded = x.copy()
    coded.iloc[7, 2] = code
    result = fit(coded)
    assert set(result.outliers().index) == {"s7", *fit(x).outliers().index}
    center = result.location if fit is mrcd else result.center
    assert (center - x.mean()).abs().max() < x.std().max()


@BOTH
def test_missing_values_duplicates_and_a_round_trip(fit):
    x = spectra().assign(twin=lambda d: d.w1).astype({"w3": "Float64"})
    x.loc["s9", "w3"] = pd.NA
    result = pickle.loads(pickle.dumps(fit(x)))
    assert result.n_missing == 1
    pd.testing.assert_frame_equal(result.outliers(), fit(x.dropna()).outliers())
    assert {f"s{k}" for k in range(6)} <= set(result.outliers().index)
    assert result.outliers(new=x[8:10] + 50).index.tolist() == ["s8"]


def test_a_constant_column():
    x = spectra().assign(blank=0.1)
    assert smr.pca(x, 2, scale=True).loadings.loc["blank"].abs().max() < 1e-12
    with pytest.raises(ValueError, match="Leave out blank"):
        mrcd(x)


def test_rows_of_low_rank():
    x = np.random.default_rng(0).normal(size=(40, 2)) @ np.random.default_rng(1).normal(size=(2, 9))
    x[0, 0] += 1e-2
    assert smr.pca(x, 2).outliers().kind.to_dict() == {0: "orthogonal outlier"}
    with pytest.raises(ValueError, match="only 2 directions"):
        smr.pca(x, 4)


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.CollapseWarning")
@BOTH
@pytest.mark.parametrize("p", [5, 200])
def test_ratings_and_dummies_are_no_outliers(fit, p):
    rng = np.random.default_rng(0)
    x = np.hstack([rng.binomial(4, 0.5, (150, p)), rng.random((150, 2)) < 0.2]).astype(float)
    x[3, 0] = 99
    assert fit(x).outliers().index.tolist() == [3]


def test_a_tied_column_beside_an_exact_relation():
    x = np.random.default_rng(0).normal(size=(200, 3))
    x = np.column_stack([x, x.sum(axis=1), x[:, 0] > 0.3])
    assert len(smr.pca(x, 4).outliers()) == 0


def test_other_estimators_name_these_two():
    for p in (30, 600):
        with pytest.raises(ValueError, match=r"smr.covariance.mrcd or smr.pca"):
            smr.covariance.hybrid(np.eye(20, p))


@pytest.mark.parametrize("p", [2, 30])
def test_the_mrcd_is_the_least_of_all_subsets_and_well_conditioned(p):
    x = np.random.default_rng(p).normal(size=(12, p)).cumsum(axis=1)
    result, scales = mrcd(x), smr.scale.qn(x)
    weight = (1 - result.rho) * result.scatter.factor
    scatters = [
        result.rho * np.diag(scales**2) + weight * np.cov(x[list(rows)].T)
        for rows in itertools.combinations(range(12), 6)
    ]
    best = min(scatters, key=lambda scatter: np.linalg.slogdet(scatter)[1])
    np.testing.assert_allclose(result.covariance, best, atol=1e-12)
    assert result.objective == pytest.approx(np.linalg.slogdet(best)[1])
    assert np.linalg.cond(best / np.outer(scales, scales)) < 50.001


def test_the_mrcd_forms_no_square_matrix_unless_asked():
    x = spectra(30, 8000).to_numpy()
    tracemalloc.start()
    result = mrcd(x)
    _ = (
        result.location,
        result.distances,
        str(result.summary()),
        result.plot(variables=("x1", "x2")),
    )
    smr.sklearn.RobustCovariance("mrcd").fit(x).predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 8000**2 / 4
    assert type(result) is smr.covariance.CovarianceResults


def test_a_pipeline_keeps_the_labels():
    x = spectra(share=0)
    pipeline = make_pipeline(smr.sklearn.RobustPCA(5), LinearRegression())
    pipeline.set_output(transform="pandas").fit(x, y := x.sum(axis=1))
    assert pipeline[:1].transform(x).index.equals(x.index)
    assert pipeline.score(x, y) > 0.8


@pytest.mark.simulation
@pytest.mark.parametrize(("n", "p"), [(20, 100), (100, 400), (200, 6)])
def test_clean_data_seldom_give_a_list(n, p):
    assert 0 < wide.alarm_rate(smr.pca, n, 1 / np.arange(1, p + 1), 200) <= 0.1
