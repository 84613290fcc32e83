"""Summaries as text, HTML and LaTeX."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.iolib.summary2 import summary_col

import sm_robust as smr
from tests.support import GESELL, line_data


@pytest.fixture
def fit(frame):
    return smr.rlm("y ~ x + np.log(z) + g", frame).fit()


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


def test_lms_invents_no_errors():
    fit = smr.rlm(*GESELL, method="lms").fit()
    for text in (str(fit.summary()), str(fit.summary2())):
        assert "no normal limit" in text
        assert "nan" not in text.lower()
    assert fit.bse.isna().all()
    with pytest.raises(ValueError, match="no standard errors"):
        fit.t_test("age = 0")


@pytest.mark.parametrize("p", [1, 2, 9])
def test_latex_of_any_width(p):
    table = np.random.default_rng(0).normal(size=(50, p))
    assert "std dev" in smr.covariance.mcd(table).summary().as_latex()
    assert "coef" in smr.rlm("y ~ x", line_data(p), method="lms").fit().summary().as_latex()


def test_each_table_alone_keeps_names_as_text(frame):
    table = frame[["x", "z"]].set_axis(["<i>", r"\input"], axis=1)
    for result in (smr.RLM(frame.y, table).fit(), smr.covariance.mcd(table)):
        shown = result.summary().tables[1]
        assert "<i>" in str(shown)
        assert "&lt;i&gt;" in shown._repr_html_()
        assert r"\input" not in shown._repr_latex_()
        assert shown.as_latex_tabular().count("&") >= 12
