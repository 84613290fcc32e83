"""A progress bar for long runs, on a terminal or in a notebook. Logs stay clean."""

import sys

from tqdm import tqdm

DELAY = 2.0  # Seconds before it shows.


def is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def progress(total: int, name: str) -> tqdm:
    return tqdm(total=total, desc=name, delay=DELAY, leave=False, disable=not is_watched())
