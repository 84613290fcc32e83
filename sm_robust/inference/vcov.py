"""The choice among covariances of the coefficients."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sm_robust.core.problem import Problem
from sm_robust.core.rank import matrix_root
from sm_robust.core.sandwich import Sandwich
from sm_robust.core.tolerances import TIED
from sm_robust.inference import clusters
from sm_robust.inference.bootstrap import refitted, replicate_changes
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.products import weighted_gram
from sm_robust.methods.base import Fit, Method
from sm_robust.scale.density import statsmodels_window
from sm_robust.search.sampling import settled_rng

Keywords = dict[str, Any]

# Where no formula holds, the errors come from so many refits to at most so many rows, or to
# twenty for each coefficient. They are then good to a tenth.
REFITS, REFIT_ROWS, PANEL_ROWS, ROWS_PER_COLUMN = 60, 1_000, 10_000, 20

# These keep the form that other software gives them, whatever the ties.
TEXTBOOK = ("iid", "ker", "kernel")

# The keywords that have a value for each row.
BY_ROW = ("groups", "time")


class Kind(NamedTuple):
    """How a covariance is computed, as a square root C of C C' in the problem's units.

    `inflated` ones get a method's `error_inflation`, and the rest keep their textbook form.
    `summable` ones need only sums over blocks of rows.
    """

    root: Callable[[Fit, "Vcov", np.random.Generator], Array]
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    inflated: bool = False
    summable: bool = False
    use_t: bool = True
    from_scores: bool = True

    @property
    def counts_scale(self) -> bool:
        """Huber's keep statsmodels' form, with its normal quantiles."""
        return self.from_scores and self.use_t


class Vcov(NamedTuple):
    """A covariance by its `cov_type` and `cov_kwds`."""

    name: str
    kwds: Keywords

    @classmethod
    def checked(cls, method: Method, cov_type: str | None, kwds: Keywords) -> "Vcov":
        offered = (*method.own_cov_types, *method.general_cov_types)
        names = {name.lower(): name for name in offered}
        names |= {name.replace("hac-", "nw-"): name for name in offered if "hac-" in name}
        name = method.default_cov_type if cov_type is None else names.get(str(cov_type).lower())
        if name is None:
            raise ValueError(
                f"cov_type {cov_type!r} does not apply to the {method.name} estimate. "
                f"Use one of {', '.join(offered)}."
            )
        kind = KINDS.get(name, OWN)
        if unknown := [word for word in kwds if word not in kind.required + kind.optional]:
            allowed = ", ".join(kind.required + kind.optional) or "none"
            raise ValueError(f"The cov_kwds of {name!r} are {allowed}; got {', '.join(unknown)}.")
        if lacking := [word for word in kind.required if word not in kwds]:
            raise ValueError(f"cov_type {name!r} needs cov_kwds={{{lacking[0]!r}: ...}}.")
        return cls(name, kwds)

    @property
    def kind(self) -> Kind:
        return KINDS.get(self.name, OWN)

    @property
    def df(self) -> float | None:
        """The degrees of freedom of tests, where those are not n - p."""
        codes = self.kwds.get("groups", self.kwds.get("time"))
        if codes is None or self.kwds.get("df_correction") is False:
            return None
        return float(codes.max(axis=0).min())

    def for_copies(self, fit: Fit) -> "Vcov":
        """For `fit.repeated()`."""
        if (rows := fit.copies) is None:
            return self
        return Vcov(
            self.name, self.kwds | {k: self.kwds[k][rows] for k in BY_ROW if k in self.kwds}
        )

    def units(self, n: int) -> list[Indices]:
        """For each way in which rows depend on each other, their clusters or blocks of time."""
        if "groups" in self.kwds:
            return list(self.kwds["groups"].T)
        if "maxlags" in self.kwds:
            return [self.kwds.get("time", np.arange(n)) // (int(self.kwds["maxlags"]) + 1)]
        return []

    def root(self, fit: Fit, rng: np.random.Generator) -> Array:
        n, p = fit.problem.design.n, fit.problem.p
        if not fit.method.has_errors or rows_beyond(fit) < 1:
            return np.full((p, 1), np.nan)
        self._refuse(fit)
        if fit.solution.exact_fit:
            return np.zeros((p, p))
        if self.refits(fit):
            levels = sum(fit.problem.absorbed.levels[1:])  # type: ignore[union-attr]
            size = min(fit.problem.n, max(PANEL_ROWS, ROWS_PER_COLUMN * (p + levels)))
            return root_of(
                refitted(fit, max(REFITS, 2 * p), self.units(fit.problem.n), settled_rng(), size)
            )
        root = self.kind.root(fit, self, rng)
        root = root if self.name in TEXTBOOK else with_grid(fit, root)
        return root * fit.method.error_inflation(n, p) if self.kind.inflated else root

    def refits(self, fit: Fit) -> bool:
        """Whether refits to resampled clusters stand in for the formula."""
        return (
            self.name == "cluster" and bool(fit.problem.absorbed) and fit.method.has_rugged_levels
        )

    def _refuse(self, fit: Fit) -> None:
        is_own = self.name in fit.method.own_cov_types and self.name != fit.method.default_cov_type
        causes = {
            "sampling_weights": fit.problem.sampled and (is_own or not self.kind.use_t),
            "absorbed effects": fit.problem.absorbed and is_own,
        }
        for cause in filter(causes.get, causes):
            raise ValueError(f"cov_type {self.name!r} does not allow for {cause}. Leave it out.")


class Errors(NamedTuple):
    """A fit's covariance, with its root in the problem's units."""

    vcov: Vcov
    root: Array


def group_codes(groups: list[np.ndarray]) -> Indices:
    """One or two columns of labels, as a column of codes for each."""
    if len(groups) > 2:
        raise ValueError(f"groups must be one or two columns; got {len(groups)}.")
    codes = np.column_stack([pd.factorize(column)[0] for column in groups])
    if (codes < 0).any() or (codes.max(axis=0) == 0).any():
        raise ValueError("groups must hold at least two clusters, and no missing values.")
    return codes


def rows_beyond(fit: Fit) -> float:
    """How many rows are expected on the emptier side of the fit."""
    return fit.problem.design.n * min(fit.method.quantile, 1 - fit.method.quantile) * (1 + TIED)


def _by_kernel(fit: Fit, vcov: Vcov, _: object) -> Array:
    """That of statsmodels' `QuantReg`, with one density for all rows."""
    (problem, method, solution), kwds = fit.repeated(), vcov.kwds
    resid, q, root = solution.resid(problem), method.quantile, problem.plain_root()
    choices = kwds.get("kernel", "epa"), kwds.get("bandwidth", "hsheather")
    density = statsmodels_window(resid, problem.y, q, *choices)[0]
    squares = np.full(problem.n, q * (1 - q)) if kwds.get("iid") else (q - (resid <= 0)) ** 2
    return root.T @ matrix_root(weighted_gram(root @ problem.columns, squares)) / density


