"""The results of a fit to a Dask frame."""

import pickle
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from statsmodels.robust import robust_linear_model as stock

from sm_robust.core.design import ByRow, Column, plain_gram
from sm_robust.core.problem import Problem
from sm_robust.core.sandwich import curvature_sums
from sm_robust.core.solution import Solution
from sm_robust.diagnostics import outliers
from sm_robust.diagnostics.levels import rejection_counts
from sm_robust.distributed.partitions import Partitions, Reader
from sm_robust.distributed.subsample import Census
from sm_robust.inputs.options import check_alpha
from sm_robust.kernels.arrays import Array
from sm_robust.methods.rsquared import response_moments
from sm_robust.regression import storage
from sm_robust.regression.fitting import Options
from sm_robust.regression.model import RLM
from sm_robust.regression.results import RLMResults


def _table(reader: Reader, columns: list[Column], partition: pd.DataFrame) -> Array:
    """A line of values for each column, with NaN for the rows that were dropped."""
    table = np.full((len(columns), len(partition)), np.nan)
    for places, rows in reader.blocks(partition):
        table[:, places] = [column(rows) for column in columns]
    return table


def _series(reader: Reader, column: Column, name: str, partition: pd.DataFrame) -> pd.Series:
    return pd.Series(_table(reader, [column], partition)[0], partition.index, name=name)


def _resid(rows: Problem, solution: Solution) -> Array:
    return rows.user_resid(solution.resid(rows), solution.beta)


def _scales(rows: Problem, solution: Solution) -> Array:
    model = solution.details.scale_model
    widths = np.ones(rows.n) if model is None else model.widths(rows.exog, rows.var_weights)
    return solution.scale * rows.resid_units * widths


def _fitted(rows: Problem, params: Array) -> Array:
    return rows.exog @ params


def _listed(
    table: Callable[[pd.DataFrame], Array], limit: float, alpha: float, good_leverage: bool,
    partition: pd.DataFrame, start: int | None,
) -> pd.DataFrame:  # fmt: skip
    resid, weights, distances, pvalues = table(partition)
    every = outliers.outlier_frame(
        resid, weights, distances, pvalues, partition.index, limit, alpha
    )
    positions = None if start is None else start + np.arange(len(partition))
    return outliers.listed_rows(every, good_leverage, positions)


def _predicted(saved: bytes, partition: pd.DataFrame) -> pd.Series:
    if len(partition) == 0:
        return pd.Series(np.empty(0), partition.index)
    return pickle.loads(saved).predict(partition)


def _derived(data: dd.DataFrame, function: Callable[[pd.DataFrame], pd.Series]) -> dd.Series:
    """A series that Dask knows to have the frame's own rows, so that it lines up with them."""
    return data.map_partitions(function, meta=function(data._meta))


class PartitionedResults(RLMResults):
    """A fit to a Dask frame. Values by row are lazy Dask series, with NaN for dropped rows.

    Attributes
    ----------
    passes
        How many times the fit read the data.
    """

    def __init__(
        self, model: RLM, options: Options, seed: int,
        data: dd.DataFrame, partitions: Partitions, census: Census,
    ) -> None:  # fmt: skip
        self._problem, self.data = model.problem, data
        self._partitions, self._census = partitions, census
        rng = np.random.default_rng(seed)
        solution = options.method.solve(model.problem, rng)
        if model.problem.whole:
            sums = ((work, solution) for work in (curvature_sums, rejection_counts))
            partitions.prepare(
                (plain_gram,), *sums, (response_moments, solution, options.method.is_monotone)
            )
        super().__init__(model, options, solution, rng)
        _ = self.rsquared, self.normalized_cov_params, self._variables
        self.passes = partitions.passes
        # The sample's rows must not pass for the data's.
        storage.remove_model_rows(model)

    @property
    def problem(self) -> Problem:
        return self._problem

    @property
    def reader(self) -> Reader:
        return self._partitions.reader

    def _lazy(self, column: Column, name: str) -> dd.Series:
        return _derived(self.data, partial(_series, self.reader, column, name))

    def _labels_where(self, marks: ByRow[np.ndarray]) -> pd.Index:
        marked = self._lazy(marks, "marks")
        return marked[marked == 1].compute().index

    resid = cached_property(lambda self: self._lazy(ByRow(_resid, self.solution), "resid"))
    sresid = cached_property(lambda self: self._lazy(self.solution.sresid, "sresid"))
    scales = property(lambda self: self._lazy(ByRow(_scales, self.solution), "scales"))
    weights = cached_property(lambda self: self._lazy(self.solution.weights, "weights"))
    fittedvalues = property(lambda self: self._lazy(ByRow(_fitted, self.params), "fittedvalues"))

    def predict(self, exog: Any = None, transform: bool = True) -> Any:
        """The fitted values of new rows, or of the data. Those of a Dask frame are lazy."""
        if exog is None:
            return self.fittedvalues
        if hasattr(exog, "npartitions"):
            return _derived(exog, partial(_predicted, pickle.dumps(self)))
        return super().predict(exog, transform)

    def outliers(
        self, alpha: float | None = None, good_leverage: bool = False, *, new: Any = None
    ) -> Any:
        """The outlying rows, as a lazy Dask frame. The test itself takes a few passes."""
        if new is not None:
            return super().outliers(alpha, new=new)
        check_alpha(alpha := 0.05 if alpha is None else alpha)
        (distances, limit), solution = self._leverage, self.solution
        columns = [ByRow(_resid, solution), solution.weights, distances, self._tests.pvalues]
        table = partial(_table, self.reader, columns)  # type: ignore[arg-type]
        listed = partial(_listed, table, limit, alpha, good_leverage)
        starts = [start if self._census.index_repeats else None for start in self._census.starts]
        parts = map(dask.delayed(listed, traverse=False), self._partitions.parts, starts)
        return dd.from_delayed([*parts], listed(self.data._meta, starts[0]), verify_meta=False)

    def remove_data(self) -> None:
        """Let go of the frame, and become an ordinary fit whose data were removed."""
        state = storage.results_state(self)
        self.__dict__.clear()
        self.__class__ = RLMResults
        self.__setstate__(state)

    def __reduce__(self) -> Any:
        """Saved, it is an ordinary fit whose data were removed."""
        return object.__new__, (RLMResults,), storage.results_state(self)


class PartitionedWrapper(stock.RLMResultsWrapper):
    """Labels what has a value for each coefficient, and leaves the lazy series alone."""

    _wrap_attrs: ClassVar[dict[str, str]] = {
        name: how for name, how in stock.RLMResultsWrapper._wrap_attrs.items() if how != "rows"
    }

    def __reduce__(self) -> Any:
        return stock.RLMResultsWrapper, (self._results,)
