"""Directions along which fitted means run to the edge of their range."""

from typing import Any

import numpy as np

from sm_robust.core.design import known
from sm_robust.core.problem import Problem
from sm_robust.core.standardize import bounding_weights
from sm_robust.generalized.equations import State
from sm_robust.generalized.laws import Gamma, Law, Trials
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import weighted_gram

# A direction is separated if its rows keep under this share of the usual information.
SEPARATED = 1e-7

# A coefficient takes part in such a direction from this share of its length.
INVOLVED = 1e-3


def separated_directions(
    problem: Problem, law: Law, means: Array, kept: Array
) -> tuple[Array, Array]:
    """A basis of standard form, and those of its lines along which means run to an edge."""
    shares, lines = means / law.sizes, np.eye(problem.p)
    room = np.minimum(shares, 1 - shares) if isinstance(law, Trials) else means
    if isinstance(law, Gamma) or room.min() > SEPARATED:
        return lines, lines[:, :0]
    weights = kept * bounding_weights(problem.columns)
    root = problem.design.precise_root(known(weights))
    gram = weighted_gram(problem.columns, problem.counted(weights * np.minimum(room, 1.0)))
    sizes, axes = np.linalg.eigh(root @ gram @ root.T)
    return root.T @ axes, root.T @ axes[:, sizes < SEPARATED]


def involved(values: Array, every: Array, separated: Array) -> Any:
    """Which of the linear combinations in the rows of `values` the separation reaches."""
    own, whole = (np.hypot.reduce(values @ k, axis=1, initial=0.0) for k in (separated, every))
    return own > INVOLVED * whole


def separated_columns(problem: Problem, state: State, kept: Array) -> Any:
    return involved(problem.basis, *separated_directions(problem, state.law, state.means, kept))
