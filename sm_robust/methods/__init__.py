"""The regression estimators, each a frozen record of its options."""

from sm_robust.core.solution import Solution
from sm_robust.methods.base import BY_NAME, Method, resolve
from sm_robust.methods.boscovich import Boscovich
from sm_robust.methods.gm import Mallows, Schweppe
from sm_robust.methods.l1 import L1
from sm_robust.methods.lms import LMS
from sm_robust.methods.lts import LTS
from sm_robust.methods.m import M
from sm_robust.methods.mm import MM
from sm_robust.methods.s import S
from sm_robust.storage import stand_in

__all__ = [
    "BY_NAME",
    "L1",
    "LMS",
    "LTS",
    "MM",
    "Boscovich",
    "M",
    "Mallows",
    "Method",
    "S",
    "Schweppe",
    "Solution",
    "resolve",
]

BY_NAME.update({m.name.lower(): m for m in (MM, S, M, Mallows, Schweppe, LTS, LMS, L1, Boscovich)})

# Stored adapters name a method's class, so its name must not depend on its file's.
for _method in BY_NAME.values():
    _method.__module__ = __name__

# Format 1 holds the search that a method had cached.
stand_in("sm_robust.search.lowest_scale.ScaleSearch")
