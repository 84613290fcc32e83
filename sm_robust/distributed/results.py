"""The results of a fit to a Dask frame."""

import pickle
from functools import cached_property
from typing import Any, ClassVar

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from scipy.special import ndtr
from statsmodels.robust import robust_linear_model as stock

from sm_robust import methods
from sm_robust.core.distributions import sidak
from sm_robust.core.problem import Problem
from sm_robust.core.rank import matrix_root
from sm_robust.covariance.leverage import regressor_scatter
from sm_robust.diagnostics.outliers import distances_under, outlier_frame
from sm_robust.distributed.partitions import Block, Reader, Residuals, Sums
from sm_robust.inference.rsquared import weighted_rsquared
from sm_robust.inference.sandwich import ScoreSizes, inverse_curvature
from sm_robust.inputs.options import check_alpha
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.cholesky import whitening
from sm_robust.kernels.products import residuals, weighted_gram
from sm_robust.methods.base import INFLATED
from sm_robust.norms.losses import loss_of, terms
from sm_robust.regression import storage
from sm_robust.regression.findings import findings_of
from sm_robust.regression.forgetting import forget_model_rows
from sm_robust.regression.model import RLM
from sm_robust.regression.results import RLMResults
from sm_robust.solvers.descent import Descent
from sm_robust.solvers.least_squares import least_squares


def _meat(
    block: Block, beta: Array, loss: Any, scale: float, root: Array, sizes: ScoreSizes, kind: int
) -> tuple[Array, Array]:
    resid = residuals(block.columns, block.y, beta)
    weights = terms(loss, resid, scale)[1]
    meat = sizes.meat(kind, block.columns, root, weights * resid / scale, weights)
    return meat, weighted_gram(block.columns, np.ones(len(resid)))


def _by_row(
    partition: pd.DataFrame,
    reader: Reader,
    beta: Array,
    params: Array,
    loss: Any,
    scale: float,
    widening: float,
) -> pd.DataFrame:
    parts = [
        pd.DataFrame(
            {name: np.empty(0) for name in ("fittedvalues", "resid", "sresid", "weights")},
            partition.index[:0],
        )
    ]
    for block in reader.blocks(partition):
        fitted = block.exog @ params
        u = residuals(block.columns, block.y, beta) / scale
        columns = {
            "fittedvalues": fitted,
            "resid": block.endog - fitted,
            "sresid": u,
            "weights": terms(loss, u, widening)[1],
        }
        parts.append(pd.DataFrame(columns, partition.index[block.places]))
    return pd.concat(parts[1:] or parts)


def _pvalues(u: Array, n: int) -> Array:
    return sidak(2 * ndtr(-np.abs(u)), n)


def _flagged(
    partition: pd.DataFrame, fit: tuple[Any, ...], scatter: Any, n: int, alpha: float
) -> pd.DataFrame:
    reader, beta, _, _, scale, _ = fit
    far = [
        block.places[_pvalues(residuals(block.columns, block.y, beta) / scale, n) < alpha]
        for block in reader.blocks(partition)
    ]
    partition = partition.iloc[np.concatenate([np.empty(0, np.intp), *far])]
    rows = _by_row(partition, *fit)
    leverage = (np.zeros(len(partition)), np.inf)
    if len(partition):
        exog = np.vstack([block.exog for block in reader.blocks(partition)])
        leverage = distances_under(scatter, exog)
    pvalues = _pvalues(rows["sresid"].to_numpy(), n)
    return outlier_frame(
        rows["resid"].to_numpy(), rows["weights"].to_numpy(), leverage, pvalues, rows.index, alpha
    )


def _predicted(partition: pd.DataFrame, saved: bytes) -> pd.Series:
    if len(partition) == 0:
        return pd.Series(np.empty(0), partition.index)
    return pickle.loads(saved).predict(partition)


