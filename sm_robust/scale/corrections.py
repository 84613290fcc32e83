"""Small-sample factors of the MCD and LTS (Pison, Van Aelst and Willems 2002).

An estimate's mean in normal samples of n rows is modelled as f = 1 - exp(a) / n^b.
For few variables a and b are given. For more, the curve passes through the points
1 - c / p^d at n = k p^2. Each entry has the figures for half and for 7/8 of the rows.
"""

import math

Curves = tuple[tuple[float, ...], tuple[float, ...]]

# (a, b), by estimate, reweighting and number of variables.
_FEW: dict[tuple[str, bool, int], Curves] = {
    ("mcd", False, 1): ((0.2620242119, 0.6047566806), (-0.3515846467, 1.0164656750)),
    ("mcd", False, 2): ((0.6732926235, 0.6913658650), (0.4465378156, 1.0669078300)),
    ("mcd", True, 1): ((1.1109814342, 1.5182890270), (-0.6604677677, 0.8893959583)),
    ("mcd", True, 2): ((3.1110171291, 1.9140105672), (0.7947355058, 1.1008193035)),
}

# (k, c, d) twice, by estimate and reweighting.
_MANY: dict[tuple[str, bool], Curves] = {
    ("mcd", False): (
        (2, 1.4276457169, 1.2626333693, 3, 1.0614111598, 1.2890799144),
        (2, 0.4551794641, 1.1119254128, 3, 0.2942412083, 1.0964932915),
    ),
    ("mcd", True): (
        (2, 1.0284257272, 1.6765988308, 3, 0.2680027345, 1.3596856289),
        (2, 0.5444824436, 1.2599448322, 3, 0.3437910722, 1.2515900426),
    ),
}

# With hardly more rows than variables the curves reach zero, so they stop here.
LEAST_MEAN = 0.1


def _mean(curve: tuple[float, ...], n: int, p: int) -> float:
    if len(curve) == 2:
        return 1 - math.exp(curve[0]) / n ** curve[1]
    (n1, gap1), (n2, gap2) = ((k * p * p, c / p**d) for k, c, d in (curve[:3], curve[3:]))
    return 1 - gap1 * (n1 / n) ** (math.log(gap1 / gap2) / math.log(n2 / n1))


def small_sample_factor(estimate: str, reweighted: bool, n: int, p: int, fraction: float) -> float:
    """1 / f, with f linear in the fraction of rows between 1/2, 7/8 and 1."""
    curves = _FEW.get((estimate, reweighted, p)) or _MANY[estimate, reweighted]
    half, most = (_mean(curve, n, p) for curve in curves)
    if fraction <= 0.875:
        mean = half + (most - half) * (fraction - 0.5) / 0.375
    else:
        mean = most + (1 - most) * (fraction - 0.875) / 0.125
    return 1 / max(mean, LEAST_MEAN)


def coverage(h: float | None, n: int, p: int) -> tuple[int, float]:
    """The subset size and its fraction, from either. A fraction of 1/2 is (n + p + 1) // 2 rows."""
    least = (n + p + 1) // 2
    if h is None:
        return least, 0.5
    if isinstance(h, float) and 0.5 <= h <= 1:
        return math.floor(2 * least - n + 2 * (n - least) * h), h
    if h != int(h) or not n // 2 < h <= n or h <= p:
        raise ValueError(
            f"h must be a number of rows from {max(n // 2, p) + 1} to {n}, or a fraction from "
            f"0.5 to 1.0; got {h!r}."
        )
    return int(h), max(0.5 + (h - least) / (2 * max(n - least, 1)), 0.5) if h < n else 1.0
