"""Formulas on frames as users hold them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import sm_robust as smr
from sm_robust.exceptions import UndeterminedLevelWarning
from tests.support import line_data, params_of

FORMULA = "y ~ x + z + g"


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
    assert_series_equal(params_of(convert(frame)), params_of(frame))


@pytest.mark.parametrize("nullable", [False, True])
@pytest.mark.parametrize("formula", [FORMULA, "y ~ I(x**2) + np.log(z) + C(g, Sum)", "y ~ z + x:g"])
def test_missing_values_drop_their_rows(frame, formula, nullable):
    holed = frame.convert_dtypes() if nullable else frame.copy()
    for row, column in (("row7", "y"), ("row8", "x"), ("row9", "g")):
        holed.loc[row, column] = None
    before = holed.copy()
    fit = smr.rlm(formula, holed).fit()
    assert_series_equal(fit.params, params_of(frame.drop(["row7", "row8", "row9"]), formula))
    assert "3 rows with missing values dropped" in str(fit.summary())
    assert "row8" not in fit.resid.index
    assert_frame_equal(holed, before)


def test_a_level_that_loses_all_its_rows_is_gone(frame):
    expected = params_of(frame[frame.g != "a"], "y ~ np.sqrt(z) + g")
    for data, options in (
        (frame.assign(z=frame.z.mask(frame.g == "a")), {}),
        (frame, {"subset": frame.g != "a"}),
        (frame, {"var_weights": frame.g != "a"}),
    ):
        assert_series_equal(params_of(data, "y ~ np.sqrt(z) + g", **options), expected)


def test_a_formula_may_fill_its_own_gaps(frame):
    frame.loc["row9", "x"] = np.nan
    assert smr.rlm("y ~ x.fillna(0)", frame).nobs == 80


def test_small_integers_do_not_overflow(frame):
    frame["k"] = (frame.z * 40).astype("uint8")
    assert_allclose(
        params_of(frame, "y ~ I(k * k)"), params_of(frame.astype({"k": float}), "y ~ I(k * k)")
    )


def test_integer_levels_keep_their_names(frame):
    frame["k"] = pd.array([1, 2, 3, None] * 20, dtype="Int64")
    assert list(params_of(frame, "y ~ C(k)").index) == ["Intercept", "C(k)[T.2]", "C(k)[T.3]"]


def test_the_callers_names_are_visible(frame):
    def double(values):
        return 2 * values

    outside = frame.z.to_numpy()  # noqa: F841
    assert_allclose(
        smr.rlm("y ~ double(x) + outside", frame).fit().params,
        params_of(frame, "y ~ x + z") / [1, 2, 1],
    )


def test_later_changes_to_the_frame_do_not_reach_the_model(frame):
    model, expected = smr.rlm(FORMULA, frame), params_of(frame)
    frame.loc[:, "x"] = 0.0
    assert_series_equal(model.fit().params, expected)


def test_a_constant_among_the_dummies_is_counted(frame):
    assert [
        smr.rlm(formula, frame).df_model for formula in ("y ~ 0 + g", "y ~ g", "y ~ 0 + x")
    ] == [3, 3, 1]


def test_an_undetermined_reference_level_is_named(frame):
    frame.loc[["row10", "row11"], ["g", "y"]] = [["0", -50.0], ["0", 70.0]]
    with pytest.warns(UndeterminedLevelWarning, match=r"determine g\[0\] \(1 of 2"):
        params_of(frame)


def test_drop_cols(frame):
    fit = smr.rlm("y ~ x + z + g", frame, drop_cols=["z", "g[T.c]"]).fit()
    assert list(fit.params.index) == ["Intercept", "g[T.b]", "g[T.d]", "x"]
    assert_allclose(fit.predict(frame), fit.fittedvalues)


@pytest.mark.parametrize("term", ["I(count > 0)", "C(count + 1 > 1)", "I(word == 'a')"])
def test_a_missing_value_is_not_false(term):
    data = line_data(0, 80).assign(count=pd.array([0, 1, 2, None] * 20, dtype="Int64"))
    data["word"] = pd.array(["a", "b", "a", None] * 20, dtype="string")
    fit = smr.rlm(f"y ~ {term}", data).fit()
    assert fit.nobs == 60
    assert fit.predict(data[:4]).isna().tolist() == [False, False, False, True]
