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
CONFIRMED = "equations confirmed in R"
DIFFERS = "differs"

TOLERANCE = 1e-6

EQUATION = "R, from the equation"

COLUMNS = ["quantity", "term", "ours", "R", "difference", "ok", "source"]

# R's default tolerances leave differences up to this.
LOOSE = 1e-3


@dataclass
class Report:
    """What `check` found. `table` has a row for each figure that was compared.

    A difference is measured against R's value plus a floor, such as a coefficient's
    standard error, and passes up to the row's tolerance. `beside` has what R's plain default
    call gives, which need not agree, and `reason` says why it does not. `error` is R's
    message, if it stopped. `by_peer` says that an R function reached the estimate unaided.
    """

    title: str
    better: bool = False
    notes: list[str] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list, repr=False)
    beside: pd.DataFrame | None = None
    reason: str = ""
    error: str = ""
    by_peer: bool = False

    def compare(
        self, quantity: str, ours: ArrayLike, theirs: ArrayLike, source: str,
        names: Sequence[Any] | None = None, floor: ArrayLike = 0.0, tolerance: float = TOLERANCE,
    ) -> None:  # fmt: skip
        """Add a row for each of `names`, or else one for the worst of the values."""
        ours = np.ravel(ours).astype(float)
        theirs = np.ravel(theirs).astype(float)
        floors = np.broadcast_to(np.ravel(floor), ours.shape)
        with np.errstate(all="ignore"):
            gaps = np.abs(ours - theirs) / (np.abs(theirs) + floors)
        gaps = np.where(ours == theirs, 0.0, np.where(np.isnan(gaps), np.inf, gaps))
        if names is None:
            labels = {int(gaps.argmax()): f"worst of {len(gaps)}" if len(gaps) > 1 else ""}
        else:
            labels = {k: str(name) for k, name in enumerate(names)}
        self.rows += [
            {"quantity": quantity, "term": label, "ours": ours[k], "R": theirs[k],
             "difference": gaps[k], "ok": bool(gaps[k] <= tolerance), "source": source,
             "floor": floors[k]}
            for k, label in labels.items()
        ]  # fmt: skip

    def include(self, part: str, other: "Report") -> None:
        """Add the objective of a stage's own check, and any of its rows that fail."""
        shown = [row for row in other.rows if row["quantity"] == "objective" or not row["ok"]]
        self.rows += [row | {"quantity": f"{part}: {row['quantity']}"} for row in shown]
        self.notes += [f"{part}: {note}" for note in other.notes]

    def show_default(self, table: pd.DataFrame, gap: float, reason: str) -> None:
        """`gap` is the largest relative difference, and `reason` the cause of a large one."""
        self.beside, self.reason = table, reason
        if gap < LOOSE:
            self.reason = (
                "It is the same." if gap < TOLERANCE else "It stops at a looser tolerance."
            )

    def heard(self, answer: dict[str, Any]) -> dict[str, Any]:
        """Note the warnings in an answer from R."""
        self.notes += [f"R warned: {' '.join(text.split())}" for text in answer["warnings"]]
        return answer

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=COLUMNS).set_index(["quantity", "term"])

    @property
    def ok(self) -> bool:
        return bool(self.rows) and not self.error and all(row["ok"] for row in self.rows)

    @property
    def verdict(self) -> str:
        if not self.ok:
            return DIFFERS
        return BETTER if self.better else AGREES if self.by_peer else CONFIRMED

    def __str__(self) -> str:
        formats = {"ours": "{:.8g}".format, "R": "{:.8g}".format, "difference": "{:.0e}".format}
        notes = [textwrap.fill(note, 100) for note in dict.fromkeys(self.notes)]
        notes += [f"R stopped with an error: {self.error}"] * bool(self.error)
        table = self.table.to_string(formatters=formats)
        if self.beside is not None:
            table += (
                f"\nR's default call:\n{self.beside.to_string()}\n{textwrap.fill(self.reason, 100)}"
            )
        return "\n".join([self.title, table, *notes, f"Verdict: {self.verdict}"])

    __repr__ = __str__
