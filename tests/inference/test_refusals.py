"""Inference that a method does not support."""

import numpy as np
import pytest

import sm_robust as smr

FORMULA = "y ~ x + z + g"


@pytest.mark.parametrize(
    ("method", "call", "message"),
    [
        ("lms", lambda fit, _: fit.get_prediction(), "no normal limit"),
        ("lms", lambda fit, _: fit.bootstrap(), "not consistent"),
        ("boscovich", lambda fit, _: fit.get_influence(), "no such formula"),
        ("lts", lambda fit, _: fit.drop1(), "efficient loss"),
        ("mm", lambda fit, d: fit.compare_deviance(smr.rlm("y ~ w", d).fit()), "nested"),
        ("mm", lambda fit, d: fit.compare_deviance(smr.rlm("y ~ x", d[1:]).fit()), "same rows"),
        ("mm", lambda fit, _: fit.model.fit(cov_type="cluster"), "needs cov_kwds"),
        (
            "mm",
            lambda fit, _: fit.model.fit(cov_type="cluster", cov_kwds={"groups": [1] * 80}),
            "two clusters",
        ),
        ("mm", lambda _, d: smr.rlm("y ~ x", d, freq_weights="w"), "whole numbers"),
        (
            "mm",
            lambda _, d: smr.rlm("y ~ x", d, method="lts", freq_weights=np.full(80, 1e9)),
            "past the limit",
        ),
        (smr.methods.L1(0.9), lambda fit, _: fit.get_prediction().conf_int(obs=True), "quantile"),
    ],
)
def test_what_is_not_defined_says_why(frame, method, call, message):
    with pytest.raises(ValueError, match=message):
        call(smr.rlm(FORMULA, frame, method=method).fit(), frame)
