"""Huge outliers, and codes for missing values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from tests.support import CODE, GM, HIGH_BREAKDOWN, RESISTANT, fit_case, known_miss, with_factor

FORMULA = "y ~ x + z + g"


@pytest.mark.parametrize("method", RESISTANT)
@pytest.mark.parametrize("name", ["outlier_y_1e300", "outlier_y_99999999"])
def test_the_size_of_a_vertical_outlier_does_not_matter(method, name):
    assert_allclose(
        fit_case(name, method).params, fit_case(name, method, twin=True).params, rtol=1e-7
    )


@pytest.mark.parametrize("method", HIGH_BREAKDOWN)
def test_the_size_of_a_bad_leverage_point_does_not_matter(method):
    fit, twin = (fit_case("outlier_x_1e300", method, twin) for twin in (False, True))
    # A GM-estimate's weight falls with the distance, but is never zero.
    assert_allclose(fit.params, twin.params, rtol=0.02 if method in GM else 1e-7)
    assert_allclose(fit.bse, twin.bse, rtol=0.05 if method in GM else 1e-7)


@pytest.mark.parametrize("code", [CODE, 10 * CODE])
def test_whole_rows_of_codes_converge(code):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"x": rng.normal(40, 10, 200).round(), "z": rng.normal(size=200)})
        data["y"] = 0.5 * data.x + data.z + rng.normal(size=200)
        data.iloc[:10] = code
        assert smr.rlm("y ~ x + z", data).fit().converged


@pytest.mark.parametrize("method", ["mm", "s", "lts", "lms"])
@pytest.mark.parametrize("code", [99999999, 1e20, 9.96921e36])
@pytest.mark.parametrize(("n", "seed", "names"), [(200, 1, "x"), (60, 4, "x"), (60, 2, "xyz")])
def test_the_size_of_a_code_does_not_matter(method, code, n, seed, names):
    data = with_factor(n, seed)
    for k, name in enumerate(names):
        data.loc[3 * k : 3 * k + n // 20 - 1, name] = code
    fit, mild = (smr.rlm(FORMULA, d, method=method).fit() for d in (data, data.replace(code, 9999)))
    assert fit.objective == pytest.approx(mild.objective, rel=0.3 if method == "lms" else 1e-6)
    assert fit.params["x"] == pytest.approx(2, abs=1)


@pytest.mark.filterwarnings("ignore::sm_robust.exceptions.FarRowsWarning")
@known_miss("with 1e20 the search ends at an objective of 4.02, and with 9999 at 3.75")
def test_lts_ignores_the_size_of_a_code_in_both_x_and_y_of_a_row():
    data = with_factor(60, 2)
    data.loc[0, ["x", "y"]] = 1e20
    fit, mild = (smr.rlm(FORMULA, d, method="lts").fit() for d in (data, data.replace(1e20, 9999)))
    assert fit.objective == pytest.approx(mild.objective, rel=1e-6)
