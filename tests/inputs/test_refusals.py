"""Bad input gets an error that names the cause."""

import numpy as np
import pandas as pd
import pytest

import sm_robust as smr
from tests.support import METHODS, fit_case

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
FORMULA = "y ~ x + z + g"


@pytest.mark.parametrize("method", METHODS)
def test_infinite_response(method):
    with pytest.raises(ValueError, match=r"inf.*'y'"):
        fit_case("inf_response", method)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d.assign(x=d.x.astype(str)), {}, "'x' holds numbers as text"),
        (lambda d: d.assign(x=d.x.astype(object).mask(d.index == "row1", "n/a")), {}, "'x'.*'n/a'"),
        (
            lambda d: d.assign(z=d.z.map("{:.2f}".format).str.replace(".", ",")),
            {},
            "'z' holds numbers as text",
        ),
        (lambda d: d.assign(y=d.g), {}, "'y' must hold numbers"),
        (lambda d: d.assign(x=pd.date_range("2020", periods=80)), {}, "'x' holds dates"),
        (lambda d: d.assign(z=np.inf), {}, r"inf.*'z'"),
        (lambda d: d.assign(x=np.nan), {}, "No rows are left.*'x'"),
        (lambda d: d.assign(x=d.x.shift()), {"missing": "raise"}, r"NaN.*'x'"),
        (lambda d: d.head(5), {}, "n = 5 for p = 6"),
        (lambda d: d.head(0), {}, "No rows"),
        (lambda d: pd.concat([d, d.x], axis=1), {}, "more than one column named 'x'"),
        (lambda d: d.assign(w=-d.w), {"var_weights": "w"}, "negative"),
        (lambda d: d, {"var_weights": [1, 2]}, "each of the 80 rows"),
        (lambda d: d, {"var_weights": pd.Series(np.ones(80))}, "index of var_weights"),
    ],
)
def test_refusals_by_formula(frame, change, options, message):
    with pytest.raises(ValueError, match=message):
        smr.rlm(FORMULA, change(frame), **options)


def test_an_identifier_as_a_factor_is_refused_before_it_is_expanded():
    data = pd.DataFrame({"y": np.arange(200_000.0)}).assign(name=lambda d: "id" + d.y.astype(str))
    with pytest.raises(ValueError, match="'name' has 200,000 levels"):
        smr.rlm("y ~ name", data)


@pytest.mark.parametrize(("call", "message"), MISTAKES)
def test_the_error_names_the_cause(frame, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(frame)
