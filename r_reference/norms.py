"""Our norms under R's names."""

from typing import Any

from sm_robust import norms

_FAMILIES = {
    norms.TukeyBiweight: ("bisquare", "c"),
    norms.LQQ: ("lqq", "bcs"),
    norms.Optimal: ("optimal", "c"),
    norms.HuberT: ("huber", "t"),
    norms.Hampel: ("hampel", "abc"),
}


def in_r(norm: norms.RobustNorm) -> dict[str, Any]:
    """The family and tuning of a norm that R has, or else functions for R to call."""
    if type(norm) not in _FAMILIES:
        return {"weight": norm.weights, "slope": norm.psi_deriv, "rho": norm.rho}
    family, names = _FAMILIES[type(norm)]
    return {"family": family, "tuning": [getattr(norm, name) for name in names]}
