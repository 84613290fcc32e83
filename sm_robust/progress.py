"""A progress bar that shows only on long runs."""

from tqdm import tqdm


def progress(total: int, name: str) -> tqdm:
    return tqdm(total=total, desc=name, delay=2.0, leave=False)
