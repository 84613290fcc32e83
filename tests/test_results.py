"""What works on statsmodels' results works on ours."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.iolib.summary2 import summary_col
from statsmodels.robust.robust_linear_model import RLM, RLMResults, RLMResultsWrapper

import sm_robust as smr
from sm_robust.__main__ import main


@pytest.fixture
def fit(frame):
    return smr.rlm("y ~ x + np.log(z) + g", frame).fit()


def test_types(fit):
    assert type(fit) is RLMResultsWrapper
    assert isinstance(fit._results, RLMResults)
    assert isinstance(fit.model, RLM)


def test_frames_give_labels_and_arrays_give_arrays(fit, frame):
    plain = smr.RLM(fit.model.endog, fit.model.exog).fit()
    for name in (
        "resid",
        "sresid",
        "weights",
        "fittedvalues",
        "params",
        "bse",
        "tvalues",
        "pvalues",
    ):
        index = frame.index if len(getattr(plain, name)) == 80 else fit.model.exog_names
        assert list(getattr(fit, name).index) == list(index)
        assert type(getattr(plain, name)) is np.ndarray
        assert_allclose(getattr(plain, name), getattr(fit, name))
    assert plain.model.exog_names == ["const", "x1", "x2", "x3", "x4", "x5"]


def test_tests_and_intervals_use_t(fit):
    assert_allclose(fit.pvalues, 2 * stats.t.sf(np.abs(fit.params / fit.bse), 74))
    assert_allclose(fit.conf_int(0.1)[1], fit.params + stats.t.ppf(0.95, 74) * fit.bse)
    assert fit.t_test("x = 2").tvalue == pytest.approx((fit.params.x - 2) / fit.bse.x)
    assert fit.f_test("x = 0").fvalue == pytest.approx(fit.tvalues.x**2)
    terms = fit.wald_test_terms(scalar=True).table
    assert terms.statistic["g"] == pytest.approx(fit.f_test(np.eye(6)[1:4]).fvalue)
    assert fit.t_test_pairwise("g").result_frame.coef["b-a"] == pytest.approx(fit.params["g[T.b]"])


def test_joint_tests_ignore_units(frame):
    sets = (frame, frame.assign(x=frame.x * 1e12))
    base, other = (smr.rlm("y ~ x + z", data).fit().f_test("x = 0, z = 0") for data in sets)
    assert (other.fvalue, other.df_num) == (pytest.approx(base.fvalue), 2)


def test_predict(fit, frame):
    new = frame.iloc[[5, 6, 7]].astype({"g": "category"}).convert_dtypes()
    new.loc["row6", "x"] = pd.NA
    expected = fit.fittedvalues[new.index].mask(new.x.isna())
    pd.testing.assert_series_equal(fit.predict(new), expected)
    assert_allclose(fit.predict({"x": 0, "z": 1, "g": "a"}), fit.params.Intercept)
    assert_allclose(fit.predict(fit.model.exog, transform=False), fit.predict())
    with pytest.raises(ValueError, match="no rows of 'g' with the levels q"):
        fit.predict(new.assign(g="q"))


def test_drop_cols(frame):
    fit = smr.rlm("y ~ x + z + g", frame, drop_cols=["z", "g[T.c]"]).fit()
    assert list(fit.params.index) == ["Intercept", "g[T.b]", "g[T.d]", "x"]
    assert_allclose(fit.predict(frame), fit.fittedvalues)


def test_summary_names_the_estimator(fit):
    for text in (str(fit.summary()), str(fit.summary2())):
        words = " ".join(text.split())
        for fact in (
            "Method: MM",
            "Breakdown point: 50%",
            "Efficiency: 95%",
            f"Scale: {fit.scale:.5g}",
            "Cov Type: HC4",
            "Converged: yes",
            "Rows rejected: 5",
        ):
            assert fact in words


def test_summary_col(fit, frame):
    table = summary_col([fit, smr.rlm("y ~ x", frame, method="m").fit()], stars=True)
    assert f"{fit.params.x:.4f}***" in str(table)


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.AliasedColumnsWarning")
@pytest.mark.parametrize("form", ["summary", "summary2"])
def test_names_stay_text(frame, form):
    name = r"<b>\input{a}_$&"
    x = pd.DataFrame({"one": 1.0, name: frame.x, name + "2": frame.x})
    tables = getattr(smr.RLM(frame.y.rename(name), x).fit(), form)(title=name)
    assert name in str(tables)
    for page in (tables.as_html(), tables._repr_html_()):
        assert "<b>" not in page
        assert r"&lt;b&gt;\input{a}_$&amp;" in page
    latex = tables.as_latex()
    assert r"\input" not in latex
    assert latex.count(r"\textbackslash{}input\{a\}\_\$\&") >= 4


def test_a_second_fit_leaves_the_first_alone(frame):
    model = smr.rlm("y ~ x", frame, method="m")
    first = model.fit()
    model.fit(scale_est=50.0, cov="H2")
    assert first.weights.min() < 0.5
    assert "HC4" in str(first.summary())


def test_demo(capsys):
    main()
    assert "Rejected rows: 11, 20, 30, 34" in capsys.readouterr().out


@pytest.mark.parametrize("name", smr.datasets.SOURCES)
def test_datasets(name):
    data = smr.datasets.load(name)
    assert len(data) >= 5
    assert data.attrs["source"] == smr.datasets.SOURCES[name]
