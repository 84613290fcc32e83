"""The GM-estimates and their leverage weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sm_robust as smr
from sm_robust.methods import Mallows, Schweppe
from tests.support import CODE, SALINITY, line_data


def test_leverage_weights_leave_out_what_would_be_flat(frame):
    x = frame[["x", "z"]]
    tied = x.assign(one=1, dummy=frame.g == "a", rare=(frame.g == "b") * frame.w, twice=2 * frame.x)
    assert_allclose(smr.leverage_weights(tied), smr.leverage_weights(x), rtol=1e-5)
    assert (smr.leverage_weights(tied[["one", "dummy"]]) == 1).all()


def test_own_leverage_weights_follow_their_rows(frame):
    frame.loc["row7", "x"] = np.nan
    v = smr.leverage_weights(frame[["x", "z"]], estimator="mcd")
    own, built_in = (
        smr.rlm("y ~ x + z", frame, method=Mallows(leverage=source)).fit()
        for source in (v[::-1], "mcd")
    )
    assert_allclose(own.params, built_in.params)
    pd.testing.assert_series_equal(own.leverage_weights, v, check_names=False)


@pytest.mark.parametrize("family", [Mallows, Schweppe])
def test_converged_gm_solves_its_equation(family):
    fit = smr.rlm(*SALINITY, method=family(steps=None, start="mm")).fit()
    v = fit.leverage_weights.to_numpy()
    u = fit.sresid.to_numpy() / (v if family is Schweppe else 1)
    assert_allclose(v * fit.model.M.psi(u) @ fit.model.exog, 0, atol=1e-7)


@pytest.mark.parametrize("method", ["schweppe", "mallows"])
def test_gm_bounds_a_code_in_a_tied_column_and_a_huge_weight(method):
    data = line_data(29)
    data.loc[0, "z"] = CODE
    fit = smr.rlm("y ~ x + z", data, method=method).fit()
    np.testing.assert_allclose(fit.params, [1, 2, 1], atol=0.5)
    data = line_data(13).assign(w=[1e6] + [1.0] * 99)
    data.loc[0, "y"] = 1 + 2 * data.x[0] + data.z[0]
    fit = smr.rlm("y ~ x + z", data, method=method, var_weights="w").fit()
    np.testing.assert_allclose(fit.params, [1, 2, 1], atol=0.5)


def test_removed_leverage_weights_say_so(frame):
    fit = smr.rlm("y ~ x", frame, method=smr.methods.Mallows(leverage=np.ones(80))).fit()
    fit.remove_data()
    with pytest.raises(ValueError, match="removed"):
        _ = fit.leverage_weights
