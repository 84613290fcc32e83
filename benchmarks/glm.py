"""Robust generalised linear models: accuracy, coverage, and time beside glmrob."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

import sm_robust as smr
from benchmarks import real_data
from benchmarks.recipes import design
from benchmarks.tables import by_row, table
from benchmarks.timing import best_time, ms, r_time

BINOMIAL, POISSON = sm.families.Binomial(), sm.families.Poisson()
GAMMA = sm.families.Gamma(sm.families.links.Log())
LOGIT, COUNTS = np.array([0.3, 1.5, 1, -1, 0]), np.array([1.5, 0.5, 0.3, -0.3, 0])

Draw = Callable[[np.random.Generator, np.ndarray], np.ndarray]

# The family to fit, that of maximum likelihood, the truth, and a draw at the linear predictor.
LAWS: dict[str, tuple[Any, Any, np.ndarray, Draw]] = {
    "logistic": (BINOMIAL, BINOMIAL, LOGIT, lambda rng, eta: rng.binomial(1, expit(eta))),
    "Poisson": (POISSON, POISSON, COUNTS, lambda rng, eta: rng.poisson(np.exp(eta))),
    "negative binomial of shape 2": (
        POISSON, sm.families.NegativeBinomial(alpha=0.5), COUNTS,
        lambda rng, eta: rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
    ),
    "Gamma of shape 3": (GAMMA, GAMMA, COUNTS, lambda rng, eta: rng.gamma(3, np.exp(eta) / 3)),
    "events at 1%, n = 5,000": (
        BINOMIAL, BINOMIAL, np.array([-5.1, 0.5, 0.5, -0.5, 0.5]),
        lambda rng, eta: rng.binomial(1, expit(eta)),
    ),
}  # fmt: skip

CASES = [
    ("logistic", 0.0, "x"), ("logistic", 0.05, "x"), ("logistic", 0.1, "x"),
    ("Poisson", 0.0, "x"), ("Poisson", 0.1, "x"), ("Poisson", 0.1, "y"),
    ("negative binomial of shape 2", 0.0, "x"), ("negative binomial of shape 2", 0.1, "x"),
    ("Gamma of shape 3", 0.0, "x"), ("Gamma of shape 3", 0.1, "x"),
    ("events at 1%, n = 5,000", 0.0, "x"),
]  # fmt: skip


def accuracy(law: str, share: float, moved: str, samples: int) -> tuple[float, float, float]:
    """The squared error over maximum likelihood's on clean rows, the worst coverage, and alarms."""
    (family, true_family, beta, draw), rng, outcomes = LAWS[law], np.random.default_rng(1), []
    n = 5000 if "5,000" in law else 300
    for _ in range(samples):
        x, bad = design(n, 5, rng), int(share * n)
        y = draw(rng, x @ beta).astype(float)
        if moved == "y":
            y[:bad] += 50
        else:
            x[:bad, 1], y[:bad] = x[:bad, 1] + 6, 0.1 * (family is GAMMA)
        fit, best = smr.GLM(y, x, family).fit(), sm.GLM(y[bad:], x[bad:], true_family).fit()
        errors = [np.sum((own.params - beta) ** 2) for own in (fit, best)]
        alarm = np.abs((tested := fit.studentized())[0][bad:]).max() > tested[1]
        outcomes.append([*errors, alarm, *(np.abs(fit.params - beta) < 1.96 * fit.bse)])
    ours, theirs, alarms, *covered = np.mean(outcomes, axis=0)
    return ours / theirs, max(covered, key=lambda share: abs(share - 0.95)), alarms


@table("glm")
def accuracy_table() -> pd.DataFrame:
    rows = {}
    for law, share, moved in CASES:
        ratio, covered, alarms = accuracy(law, share, moved, 2000 if "5,000" in law else 4000)
        damage = f", {share:.0%} with {'y + 50' if moved == 'y' else 'x1 + 6 and y near 0'}" * bool(
            share
        )
        rows[law + damage] = {
            "squared error": f"{ratio:.2f}",
            "coverage": f"{covered:.1%}",
            "clean rows listed": f"{alarms:.1%}",
        }
    return by_row(rows, "Data")


@table("speed-glm")
def speed_table() -> pd.DataFrame:
    rng, rows = np.random.default_rng(1), {}
    for law in ("logistic", "Poisson"):
        family, _, _, draw = LAWS[law]
        for n, p in ((1_000, 10), (10_000, 10), (100_000, 20)):
            x = design(n, p, rng)
            y, row = draw(rng, 0.5 + x[:, 1:].sum(axis=1) / p).astype(float), {}
            for method, peer in (("mqle", "glmrob"), ("default", "glmrob.covMcd")):
                ours = best_time(
                    partial(
                        lambda *given, method: smr.GLM(*given, method=method).fit(),
                        y,
                        x,
                        family,
                        method=method,
                    )
                )[0]
                row[method] = f"**{r_time(peer, x, y)[0] / ours:.1f}** ({ms(ours)} ms)"
            rows[f"{law}, {n:,} x {p}"] = row
    return by_row(rows, "Data")


def real_models() -> dict[str, Any]:
    """The real regressions whose response is binary or a count from 0, with its family."""
    responses = {name: real_data.model(name).endog for name in real_data.REGRESSIONS.index}
    whole = {name: y for name, y in responses.items() if y.min() == 0 and not (y % 1).any()}
    return {name: BINOMIAL if y.max() == 1 else POISSON for name, y in whole.items()}


@table("glm-real")
def real_table() -> pd.DataFrame:
    rows = {}
    for name, family in real_models().items():
        fit = smr.glm(*real_data.regression(name), family=family, eval_env=real_data.NAMES).fit()
        alpha = 0.0 if family is BINOMIAL else fit.dispersion
        own = sm.families.NegativeBinomial(alpha=alpha) if alpha else family
        gaps = (fit.params - sm.GLM(fit.model.endog, fit.model.exog, own).fit().params) / fit.bse
        rows[name] = {
            "converged": "separated" if fit.separated else "yes" if fit.converged else "NO",
            "alpha": f"{alpha:.2f}" * (family is POISSON),
            "far rows": f"{(fit.outcome.leverage_weights == 0).mean():.1%}",
            "largest gap": f"{gaps.iloc[1:].abs().max():.1f}",
        }
    return by_row(rows, "Data")
