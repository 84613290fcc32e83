"""The first two passes, which draw a sample that holds every level and spans the design."""

from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from sm_robust.distributed.partitions import Block, Partitions
from sm_robust.inputs.roles import Role, described, needs_value, plain_column, roles_in
from sm_robust.inputs.sample import MOST_COLUMNS, Sample
from sm_robust.kernels.arrays import Array
from sm_robust.search.sampling import LEVEL_ROWS, novelty, spanning_root

SAMPLE_ROWS = 30_000

# The search sees no other rows, so a level needs enough for its majority to be the true one.
MOST_LEVEL_ROWS, LEVEL_ENTRIES = 300, 30_000_000

# The most rows that join the sample because it has few like them.
MOST_NOVEL = 600

LUCK = ("sm_robust", "luck")


@dataclass(frozen=True)
class Survey:
    """Picks the rows of a frame that the search needs. Picking from picks gives the same rows."""

    formula: str
    namespace: dict[str, Any]
    weights: str | None
    seed: int

    def run(self, parts: list[Any]) -> tuple[pd.DataFrame, int, int]:
        """The rows picked, the number of all rows, and the number of weight 0."""
        picks = [dask.delayed(self._first)(part, k) for k, part in enumerate(parts)]
        while len(picks) > 1:
            batches = (picks[low : low + 8] for low in range(0, len(picks), 8))
            picks = [dask.delayed(self._picked)(*batch) for batch in batches]
        rows, *counts = dask.compute(picks[0], *map(dask.delayed(self._counts), parts))
        n_given, n_zero_weight = np.sum(counts, axis=0).tolist()
        return rows.drop(columns=[LUCK]), n_given, n_zero_weight

    def _counts(self, frame: pd.DataFrame) -> tuple[int, int]:
        return len(frame), 0 if self.weights is None else int((frame[self.weights] == 0).sum())

    def _first(self, frame: pd.DataFrame, number: int) -> pd.DataFrame:
        frame = frame.reset_index(drop=True)
        frame[LUCK] = np.random.default_rng([self.seed, number]).random(len(frame))
        frame = usable_rows(frame, self.formula, self.weights)
        computed = [factor for factor in self._factors() if not factor.isidentifier()]
        if computed and len(frame):
            values = self._values(frame, computed).values()
            gaps = [np.reshape(pd.isna(_unboxed(v)), (len(frame), -1)).any(axis=1) for v in values]
            frame = frame[~np.logical_or.reduce(gaps)]
        return self._picked(frame)

    def _picked(self, *frames: pd.DataFrame) -> pd.DataFrame:
        frame = pd.concat(
            [frame for frame in frames if len(frame)] or frames[:1], ignore_index=True
        )
        if len(frame) <= SAMPLE_ROWS:
            return frame
        luck = frame[LUCK].to_numpy()
        sampled = luck <= np.partition(luck, SAMPLE_ROWS - 1)[SAMPLE_ROWS - 1]
        wanted, cells = sampled.copy(), self._cells(frame)
        levels = sum(int(codes.max()) for codes in cells) + 1
        size = np.clip(LEVEL_ENTRIES // levels**2, LEVEL_ROWS, MOST_LEVEL_ROWS)
        for codes in cells:
            # A level's luckiest rows are in the sample already, unless it is rare.
            rare = np.flatnonzero(np.bincount(codes, sampled)[codes] < size)
            ranks = pd.Series(luck[rare]).groupby(codes[rare]).rank()
            wanted[rare[ranks <= size]] = True
        return frame[wanted]

    def _factors(self) -> list[str]:
        terms = (*described(self.formula).lhs_termlist, *described(self.formula).rhs_termlist)
        return list({part: None for term in terms for part in self._parts(term)})

    def _parts(self, term: patsy.Term) -> list[str]:
        """A term's factors. A stateful one has learned nothing yet, so its variables stand in."""
        parts = []
        for code in (factor.name() for factor in term.factors):
            stateful = [name for name, roles in roles_in(code).items() if Role.STATEFUL in roles]
            parts += (
                [f"Q({name!r})" for name in stateful if name not in self.namespace]
                if stateful
                else [code]
            )
        return parts

    def _values(self, frame: pd.DataFrame, codes: list[str]) -> dict[str, Any]:
        roles = roles_in(self.formula)
        columns = {name: plain_column(frame[name], roles[name]) for name in frame if name in roles}
        environment = patsy.EvalEnvironment([columns, self.namespace, vars(patsy.builtins)])
        with np.errstate(all="ignore"):
            return {code: environment.eval(code) for code in codes}

    def _cells(self, frame: pd.DataFrame) -> list[np.ndarray]:
        """Each term's cell in each row. A number's two cells are one value and the rest."""
        values, cells = self._values(frame, self._factors()), []
        for term in described(self.formula).rhs_termlist:
            codes = np.zeros(len(frame), dtype=np.intp)
            for k, part in enumerate(self._parts(term)):
                own = _codes(values[part])
                codes = pd.factorize(codes * (len(frame) + 2) + own)[0] if k else own
            if codes.max() >= MOST_COLUMNS:
                raise ValueError(
                    f"{term.name()} has over {MOST_COLUMNS:,} levels. If it holds numbers "
                    "as text, convert it."
                )
            cells += [codes] * bool(codes.max())
        return cells


def usable_rows(frame: pd.DataFrame, formula: str, weights: str | None) -> pd.DataFrame:
    """The rows that have a weight, and every value that no expression could fill in."""
    roles = roles_in(formula)
    gaps = frame[[name for name in frame if needs_value(roles.get(name, set()))]].isna()
    kept = ~gaps.to_numpy().any(axis=1)
    if weights is not None:
        kept &= (frame[weights].fillna(0) != 0).to_numpy(dtype=bool)
    return frame if kept.all() else frame[kept]


def _unboxed(value: Any) -> Any:
    """What `C` was called on, or else the value."""
    return value.data if hasattr(value, "contrast") else value


def _codes(value: Any) -> np.ndarray:
    if np.ndim(value) > 1:
        return np.zeros(len(value), dtype=np.intp)
    column = pd.Series(_unboxed(value))
    if hasattr(value, "contrast") or column.dtype.kind not in "iuf":
        return pd.factorize(column, use_na_sentinel=False)[0]
    return (column.to_numpy() != np.median(column.to_numpy()[:101])).astype(np.intp)


def completed(sample: Sample, partitions: Partitions) -> tuple[Sample, int]:
    """The sample with the rows that it has few like, and the number of usable rows.

    Those are rows of a huge weight, or the few in which two columns differ.
    """
    weights = sample.weights.get("var_weights")
    root = spanning_root(partitions.reader.frame.apply(sample.y, sample.exog, weights)[0])
    counts, tables = zip(*partitions.map(_novel_rows, root), strict=True)
    n, table = sum(counts), np.vstack(tables)
    if n == len(sample.y):
        return sample, n
    _, y, own_weights, *exog = table[np.argsort(-table[:, 0], kind="stable")[:MOST_NOVEL]].T
    return replace(
        sample,
        y=np.append(sample.y, y),
        exog=np.vstack([sample.exog, np.transpose(exog)]),
        index=pd.RangeIndex(len(sample.y) + len(y)),
        weights={} if weights is None else {"var_weights": np.append(weights, own_weights)},
        positions=None,
    ), n


def _novel_rows(block: Block, root: Array) -> tuple[int, Array]:
    sizes = novelty(block.columns, root)
    novel = np.flatnonzero(sizes > 0.1)
    novel = novel[np.argsort(-sizes[novel], kind="stable")[:MOST_NOVEL]]
    weights = np.ones(len(novel)) if block.weights is None else block.weights[novel]
    return len(sizes), np.column_stack(
        [sizes[novel], block.endog[novel], weights, block.exog[novel]]
    )
