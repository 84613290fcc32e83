"""Norms: statsmodels' own and more, and their tuning to an efficiency or a breakdown point."""

from statsmodels.robust.norms import (
    AndrewWave,
    Hampel,
    HuberT,
    LeastSquares,
    RamsayE,
    RobustNorm,
    TrimmedMean,
    TukeyBiweight,
)

from sm_robust.norms.families import AMT, LQQ, Asymmetric, Optimal, OutHuber
from sm_robust.norms.tuning import Stretched, breakdown, efficiency, tuned

__all__ = [
    "AMT",
    "LQQ",
    "AndrewWave",
    "Asymmetric",
    "Hampel",
    "HuberT",
    "LeastSquares",
    "Optimal",
    "OutHuber",
    "RamsayE",
    "RobustNorm",
    "Stretched",
    "TrimmedMean",
    "TukeyBiweight",
    "breakdown",
    "efficiency",
    "tuned",
]