class PartitionedResults(RLMResults):
    """A fit to a Dask frame. Values by row are lazy Dask series.

    Attributes
    ----------
    passes
        How many times the fit read the data.
    """

    data: Any

    def __init__(
        self,
        model: RLM,
        method: Any,
        end: Descent,
        rows: Residuals,
        cov_type: str,
        use_t: bool | None,
    ) -> None:
        problem, n, loss = model.problem, rows.n, loss_of(method.fitted_norm)
        widening = method.widening(n, problem.p) if isinstance(method, methods.MM) else 1.0
        scale = end.scale * widening
        sums = rows.sums(loss, scale)[0]
        root = whitening(sums.weight_gram)
        sizes = ScoreSizes(n, problem.p, sums.psi_squares, sums.slopes)
        meat, gram = rows.partitions.sum(
            _meat, end.beta, loss, scale, root, sizes, int(cov_type[-1])
        )
        bread = scale * root.T @ inverse_curvature(root @ sums.slope_gram @ root.T)
        inflation = method.error_inflation(n, problem.p) if cov_type in INFLATED else 1.0
        objective = sums.rho if isinstance(method, methods.M) else end.scale
        model.normalized_cov_params = problem.covariance(whitening(gram).T / problem.y_unit)
        self._record(model, method, end.beta, end.scale, objective, end.converged, end.iterations)
        self._record_covariance(
            inflation * bread @ matrix_root(root @ meat @ root.T), cov_type, {}, use_t
        )
        self.n_rejected = int(sums.rejected)
        self.passes = rows.partitions.passes
        self.details = {}
        self.rsquared = _rsquared(problem, sums, scale, model.k_constant, loss)
        self.findings = findings_of(self, None)
        self._fit = (rows.partitions.reader, end.beta, self.params, loss, end.scale, widening)
        self._sample = problem
        # The sample's rows must not pass for the data's.
        forget_model_rows(model)
        model.endog = model.exog = None

    @cached_property
    def _rows(self) -> Any:
        return self._mapped(self.data, _by_row, *self._fit)

    def _mapped(self, data: Any, function: Any, *args: Any) -> Any:
        packed = [dask.delayed(arg, traverse=False) for arg in args]
        parts = [dask.delayed(function)(part, *packed) for part in data.to_delayed()]
        meta, divisions = (
            function(data._meta, *args),
            data.divisions if data.known_divisions else None,
        )
        return dd.from_delayed(parts, meta, divisions, verify_meta=False)

    resid = property(lambda self: self._rows["resid"])
    sresid = property(lambda self: self._rows["sresid"])
    weights = property(lambda self: self._rows["weights"])
    fittedvalues = property(lambda self: self._rows["fittedvalues"])

    def predict(self, exog: Any = None, transform: bool = True) -> Any:
        """The fitted values of new rows, or of the data. Those of a Dask frame are lazy."""
        if exog is None:
            return self.fittedvalues
        if hasattr(exog, "npartitions"):
            return self._mapped(exog, _predicted, pickle.dumps(self))
        return super().predict(exog, transform)

    def outliers(self, alpha: float = 0.05, good_leverage: bool = False) -> Any:
        """The outlying rows, as a lazy Dask frame. With so many rows, u is taken as normal."""
        check_alpha(alpha)
        if good_leverage:
            raise ValueError(
                "With a Dask frame, outliers() lists only the rows that the fit rejects."
            )
        scatter = regressor_scatter(
            self._sample.exog * ~self._sample.aliased, "hybrid", np.random.default_rng(0)
        )
        return self._mapped(self.data, _flagged, self._fit, scatter, int(self.nobs), alpha)

    def __reduce__(self) -> Any:
        """Saved, it is an ordinary fit whose data were removed."""
        return object.__new__, (RLMResults,), storage.results_state(self, with_rows=False)


def _rsquared(problem: Problem, sums: Sums, scale: float, has_constant: int, loss: Any) -> float:
    ones = least_squares(problem.columns, problem.ones)
    total = sums.weighted[0] - has_constant * (sums.weighted[1:] @ ones) ** 2 / (
        ones @ sums.weight_gram @ ones
    )
    return weighted_rsquared(total, sums.u_psi * scale**2, loss)


class PartitionedWrapper(stock.RLMResultsWrapper):
    """Labels what has a value for each coefficient, and leaves the lazy series alone."""

    _wrap_attrs: ClassVar[dict[str, str]] = {
        name: how for name, how in stock.RLMResultsWrapper._wrap_attrs.items() if how != "rows"
    }

    def __reduce__(self) -> Any:
        return stock.RLMResultsWrapper, (self._results,)
