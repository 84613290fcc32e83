"""The first pass: a random sample of all partitions, with rows for every level."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from sm_robust.inputs.roles import STATEFUL, described, needs_value, plain_column, roles_in
from sm_robust.inputs.sample import MOST_COLUMNS
from sm_robust.search.sampling import LEVEL_ROWS

SAMPLE_ROWS = 30_000


LUCK = ("sm_robust", "luck")


@dataclass(frozen=True)
class Survey:
    """Picks the rows of a frame that the search needs. Picking from picks gives the same rows."""

    formula: str
    namespace: dict[str, Any]
    weights: tuple[str, ...]
    seed: int

    def first(self, frame: pd.DataFrame, number: int) -> pd.DataFrame:
        frame = frame.reset_index(drop=True)
        frame[LUCK] = np.random.default_rng([self.seed, number]).random(len(frame))
        for name in self.weights:
            frame = frame[frame[name].fillna(0) != 0]
        roles = roles_in(self.formula)
        needed = [name for name in frame if needs_value(roles.get(name, set()))]
        return self.picked(frame.dropna(subset=needed))

    def picked(self, *frames: pd.DataFrame) -> pd.DataFrame:
        frame = pd.concat(
            [frame for frame in frames if len(frame)] or frames[:1], ignore_index=True
        )
        if len(frame) <= SAMPLE_ROWS:
            return frame
        luck = frame[LUCK].to_numpy()
        wanted = luck <= np.partition(luck, SAMPLE_ROWS - 1)[SAMPLE_ROWS - 1]
        for codes in self._levels(frame):
            # A level's luckiest rows are in the sample already, unless it is rare.
            rare = np.flatnonzero(np.bincount(codes, wanted)[codes] < LEVEL_ROWS)
            ranks = pd.Series(luck[rare]).groupby(codes[rare]).rank()
            wanted[rare[ranks <= LEVEL_ROWS]] = True
        return frame[wanted]

    def _levels(self, frame: pd.DataFrame) -> list[np.ndarray]:
        """Each term's cell in each row. A number's two cells are one value and the rest."""
        roles, cells = roles_in(self.formula), []
        columns = {name: plain_column(frame[name], roles[name]) for name in frame if name in roles}
        environment = patsy.EvalEnvironment([columns, self.namespace, vars(patsy.builtins)])
        for term in described(self.formula).rhs_termlist:
            codes = np.zeros(len(frame), dtype=np.intp)
            for factor in term.factors:
                if roles_in(factor.name()).keys() & STATEFUL:
                    continue
                codes = pd.factorize(
                    codes * (len(frame) + 2) + _codes(environment.eval(factor.name()))
                )[0]
            if codes.max() >= MOST_COLUMNS:
                raise ValueError(
                    f"{term.name()} has over {MOST_COLUMNS:,} levels. If it holds numbers "
                    "as text, convert it."
                )
            cells += [codes] * bool(codes.max())
        return cells


def _codes(value: Any) -> np.ndarray:
    boxed = hasattr(value, "contrast")
    if np.ndim(value) > 1:
        return np.zeros(len(value), dtype=np.intp)
    column = pd.Series(value.data if boxed else value)
    if boxed or column.dtype.kind not in "iuf":
        return pd.factorize(column)[0] + 1
    return (column.to_numpy() != np.median(column.to_numpy()[:101])).astype(np.intp)
