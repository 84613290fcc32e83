"""The factors that inflate the errors of S and LTS: what is needed, and the constants refitted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats
from scipy.optimize import least_squares

from benchmarks.inference_quality import clean_fits
from benchmarks.tables import by_row, markdown, table
from sm_robust.kernels.arrays import Array
from sm_robust.methods import LTS, S
from sm_robust.search.subset_size import subset_size

SIZES = ((25, 3), (50, 5), (50, 10), (100, 5), (200, 10), (400, 5))
SAMPLES = 800

# Two breakdown points each, since some constants only say how the factor changes with it.
S_METHODS = {"S": S(), "S, breakdown 0.25": S(breakdown=0.25)}
LTS_METHODS = {
    "LTS": LTS(),
    "LTS, h = 0.75": LTS(h=0.75),
    "raw LTS": LTS(reweight=False),
    "raw LTS, h = 0.75": LTS(h=0.75, reweight=False),
}


def s_factor(method: S, n: int, p: int, a: float, b: float) -> float:
    return 1 + (1 / method.efficiency_at(n, p) - 1) ** a * (p + b) / n


def lts_factor(method: LTS, n: int, p: int, c: float, d: float, e: float, f: float) -> float:
    excess = c * p / n if method.reweight else d * p / n - e / n ** (1 / 3)
    return 1 + excess * min(f * (1 - subset_size(method.h, n, p)[0] / n), 1.0)


FORMULAS = (
    (s_factor, S_METHODS, {"a": 2.0, "b": 3.0}),
    (lts_factor, LTS_METHODS, {"c": 1.5, "d": 1.5, "e": 1.15, "f": 2.3}),
)


def needed(method: Any, n: int, p: int, samples: int) -> float:
    """The factor on uninflated HC4 errors at which 95% of the intervals hold the truth, zero."""
    ratios = []
    for fit in clean_fits(n, p, samples, method):
        quantile = (stats.t(fit.df_resid) if fit.use_t else stats.norm).ppf(0.975)
        ratios.append(np.abs(fit.params) / (quantile * fit.bse))
    return float(np.quantile(ratios, 0.95)) * method.error_inflation(n, p)


def refitted(formula: Callable[..., float], cases: list, needs: Array, start: list[float]) -> Array:
    def factors(constants: Any) -> Array:
        return np.array([formula(*case, *constants) for case in cases])

    if not np.allclose(factors(start), [method.error_inflation(n, p) for method, n, p in cases]):
        raise RuntimeError(f"{formula.__name__} is no longer the formula that the method uses.")
    return least_squares(lambda constants: factors(constants) - needs, start).x


@table("fitted-factors")
def fitted_factors(samples: int = SAMPLES) -> str:
    factors: dict[str, dict[str, str]] = {}
    constants: dict[str, dict[str, str]] = {"in use": {}, "refitted": {}}
    for formula, methods, in_use in FORMULAS:
        cases, needs = [], []
        for name, method in methods.items():
            for n, p in SIZES:
                cases.append((method, n, p))
                needs.append(needed(method, n, p, samples))
                cell = f"{needs[-1]:.2f} / {method.error_inflation(n, p):.2f}"
                factors.setdefault(name, {})[f"{n} x {p}"] = cell
        best = refitted(formula, cases, np.array(needs), list(in_use.values()))
        for (name, old), new in zip(in_use.items(), best, strict=True):
            constants["in use"][name], constants["refitted"][name] = f"{old:.2f}", f"{new:.2f}"
    frames = by_row(factors, "Needed / in use"), by_row(constants, "Constant")
    return "\n\n".join(map(markdown, frames))
