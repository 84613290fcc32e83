"""A progress bar for long runs, on a terminal or in a notebook. Logs stay clean."""

import contextlib
import sys
import threading
from collections.abc import Iterator

from tqdm import tqdm

DELAY, TICK = 2.0, 0.5  # Seconds before it shows, and between the moves of a clock.
FEW_ENTRIES = 20_000  # A smaller table is done with sooner than that.


def is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def progress(total: int, name: str) -> tqdm:
    return tqdm(total=total, desc=name, delay=DELAY, leave=False, disable=not is_watched())


@contextlib.contextmanager
def clock(name: str, entries: int) -> Iterator[None]:
    """For a search, whose length is unknown: the time so far. `entries` is the data's size."""
    if entries < FEW_ENTRIES or not is_watched():
        yield
        return
    done = threading.Event()

    def tick() -> None:
        with tqdm(
            desc=name, bar_format="{desc}: {elapsed}", delay=DELAY, leave=False, miniters=0
        ) as bar:
            while not done.wait(TICK):
                bar.update()

    (ticker := threading.Thread(target=tick, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        ticker.join()
