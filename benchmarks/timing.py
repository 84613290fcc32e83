"""Timing in Python and in R."""

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from r_reference import session

SECONDS = 0.5


def best_time(
    call: Callable[[], Any], seconds: float = SECONDS, once: bool = False
) -> tuple[float, Any]:
    """The best of at least three runs, or of fewer that take ten seconds, and the result."""
    times: list[float] = []
    while sum(times) < seconds or (len(times) < 3 and sum(times) < 10):
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
        if once:
            break
    return min(times), result


@functools.cache
def _load_peers() -> None:
    session.define((Path(__file__).parent / "peers.R").read_text())


def r_time(peer: str, x: Any, y: Any = None) -> tuple[float, float]:
    """A peer's best time, measured inside R, and its objective."""
    _load_peers()
    answer = session.call("time_peer", name=peer, x=x, y=y, seconds=SECONDS)
    return answer["seconds"][0], answer["objective"][0]


def r_loop_time(code: str, samples: Any) -> float:
    """The time of a loop that calls an R function on each row."""
    _load_peers()
    return session.call("time_loop", code=code, x=samples)["seconds"][0]


def r_groups_time(table: Any) -> float:
    """The time of lmrob on each group, for the columns y, x1, x2 and group."""
    _load_peers()
    return session.call("time_groups", table=table)["seconds"][0]


def r_best(peer: str, x: Any, y: Any = None) -> float:
    """A peer's lowest objective over ten seeds."""
    _load_peers()
    return session.call("best_of_ten_seeds", name=peer, x=x, y=y)["objective"][0]


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def r_panel_time(formula: str, data: Any) -> float:
    """The time of fixest's least squares, with errors clustered by firm."""
    _load_peers()
    columns = {name: column.to_numpy() for name, column in data.items()}
    return session.call("time_feols", formula=formula, data=columns, seconds=SECONDS)["seconds"][0]
