"""`python docs/figures.py`: draw the figures of these pages again."""

from pathlib import Path

import numpy as np

import sm_robust as smr
from sm_robust.plots.drawing import name_axes, new_figure, points


def bushfire():
    return smr.covariance.hybrid(smr.datasets.load("bushfire")).plot(variables=("band2", "band3"))


def rocke():
    x = np.random.default_rng(0).standard_normal((500, 30))
    x[:100] += 2
    result, moved = smr.covariance.hybrid(x), np.arange(500) < 100
    figure, ((left, right),) = new_figure(1, 2)
    points(left, x[:, 0], x[:, 1], moved)
    name_axes(left, "Two of the 30 coordinates", "x1", "x2")
    points(right, result.classical_distances, result.distances, moved)
    name_axes(right, "Distances", "Classical", "Hybrid")
    return figure


def gesell():
    return (
        smr.rlm("score ~ age", smr.datasets.load("gesell"), method="mallows").fit().plot_residuals()
    )


def salinity():
    formula = "salinity ~ lagged_salinity + trend + discharge"
    return smr.rlm(formula, smr.datasets.load("salinity"), method="mallows").fit().plot_residuals()


def stigler():
    return smr.compare_estimators(*smr.datasets.stigler()).plot()


def norms():
    family = smr.norms
    return smr.plots.compare_norms(
        [family.HuberT(), family.TukeyBiweight(), family.LQQ(), family.Optimal(), family.AMT()]
    )


FIGURES = [stigler, norms, bushfire, rocke, gesell, salinity]

if __name__ == "__main__":
    for draw in FIGURES:
        path = Path(__file__).parent / "figures" / f"{draw.__name__.replace('_', '-')}.png"
        draw().savefig(path, dpi=100, metadata={"Software": None})
