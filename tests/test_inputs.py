"""Data as users hold them give the clean result, or an error that names the cause."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import sm_robust as smr
from sm_robust.exceptions import UndeterminedLevelWarning

FORMULA = "y ~ x + z + g"


def params(data, formula=FORMULA, **options):
    return smr.rlm(formula, data, **options).fit().params


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.astype(object),
        lambda d: d.astype({"g": pd.CategoricalDtype(list("_abcde"))}),
        lambda d: d.assign(x=d.x.map(Decimal)),
        lambda d: d.set_axis([0] * 80),
        lambda d: d.set_index(["g", "w"], drop=False),
        lambda d: {name: column.to_numpy() for name, column in d.items()},
        lambda d: d.assign(unused=np.nan),
    ],
)
def test_forms_of_one_frame(frame, convert):
    assert_series_equal(params(convert(frame)), params(frame))


@pytest.mark.parametrize("nullable", [False, True])
@pytest.mark.parametrize(
    "formula", [FORMULA, "y ~ center(x) + np.log(z) + C(g, Sum)", "y ~ bs(z, df=4) + x:g"]
)
def test_missing_values_drop_their_rows(frame, formula, nullable):
    holed = frame.convert_dtypes() if nullable else frame.copy()
    for row, column in (("row7", "y"), ("row8", "x"), ("row9", "g")):
        holed.loc[row, column] = None
    before = holed.copy()
    fit = smr.rlm(formula, holed).fit()
    assert_series_equal(fit.params, params(frame.drop(["row7", "row8", "row9"]), formula))
    assert "3 rows with missing values dropped" in str(fit.summary())
    assert "row8" not in fit.resid.index
    assert_frame_equal(holed, before)


def test_a_level_that_loses_all_its_rows_is_gone(frame):
    expected = params(frame[frame.g != "a"], "y ~ np.sqrt(z) + g")
    for data, options in (
        (frame.assign(z=frame.z.mask(frame.g == "a")), {}),
        (frame, {"subset": frame.g != "a"}),
        (frame, {"var_weights": frame.g != "a"}),
    ):
        assert_series_equal(params(data, "y ~ np.sqrt(z) + g", **options), expected)


def test_a_formula_may_fill_its_own_gaps(frame):
    frame.loc["row9", "x"] = np.nan
    assert smr.rlm("y ~ x.fillna(0)", frame).nobs == 80


def test_small_integers_do_not_overflow(frame):
    frame["k"] = (frame.z * 40).astype("uint8")
    assert_allclose(
        params(frame, "y ~ I(k * k)"), params(frame.astype({"k": float}), "y ~ I(k * k)")
    )


def test_integer_levels_keep_their_names(frame):
    frame["k"] = pd.array([1, 2, 3, None] * 20, dtype="Int64")
    assert list(params(frame, "y ~ C(k)").index) == ["Intercept", "C(k)[T.2]", "C(k)[T.3]"]


def test_the_callers_names_are_visible(frame):
    def double(values):
        return 2 * values

    outside = frame.z.to_numpy()  # noqa: F841
    assert_allclose(
        smr.rlm("y ~ double(x) + outside", frame).fit().params,
        params(frame, "y ~ x + z") / [1, 2, 1],
    )


def test_weights_follow_their_rows(frame):
    frame.loc["row3", "x"] = np.nan
    expected = params(frame.dropna(), var_weights=frame.dropna().w.to_numpy())
    for weights in ("w", frame.w[::-1], frame.w.to_numpy()):
        assert_series_equal(params(frame, var_weights=weights), expected)


def test_weights_rescale_the_rows(frame):
    x, root = np.column_stack([np.ones(80), frame.x]), np.sqrt(frame.w.to_numpy())
    weighted = smr.RLM(frame.y, x, var_weights=frame.w).fit()
    scaled = smr.RLM(frame.y * root, x * root[:, None]).fit()
    for name in ("params", "bse", "scale", "sresid", "normalized_cov_params"):
        assert_allclose(getattr(weighted, name), getattr(scaled, name), rtol=1e-6)
    assert_allclose(weighted.resid, frame.y - weighted.fittedvalues)


def test_later_changes_to_the_frame_do_not_reach_the_model(frame):
    model, expected = smr.rlm(FORMULA, frame), params(frame)
    frame.loc[:, "x"] = 0.0
    assert_series_equal(model.fit().params, expected)


def test_a_constant_among_the_dummies_is_counted(frame):
    assert [
        smr.rlm(formula, frame).df_model for formula in ("y ~ 0 + g", "y ~ g", "y ~ 0 + x")
    ] == [3, 3, 1]


def test_an_undetermined_reference_level_is_named(frame):
    frame.loc[["row10", "row11"], ["g", "y"]] = [["0", -50.0], ["0", 70.0]]
    with pytest.warns(UndeterminedLevelWarning, match="reference level of g"):
        params(frame)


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


def test_arrays(frame):
    y, x = frame.y.to_numpy(copy=True), np.column_stack([np.ones(80), frame.x])
    expected = smr.RLM(y[1:], x[1:]).fit().params
    y[0] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*missing='drop'"):
        smr.RLM(y, x)
    assert_allclose(smr.RLM(y, x, missing="drop").fit().params, expected)
    assert_allclose(
        smr.RLM(np.ma.array(frame.y, mask=np.isnan(y)), x, missing="drop").fit().params, expected
    )
    with pytest.raises(ValueError, match="'g' must hold numbers"):
        smr.RLM(frame.y, frame[["x", "g"]])
    with pytest.raises(ValueError, match="not aligned"):
        smr.RLM(frame.y[::-1], frame[["x"]])
    with pytest.raises(ValueError, match="shapes"):
        smr.RLM(y[1:], x)
