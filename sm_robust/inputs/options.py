"""Checks of the options that users give."""

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np

Seed: TypeAlias = int | np.random.Generator | None


def as_integer(rng: Seed) -> int:
    """A seed that can be sent to workers, and used more than once."""
    if isinstance(rng, int | np.integer):
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**62))


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(name: str, value: Any, most: int, least: int = 1) -> None:
    """None passes, since it stands for a default."""
    if value is not None and not (isinstance(value, int | np.integer) and least <= value <= most):
        raise ValueError(f"{name} must be an integer from {least} to {most:,}; got {value!r}.")


def check_share(name: str, value: float, most: float) -> None:
    if not 0 < value <= most:
        raise ValueError(f"{name} must be above 0 and at most {most}; got {value!r}.")


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, such as 0.05; got {alpha!r}.")


def listed(names: Sequence[Any], most: int = 8) -> str:
    """Names for a message, cut short if there are many."""
    shown = ", ".join(str(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
