"""Work on fixed blocks of rows, so that sums are the same for any thread count."""

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba

BLOCK_ROWS = 65_536  # Smaller blocks share work more evenly, and cost more calls.

Result = TypeVar("Result")


@functools.cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits no running threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="sm_robust")


def map_blocks(work: Callable[[int, int], Result], n: int) -> list[Result]:
    """Return `work(start, stop)` for each block of `n` rows, in order."""
    if n <= BLOCK_ROWS:
        return [work(0, n)]
    count = -(-n // BLOCK_ROWS)
    blocks = list(itertools.pairwise([*(n * k // count // 8 * 8 for k in range(count)), n]))
    threads = numba.get_num_threads()

    results: list[Any] = [None] * count
    waiting = iter(range(count))

    def take_turns() -> None:
        for k in waiting:
            results[k] = work(*blocks[k])

    others = [_pool(os.getpid(), threads).submit(take_turns) for _ in range(1, threads)]
    take_turns()
    for other in others:
        other.result()
    return results


def sum_blocks(work: Callable[[int, int], tuple[Any, ...]], n: int) -> tuple[Any, ...]:
    """Add up, place by place, the tuples that `work` returns for the blocks."""
    if n <= BLOCK_ROWS:
        return work(0, n)
    return tuple(sum(parts) for parts in zip(*map_blocks(work, n), strict=True))
