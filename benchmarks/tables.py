"""Tables in the docs, each between two markers that name it."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parent.parent

Measure = Callable[[], pd.DataFrame | str]
TABLES: dict[str, Measure] = {}


def table(name: str) -> Callable[[Measure], Measure]:
    """Register the function that measures a table."""
    return lambda measure: TABLES.setdefault(name, measure)


def by_row(rows: dict[str, dict[str, str]], corner: str = "") -> pd.DataFrame:
    columns = list({column: None for row in rows.values() for column in row})
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=corner), columns)


def markdown(frame: pd.DataFrame) -> str:
    cells = frame.fillna("").astype(str)
    lines = [[frame.index.name or "", *cells.columns], ["---"] * (cells.shape[1] + 1)]
    lines += [[str(label), *row] for label, *row in cells.itertuples()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write(name: str) -> str:
    measured = TABLES[name]()
    text = measured if isinstance(measured, str) else markdown(measured)
    marker = re.compile(rf"(<!-- table: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in (ROOT / "docs").rglob("*.md"):
        if marker.search(old := page.read_text()):
            page.write_text(marker.sub(lambda m: f"{m[1]}\n{text}\n\n{m[2]}", old))
    return text
