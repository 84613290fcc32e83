"""Tournaments of estimators of location."""

import numpy as np
import pytest
from matplotlib import pyplot

import sm_robust as smr


def test_own_estimators_and_names():
    def spoiling_maximum(x):
        x.sort()
        return x[-1]

    data = np.array([3.0, 1.0, np.nan, 2.0])
    comparison = smr.compare_estimators(
        {"a": data, "b": [5, 5]},
        {"a": 2, "b": 5},
        {"<b>$x^$": spoiling_maximum, "first": lambda x: x[0] - 0},
    )
    assert comparison.relative_errors.to_numpy().tolist() == [[1, 1], [1, 1]]
    assert data[0] == 3
    assert "<b>" not in comparison.summary().as_html()
    figure = comparison.plot()
    figure.canvas.draw()
    pyplot.close(figure)
    with pytest.raises(ValueError, match="no true value for the samples a"):
        smr.compare_estimators({"a": data}, {})


def test_rounding_is_no_error_in_a_comparison():
    comparison = smr.compare_estimators(
        {"a": [0.1, 0.2, 0.3], "b": [0.7] * 3}, {"a": 0.2, "b": 0.7}
    )
    assert (comparison.relative_errors == 1).all(axis=None)
