"""Rows with counts, as rows that each count once, for the searches."""

from dataclasses import replace

import numpy as np

from sm_robust.core.problem import Problem
from sm_robust.core.standardize import FRAME_ROWS
from sm_robust.search.sampling import NOVEL, novelty, regression_order, spanning_root


def in_proportion(problem: Problem) -> Problem:
    """Each row about as often as its count says, with the problem as the whole.

    Whole counts are met exactly, if that takes no more rows than a search can afford.
    """
    assert problem.counts is not None
    order, total = regression_order(problem), problem.counts.sum()
    most = max(FRAME_ROWS, 2 * problem.n)
    size = most if problem.sampled else min(total, most)
    copies = np.zeros(problem.n, np.intp)
    copies[order] = np.diff(np.rint(problem.counts[order].cumsum() * (size / total)), prepend=0)
    if not copies.all():
        # A rare level, or a far value, must be seen however little it counts.
        root = spanning_root(np.ascontiguousarray(problem.columns[:, copies > 0]))
        needed = novelty(problem.columns, root) > NOVEL
        needed[problem.exog.argmin(axis=0)] = needed[problem.exog.argmax(axis=0)] = True
        copies = np.maximum(copies, needed)
    return replace(
        problem.rows_at(np.arange(problem.n).repeat(copies), once=True), whole=problem.design
    )
