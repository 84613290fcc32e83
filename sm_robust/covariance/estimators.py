"""The public covariance functions: checks, a solver, and a labelled result."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sm_robust.covariance.determinant import STRATEGIES
from sm_robust.covariance.estimate import Estimate
from sm_robust.covariance.hybrid_estimator import solve_hybrid
from sm_robust.covariance.results import CovarianceResults
from sm_robust.covariance.smooth_estimators import NORMS, solve_mm, solve_s
from sm_robust.covariance.standard import estimate_scatter
from sm_robust.covariance.subset_estimators import solve_mcd, solve_mve
from sm_robust.covariance.volume import CLASSES
from sm_robust.exceptions import ConvergenceWarning, ExactFitWarning
from sm_robust.inputs.options import Seed, check_choice, check_count, check_share
from sm_robust.inputs.variables import complete_rows

MOST_STARTS = 100_000


def hybrid(
    X: Any, *, search: str = "pooled", starts: int | None = None, rng: Seed = 0
) -> CovarianceResults:
    """Rocke's hybrid, the estimator to use for finding outliers.

    Starts come from the MCD's search and from projections. Each grows to a clean set by
    exact tests. Of the sets that look normal, the tightest starts an M-estimate whose
    weights fall from 1 to 0 between the 97.5% and the 99.99% distance. It minimises
    nothing, so `objective` is the log determinant of its covariance. R has no such function.

    `X`, `search`, `starts` and `rng` are as in `mcd`. A named search is the only start.

    >>> import sm_robust as smr
    >>> hbk = smr.datasets.load("hbk")[["x1", "x2", "x3"]]
    >>> smr.covariance.hybrid(hbk).outliers().index.tolist()
    [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
    """
    return _estimate("hybrid", solve_hybrid, X, rng, search=search, starts=starts)


def mcd(
    X: Any, *, h: float | None = None, reweight: bool = True,
    search: str = "pooled", starts: int | None = None, rng: Seed = 0,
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

    Examples
    --------
    >>> import sm_robust as smr
    >>> result = smr.covariance.mcd(smr.datasets.load("stars"))
    >>> print(f"{result.correlation.loc['temperature', 'light']:.2f}")
    0.65
    """
    return _estimate("MCD", solve_mcd, X, rng, h=h, reweight=reweight, search=search, starts=starts)


def mve(
    X: Any, *, h: float | None = None, ellipsoids: str = "all", reweight: bool = False,
    search: str = "pooled", starts: int | None = None, rng: Seed = 0,
) -> CovarianceResults:  # fmt: skip
    """The minimum volume ellipsoid that holds h rows (Rousseeuw 1985).

    `ellipsoids` is the class that is searched: "all"; "subsets", the covariances of any
    subset; or "elemental", those of p + 1 rows, as in R's `MASS::cov.mve`. `objective` is
    the log determinant with the boundary at distance 1. The covariance puts the boundary
    at chi2_p(0.5) / (1 + 15 / (n - p))^2. The other options are as in `mcd`.

    >>> import sm_robust as smr
    >>> x = smr.datasets.load("salinity")[["lagged_salinity", "trend", "discharge"]]
    >>> round(smr.covariance.mve(x).objective, 6)
    5.618136
    """
    check_choice("ellipsoids", ellipsoids, CLASSES)
    return _estimate(
        "MVE",
        solve_mve,
        X,
        rng,
        h=h,
        ellipsoids=ellipsoids,
        reweight=reweight,
        search=search,
        starts=starts,
    )


def s(
    X: Any,
    *,
    norm: str = "bisquare",
    breakdown: float = 0.5,
    rejection: float = 0.1,
    search: str = "pooled",
    starts: int | None = None,
    start: Sequence[int] | None = None,
    rng: Seed = 0,
) -> CovarianceResults:
    """The S-estimate (Davies 1987): the least determinant with mean(rho(d)) = breakdown.

    In R: `rrcov::CovSest`. Beyond about ten variables the "bisquare" rejects almost
    nothing. "rocke", the translated biweight (Rocke 1996, in the form of Maronna, Martin
    and Yohai 2006), gives weight 0 to a share `rejection` of normal rows in any dimension.

    `start` holds the positions of rows to iterate from, in place of a search. The other
    options are as in `mcd`.

    >>> import sm_robust as smr
    >>> smr.covariance.s(smr.datasets.load("stars")).location.round(2).tolist()
    [4.42, 4.97]
    """
    check_choice("norm", norm, NORMS)
    check_share("breakdown", breakdown, 0.5)
    check_share("rejection", rejection, 0.3)
    return _estimate(
        "S", solve_s, X, rng, norm=norm, breakdown=breakdown, rejection=rejection,
        search=search, starts=starts, start=start,
    )  # fmt: skip


def mm(
    X: Any, *, efficiency: float = 0.95, of: str = "shape", breakdown: float = 0.5,
    search: str = "pooled", starts: int | None = None, rng: Seed = 0,
) -> CovarianceResults:  # fmt: skip
    """The MM-estimate (Tatsuoka and Tyler 2000): a wider bisquare, from S and at its scale.

    `efficiency` is that `of` the "shape" or of the "location", at the normal. Where the
    S-estimate already has it, MM equals S. In R: `rrcov::CovMMest`.

    >>> import sm_robust as smr
    >>> smr.covariance.mm(smr.datasets.load("stars")).location.round(2).tolist()
    [4.41, 4.94]
    """
    check_choice("of", of, ("shape", "location"))
    check_share("breakdown", breakdown, 0.5)
    check_share("efficiency", efficiency, 0.9999)
    return _estimate(
        "MM",
        solve_mm,
        X,
        rng,
        efficiency=efficiency,
        of=of,
        breakdown=breakdown,
        search=search,
        starts=starts,
    )


def _estimate(
    method: str, solve: Callable[..., Estimate], X: Any, rng: Seed, **options: Any
) -> CovarianceResults:
    check_choice(
        "search", options["search"], [*STRATEGIES, *["exact"] * (method in ("MCD", "MVE"))]
    )
    check_count("starts", options["starts"], MOST_STARTS)
    data, generator = complete_rows(X), np.random.default_rng(rng)
    start = options.pop("start", None)
    if start is not None and not np.isin(start, np.arange(len(data.table) + data.n_missing)).all():
        raise ValueError("start must hold positions of rows of X, counted from 0.")

    def solver(columns: np.ndarray, rows: np.ndarray) -> Estimate:
        if len(columns) <= len(data.names):
            # Within a hyperplane the rows are fewer, and these may no longer suit them.
            kept = {name: options[name] for name in options.keys() - {"h", "search"}}
            return solve(columns, generator, **kept)
        given = {} if start is None else {"start": np.isin(data.positions[rows], start)}
        return solve(columns, generator, **options, **given)

    result = CovarianceResults(
        method, options, data, estimate_scatter(data.table, solver, rugged=method == "MVE")
    )
    for note in result.notes:
        warnings.warn(
            note, ExactFitWarning if note.startswith("Exact") else ConvergenceWarning, stacklevel=3
        )
    return result
