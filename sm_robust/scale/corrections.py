"""Small-sample factors of the MCD and LTS.

The model is that of Pison, Van Aelst and Willems (2002). The fitted figures are those that R's
robustbase 0.99 distributes (`MCDcnp2`, `LTScnp2` and their `.rew`), rounded to ten decimals.

An estimate's mean in normal samples of n rows is modelled as f = 1 - exp(a) / n^b.
For few variables a and b are given. For more, the curve passes through the points
1 - c / p^d at n = k p^2. Each entry has the figures for half and for 7/8 of the rows.
"""

import math

Curves = tuple[tuple[float, ...], tuple[float, ...]]

# (a, b), by estimate, reweighting and number of variables. lts0 has no constant.
_FEW: dict[tuple[str, bool, int], Curves] = {
    ("mcd", False, 1): ((0.2620242119, 0.6047566806), (-0.3515846467, 1.0164656750)),
    ("mcd", False, 2): ((0.6732926235, 0.6913658650), (0.4465378156, 1.0669078300)),
    ("lts", False, 1): ((0.6308692179, 0.6507892504), (0.5650653910, 1.0304419901)),
    ("lts", True, 1): ((1.5860965420, 1.4634016253), (0.3916539587, 1.0316748748)),
    ("lts0", False, 1): ((-0.0181777452, 0.6976297723), (-0.3101227388, 1.0624161592)),
    ("lts0", True, 1): ((0.6329852388, 1.4036187979), (-0.6422409886, 0.9263254529)),
    ("mcd", True, 1): ((1.1109814342, 1.5182890270), (-0.6604677677, 0.8893959583)),
    ("mcd", True, 2): ((3.1110171291, 1.9140105672), (0.7947355058, 1.1008193035)),
}

# (k, c, d) twice, by estimate and reweighting.
_MANY: dict[tuple[str, bool], Curves] = {
    ("mcd", False): (
        (2, 1.4276457169, 1.2626333693, 3, 1.0614111598, 1.2890799144),
        (2, 0.4551794641, 1.1119254128, 3, 0.2942412083, 1.0964932915),
    ),
    ("lts", False): (
        (3, 0.7469458867, 0.5626493719, 5, 0.5354780489, 0.5433234620),
        (3, 0.4585801540, 1.1223607110, 5, 0.2671781681, 1.1022478781),
    ),
    ("lts", True): (
        (3, 0.7733657159, 2.0201399641, 5, 0.3375716790, 2.0203746745),
        (3, 0.4741748408, 1.3968171570, 5, 0.2766403531, 1.4254324229),
    ),
    ("lts0", False): (
        (3, 0.4873382820, 0.4055112794, 5, 0.3407620580, 0.3797236054),
        (3, 0.2517787305, 0.8839669316, 5, 0.1466600232, 0.8629294034),
    ),
    ("lts0", True): (
        (3, 0.4175747805, 1.8395887634, 5, 0.1757537094, 1.8313809498),
        (3, 0.2675228559, 1.1755998453, 5, 0.1612006830, 1.2167501985),
    ),
    ("mcd", True): (
        (2, 1.0284257272, 1.6765988308, 3, 0.2680027345, 1.3596856289),
        (2, 0.5444824436, 1.2599448322, 3, 0.3437910722, 1.2515900426),
    ),
}

# The raw MCD's factors as `covMcd` has them from simulation, for half of n = 2 p, 2 p + 1, ...
# rows. The curves are up to 3 times too large there. After reweighting they are the better.
_SIMULATED = {
    2: (3.15342, 1.799889, 2.258497),
    3: (2.12777, 2.718898, 1.993509, 2.220433, 1.820585),
    4: (2.950549, 2.145387, 2.382224, 1.927077, 2.032489, 1.8371),
    5: (2.229573, 2.494447, 2.016117, 2.190061, 1.877996, 1.978964, 1.767284),
    6: (2.580264, 2.109121, 2.240741, 1.944719, 2.043397, 1.821808, 1.89725),
    7: (2.165233, 2.320281, 2.007836, 2.086471, 1.884052, 1.950563, 1.76926),
    8: (2.340443, 2.048262, 2.161097, 1.926082, 1.995422),
    9: (2.093386, 2.185793, 1.948989),
}

# With hardly more rows than variables the curves reach zero, so they stop here,
# before and after reweighting.
LEAST_MEAN = {False: 0.1, True: 0.4}


def _mean(curve: tuple[float, ...], n: int, p: int) -> float:
    if len(curve) == 2:
        return 1 - math.exp(curve[0]) / n ** curve[1]
    (n1, gap1), (n2, gap2) = ((k * p * p, c / p**d) for k, c, d in (curve[:3], curve[3:]))
    return 1 - gap1 * (n1 / n) ** (math.log(gap1 / gap2) / math.log(n2 / n1))


def small_sample_factor(estimate: str, reweighted: bool, n: int, p: int, fraction: float) -> float:
    """1 / f, with f linear in the fraction of rows between 1/2, 7/8 and 1."""
    simulated = (
        _SIMULATED.get(p, ()) if (estimate, reweighted, fraction) == ("mcd", False, 0.5) else ()
    )
    if 0 <= n - 2 * p < len(simulated):
        return simulated[n - 2 * p]
    curves = _FEW.get((estimate, reweighted, p)) or _MANY[estimate, reweighted]
    half, most = (_mean(curve, n, p) for curve in curves)
    if fraction <= 0.875:
        mean = half + (most - half) * (fraction - 0.5) / 0.375
    else:
        mean = most + (1 - most) * (fraction - 0.875) / 0.125
    return 1 / max(mean, LEAST_MEAN[reweighted])


def lts_factor(reweighted: bool, n: int, p: int, has_constant: bool, fraction: float) -> float:
    """The factor for the scale of LTS with p coefficients."""
    if has_constant and p == 1:
        return math.sqrt(small_sample_factor("mcd", reweighted, n, 1, fraction))
    return small_sample_factor(
        "lts" if has_constant else "lts0", reweighted, n, p - has_constant, fraction
    )
