"""Where the equations are solved from."""

from dataclasses import replace
from functools import cache

import numpy as np

from sm_robust.core.design import known
from sm_robust.core.distributions import chi2_quantile
from sm_robust.core.preparation import prepared_for
from sm_robust.core.problem import Problem
from sm_robust.core.standardize import bounding_weights
from sm_robust.generalized.equations import Equations
from sm_robust.generalized.laws import Binary, Counts, Gamma, Law, Trials
from sm_robust.kernels.arrays import Array
from sm_robust.methods import MM

# A start's dispersion is at least this, also where it fits most rows exactly.
LEAST_DISPERSION = 1e-7

# In standard errors. The equations' first step moves a start further than this.
START_TOL = 0.01


@cache
def _start_method() -> MM:
    """Not made on import, since tuning it runs a kernel."""
    return MM(tol=START_TOL)


def _regression(problem: Problem, values: Array) -> Array:
    return problem.design.solve(known(bounding_weights(problem.columns)), known(values)).beta


def _shrunk_shares(law: Law) -> Array:
    return (
        law.totals / law.sizes
        if isinstance(law, Gamma)
        else (law.totals + 0.5) / (law.sizes + isinstance(law, Trials))
    )


def plain_start(problem: Problem, equations: Equations, law: Law) -> tuple[Array, Law]:
    """Least squares on the scale of the link, or else a constant mean, which any link allows."""
    shares, link = _shrunk_shares(law), equations.link
    for values in (shares, np.full(problem.n, np.median(shares))):
        beta = _regression(problem, link(values) - equations.offset)
        if law.allows(link.inverse(equations.predictors(beta))):
            return beta, law
    raise ValueError("No start keeps every mean in the family's range. Use the log link.")


def robust_start(
    problem: Problem, equations: Equations, law: Law, rng: np.random.Generator
) -> tuple[Array, Law]:
    """MM on the scale of the link, whose residuals give the first dispersion."""
    if isinstance(law, Binary):
        return plain_start(problem, equations, law)
    shares, link = _shrunk_shares(law), equations.link
    linear = prepared_for(
        problem, link(shares) - equations.offset, problem.exog[:, ~problem.aliased]
    )
    params = np.zeros(len(problem.names))
    params[~problem.aliased] = linear.params(_start_method().estimate(linear, rng).beta)
    beta = problem.beta(params)
    if not law.allows(link.inverse(equations.predictors(beta))):
        beta = plain_start(problem, equations, law)[0]
    means = law.means(link.inverse(equations.predictors(beta)))
    law = replace(law, dispersion=0.0 if isinstance(law, Counts) else 1.0)
    ratio = np.quantile(law.deviances(means), 0.75) / chi2_quantile(0.75, 1)
    return beta, law.with_excess(np.log(max(ratio, LEAST_DISPERSION)), float(np.median(means)))
