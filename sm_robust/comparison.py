"""Stigler's tournament: estimators of location, on samples whose true value is known."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.iolib.table import SimpleTable

from sm_robust.inputs.options import listed
from sm_robust.inputs.tables import as_floats
from sm_robust.location import STIGLER
from sm_robust.markup import SPACED, Summary
from sm_robust.plots.drawing import FLAGGED, GUIDE, ORDINARY, literal, name_axes, new_figure


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The outcome of `compare_estimators`. `estimates` has a row for each sample."""

    estimates: pd.DataFrame
    truths: pd.Series
    resolutions: pd.Series

    @property
    def errors(self) -> pd.DataFrame:
        """Absolute errors. One that is only rounding is 0."""
        errors = self.estimates.sub(self.truths, axis=0).abs()
        return errors.mask(errors.le(self.resolutions, axis=0), 0.0)

    @property
    def relative_errors(self) -> pd.DataFrame:
        """Each error over the mean error for its sample. If all are exact, 1."""
        return self.errors.div(self.errors.mean(axis=1), axis=0).fillna(1.0)

    @property
    def ranks(self) -> pd.DataFrame:
        """1 for the least error in a sample. Errors that tie to ten digits share their ranks."""
        return self.relative_errors.round(10).rank(axis=1)

    @property
    def indices(self) -> pd.DataFrame:
        """The mean and standard deviation of relative errors (RE, SE) and of ranks (RR, SR)."""
        errors, ranks = self.relative_errors, self.ranks
        return pd.DataFrame(
            {"RE": errors.mean(), "SE": errors.std(), "RR": ranks.mean(), "SR": ranks.std()}
        )

    @property
    def worst_cases(self) -> pd.DataFrame:
        """Each estimator's three largest relative errors, in Huber's order: by the largest."""
        largest = -np.sort(-self.relative_errors.to_numpy(), axis=0)[:3].T
        names = ["largest", "second", "third"][: largest.shape[1]]
        return pd.DataFrame(largest, self.estimates.columns, names).sort_values(names)

    def summary(self) -> Summary:
        """The indices and the worst cases, with the lowest RE first."""
        table = self.indices.join(self.worst_cases).sort_values("RE")
        digits = [{"RE": 3, "RR": 1, "SR": 1}.get(name, 2) for name in table]
        cells = np.where(table.isna(), "", np.char.mod([f"%.{d}f" for d in digits], table)).tolist()
        title = f"Relative errors and ranks in {len(self.estimates)} samples"
        names = [str(name) for name in table.index]
        return Summary([SimpleTable(cells, list(table), names, title, txt_fmt=SPACED)], [])

    def plot(self, ax: Any = None) -> Any:
        """A figure of each estimator's relative errors, and their mean.

        Parameters
        ----------
        ax
            The axes to draw on. By default a new figure's.

        Returns
        -------
        matplotlib.figure.Figure
        """
        errors = self.relative_errors[self.indices["RE"].sort_values(ascending=False).index]
        places = np.arange(errors.shape[1])
        ax = ax or new_figure(size=(6.5, 1.2 + 0.3 * len(places)))[1][0, 0]
        ax.axvline(1, color=GUIDE, linestyle=":", linewidth=1)
        x, y = errors.to_numpy().ravel(), np.tile(places, len(errors))
        ax.scatter(x, y, s=16, color=ORDINARY, alpha=0.5, linewidths=0)
        ax.scatter(errors.mean(), places, marker="|", s=170, color=FLAGGED, linewidths=2)
        ax.set_yticks(places, [literal(name) for name in errors.columns])
        title = "Each sample's relative error, and their mean"
        name_axes(ax, title, "Error over the mean error of all estimators", "")
        return ax.figure

    def __repr__(self) -> str:
        return str(self.summary())


def compare_estimators(
    samples: Mapping[Any, Any], truths: Mapping[Any, float],
    estimators: Mapping[Any, Callable[[np.ndarray], float]] = STIGLER,
) -> Comparison:  # fmt: skip
    """Compare estimators by their errors relative to each other's, as Stigler (1977) does.

    Each argument is a mapping by name. An estimator takes one array and returns a
    number. Missing values are left out of a sample.

    Parameters
    ----------
    samples
        The samples, by name.
    truths
        Their true values, by the same names.
    estimators
        Functions of one array, by name. By default Stigler's eleven.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import sm_robust as smr
    >>> comparison = smr.compare_estimators(*smr.datasets.stigler())
    >>> comparison.relative_errors.shape
    (12, 11)
    """
    samples, truths = dict(samples), dict(truths)
    if not samples or len(estimators) < 2:
        raise ValueError("A comparison needs at least one sample and two estimators.")
    if lacking := [name for name in samples if not np.isfinite(truths.get(name, np.nan))]:
        raise ValueError(f"There is no true value for the samples {listed(lacking)}.")
    rows, sizes = [], []
    for name, sample in samples.items():
        values = as_floats(sample, f"sample {name}").ravel()
        values = values[~np.isnan(values)]
        if len(values) == 0:
            raise ValueError(f"The sample {name!r} has no values.")
        sizes.append(np.median(np.abs(values)))
        rows.append([float(estimate(values.copy())) for estimate in estimators.values()])
        if failed := list(compress(estimators, ~np.isfinite(rows[-1]))):
            raise ValueError(f"{listed(failed)} gave no finite estimate for the sample {name!r}.")
    estimates = pd.DataFrame(rows, list(samples), list(estimators))
    known = pd.Series([truths[name] for name in samples], estimates.index, dtype=float)
    return Comparison(estimates, known, 2e-15 * (known.abs() + sizes))
