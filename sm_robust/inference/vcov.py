"""The choice among covariances of the coefficients."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from statsmodels.stats import sandwich_covariance as stock

from sm_robust.core.rank import matrix_root
from sm_robust.core.sandwich import Sandwich
from sm_robust.inference.bootstrap import replicate_changes
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.methods.base import Fit, Method

Keywords = dict[str, Any]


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
        if "groups" not in self.kwds or self.kwds.get("df_correction") is False:
            return None
        return float(self.kwds["groups"].max(axis=0).min())

    def units(self, n: int) -> list[Indices]:
        """For each way in which rows depend on each other, their clusters or blocks of time."""
        if "maxlags" in self.kwds:
            return [np.arange(n) // (int(self.kwds["maxlags"]) + 1)]
        return list(self.kwds["groups"].T) if "groups" in self.kwds else []

    def root(self, fit: Fit, rng: np.random.Generator) -> Array:
        n, p = fit.problem.design.n, fit.problem.p
        if not fit.method.has_errors:
            return np.full((p, 1), np.nan)
        if fit.solution.exact_fit:
            return np.zeros((p, p))
        root = self.kind.root(fit, self, rng)
        return root * fit.method.error_inflation(n, p) if self.kind.inflated else root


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


def _own(fit: Fit, vcov: Vcov, _: object) -> Array:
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
    """The covariance of the sum of the scores is by statsmodels' estimators."""
    sandwich = Sandwich.of(fit.problem, fit.solution)
    scores = sandwich.scores(fit.problem)
    return sandwich.around(meat((scores.T, np.eye(len(scores))), vcov.kwds))


def _lagged(arrays: tuple[Array, Array], kwds: Keywords) -> Array:
    if kwds["maxlags"] not in range(len(arrays[0])):
        raise ValueError("maxlags must be a whole number from 0 up, and below the number of rows.")
    window = kwds.get("weights_func", kwds.get("kernel", "bartlett"))
    if not callable(window) and window not in stock.kernel_dict:
        raise ValueError(f"kernel must be a function or one of {', '.join(stock.kernel_dict)}.")
    window = window if callable(window) else stock.kernel_dict[window]
    correct = kwds.get("use_correction", False)
    return stock.cov_hac_simple(arrays, int(kwds["maxlags"]), window, correct)


def _clustered(arrays: tuple[Array, Array], kwds: Keywords) -> Array:
    groups, correct = kwds["groups"], kwds.get("use_correction", True)
    meats = [stock.cov_cluster(arrays, codes, correct) for codes in groups.T]
    if len(meats) == 1:
        return meats[0]
    both = pd.factorize(groups[:, 0] * len(groups) + groups[:, 1])[0]
    return sum(meats) - stock.cov_cluster(arrays, both, correct)


OWN = Kind(_own, from_scores=False)

CORRECTIONS, WINDOWS = ("use_correction", "df_correction"), ("kernel", "weights_func")

KINDS = {
    **{
        f"HC{k}": Kind(partial(_heteroscedastic, k), inflated=k == 4, summable=True)
        for k in range(5)
    },
    **{f"H{k}": Kind(partial(_huber, k), summable=True, use_t=False) for k in (1, 2, 3)},
    "cluster": Kind(partial(_dependent, _clustered), ("groups",), CORRECTIONS, True),
    "HAC": Kind(partial(_dependent, _lagged), ("maxlags",), (*WINDOWS, "use_correction"), True),
    "bootstrap": Kind(_bootstrap, optional=("replicates",), from_scores=False),
}