def with_grid(fit: Fit, root: Array) -> Array:
    """Any columns beyond the first p are what ties add."""
    grid = fit.method.grid_root(fit.problem, fit.solution)
    return root if grid is None else np.hstack([root, grid])


def first_factor(problem: Problem) -> Indices:
    """The levels of the first absorbed factor, as the codes of clusters."""
    assert problem.absorbed is not None
    absorbed, place = problem.absorbed, problem.absorbed.places[0]
    return ((absorbed.sizes[absorbed.part(place)] > 0).cumsum() - 1)[
        absorbed.codes[place] - absorbed.starts[place], None
    ]


def _own(fit: Fit, vcov: Vcov, _: object) -> Array:
    # Only a method's default is worked out from the counts.
    fit = fit if vcov.name == fit.method.default_cov_type else fit.repeated()
    return fit.method.covariance(fit.problem, fit.solution, vcov.name)


def _heteroscedastic(kind: int, fit: Fit, *_: object) -> Array:
    design, doubt = fit.problem.design, fit.method.doubt if kind == 4 else 0.0
    return Sandwich.of(design, fit.solution).heteroscedastic(design, kind, doubt)


def _huber(kind: int, fit: Fit, *_: object) -> Array:
    return Sandwich.of(fit.problem.design, fit.solution).huber(fit.problem.design, kind)


def _bootstrap(fit: Fit, vcov: Vcov, rng: np.random.Generator) -> Array:
    changes = replicate_changes(fit, vcov.kwds.get("replicates"), [], rng)
    return root_of(changes)


def root_of(changes: Array) -> Array:
    return matrix_root(np.atleast_2d(np.cov(changes.T)))


def _dependent(meat: Callable[..., Array], fit: Fit, vcov: Vcov, _: object) -> Array:
    if "maxlags" in vcov.kwds:
        vcov, fit = vcov.for_copies(fit), fit.repeated()
    sandwich = Sandwich.of(fit.problem.design, fit.solution)
    return sandwich.around(meat(fit, sandwich, vcov.kwds))


def _by_design(fit: Fit, *_: object) -> Array:
    n = fit.problem.design.n
    return _heteroscedastic(0, fit) * np.sqrt(n / (n - 1))


OWN = Kind(_own, from_scores=False)

CORRECTIONS, WINDOWS = ("use_correction", "df_correction"), ("kernel", "weights_func")

KINDS = {
    **{
        f"HC{k}": Kind(partial(_heteroscedastic, k), inflated=k == 4, summable=True)
        for k in range(5)
    },
    **{f"H{k}": Kind(partial(_huber, k), summable=True, use_t=False) for k in (1, 2, 3)},
    "cluster": Kind(
        partial(_dependent, clusters.clustered), ("groups",), (*CORRECTIONS, "jackknife"), True
    ),
    "HAC": Kind(
        partial(_dependent, clusters.lagged), ("maxlags",), (*WINDOWS, "use_correction"), True
    ),
    "hac-panel": Kind(
        partial(_dependent, clusters.lagged_within),
        ("maxlags",),
        ("groups", "time", *WINDOWS, *CORRECTIONS),
        True,
    ),
    "hac-groupsum": Kind(
        partial(_dependent, clusters.lagged_sums),
        ("maxlags", "time"),
        (*WINDOWS, *CORRECTIONS),
        True,
    ),
    "kernel": Kind(_by_kernel, optional=("kernel", "bandwidth", "iid"), from_scores=False),
    "design": Kind(_by_design),
    "bootstrap": Kind(_bootstrap, optional=("replicates",), from_scores=False),
}
