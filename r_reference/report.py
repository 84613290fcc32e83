"""Our figures beside R's, and the verdict."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

AGREES = "agrees"
BETTER = "ours has the better objective, as confirmed in R"
DIFFERS = "differs"

TOLERANCE = 1e-6

EQUATION = "R, from the equation"


@dataclass
class Report:
    """What `check` found. `table` has a row for each figure that was compared.

    A difference is measured against R's value plus a floor, such as a coefficient's
    standard error, and passes up to the row's tolerance. For an adapted fit, `beside` has
    `lmrob`'s own answer, which is not meant to agree.
    """

    title: str
    better: bool = False
    notes: list[str] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list, repr=False)
    beside: pd.DataFrame | None = None

    def compare(
        self, quantity: str, ours: ArrayLike, theirs: ArrayLike, source: str,
        names: Sequence[Any] | None = None, floor: ArrayLike = 0.0, tolerance: float = TOLERANCE,
    ) -> None:  # fmt: skip
        """Add a row for each of `names`, or else one for the worst of the values."""
        ours = np.ravel(ours).astype(float)
        theirs = np.ravel(theirs).astype(float)
        with np.errstate(all="ignore"):
            gaps = np.abs(ours - theirs) / (np.abs(theirs) + np.ravel(floor))
        gaps = np.where(ours == theirs, 0.0, np.where(np.isnan(gaps), np.inf, gaps))
        if names is None:
            labels = {int(gaps.argmax()): f"worst of {len(gaps)}" if len(gaps) > 1 else ""}
        else:
            labels = {k: str(name) for k, name in enumerate(names)}
        self.rows += [
            {"quantity": quantity, "term": label, "ours": ours[k], "R": theirs[k],
             "difference": gaps[k], "ok": bool(gaps[k] <= tolerance), "source": source}
            for k, label in labels.items()
        ]  # fmt: skip

    def include(self, part: str, other: "Report") -> None:
        """Add the objective of a stage's own check, and any of its rows that fail."""
        shown = [row for row in other.rows if row["quantity"] == "objective" or not row["ok"]]
        self.rows += [row | {"quantity": f"{part}: {row['quantity']}"} for row in shown]
        self.notes += [f"{part}: {note}" for note in other.notes]

    def heard(self, answer: dict[str, Any]) -> dict[str, Any]:
        """Note the warnings in an answer from R."""
        self.notes += [f"R warned: {' '.join(text.split())}" for text in answer["warnings"]]
        return answer

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows).set_index(["quantity", "term"])

    @property
    def ok(self) -> bool:
        return bool(self.rows) and all(row["ok"] for row in self.rows)

    @property
    def verdict(self) -> str:
        return DIFFERS if not self.ok else BETTER if self.better else AGREES

    def __str__(self) -> str:
        formats = {"ours": "{:.8g}".format, "R": "{:.8g}".format, "difference": "{:.0e}".format}
        notes = [textwrap.fill(note, 100) for note in dict.fromkeys(self.notes)]
        table = self.table.to_string(formatters=formats)
        if self.beside is not None:
            table += f"\nlmrob does not adapt. Its own answer:\n{self.beside.to_string()}"
        return "\n".join([self.title, table, *notes, f"Verdict: {self.verdict}"])

    __repr__ = __str__
