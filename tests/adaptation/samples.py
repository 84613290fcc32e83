"""Data that call for each adaptation."""

import numpy as np
import pandas as pd
import pytest

import sm_robust as smr

PLAIN = smr.methods.MM(adapt=False)
FORMULA = "y ~ x + z + g"


def clean(n=200, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)})
    data["g"], data["e"] = np.resize(list("aaabbbcc"), n), rng.normal(size=n)
    return data.assign(y=1 + 2 * data.x - data.z + data.e)


def noisy_level(n=200, seed=0):
    data = clean(n, seed)
    return data.assign(y=data.y + 9 * data.e * (data.g == "c"))


def noisy_end(n=400, seed=0):
    data = clean(n, seed)
    return data.assign(y=data.y + data.e * (np.exp(1.2 * data.z) - 1))


def zero_heavy(n=200, seed=0):
    data = clean(n, seed)
    return data.assign(y=np.where(np.arange(n) % 5 < 3, 0.0, 8 + data.y))


def coded(n=200, seed=0):
    """The slope is so weak that a search gains by passing through the codes."""
    data = clean(n, seed)
    return data.assign(y=data.y - 1.7 * data.x, x=data.x.mask(np.arange(n) % 25 >= 23, 9999.0))


def few_rows(n=13, seed=0):
    return clean(n, seed)


# For each sample, the adaptation that it calls for.
KINDS = {
    noisy_level: "spread",
    noisy_end: "spread",
    zero_heavy: "ties",
    coded: "far rows",
    few_rows: "few rows",
}
each_sample = pytest.mark.parametrize("sample", KINDS)


def fitted(data, formula=FORMULA, method="mm", **options):
    return smr.rlm(formula, data, method=method).fit(**options)


def summary_text(fit):
    return " ".join(str(fit.summary()).split())
