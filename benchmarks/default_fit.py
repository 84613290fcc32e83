"""The default fit where data are unkind: coverage for the hard coefficient, and what it costs."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import sm_robust as smr
from benchmarks import real_data
from benchmarks.recipes import design
from sm_robust.kernels.arrays import Array

# Errors, and a design whose column 1 has the hard coefficient. The truth is 0.
Draw = Callable[[np.random.Generator], tuple[Array, Array]]

PLAIN = smr.methods.MM(adapt=False)


def normal(n: int, p: int, rng: np.random.Generator) -> tuple[Array, Array]:
    return rng.standard_normal(n), design(n, p, rng)


def by_square(n: int, p: int, rng: np.random.Generator) -> tuple[Array, Array]:
    x = design(n, p, rng)
    return rng.normal(0, np.sqrt(0.1 + 0.9 * x[:, 1] ** 2)), x


def noisy_group(n: int, p: int, size: int, ratio: float, rng: np.random.Generator) -> Any:
    x = design(n, p, rng)
    x[:, 1] = np.arange(n) < size
    return rng.normal(0, np.where(x[:, 1], ratio, 1.0)), x


def noisy_end(n: int, p: int, rng: np.random.Generator) -> tuple[Array, Array]:
    x = design(n, p, rng)
    return rng.normal(0, np.where(x[:, 1] > np.quantile(x[:, 1], 0.9), 5.0, 1.0)), x


def proportional(n: int, rng: np.random.Generator) -> tuple[Array, Array]:
    x = design(n, 2, rng)
    x[:, 1] = np.exp(x[:, 1])
    return rng.normal(0, x[:, 1]), x


DESIGNS: dict[str, Draw] = {
    **{f"normal, {n} x {p}": partial(normal, n, p) for n, p in ((25, 5), (50, 10), (200, 5))},
    "variance 0.1 + 0.9 x1^2, 50 x 10": partial(by_square, 50, 10),
    "groups of 100 and 20, deviations 1 and 3": partial(noisy_group, 120, 2, 20, 3),
    "groups of 100 and 20, deviations 1 and 5": partial(noisy_group, 120, 2, 20, 5),
    "groups of 500 and 100, deviations 1 and 10": partial(noisy_group, 600, 2, 100, 10),
    "a group of a tenth with 5 times the deviation, 1,000 x 20": partial(
        noisy_group, 1000, 20, 100, 5
    ),
    "the top tenth of x1 with 5 times the deviation, 1,000 x 20": partial(noisy_end, 1000, 20),
    "lognormal x, deviation proportional to x, n = 200": partial(proportional, 200),
    "lognormal x, deviation proportional to x, n = 2,000": partial(proportional, 2000),
    **{f"normal, {n} x {p}": partial(normal, n, p) for n, p in ((40, 20), (30, 20), (50, 40))},
}


def draws(draw: Draw, samples: int) -> Iterator[tuple[Array, Array]]:
    rng = np.random.default_rng(1)
    return (draw(rng) for _ in range(samples))


def hard_coverage(draw: Draw, samples: int, method: Any = "mm") -> tuple[float, float, float]:
    """The coverage, the error over that of least squares, and the share of fits that adapted."""
    outcomes = []
    for y, x in draws(draw, samples):
        fit = smr.RLM(y, x, method=method).fit()
        errors = fit.params[1], np.linalg.lstsq(x, y)[0][1]
        outcomes.append((fit.pvalues[1] > 0.05, *np.square(errors), bool(fit.adaptations)))
    covered, ours, theirs, adapted = np.mean(outcomes, axis=0)
    return covered, np.sqrt(ours / theirs), adapted


def resampled_coverage(
    name: str, samples: int, method: Any = "mm", most: int | None = None
) -> pd.Series:
    """For each slope, how often the interval from resampled rows holds the fit to all rows."""
    y, x, names = real_data.arrays(name)
    rng = np.random.default_rng(1)
    truth, hits = np.asarray(real_data.fit_rows(name, y, x, slice(None), method).params), []
    for _ in range(samples):
        rows = rng.integers(len(y), size=min(len(y), most or len(y)))
        fit = real_data.fit_rows(name, y, x, rows, method)
        # A resample without some level has other coefficients.
        if not fit.aliased and len(fit.params) == len(truth):
            low, high = np.transpose(np.asarray(fit.conf_int()))
            hits.append((low <= truth) & (truth <= high))
    return pd.DataFrame(hits, columns=names, dtype=float).mean().iloc[real_data.slopes(name)]


def coded_misses(name: str, code: float, method: Any = "mm") -> list[bool]:
    """With 2% or 10% of the rows coded, in one regressor or in all continuous columns.

    A miss is a slope over 2 standard errors from that of the fit to the other rows.
    """
    y, x, _ = real_data.arrays(name)
    table, rng, misses = np.column_stack([x, y]), np.random.default_rng(1), []
    low, high = np.quantile(table, [0.0, 1.0], axis=0)
    # The code must lie as far out as 9999 does beside ordinary values.
    far = np.maximum(code - high, low - code) > 3 * (high - low)
    continuous = [j for j in np.flatnonzero(far) if len(np.unique(table[:, j])) > 10]
    if not continuous or continuous[0] == x.shape[1]:
        return []
    for share, columns in itertools.product((0.02, 0.1), (continuous[:1], continuous)):
        rows = rng.permutation(len(y)) < max(share * len(y), 1)
        coded = table.copy()
        coded[np.ix_(rows, columns)] = code
        fit = real_data.fit_rows(name, coded[:, -1], coded[:, :-1], slice(None), method)
        clean = real_data.fit_rows(name, y, x, ~rows, method)
        moved = np.asarray(np.abs(fit.params - clean.params) > 2 * clean.bse)
        misses.append(bool(moved[real_data.slopes(name)].any()))
    return misses


def contaminated_ratio(share: float, shift: tuple[int, int], spread: float, samples: int) -> float:
    """The default's root mean squared error over plain MM's, with rows moved to one side."""
    errors = np.zeros(2)
    for y, x in draws(partial(normal, 200, 5), samples):
        bad = int(200 * share)
        x[:bad, 1:] *= spread
        x[:bad, 1] += shift[0]
        y[:bad] = spread * y[:bad] + shift[1]
        errors += [np.square(smr.RLM(y, x, method=m).fit().params).sum() for m in ("mm", PLAIN)]
    return float(np.sqrt(errors[0] / errors[1]))


SHIFTS = ((0, 4), (0, 6), (3, 6), (3, 9), (6, 12), (10, 50))
