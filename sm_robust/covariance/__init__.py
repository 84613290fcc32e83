"""Robust estimates of multivariate location and covariance."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sm_robust.core.tolerances import TIED

# The functions below hide the modules of their names. Once loaded, no module takes its name back.
from sm_robust.covariance.hybrid import Hybrid
from sm_robust.covariance.leverage import leverage_weights
from sm_robust.covariance.mcd import MCD
from sm_robust.covariance.mrcd import LEAST_RHO, regularized_scatter
from sm_robust.covariance.mve import MVE
from sm_robust.covariance.results import CovarianceResults
from sm_robust.covariance.s import MM, S
from sm_robust.covariance.scatter import Estimator, estimate_scatter
from sm_robust.inputs.options import Seed, check_choice, check_count
from sm_robust.inputs.variables import Variables, complete_rows

__all__ = ["CovarianceResults", "hybrid", "leverage_weights", "mcd", "mm", "mrcd", "mve", "s"]


def hybrid(
    X: Any, *, search: str = Hybrid.search, starts: int | None = None, rng: Seed = 0
) -> CovarianceResults:
    """A hybrid after Rocke's, and the estimator to use for finding outliers.

    Starts come from the MCD's search and from projections. Each grows to a clean set by
    exact tests. Of the sets that look normal, the tightest starts an M-estimate whose
    weights fall from 1 to 0 between the 97.5% and the 99.99% distance. It minimises
    nothing, so `objective` is the log determinant of its covariance. R has no such function.
    It allows for tied columns, such as ratings, and is singular only on a true linear relation.

    A named search is the only start.

    Parameters
    ----------
    X
        An array or frame with a column for each variable. Incomplete rows are dropped.
    search, starts
        The search and its number of random starts, as in `mcd`.
    rng
        The seed or generator. The default is fixed.

    Returns
    -------
    CovarianceResults

    Examples
    --------
    >>> import sm_robust as smr
    >>> hbk = smr.datasets.load("hbk")[["x1", "x2", "x3"]]
    >>> smr.covariance.hybrid(hbk).outliers().index.tolist()
    [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
    """
    return _fit(Hybrid(search=search, starts=starts), complete_rows(X), rng)


def mcd(
    X: Any, *, h: float | None = None, reweight: bool = MCD.reweight,
    search: str = MCD.search, starts: int | None = None, rng: Seed = 0,
) -> CovarianceResults:  # fmt: skip
    """The minimum covariance determinant estimate (Rousseeuw 1985).

    The mean and covariance of the h rows whose covariance has the least determinant,
    the log of which is `objective`. In R: `robustbase::covMcd`.

    Parameters
    ----------
    X
        An array or frame with a column for each variable. Incomplete rows are dropped.
    h
        The subset's size, or a fraction from 0.5 to 1.0. By default (n + p + 1) // 2.
    reweight
        Finish with the mean and covariance of the rows within the 97.5% distance.
    search
        "pooled", "exact", "concentration", "swap", "tabu", "annealing" or "genetic".
    starts
        The number of random starts, in place of the search's default.
    rng
        The seed or generator. The default is fixed.

    Returns
    -------
    CovarianceResults

    Examples
    --------
    >>> import sm_robust as smr
    >>> result = smr.covariance.mcd(smr.datasets.load("stars"))
    >>> print(f"{result.correlation.loc['temperature', 'light']:.2f}")
    0.65
    """
    return _fit(MCD(h, reweight, search=search, starts=starts), complete_rows(X), rng)


def mve(
    X: Any, *, h: float | None = None, ellipsoids: str = MVE.ellipsoids,
    reweight: bool = MVE.reweight, search: str = MVE.search, starts: int | None = None,
    rng: Seed = 0,
) -> CovarianceResults:  # fmt: skip
    """The minimum volume ellipsoid that holds h rows (Rousseeuw 1985).

    `ellipsoids` is the class that is searched: "all"; "subsets", the covariances of any
    subset; or "elemental", those of p + 1 rows, as in R's `MASS::cov.mve`. `objective` is
    the log determinant with the boundary at distance 1. The covariance puts the boundary
    at chi2_p(0.5) / (1 + 15 / (n - p))^2.

    Parameters
    ----------
    X
        An array or frame with a column for each variable. Incomplete rows are dropped.
    h
        The subset's size, or a fraction from 0.5 to 1.0. By default (n + p + 1) // 2.
    ellipsoids
        "all", "subsets" or "elemental".
    reweight
        Finish with the mean and covariance of the rows within the 97.5% distance.
    search, starts
        The search and its number of random starts, as in `mcd`.
    rng
        The seed or generator. The default is fixed.

    Returns
    -------
    CovarianceResults

    Examples
    --------
    >>> import sm_robust as smr
    >>> x = smr.datasets.load("salinity")[["lagged_salinity", "trend", "discharge"]]
    >>> round(smr.covariance.mve(x).objective, 6)
    5.618136
    """
    return _fit(MVE(h, ellipsoids, reweight, search=search, starts=starts), complete_rows(X), rng)


def s(
    X: Any, *, norm: str = S.norm, breakdown: float = S.breakdown, rejection: float = S.rejection,
    search: str = S.search, starts: int | None = None,
    start: Sequence[int] | str | None = None, rng: Seed = 0,
) -> CovarianceResults:  # fmt: skip
    """The S-estimate (Davies 1987): the least determinant with mean(rho(d)) = breakdown.

    In R: `rrcov::CovSest`. Beyond about ten variables the "bisquare" rejects almost
    nothing. "rocke", the translated biweight (Rocke 1996, in the form of Maronna, Martin
    and Yohai 2006), gives weight 0 to a share `rejection` of normal rows in any dimension.

    `start` holds the positions of rows to iterate from, in place of a search. With
    `start="mcd"` they are the MCD's subset, which is Rocke's own hybrid.

    Parameters
    ----------
    X
        An array or frame with a column for each variable. Incomplete rows are dropped.
    norm
        "bisquare" or "rocke".
    breakdown
        The share of arbitrary rows to withstand, at most 0.5.
    rejection
        The share of normal rows to which "rocke" gives weight 0.
    search, starts
        The search and its number of random starts, as in `mcd`.
    start
        The positions of rows to iterate from, or "mcd".
    rng
        The seed or generator. The default is fixed.

    Returns
    -------
    CovarianceResults

    Examples
    --------
    >>> import sm_robust as smr
    >>> smr.covariance.s(smr.datasets.load("stars")).location.round(2).tolist()
    [4.42, 4.97]
    """
    estimator, data = S(norm, breakdown, rejection, search=search, starts=starts), complete_rows(X)
    if isinstance(start, str):
        check_choice("start, unless it is positions of rows,", start, ("mcd",))
        found = estimate_scatter(
            data.table, MCD(search=search, starts=starts), np.random.default_rng(rng)
        )
        # An exact fit leaves nothing to iterate from, and the search will find it again.
        estimator = replace(estimator, start=None if found.planes else found.estimate.support)
    elif start is not None:
        if not np.isin(start, np.arange(len(data.table) + data.n_missing)).all():
            raise ValueError("start must hold positions of rows of X, counted from 0.")
        estimator = replace(estimator, start=np.isin(data.positions, start))
    return _fit(estimator, data, rng)


def mm(
    X: Any, *, efficiency: float = MM.efficiency, of: str = MM.of, breakdown: float = MM.breakdown,
    search: str = MM.search, starts: int | None = None, rng: Seed = 0,
) -> CovarianceResults:  # fmt: skip
    """The MM-estimate (Tatsuoka and Tyler 2000): a wider bisquare, from S and at its scale.

    `efficiency` is that `of` the "shape" or of the "location", at the normal. Where the
    S-estimate already has it, MM equals S. In R: `rrcov::CovMMest`.

    Parameters
    ----------
    X
        An array or frame with a column for each variable. Incomplete rows are dropped.
    efficiency
        At the normal.
    of
        "shape" or "location".
    breakdown
        The share of arbitrary rows to withstand, at most 0.5.
    search, starts
        The search and its number of random starts, as in `mcd`.
    rng
        The seed or generator. The default is fixed.

    Returns
    -------
    CovarianceResults

    Examples
    --------
    >>> import sm_robust as smr
    >>> smr.covariance.mm(smr.datasets.load("stars")).location.round(2).tolist()
    [4.41, 4.94]
    """
    return _fit(MM(efficiency, of, breakdown, search=search, starts=starts), complete_rows(X), rng)


def mrcd(
    X: Any, *, h: float | None = None, rho: float | None = None, rng: Seed = 0
) -> CovarianceResults:
    """The minimum regularised covariance determinant estimate, for any n and p.

    In units of each column's Qn it is rho I + (1 - rho) c S, where S is the covariance of the h
    rows that make its determinant least (Boudt, Rousseeuw, Vanduffel and Verdonck 2020). Only
    `covariance` and `correlation` form a p x p matrix. In R: `rrcov::CovMrcd`.

    Parameters
    ----------
    X
        An array or frame with a column for each variable. Incomplete rows are dropped.
    h
        The subset's size, or a fraction from 0.5 to 1.0. By default half of the rows.
    rho
        The weight of the target. By default, enough to keep the condition number within 50.
    rng
        The seed or generator. The default is fixed.

    Returns
    -------
    CovarianceResults
        Its `outliers()` are those of `smr.pca` on the scaled columns.

    Examples
    --------
    >>> import sm_robust as smr
    >>> result = smr.covariance.mrcd(smr.datasets.load("stars"))
    >>> result.outliers().index.tolist()
    [7, 11, 20, 30, 34]
    """
    data = complete_rows(X, wide=True)
    n, size = len(data.table), 0.5 if h is None else h
    size = math.ceil(size * n - TIED) if isinstance(size, float) and 0.5 <= size <= 1 else size
    check_count("h, unless it is a fraction from 0.5 to 1.0,", size, n, math.ceil(n / 2))
    if rho is not None and not LEAST_RHO <= rho < 1:
        raise ValueError(f"rho must be from {LEAST_RHO} to below 1; got {rho!r}.")
    scatter = regularized_scatter(data, int(size), rho, np.random.default_rng(rng))
    return _warned(CovarianceResults("MRCD", {"h": h, "rho": rho}, data, scatter), stacklevel=3)


def _fit(estimator: Estimator, data: Variables, rng: Seed) -> CovarianceResults:
    scatter = estimate_scatter(data.table, estimator, np.random.default_rng(rng))
    options = {name: value for name, value in vars(estimator).items() if name != "start"}
    return _warned(CovarianceResults(estimator.name, options, data, scatter), stacklevel=4)


def _warned(result: CovarianceResults, stacklevel: int) -> CovarianceResults:
    for warning in result._warnings():
        warnings.warn(warning, stacklevel=stacklevel)
    return result
