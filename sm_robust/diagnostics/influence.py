"""What deleting each row would do, to first order."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from sm_robust.core.sandwich import Sandwich
from sm_robust.inputs.sample import Sample
from sm_robust.kernels.arrays import Array
from sm_robust.methods.base import Fit

# A leverage within this of 1 is 1: without that row its coefficient has no value.
WHOLE = 1e-9


class Results(Protocol):
    """What the measures read of a fit's results."""

    resid: Array
    bse: Array
    fit: Fit
    sample: Sample


class Influence:
    """The measures of statsmodels' `OLSInfluence`, under the same names.

    Deleting a row moves the fit by about s A^-1 x psi(u) / (1 - h). A rejected row has
    no influence, however far out it is: `outliers()` is what finds those.
    """

    __module__ = "sm_robust.diagnostics"

    def __init__(self, results: Results) -> None:
        problem, method, solution = results.fit
        if not method.has_influence:
            raise ValueError(
                f"One row's influence on the {method.name} estimate has no such formula. "
                "Use outliers(), or another method."
            )
        if solution.exact_fit:
            raise ValueError("In an exact fit no single row has influence. Use outliers().")
        self.results, self.resid, self.nobs = results, results.resid, len(results.resid)
        self._problem, self._solution, self._sample = problem, solution, results.sample
        self._sandwich, self.k_vars = Sandwich.of(problem.design, solution), problem.p
        self._leverages = self._sandwich.leverages(problem)
        self._room = np.maximum(1 - self._leverages, WHOLE)

    def __getstate__(self) -> dict[str, Any]:
        return {"results": self.results}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Influence.__init__(self, state["results"])

    @property
    def hat_matrix_diag(self) -> Array:
        """w x' (X'WX)^-1 x, with the robustness weights."""
        return self._sample.collapse(self._leverages)

    @property
    def resid_studentized(self) -> Array:
        """r / (s sqrt(1 - h)). The robust scale hardly depends on the row itself."""
        return self._sample.collapse(self._solution.sresid(self._problem) / np.sqrt(self._room))

    resid_studentized_internal = resid_studentized_external = resid_studentized

    @cached_property
    def _changes(self) -> Array:
        psi, z = self._solution.scores(self._problem).psi, self._sandwich.whitened(self._problem)
        psi = psi if self._problem.sizes is None else psi * self._problem.sizes
        pulls = np.where(self._room > WHOLE, psi / self._room, 0.0)
        return self._sample.collapse((self._sandwich.bread @ (z * pulls)).T)

    @property
    def dfbeta(self) -> Array:
        """The coefficients, less what they would be without each row."""
        return self._changes @ self._problem.basis.T * self._problem.units

    @property
    def dfbetas(self) -> Array:
        """`dfbeta` in standard errors."""
        return np.nan_to_num(self.dfbeta / self.results.bse)

    @cached_property
    def cooks_distance(self) -> tuple[Array, Array]:
        """Cook's distances in the metric X'WX / (p s^2), and their F p-values."""
        whitened = self._changes @ np.linalg.pinv(self._sandwich.back).T
        distances = (whitened**2).sum(axis=1) / self.k_vars / self._solution.scale**2
        return distances, fdtrc(self.k_vars, self._problem.df_resid, distances)

    @property
    def dffits(self) -> tuple[Array, float]:
        """The change in each row's own fitted value in standard errors, and the usual limit."""
        sizes = np.sqrt(self.cooks_distance[0] * self.k_vars)
        return np.copysign(sizes, self.results.resid), 2 * np.sqrt(
            self.k_vars / self._problem.design.n
        )

    def summary_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(
            self.dfbetas, self._sample.labels, [f"dfb_{name}" for name in self._sample.names]
        )
        return frame.assign(
            cooks_d=self.cooks_distance[0], standard_resid=self.resid_studentized,
            hat_diag=self.hat_matrix_diag, dffits=self.dffits[0],
        )  # fmt: skip
