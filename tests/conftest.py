import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import sm_robust as smr


@pytest.fixture
def stars():
    return smr.datasets.load("stars")


@pytest.fixture
def stackloss():
    return smr.datasets.load("stackloss")


@pytest.fixture
def frame():
    """80 labelled rows with a factor, weights and five vertical outliers."""
    rng = np.random.default_rng(3)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=80),
            "z": rng.uniform(1, 5, 80),
            "g": np.tile(list("abcd"), 20),
            "w": rng.uniform(0.5, 2, 80),
        },
        index=[f"row{k}" for k in range(80)],
    )
    noise = rng.normal(0, 0.5, 80) + 15 * (np.arange(80) < 5)
    return data.assign(y=1 + 2 * data.x - data.z + (data.g == "b") + noise)


@pytest.fixture
def squares(frame):
    """Least squares by our M-estimate, and by statsmodels."""
    formula = "y ~ x + z + g"
    return smr.rlm(formula, frame, M=smr.norms.LeastSquares()), smf.ols(formula, frame)


@pytest.fixture
def salinity():
    return smr.datasets.load("salinity").iloc[:, :3]
