"""A formula means what it means in statsmodels."""

import numba
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sm_robust as smr
from sm_robust.kernels import threads

N = 120

TERMS = [
    "x", "k", "t", "g", "dose", "C(k)", "C(g, Sum)", "C(g, Treatment('b'))", "x:g", "t:g", "k:x",
    "np.where(~t, x, 0)", "I(t * k)", "I(dose > 0.1)", "I(ts.dt.hour >= 12)", "center(z)",
    "standardize(z)", "z.shift(1)", "z.diff()", "z.rank()", "I(z - z.mean())", "bs(z, df=4)",
    "cr(z, df=3)", "np.log(z)", "I(k ** 2)", "I(k % 2)", "C(k // 2)", "I(g == 'a')",
    "g.str.upper()", "pd.cut(z, [0, 1.5, 9])", "Q('x')", "np.maximum(x, 0)", "k.astype(str)",
    "z.groupby(g.astype(object).fillna('')).transform('mean')", "x.fillna(0)",
]  # fmt: skip


def plain_frame(seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({
        "y": rng.normal(size=N), "x": rng.normal(size=N), "z": rng.uniform(1, 2, N),
        "k": rng.permutation(N) % 4, "t": rng.permutation(N) % 2 == 0,
        "g": np.array(list("abc"), object)[rng.permutation(N) % 3],
        "dose": rng.choice([0.05, 0.1, 0.2], N).astype("float32"),
        "ts": pd.date_range("2020", periods=N, freq="5h", tz="Asia/Tokyo"),
    })  # fmt: skip


def as_polars(frame):
    return pytest.importorskip("polars").from_pandas(frame)


def as_arrow(frame):
    return pytest.importorskip("pyarrow").Table.from_pandas(frame)


FORMS = {
    "plain": lambda d: d,
    "nullable": lambda d: d.convert_dtypes(),
    "arrow types": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "narrow": lambda d: d.astype({"k": "uint8", "g": "category"}),
    "objects": lambda d: d.astype({"x": object, "k": object, "t": object, "g": object}),
    "polars": as_polars,
    "arrow table": as_arrow,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@settings(max_examples=25)
@given(
    terms=st.lists(st.sampled_from(TERMS), min_size=1, max_size=3, unique=True),
    holed=st.sets(st.sampled_from(["y", "x"])),
    constant=st.booleans(),
    seed=st.integers(0, 99),
)
def test_the_design_and_predictions_are_those_of_ols(form, terms, holed, constant, seed):
    formula, data = f"y ~ {int(constant)} + {' + '.join(terms)}", plain_frame(seed)
    for k, name in enumerate(sorted(holed)):
        data.loc[k :: 11 + k, name] = np.nan
    ols, model = smf.ols(formula, data).fit(), smr.rlm(formula, FORMS[form](data))
    assert model.exog_names == ols.model.exog_names
    assert_allclose(model.exog, ols.model.exog, rtol=1e-12, atol=1e-12)
    assert_allclose(model.endog, ols.model.endog)
    new = data.iloc[::-1].reset_index(drop=True)
    rows = model.design.new_rows(FORMS[form](new), model.exog_names)
    assert_allclose(
        rows.to_numpy() @ ols.params.to_numpy(), ols.predict(new).reindex(new.index), atol=1e-8
    )


def test_a_missing_flag_drops_its_row_unless_it_is_filled():
    data = plain_frame(0).astype({"t": "boolean"})
    data.loc[:9, "t"] = None
    assert smr.rlm("y ~ np.where(~t, x, 0)", data).nobs == N - 10
    assert smr.rlm("y ~ t.fillna(False)", data).nobs == N


def test_a_missing_value_does_not_spoil_a_stateful_term():
    data = plain_frame(0)
    data.loc[:9, "z"] = np.nan
    for formula in ("y ~ center(z)", "y ~ bs(z, df=4)"):
        fit = smr.rlm(formula, data).fit()
        assert_allclose(fit.model.exog, smf.ols(formula, data.dropna()).exog, atol=1e-12)
        assert fit.predict(data[:1]).isna().all()


def test_large_integers_do_not_overflow():
    data = plain_frame(0).assign(k=lambda d: (d.k + 1) * 10**10)
    assert_allclose(smr.rlm("y ~ np.log(k**2)", data).exog[:, 1], 2 * np.log(data.k))


@pytest.mark.parametrize("dask", [False, True])
def test_a_spline_spans_the_rows_whose_response_is_missing(dask):
    data = plain_frame(0)[["y", "z"]]
    data.loc[(data.z < 1.1) | (data.z > 1.9), "y"] = np.nan
    source = pytest.importorskip("dask.dataframe").from_pandas(data, 3) if dask else data
    options = {"M": sm.robust.norms.HuberT()}
    ours = smr.rlm("y ~ bs(z, df=4)", source, **options).fit().predict(data)
    assert_allclose(
        ours, smf.rlm("y ~ bs(z, df=4)", data, **options).fit().predict(data), atol=1e-4
    )


@pytest.mark.parametrize(
    ("name", "formula", "plain"),
    [
        ("C", "y ~ C + C(g)", "y ~ k + g"),
        ("C", "y ~ C(C)", "y ~ C(k)"),
        ("I", "y ~ I(I**2)", "y ~ I(k**2)"),
        ("Intercept", "y ~ Intercept + x", "y ~ k + x"),
    ],
)
def test_a_column_may_have_a_reserved_name(name, formula, plain):
    data = plain_frame(0)
    renamed = data.rename(columns={"k": name})
    fit = smr.rlm(formula, renamed).fit()
    assert fit.params.index.is_unique
    assert_allclose(fit.predict(renamed), smr.rlm(plain, data).fit().fittedvalues)


@pytest.mark.parametrize(
    ("formula", "ours"),
    [
        ("y ~ log(z)", "np.log"), ("y ~ k^2", r"I\(x\*\*2\)"), ("y ~ I(x^2)", r"I\(x\*\*2\)"),
        ("y ~ x + offset(z)", "I.y - z"), ("y ~ poly(x, 2)", "bs"), ("y ~ factor(k)", r"C\(x\)"),
        ("y ~ as.factor(k)", r"C\(x\)"), ("y ~ digits", "'digits'.*'\\?'"),
    ],
)  # fmt: skip
def test_other_spellings_get_ours(formula, ours):
    data = plain_frame(0).assign(digits=lambda d: d.k.astype(str).mask(d.index == 5, "?"))
    with pytest.raises(ValueError, match=ours):
        smr.rlm(formula, data)


def test_clusters_by_name_and_as_a_list():
    data = plain_frame(0).assign(a=np.arange(N) // 4, b=np.arange(N) % 15)
    data.loc[3, "y"] = np.nan
    model = smr.rlm("y ~ x", data)

    def errors(groups):
        return model.fit(cov_type="cluster", cov_kwds={"groups": groups}).bse

    assert_allclose(errors("a"), errors(data.a))
    for both in (["a", "b"], [data.a, data.b.to_numpy()]):
        assert_allclose(errors(both), errors(data[["a", "b"]]))
    with pytest.raises(ValueError, match="'firm', which is no column"):
        errors("firm")


def test_tests_of_terms_under_the_formulaic_engine(monkeypatch):
    pytest.importorskip("formulaic")
    options = pytest.importorskip("statsmodels.formula").options
    expected = smr.rlm("y ~ x + g", plain_frame(0)).fit().wald_test_terms(scalar=True).table
    monkeypatch.setattr(options, "formula_engine", "formulaic")
    table = smr.rlm("y ~ x + g", plain_frame(0)).fit().wald_test_terms(scalar=True).table
    pd.testing.assert_frame_equal(table, expected)


def test_what_is_set_on_a_model_is_honoured_or_refused():
    data, norm = plain_frame(0), sm.robust.norms.TukeyBiweight()
    model = smr.rlm("y ~ x", data, method="m")
    model.M = norm
    assert_allclose(model.fit().params, smr.rlm("y ~ x", data, M=norm).fit().params)
    for name, value in (("M", norm), ("endog", data.x), ("exog", np.ones((N, 2)))):
        model = smr.rlm("y ~ x", data)
        setattr(model, name, value)
        with pytest.raises(ValueError, match="Make a new model"):
            model.fit()
    with pytest.raises(ValueError, match="read-only"):
        smr.rlm("y ~ x", data).endog[0] = 1.0


@pytest.mark.parametrize("weights", [None, "z"])
def test_plot_fit_draws_the_prediction_intervals(weights):
    data = plain_frame(0).assign(y=lambda d: d.y * np.where(d.t, 6, 1) + 99 * (d.index < 3))
    fit = smr.rlm("y ~ x + t", data, var_weights=weights).fit()
    bands = sm.graphics.plot_fit(fit, "x").axes[0].collections[0].get_segments()
    expected = fit.get_prediction().conf_int(obs=True)[data.x.argsort()]
    assert fit.adaptations == ("spread",)
    assert_allclose(np.array(bands)[:, :, 1], expected)


def test_an_aliased_column_has_no_test():
    with pytest.warns(smr.exceptions.AliasedColumnsWarning):
        fit = smr.rlm("y ~ x + I(2 * x)", plain_frame(0)).fit()
    assert np.isnan(fit.t_test([0, 0, 1]).pvalue)
    assert_allclose(fit.t_test(np.eye(3)).pvalue, fit.pvalues)
    assert "nan" in str(fit.t_test(np.eye(3)))


def test_anova_lm_names_the_robust_test():
    small, large = (smr.rlm(f, plain_frame(0)).fit() for f in ("y ~ x", "y ~ x + g"))
    for fits in ((large,), (small, large)):
        with pytest.raises(AttributeError, match="compare_deviance"):
            sm.stats.anova_lm(*fits)


def test_threads_obey_numba(monkeypatch):
    monkeypatch.setattr(threads, "_pool", lambda *_: pytest.fail("a second thread was used"))
    before = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        assert sum(threads.map_blocks(lambda a, b: b - a, 10**6)) == 10**6
    finally:
        numba.set_num_threads(before)
