"""The rows that a regression uses, with their labels and weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import psutil
from statsmodels.tools.sm_exceptions import MissingDataError

from sm_robust.core.absorbed import Absorbed
from sm_robust.core.factors import Factor
from sm_robust.core.preparation import prepare
from sm_robust.core.problem import Problem
from sm_robust.core.standardize import is_constant
from sm_robust.inputs.effects import Effect
from sm_robust.inputs.options import check_choice, listed
from sm_robust.inputs.tables import aligned, all_finite, as_floats, as_pandas, refuse_infinite
from sm_robust.kernels.arrays import Array, Indices, Mask

# The search's time grows as p^3, and takes many minutes here.
MOST_COLUMNS = 2_000

# Gigabytes that any machine has, so that small fits need not ask.
SURE_MEMORY = 0.5

KINDS_OF_WEIGHT = (
    "Weights are of three kinds: sampling_weights, for rows of a survey that each stand for so "
    "many in the population; freq_weights, for rows that were each seen so many times; and "
    "var_weights, for precisions, which are the weights of R's lmrob and of WLS."
)


class MissingValuesError(MissingDataError, ValueError):
    """There are missing values, and the model was not told to drop them."""


@dataclass(frozen=True)
class Sample:
    """Finite data. `positions` says which of the user's `n_given` rows are left, if not all.

    Its `effects` are dummies among the columns, unless it `absorbs` them. If it `repeats`, its
    problem has each row as often as its frequency weight says, and else it has counts.
    """

    y: Array
    exog: Array
    y_name: Any
    names: list[Any]
    index: pd.Index | None
    weights: dict[str, Array]
    n_given: int
    positions: Indices | None = None
    n_missing: int = 0
    n_zero_weight: int = 0
    factors: tuple[Factor, ...] = ()
    effects: tuple[Effect, ...] = ()
    absorbs: bool = False
    repeats: bool = True

    @property
    def labels(self) -> pd.Index:
        """The user's labels of the rows: their index, or else their positions."""
        if self.index is not None:
            return self.index
        return pd.RangeIndex(len(self.y)) if self.positions is None else pd.Index(self.positions)

    @property
    def given_rows(self) -> Indices:
        return np.arange(len(self.y)) if self.positions is None else self.positions

    @property
    def nobs(self) -> int:
        counts = self.weights.get("freq_weights")
        return len(self.y) if counts is None else int(counts.sum())

    def problem(self) -> Problem:
        """The rows in the standard form that the methods solve."""
        nobs, width = self.nobs, len(self.names)
        refuse_size(nobs, width)
        sample = self
        if self._copies is not None:
            advice = "This method repeats the rows of freq_weights. MM, S, M and L1 do not."
            refuse_memory(nobs, width, advice)
            sample = self.take(self.repeat(np.arange(len(self.y))))
        weights = sample.weights.get("var_weights")
        counts = None if self.repeats else self.weights.get("freq_weights")
        if (shares := self.weights.get("sampling_weights")) is not None:
            counts = (shares := shares / shares.max()) / shares.mean()
        absorbed = None
        if self.absorbs:
            names, _, levels, codes = zip(*sample.effects, strict=True)
            absorbed = Absorbed.of(names, codes, [*map(len, levels)])
        problem = prepare(
            sample.y, sample.exog, weights, self.names, sample.factors,
            counts=counts, sampled=shares is not None, absorbed=absorbed,
        )  # fmt: skip
        refuse_size(nobs, width + (absorbed.rank if absorbed else 0), nobs - problem.df_resid)
        return problem

    @property
    def _copies(self) -> Array | None:
        return self.weights.get("freq_weights") if self.repeats else None

    def take(self, rows: Indices | slice) -> "Sample":
        """Some of the rows, known only by their positions."""
        weights = {name: column[rows] for name, column in self.weights.items()}
        return Sample(
            self.y[rows], self.exog[rows], self.y_name, self.names, None, weights, self.n_given,
            self.given_rows[rows], 0, 0, tuple([factor.take(rows) for factor in self.factors]),
            tuple([effect.take(rows) for effect in self.effects]), self.absorbs, self.repeats,
        )  # fmt: skip

    def repeat(self, values: np.ndarray) -> np.ndarray:
        """Values by row, each as often as its frequency weight says."""
        counts = self._copies
        return values if counts is None else np.repeat(values, counts.astype(np.intp), axis=0)

    def collapse(self, values: np.ndarray) -> np.ndarray:
        """The reverse of `repeat`."""
        counts = self._copies
        return values if counts is None else values[np.cumsum(counts).astype(np.intp) - 1]

    def matching(self, values: Any, given_index: pd.Index | None, name: str) -> np.ndarray:
        """Values such as cluster labels, given for all the user's rows or for those left."""
        values = as_pandas(values)
        labelled = isinstance(values, pd.Series | pd.DataFrame) and self.index is not None
        whole = np.ndim(values) > 0 and len(values) == self.n_given
        if (
            self.positions is not None
            and whole
            and (not labelled or values.index.equals(given_index))
        ):
            return self.repeat(np.asarray(values)[self.positions])
        return self.repeat(np.asarray(aligned(values, self.index, len(self.y), name)))


