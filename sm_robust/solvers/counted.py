"""The sums of a descent, over residuals that count several times."""

from typing import Any

import numpy as np

from sm_robust.core.design import Counted, CountedValues
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import leaf
from sm_robust.kernels.products import moments, weighted_gram
from sm_robust.kernels.select import counted_quantiles, median_size
from sm_robust.norms.losses import BISQUARE, AnyLoss, Loss, bisquare_terms, rho_sums, terms
from sm_robust.scale.rules import beyond
from sm_robust.solvers.equations import normal_equations


@leaf
def _bisquare_sums(resid: Array, counts: Array, reach: float) -> tuple[float, float]:
    total = moment = 0.0
    for i in range(len(resid)):
        t = resid[i] / reach
        rho, weight, _ = bisquare_terms(t)
        total += counts[i] * rho
        moment += counts[i] * weight * (t * t if weight else 0.0)
    return total, moment


def _rho_sums(resid: CountedValues, loss: AnyLoss, scale: float) -> tuple[float, float]:
    if isinstance(loss, Loss) and loss.family == BISQUARE:
        total, moment = _bisquare_sums(*resid, loss.a * scale)
        return loss.a**2 / 6 * total, loss.a**2 * moment
    (rho, weights, _), u = terms(loss, resid.values, scale), resid.values / scale
    return rho @ resid.counts, (weights * u * resid.counts) @ u


def _normal_equations(
    resid: CountedValues, design: Counted, loss: AnyLoss, scale: float, damping: float,
    fresh: bool = True,
) -> tuple[Any, ...]:  # fmt: skip
    (rho, weights, slope), x = terms(loss, resid.values, scale) * resid.counts, design.rows.columns
    gram = weighted_gram(x, slope + damping * (weights - slope))
    return gram, moments(x, weights * resid.values / scale), rho.sum()


def _beyond(resid: CountedValues, size: float) -> tuple[Any, float]:
    sizes = np.abs(resid.values)
    return resid.counts @ (sizes > size), sizes[sizes > size].min(initial=np.inf)


def _median_size(resid: CountedValues) -> float:
    return float(counted_quantiles(np.abs(resid.values), resid.counts, [0.5])[0])


rho_sums.register(CountedValues, _rho_sums)
normal_equations.register(CountedValues, _normal_equations)
beyond.register(CountedValues, _beyond)
median_size.register(CountedValues, _median_size)
