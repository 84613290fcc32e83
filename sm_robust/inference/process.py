"""Several regression quantiles of one sample: their joint covariance, and equality of slopes."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.special import fdtrc

from sm_robust.core.sandwich import Sandwich
from sm_robust.inference.hypotheses import TestResult
from sm_robust.inference.vcov import Errors
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.levels import level_sums
from sm_robust.methods.base import Fit

# A variance below this share of the largest is 0.
SINGULAR = 1e-12


def _polar(root: Array) -> tuple[Array, Array]:
    """A root as its symmetric size, times a part with orthonormal rows."""
    left, sizes, right = np.linalg.svd(root, full_matrices=False)
    return left * sizes @ left.T, left @ right


def _pulls(fit: Fit, errors: Errors) -> Array:
    """How each cluster, or each sampled row, moves the coefficients."""
    problem, sandwich = fit.problem, Sandwich.of(fit.problem.design, fit.solution)
    scores = problem.counted(sandwich.scores(problem))
    if units := errors.vcov.units(problem.n):
        scores = np.hstack(
            [
                level_sums(np.ascontiguousarray(codes), int(codes.max()) + 1, scores).T
                for codes in units
            ]
        )
    return sandwich.bread @ scores


def joint_root(fits: Sequence[Fit], errors: Sequence[Errors]) -> Array:
    """A root of the covariance of the stacked coefficients. Each block is that fit's own.

    For independent rows, the whitened errors of the quantiles q < r have the correlation
    q (1 - r) / sqrt(q (1 - q) r (1 - r)) (Koenker and Bassett 1978). What ties add is independent.
    """
    problem = fits[0].problem
    root, p = problem.design.plain_root(), problem.p
    whitening = np.linalg.inv(root.T)
    if problem.sampled or errors[0].vcov.units(problem.n):
        shared = [_polar(whitening @ _pulls(*pair))[1] for pair in zip(fits, errors, strict=True)]
    else:
        q = np.array([fit.method.quantile for fit in fits])
        bridge = np.linalg.cholesky(np.minimum.outer(q, q) - np.outer(q, q))
        shared = [np.kron(line, np.eye(p)) for line in bridge / np.sqrt(q * (1 - q))[:, None]]
    smooth = [
        root.T @ _polar(whitening @ own.root[:, :p])[0] @ part
        for own, part in zip(errors, shared, strict=True)
    ]
    return np.hstack([np.vstack(smooth), block_diag(*(own.root[:, p:] for own in errors))])


def equal_slopes(params: Array, root: Array, df_resid: float) -> TestResult:
    """Koenker and Bassett's (1982) Wald test. The slopes have a line for each quantile."""
    changes, roots = (
        np.diff(params, axis=0).ravel(),
        np.diff(root, axis=0).reshape(params[1:].size, -1),
    )
    sizes = np.hypot.reduce(roots, axis=1)
    scaled = roots / sizes[:, None]
    variances, axes = np.linalg.eigh(scaled @ scaled.T)
    kept = variances > SINGULAR * variances[-1]
    statistic, df = (
        float((((changes / sizes) @ axes[:, kept]) ** 2 / variances[kept]).mean()),
        int(kept.sum()),
    )
    null = "the slopes are the same at every quantile"
    return TestResult(
        null, statistic, float(fdtrc(df, df_resid, statistic)), f"F({df}, {df_resid:.0f})"
    )
