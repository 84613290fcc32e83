"""Norms that statsmodels lacks. Each works in `sm.RLM`, and compiled in `smr.RLM`."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.robust.norms import RobustNorm

from sm_robust.kernels.arrays import Array
from sm_robust.norms import losses
from sm_robust.norms.losses import Loss, terms


class CompiledNorm(RobustNorm):
    """A statsmodels norm that evaluates the compiled loss."""

    family: ClassVar[int]
    # The attributes that are the loss's constants. Tuning stretches the first `lengths`.
    constants: ClassVar[tuple[str, ...]]
    lengths: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        if "family" in vars(cls):
            losses.COMPILED[cls] = losses.Family(cls.family, cls.constants, cls.lengths)
            # Saved fits name the class, so its name must not depend on this file's.
            cls.__module__ = "sm_robust.norms"

    def _terms(self, z: ArrayLike) -> Array:
        loss = Loss(self.family, *(float(getattr(self, name)) for name in self.constants))
        values = np.clip(np.asarray(z, dtype=float), -1e300, 1e300)
        table = terms(loss, values.ravel()).reshape(3, *values.shape)
        return np.where(np.isnan(values), np.nan, table)

    def rho(self, z: ArrayLike) -> Array:
        rho = self._terms(z)[0]
        return np.where(np.isinf(z) & (rho > 1e100), np.inf, rho)

    def psi(self, z: ArrayLike) -> Array:
        psi = self._terms(z)[1] * np.clip(z, -1e300, 1e300)
        return np.where(np.isinf(z) & (np.abs(psi) > 1e100), z, psi)

    def weights(self, z: ArrayLike) -> Array:
        weights = self._terms(z)[1]
        return np.where(np.isinf(z) & (weights < 1e-100), 0.0, weights)

    def psi_deriv(self, z: ArrayLike) -> Array:
        return self._terms(z)[2]

    def __repr__(self) -> str:
        constants = ", ".join(f"{name}={getattr(self, name):.6g}" for name in self.constants)
        return f"{type(self).__name__}({constants})"


class AMT(CompiledNorm):
    """Andrews' sine as Stigler (1977) uses it: psi = a sin(u / a), up to a pi.

    His 2.1 multiplies the raw MAD, which is a = 2.1 x 0.6745 for RLM's normalised MAD.

    Parameters
    ----------
    a
        The tuning constant, in scales.

    Examples
    --------
    >>> round(AMT().a, 4)
    1.4164
    """

    family, constants = losses.ANDREWS, ("a",)

    def __init__(self, a: float = 2.1 * losses.NORMAL_QUARTILE) -> None:
        self.a = a


class OutHuber(CompiledNorm):
    """Hogg's norm for light tails: psi = u - d clip(u, -c, c), for 0 <= d < 1.

    It gives the middle of the data less weight than the ends, and resists no outlier.

    Parameters
    ----------
    c
        Where the middle ends, in scales.
    d
        The share of weight that the middle loses.

    Examples
    --------
    >>> OutHuber().psi([0.5, 2.0]).tolist()
    [0.25, 1.5]
    """

    family, constants = losses.OUT_HUBER, ("c", "d")

    def __init__(self, c: float = 1.0, d: float = 0.5) -> None:
        if not 0 <= d < 1:
            raise ValueError(f"d must be at least 0 and below 1; got {d!r}.")
        self.c, self.d = c, d


class Asymmetric(CompiledNorm):
    """Hogg's asymmetric psi, clip(u, -2 c (1 - quantile), 2 c quantile).

    As c falls to zero, its M-estimate tends to that quantile. At 0.5 it is Huber's.

    Parameters
    ----------
    quantile
        Between 0 and 1.
    c
        Half the width of the linear part, in scales.

    Examples
    --------
    >>> Asymmetric(quantile=0.75, c=1.0).psi([-5.0, 5.0]).tolist()
    [-0.5, 1.5]
    """

    family, constants = losses.ASYMMETRIC, ("c", "quantile")

    def __init__(self, quantile: float = 0.5, c: float = 0.01) -> None:
        if not 0 < quantile < 1:
            raise ValueError(f"quantile must lie between 0 and 1; got {quantile!r}.")
        self.quantile, self.c = quantile, c


class LQQ(CompiledNorm):
    """The linear-quadratic-quadratic psi of Koller and Stahel (2011).

    psi' is 1 up to c, falls in a line to 1 - s over a further b, and returns in a
    line to 0 where psi does. The default is 95% efficient. In R: `psi = "lqq"`.

    Parameters
    ----------
    b, c
        The length of the falling part, and where it begins, in scales.
    s
        One less the steepest slope of psi.

    Examples
    --------
    >>> float(LQQ().psi(10.0))
    0.0
    """

    family, constants, lengths = losses.LQQ, ("b", "c", "s"), 2

    def __init__(self, b: float = 1.4734061, c: float = 0.9822707, s: float = 1.5) -> None:
        if not 1 < s < 2 + 2 * c / b:
            raise ValueError(f"s must lie between 1 and 2 + 2 c / b; got {s!r}.")
        self.b, self.c, self.s = b, c, s


class Optimal(CompiledNorm):
    """The polynomial form of Yohai and Zamar's (1997) psi of least bias.

    psi is u up to 2 c, and 0 from 3 c. The default is 95% efficient. In R: `psi = "optimal"`.

    Parameters
    ----------
    c
        The tuning constant, in scales.

    Examples
    --------
    >>> Optimal().weights([2.0, 3.2]).tolist()
    [1.0, 0.0]
    """

    family, constants = losses.OPTIMAL, ("c",)

    def __init__(self, c: float = 1.060158) -> None:
        self.c = c
