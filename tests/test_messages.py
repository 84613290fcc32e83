"""Mistakes that get an error which names the cause, and text that stays text."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr

MISTAKES = [
    (lambda d: smr.rlm("y ~ .", d), "list the terms"),
    (lambda d: smr.rlm("y ~ my x", d), "Quote a name"),
    (lambda d: smr.rlm("y ~ a.b", d.assign(**{"a.b": 1.0})), r'Q\("a.b"\)'),
    (lambda d: smr.rlm("y ~ x", d, weights=d.w), "var_weights"),
    (lambda d: smr.rlm("y ~ x + id", d.assign(id=[f"r{k}" for k in range(80)])), "id gives 79"),
    (lambda d: smr.rlm("y ~ x", d).fit().predict({"x": ["1", "2"]}), "'x' must hold numbers"),
    (lambda d: smr.RLM(d.y, d[["x", "z"]]).fit().predict(d[["x", "w"]]), "lack the columns z"),
    (lambda d: smr.RLM(np.ones(10**5), np.broadcast_to(1.0, (10**5, 10**7))), "GB"),
    (lambda d: smr.rlm("y ~ x", d).fit().bootstrap(100.0), "replicates must be an integer"),
    (lambda d: smr.rlm("y ~ x", d).fit().bootstrap(100).conf_int(1.5), "alpha"),
    (lambda d: smr.methods.Mallows(steps=2.0), "steps must be an integer"),
    (lambda d: smr.covariance.s(d[["x", "z"]], start=[1, 2, 3, 999]), "positions of rows"),
    (lambda d: smr.scale.proposal_2(d.x, k=-1.5), "k must be a positive"),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES)
def test_the_error_names_the_cause(frame, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(frame)


def test_a_row_is_matched_by_name(frame):
    fit = smr.RLM(frame.y, frame[["x", "z"]]).fit()
    row = pd.Series({"z": 3.0, "x": 1.0})
    assert_allclose(fit.predict(row), fit.params @ row)


def test_removed_leverage_weights_say_so(frame):
    fit = smr.rlm("y ~ x", frame, method=smr.methods.Mallows(leverage=np.ones(80))).fit()
    fit.remove_data()
    with pytest.raises(ValueError, match="removed"):
        _ = fit.leverage_weights


def test_each_table_alone_keeps_names_as_text(frame):
    table = frame[["x", "z"]].set_axis(["<i>", r"\input"], axis=1)
    for result in (smr.RLM(frame.y, table).fit(), smr.covariance.mcd(table)):
        shown = result.summary().tables[1]
        assert "<i>" in str(shown)
        assert "&lt;i&gt;" in shown._repr_html_()
        assert r"\input" not in shown._repr_latex_()
        assert shown.as_latex_tabular().count("&") >= 12
