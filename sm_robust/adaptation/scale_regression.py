"""The M-scale of residuals, with its logarithm linear in a few functions of the row."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sm_robust.core.design import Design, Rows
from sm_robust.core.solution import ScaleScores
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import weighted_gram
from sm_robust.norms.losses import AnyLoss, terms
from sm_robust.norms.tuning import largest_rho

# The slopes are drawn to 0 as by a twentieth of a row, so that every equation has a root.
RIDGE = 0.03

# Newton's method gains about 1 in log(scale) at each step until it is near, and then ends fast.
MOST_STEPS, TOL = 300, 1e-6


class ScaleEquation(NamedTuple):
    """sum(z (rho(r / s) - share)) = 0, for log(s) = coefs z and a rho that rises to 1.

    `table` gives a block's residuals and its lines z. A row whose z is 0 takes no part.
    """

    loss: AnyLoss
    share: float
    table: Callable[[Any], tuple[Array, Array]]

    def scores(self, rows: Rows, coefs: Array) -> ScaleScores:
        resid, basis = self.table(rows)
        v, top = resid * np.exp(-coefs @ basis), largest_rho(self.loss)
        rho, weights, _ = terms(self.loss, v)
        return ScaleScores(rho / top - self.share, weights * v * v / top, basis)

    def _sums(self, rows: Rows, coefs: Array) -> tuple[Array, Array]:
        chi, slope, basis, _ = self.scores(rows, coefs)
        assert basis is not None
        return basis @ rows.counted(chi), weighted_gram(basis, rows.counted(slope))

    def _first_sums(self, rows: Rows, coefs: Array) -> tuple[Array, Array, Array]:
        gram = weighted_gram(self.table(rows)[1], rows.counted(np.ones(rows.n)))
        return *self._sums(rows, coefs), gram

    def solve(self, design: Design, start: Array, constants: int = 1) -> Array:
        """The first so many coefficients are constants, and have no ridge."""
        coefs, ridge = start, np.diag(RIDGE * (np.arange(len(start)) >= constants))
        excess, slopes, gram = design.sum(self._first_sums, coefs)
        inverse = np.linalg.inv(gram := gram + ridge)
        for _ in range(MOST_STEPS):
            excess = excess - ridge @ coefs
            # Where rho is flat Newton's step has no bound, so it is damped by the misfit.
            misfit = np.abs(inverse @ excess).max()
            step = np.linalg.solve(slopes + ridge + misfit * gram, excess) if misfit else 0
            coefs = coefs + step
            if np.abs(step).max() < TOL:
                break
            excess, slopes = design.sum(self._sums, coefs)
        return coefs
