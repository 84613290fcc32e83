"""The normal equations of one step on sum(rho(r / s))."""

from functools import singledispatch
from typing import Any

import numpy as np

from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import leaf
from sm_robust.kernels.products import BLAS_COLUMNS, block_gram, fill_cross_products
from sm_robust.kernels.threads import sum_blocks
from sm_robust.norms.losses import AnyLoss, Loss, fill_terms, terms


@leaf
def _blend(resid: Array, scale: float, damping: float, table: Array) -> float:
    """Turn the rows (rho, weight, psi') into (rho, psi, curvature), and sum rho."""
    rho, weight, slope = table[0], table[1], table[2]
    total = 0.0
    for i in range(len(resid)):
        total += rho[i]
        slope[i] += damping * (weight[i] - slope[i])
        weight[i] *= resid[i] / scale
    return total


@leaf
def fill_equations(
    columns: Array, start: int, loss: Loss, resid: Array, scale: float, damping: float,
    table: Array, gram: Array, gradient: Array,
) -> float:  # fmt: skip
    fill_terms(loss, resid, scale, table[0], table[1], table[2])
    total = _blend(resid, scale, damping, table)
    fill_cross_products(columns, start, table[2], table[1], gram, gradient)
    return total


@singledispatch
def normal_equations(
    resid: Array, rows: Any, loss: AnyLoss, scale: float, damping: float, fresh: bool = True
) -> tuple[Any, ...]:
    """The damped Hessian, if it is to be `fresh`, and the sums of x psi(u) and of rho(u)."""
    columns = rows.columns
    if (x := rows.sparse) is not None:
        table = terms(loss, resid, scale)
        total = _blend(resid, scale, damping, table)
        return (
            (x.multiply(table[2]) @ x.T).toarray() if fresh else np.empty((0, 0)),
            x @ table[1],
            total,
        )

    def block(start: int, stop: int) -> tuple[Array, Array, float]:
        part, p = resid[start:stop], len(columns)
        gram, gradient = np.empty(((p + 2) * fresh, p + 2)), np.empty(p)
        if isinstance(loss, Loss) and p < BLAS_COLUMNS:
            table = np.empty((3, len(part)))
            total = fill_equations(
                columns, start, loss, part, scale, damping, table, gram, gradient
            )
        else:
            table = terms(loss, part, scale)
            total = _blend(part, scale, damping, table)
            gradient = columns[:, start:stop] @ table[1]
            gram = block_gram(columns, table[2], start) if fresh else gram
        return gram, gradient, total

    return sum_blocks(block, len(resid))
