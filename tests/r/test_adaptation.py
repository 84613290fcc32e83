"""R works out the scales of an adapted fit, and arrives at the same fit."""

import numpy as np
import pandas as pd
import pytest

import r_reference
import sm_robust as smr
from benchmarks import real_data
from sm_robust.methods import MM

pytestmark = [
    pytest.mark.r,
    pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning"),
]


def sample(*kinds):
    rng, n = np.random.default_rng(3), 11 if "few rows" in kinds else 400
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.lognormal(size=n)})
    data = data.assign(g=np.resize(list("abc"), n), w=rng.uniform(0.5, 2, n))
    widths = (1 + data.z) * np.where(data.g == "c", 5, 1) if "spread" in kinds else 1
    data["y"] = 0.3 * data.x + data.z + rng.normal(size=n) * widths
    if "ties" in kinds:
        data["y"] = np.where(rng.random(n) < 0.6, 0.0, data.y + 10)
    if "far rows" in kinds:
        data.loc[: n // 10, "x"] = 9999.0
    return data


@pytest.mark.parametrize(
    "kinds", [("ties",), ("few rows",), ("spread",), ("far rows",), ("far rows", "spread")], ids=str
)
@pytest.mark.parametrize(
    ("method", "weights", "cov_type"),
    [
        ("mm", None, None),
        ("mm", "w", "HC3"),
        ("mm", None, "cluster"),
        ("mm", None, "lmrob"),
        (MM(efficiency=0.85, small_sample=True), None, None),
    ],
)
def test_r_confirms_each_adaptation(kinds, method, weights, cov_type):
    data = sample(*kinds)
    kwds = {"groups": data.index // 2} if cov_type == "cluster" else None
    model = smr.rlm("y ~ x + z + g", data, method=method, var_weights=weights)
    fit = model.fit(cov_type=cov_type, cov_kwds=kwds)
    report = r_reference.check(fit)
    assert fit.adaptations == kinds
    assert report.ok, report
    assert any(quantity.startswith("std err") for quantity, _ in report.table.index)


@pytest.mark.parametrize("name", ["k401k", "loanapp", "jtrain", "mroz", "wage1", "ChickWeight"])
def test_r_confirms_real_regressions(name):
    fit = smr.rlm(*real_data.regression(name), eval_env=real_data.NAMES).fit()
    assert fit.adaptations
    assert (report := r_reference.check(fit)).ok, report


def test_rows_of_heavy_weight_get_their_own_scale():
    data = sample()
    data["w"] = np.where(data.index % 5, 1.0, 25.0)
    fit = smr.rlm("y ~ x + z", data, var_weights="w").fit()
    assert fit.adaptations == ("spread",)
    assert (report := r_reference.check(fit)).ok, report


def test_the_report_shows_lmrobs_own_answer():
    data = sample("far rows")
    report = r_reference.check(smr.rlm("y ~ x + z", data).fit())
    plain = smr.rlm("y ~ x + z", data, method=MM(adapt=False)).fit()
    np.testing.assert_allclose(report.beside.lmrob, [*plain.params, plain.scale], rtol=1e-6)
    assert "lmrob does not adapt" in str(report)


@pytest.mark.parametrize("kind", ["ties", "few rows", "spread", "far rows"])
@pytest.mark.parametrize("quantity", ["params", "scale", "weights", "bse"])
def test_a_perturbed_adapted_fit_is_caught(kind, quantity):
    fit = smr.rlm("y ~ x + z + g", sample(kind)).fit()
    setattr(fit._results, quantity, getattr(fit._results, quantity) * 1.0001)
    assert r_reference.check(fit).verdict == r_reference.DIFFERS
