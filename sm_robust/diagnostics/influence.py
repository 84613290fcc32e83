"""What deleting each row would do, to first order."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from sm_robust.inference.sandwich import Sandwich
from sm_robust.kernels.arrays import Array


class Influence:
    """The measures of statsmodels' `OLSInfluence`, under the same names.

    Deleting a row moves the fit by about s A^-1 x psi(u) / (1 - h). A rejected row has
    no influence, however far out it is: `outliers()` is what finds those.
    """

    def __init__(self, results: Any) -> None:
        if "HC0" not in results.method.general_cov_types:
            raise ValueError(
                f"One row's influence on the {results.method.name} estimate has no such formula. "
                "Use outliers(), or another method."
            )
        if results.exact_fit:
            raise ValueError("In an exact fit no single row has influence. Use outliers().")
        self.results, self._model = results, results.model
        self._sandwich = Sandwich.of(self._model.problem.columns, results.solution)
        self.resid = results.resid
        self.nobs, self.k_vars = len(results.resid), self._model.problem.p
        self._room = np.maximum(1 - self._sandwich.leverages, 1e-10)

    @property
    def hat_matrix_diag(self) -> Array:
        """w x' (X'WX)^-1 x, with the robustness weights."""
        return self._model.sample.collapse(self._sandwich.leverages)

    @property
    def resid_studentized(self) -> Array:
        """r / (s sqrt(1 - h)). The robust scale hardly depends on the row itself."""
        solution = self.results.solution
        return self._model.sample.collapse(solution.resid / solution.scale / np.sqrt(self._room))

    resid_studentized_internal = resid_studentized_external = resid_studentized

    @cached_property
    def _changes(self) -> Array:
        pulls = np.where(self._room > 1e-9, self.results.solution.psi / self._room, 0.0)
        return self._model.sample.collapse(
            (self._sandwich.bread @ (self._sandwich.whitened * pulls)).T
        )

    @property
    def dfbeta(self) -> Array:
        """The coefficients, less what they would be without each row."""
        problem = self._model.problem
        return self._changes @ problem.basis.T * problem.units

    @property
    def dfbetas(self) -> Array:
        """`dfbeta` in standard errors."""
        return np.nan_to_num(self.dfbeta / self.results.bse)

    @cached_property
    def cooks_distance(self) -> tuple[Array, Array]:
        """Cook's distances in the metric X'WX / (p s^2), and their F p-values."""
        whitened = self._changes @ np.linalg.pinv(self._sandwich.back).T
        distances = (whitened**2).sum(axis=1) / self.k_vars / self.results.solution.scale**2
        return distances, fdtrc(self.k_vars, self.results.df_resid, distances)

    @property
    def dffits(self) -> tuple[Array, float]:
        """The change in each row's own fitted value in standard errors, and the usual limit."""
        sizes = np.sqrt(self.cooks_distance[0] * self.k_vars)
        return np.copysign(sizes, self.results.resid), 2 * np.sqrt(self.k_vars / self.results.nobs)

    def summary_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(
            self.dfbetas,
            self._model.sample.labels,
            [f"dfb_{name}" for name in self._model.exog_names],
        )
        return frame.assign(
            cooks_d=self.cooks_distance[0], standard_resid=self.resid_studentized,
            hat_diag=self.hat_matrix_diag, dffits=self.dffits[0],
        )  # fmt: skip
