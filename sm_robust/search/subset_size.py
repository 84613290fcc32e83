"""The number of rows, h, that a trimmed estimate covers."""

import math


def subset_size(h: float | None, n: int, p: int) -> tuple[int, float]:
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


def checked_subset_size(h: float | None, n: int, p: int) -> tuple[int, float]:
    if h is None and n <= 2 * p:
        raise ValueError(
            f"Too few rows: n = {n} for p = {p} coefficients. A fit to half of the rows needs "
            "n > 2 p, or its scale is an artefact. Use method='mm', or choose h."
        )
    return subset_size(h, n, p)


def trimmed_breakdown(h: float | None, n: int, p: int) -> float:
    size = subset_size(h, n, p)[0]
    return min(n - size + 1, size - p + 1) / n


def for_other_size(h: float | None, n: int, size: int) -> float | None:
    """A number of n rows becomes a fraction where there are not as many."""
    return h if h is None or h <= 1 or size == n else h / n