def refuse_size(n: int, width: int, rank: int = 0) -> None:
    """Raise if there are too many columns, or no more rows than their `rank`."""
    if width > MOST_COLUMNS and not rank:
        raise ValueError(f"The design has {width} columns, and the limit is {MOST_COLUMNS}.")
    if n <= rank:
        raise ValueError(
            f"Too few rows: n = {n} for p = {width} coefficients. A fit needs more rows "
            "than coefficients, so add rows or drop terms."
        )


def refuse_memory(n: int, width: int, advice: str, copies: int = 3) -> None:
    """Raise if a fit's copies of the design, and its values by row, would not fit in memory."""
    needed = 8e-9 * n * (copies * width + 8)
    if needed > SURE_MEMORY and needed > (limit := 1e-9 * psutil.virtual_memory().total):
        raise ValueError(
            f"A fit to {n:,} rows of {width:,} columns needs about {needed:,.0f} GB, which is "
            f"past the limit of this machine's {limit:,.0f} GB. {advice}"
        )


def checked_weights(given: dict[str, Any], index: pd.Index | None, n: int) -> dict[str, Array]:
    """The weights that are not None, as floats by row."""
    weights = {}
    for name, values in given.items():
        if values is None:
            continue
        column = weights[name] = as_floats(aligned(values, index, n, name), name).ravel().copy()
        if len(column) != n:
            raise ValueError(f"{name} must be one column.")
        if (column < 0).any() or np.isinf(column).any():
            raise ValueError(
                f"{name} holds negative or infinite values. Weights must be finite and at "
                "least zero; give a row weight 0 to leave it out."
            )
        if name == "freq_weights" and (column % 1 > 0).any():
            raise ValueError(f"freq_weights must be whole numbers. {KINDS_OF_WEIGHT}")
    if {"freq_weights", "sampling_weights"} <= weights.keys():
        raise ValueError("Give freq_weights or sampling_weights, not both.")
    return weights


def weightless_rows(weights: dict[str, Array], n: int) -> Mask:
    absent = np.zeros(n, dtype=bool)
    for column in weights.values():
        absent |= column == 0
    return absent


def refuse_missing(missing: str, names: list[Any]) -> None:
    """Raise unless rows with missing values, which `names` have, may be dropped."""
    check_choice("missing", missing, ("none", "raise", "drop"))
    if names and missing != "drop":
        raise MissingValuesError(
            f"There are missing values (NaN) in {listed([repr(name) for name in names])}. "
            "Pass missing='drop' to leave those rows out."
        )


def from_arrays(endog: Any, exog: Any, missing: str, given_weights: dict[str, Any]) -> Sample:
    """A sample from arrays, series or frames."""
    endog, exog = as_pandas(endog), as_pandas(exog)
    if exog is None:
        raise ValueError("exog is needed. For a location, pass a column of ones.")
    y, x = as_floats(endog, "endog"), as_floats(exog, "exog")
    y = y[:, 0] if y.shape[1:] == (1,) else y
    x = x[:, None] if x.ndim == 1 else x
    if y.ndim != 1 or x.ndim != 2 or len(x) != len(y) or x.shape[1] == 0:
        raise ValueError(
            f"endog must be one column, and exog a table with as many rows; got the shapes "
            f"{y.shape} and {x.shape}."
        )
    refuse_memory(len(x), x.shape[1], "Use smr.rlm with a Dask frame.", copies=2)
    indexes = [part.index for part in (endog, exog) if isinstance(part, pd.Series | pd.DataFrame)]
    if len(indexes) == 2 and not indexes[0].equals(indexes[1]):
        raise ValueError("The indices of endog and exog are not aligned. Give both the same index.")
    index = indexes[0] if indexes else None
    y_name = (_names(endog) or ["y"])[0]
    names = _names(exog) or _default_names(x)
    weights = checked_weights(given_weights, index, len(y))
    refuse_missing(missing, [])
    if all_finite(y) and all_finite(x) and all((column > 0).all() for column in weights.values()):
        return Sample(y, x, y_name, names, index, weights, len(y))

    absent = weightless_rows(weights, len(y))
    table = np.column_stack([y, x, *weights.values()])
    labels = [y_name, *names, *weights]
    gaps = np.isnan(table) & ~absent[:, None]
    refuse_missing(missing, [labels[j] for j in np.flatnonzero(gaps.any(axis=0))])
    kept = ~absent & ~gaps.any(axis=1)
    refuse_infinite(table, labels, kept)
    return Sample(
        y[kept], x[kept], y_name, names, None if index is None else index[kept],
        {name: column[kept] for name, column in weights.items()},
        len(y), np.flatnonzero(kept), int((~kept & ~absent).sum()), int(absent.sum()),
    )  # fmt: skip


def _names(data: Any) -> list[Any]:
    if isinstance(data, pd.DataFrame):
        return ["_".join(map(str, c)) if isinstance(c, tuple) else c for c in data.columns]
    if hasattr(data, "design_info"):
        return list(data.design_info.column_names)
    return [data.name] if isinstance(data, pd.Series) and data.name is not None else []


def _default_names(x: Array) -> list[str]:
    """statsmodels' names: x1, x2 and so on, and const for the first constant column."""
    names = [f"x{j + 1}" for j in range(x.shape[1])]
    for j in (x[-1:] == x[:1]).nonzero()[1].tolist():
        if is_constant(x[:, j]):
            return [*names[:j], "const", *names[j:-1]]
    return names
