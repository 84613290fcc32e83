"""The estimating equations, sum(x psi mu' / sqrt(V)) = 0, and their solution."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sm_robust.generalized.laws import Gamma, Law
from sm_robust.kernels.arrays import Array, Indices, take_rows
from sm_robust.kernels.cholesky import factorize, solve_in_place
from sm_robust.kernels.products import moments, weighted_gram

# No linear predictor goes beyond this, where exp would overflow when squared.
FARTHEST = 300.0

# Below this weight a row counts for less in a step's curvature.
REJECTED = 0.01

# This share of the curvature keeps rounding from steering a separated direction.
RIDGE = 1e-14

# A step moves the linear predictor by at most this, on average, and the log of the variance too.
LONGEST = 1.5

# Within so many standard errors, each step is mixed with so many earlier ones (Anderson 1965).
NEAR, MEMORY = 2.0, 4

# A step that leaves the link's range is halved at most so often.
HALVINGS = 50


class Terms(NamedTuple):
    """By row: the weight, psi less its mean, and the means of its slope and of its square.

    `misfit` is the log of the factor by which the variance looks too small.
    """

    weights: Array
    psi: Array
    slope: Array
    squares: Any
    misfit: float


@dataclass(frozen=True)
class DevianceWeights:
    """Each row has the weight w = exp(-a d / 2), with d its deviance over the dispersion.

    It solves sum(x (w (y - mu) - E w (y - mu)) mu' / V) = 0. The dispersion solves
    sum(w d) / sum(w) = E(w d) / E(w), less the degrees of freedom of the fit.

    Parameters
    ----------
    efficiency
        In the normal limit, which sets a. For 94% it is about 1 / 4.
    """

    efficiency: float = 0.94

    name, default_cov_type = "deviance weights", "HC4"

    def __post_init__(self) -> None:
        if not 0.5 <= self.efficiency < 1:
            raise ValueError(f"efficiency must be from 0.5 to below 1; got {self.efficiency!r}.")

    @property
    def a(self) -> float:
        """It solves ((1 + 2 a) / (1 + a)^2)^(3 / 2) = efficiency."""
        share = math.sqrt(1 - self.efficiency ** (2 / 3))
        return share / (1 - share)

    def fits_dispersion(self, law: Law) -> bool:
        return law.has_dispersion

    def terms(self, law: Law, means: Array, r: Array, counts: Array, spent: int) -> Terms:
        deviances, expected = law.deviances(means), law.tilted(means, self.a)
        weights, misfit = np.exp(-self.a / 2 * deviances), 0.0
        if law.has_dispersion:
            seen = (counts * weights) @ deviances / (counts @ weights)
            due = (
                counts @ expected.deviance / (counts @ expected.weight) * (1 - spent / counts.sum())
            )
            misfit = (1 + self.a) * math.log(max(seen / due, math.exp(-LONGEST)))
        return Terms(weights, weights * r - expected.first, expected.second, None, misfit)


@dataclass(frozen=True)
class Mqle:
    """Cantoni and Ronchetti's (2001) estimate, with Huber's psi of Pearson's residuals.

    In R: `robustbase::glmrob`. Without `leverage`, bad leverage points can capture it. It
    takes the variance of counts to be the family's.

    Parameters
    ----------
    c
        Huber's constant.
    leverage
        "mve", "mcd" or "hybrid" gives the rows the leverage weights of a GM-estimate.
    """

    c: float = 1.345
    leverage: str | None = None

    name, default_cov_type = "Mqle", "glmrob"

    def __post_init__(self) -> None:
        if not self.c > 0 or self.leverage not in (None, "mve", "mcd", "hybrid"):
            raise ValueError("c must be above 0, and leverage None, 'mve', 'mcd' or 'hybrid'.")

    def fits_dispersion(self, law: Law) -> bool:
        return isinstance(law, Gamma)

    def terms(self, law: Law, means: Array, r: Array, counts: Array, spent: int) -> Terms:
        expected, weights = law.clipped(means, self.c), self.c / np.maximum(np.abs(r), self.c)
        psi, misfit = weights * r, 0.0
        if self.fits_dispersion(law):
            misfit = math.log(max(counts @ psi**2 / (counts @ expected.square), math.exp(-LONGEST)))
        return Terms(weights, psi - expected.mean, expected.slope, expected, misfit)


Method = DevianceWeights | Mqle


class State(NamedTuple):
    """A fit, with each row's mean, mu' / sqrt(V), Pearson's residual and terms."""

    beta: Array
    law: Law
    means: Array
    lengths: Array
    pearson: Array
    terms: Terms
    steps: int = 0
    converged: bool = False


@dataclass(frozen=True)
class Equations:
    """Those of a method, for rows in standard form that count so many times."""

    method: Method
    link: Any
    columns: Array
    offset: Array
    counts: Array

    @property
    def has_units(self) -> bool:
        """Whether the linear predictor is a power of the mean."""
        return hasattr(self.link, "power")

    def take(self, rows: Indices) -> "Equations":
        columns = take_rows(self.columns, rows)
        return replace(self, columns=columns, offset=self.offset[rows], counts=self.counts[rows])

    def predictors(self, beta: Array) -> Array:
        eta = beta @ self.columns + self.offset
        return eta if self.has_units else eta.clip(-FARTHEST, FARTHEST)

    def at(self, beta: Array, law: Law, shift: Array | float = 0.0) -> State:
        eta = self.predictors(beta) + shift
        return self._at(beta, law, eta, self.link.inverse(eta))

    def _at(self, beta: Array, law: Law, eta: Array, mu: Array) -> State:
        means = law.means(mu)
        deviations = np.sqrt(law.variances(means))
        pearson = (law.totals - means) / deviations
        terms = self.method.terms(law, means, pearson, self.counts, len(beta))
        slopes = law.sizes * self.link.inverse_deriv(eta)
        return State(beta, law, means, slopes / deviations, pearson, terms)

    def _scoring(self, state: State) -> tuple[Array, float, float]:
        """Fisher's step, and its length in standard errors and in the linear predictor."""
        terms, lengths = state.terms, state.lengths * self.counts
        # A rejected row must not hold the fit back, however much it would tell.
        curvatures = (
            lengths * state.lengths * terms.slope * np.minimum(terms.weights / REJECTED, 1.0)
        )
        gram = weighted_gram(self.columns, curvatures)
        gram += RIDGE * np.trace(gram) * np.eye(len(gram))
        gradient = moments(self.columns, lengths * terms.psi * state.law.unsettled(state.means))
        factorize(gram, len(gram))
        solve_in_place(gram, step := gradient.copy())
        size = math.sqrt(max(float(step @ gradient), 0.0))
        return step, size, size / math.sqrt(curvatures.sum() or 1.0)

    def solve(self, beta: Array, law: Law, maxiter: int, tol: float, rough: float = 0.0) -> State:
        """A step of under `rough` errors ends it unconverged, unless a separation drifts on."""
        state, root_n = self.at(beta, law), math.sqrt(self.counts.sum())
        typical = float(np.median(state.means))
        history: list[tuple[Array, Array, float]] = []
        pace = 1.0
        for steps in range(1, maxiter + 1):
            step, size, reach = self._scoring(state)
            excess = law.excess(typical)
            wanted = excess + min(state.terms.misfit, LONGEST)
            change = (
                law.with_excess(wanted, typical).excess(typical) - excess
                if state.terms.misfit
                else 0.0
            )
            if (moved := max(size, root_n * abs(change))) < tol:
                return state._replace(steps=steps, converged=True)
            if moved < rough and np.abs(step @ self.columns).max() < rough:
                return state._replace(steps=steps)
            limit = 1.0 if self.has_units else LONGEST / max(reach, LONGEST)
            has_grown = bool(history) and moved > history[-1][2]
            # The dispersion and the fit can throw each other further out at each turn.
            pace /= 2 if has_grown and len(history) == 1 and change * history[0][1][-1] < 0 else 1
            point, move = np.append(state.beta, excess), np.append(limit * step, pace * change)
            # Earlier steps mislead where the equations are far from linear.
            is_linear = moved < NEAR and not has_grown
            history = [*history[-MEMORY:] * is_linear, (point, move, moved)]
            target = _mixed(history)
            for _ in range(HALVINGS):
                mu = self.link.inverse(eta := self.predictors(target[:-1]))
                if law.allows(mu):
                    break
                target = (point + target) / 2
            law = law.with_excess(target[-1], typical) if state.terms.misfit else law
            state = self._at(target[:-1], law, eta, mu)
        return state._replace(steps=maxiter)


def _mixed(history: list[tuple[Array, Array, float]]) -> Array:
    """The combination of the last points whose step is shortest, after that step."""
    point, move, _ = history[-1]
    if len(history) == 1:
        return point + move
    points, moves = (
        np.array([own[k] - last for own in history[:-1]]) for k, last in enumerate((point, move))
    )
    shares = np.linalg.lstsq(moves.T, move, rcond=1e-8)[0]
    jump = shares @ (points + moves)
    return point + move - jump * min(1.0, LONGEST / (np.abs(jump).max() or 1.0))
