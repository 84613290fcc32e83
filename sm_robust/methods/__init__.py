"""The regression estimators, each a frozen record of its options."""

import functools

from sm_robust.methods.base import Method, Solution
from sm_robust.methods.m import M
from sm_robust.methods.mm import MM
from sm_robust.methods.s import S

__all__ = ["BY_NAME", "MM", "M", "Method", "S", "Solution", "resolve"]

BY_NAME: dict[str, type[Method]] = {method.name.lower(): method for method in (MM, S, M)}


@functools.cache
def _default(name: str) -> Method:
    return BY_NAME[name]()


def resolve(method: str | Method) -> Method:
    """The method that a name stands for."""
    if isinstance(method, Method):
        return method
    if isinstance(method, str) and method.lower() in BY_NAME:
        return _default(method.lower())
    raise ValueError(
        f"method must be one of {', '.join(map(repr, BY_NAME))}, or an object such as "
        f"smr.methods.MM(); got {method!r}."
    )
