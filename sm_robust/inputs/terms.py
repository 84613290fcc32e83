"""A model's terms: their columns, their factors, and what their coefficients are relative to."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import patsy

from sm_robust.core.factors import Factor
from sm_robust.inputs.options import listed
from sm_robust.kernels.arrays import Indices


class Terms(NamedTuple):
    """The columns of each term but the constant, and the terms that no interaction holds."""

    names: list[Any]
    columns: dict[Any, list[int]]
    outermost: list[Any]

    @classmethod
    def of(cls, names: list[Any], constant: int | None, info: patsy.DesignInfo | None) -> "Terms":
        """Without a formula, each column is a term."""
        groups, parts = {name: [name] for name in names}, {}
        if info is not None:
            groups = {term: info.column_names[part] for term, part in info.term_name_slices.items()}
            parts = {term.name(): set(term.factors) for term in info.terms}
        places = {name: j for j, name in enumerate(names) if j != constant}
        columns = {t: own for t in groups if (own := [places[n] for n in groups[t] if n in places])}
        inner = {term for term in parts if any(parts[term] < other for other in parts.values())}
        return cls(names, columns, [term for term in columns if term not in inner])

    def columns_of(self, terms: Sequence[Any]) -> list[int]:
        known = {name: [j] for j, name in enumerate(self.names)} | self.columns
        spelled = {"".join(str(name).split()): columns for name, columns in known.items()}
        keys = ["".join(str(term).split()) for term in terms]
        if unknown := [key for key in keys if key not in spelled]:
            raise ValueError(
                f"The model has no term {listed(unknown)}. Its terms are {listed([*self.columns])}."
            )
        return sorted({j for key in keys for j in spelled[key]})


def coded_factors(info: patsy.DesignInfo, codes: dict[Any, Indices]) -> tuple[Factor, ...]:
    """The cells of each term's factors. They have columns if the term holds nothing else."""
    found: dict[frozenset[patsy.FactorInfo], Factor] = {}
    for term, part in info.term_slices.items() if codes else ():
        states = [s for s in map(info.factor_infos.get, term.factors) if s.type == "categorical"]
        pure = len(states) == len(term.factors)
        if states and (pure or frozenset(states) not in found):
            sizes = [len(state.categories) for state in states]
            cells = np.ravel_multi_index([codes[state.factor] for state in states], sizes)
            levels = itertools.product(*(_labels(state, info) for state in states))
            columns = tuple(info.column_names[part]) if pure else ()
            found[frozenset(states)] = Factor(cells, tuple(map(":".join, levels)), columns)
    return tuple(found.values())


def _labels(state: patsy.FactorInfo, info: patsy.DesignInfo) -> list[str]:
    """Each level as the table of coefficients names it, or would."""
    name, known = state.factor.name(), info.column_name_indexes
    return [f"{name}[{'T.' * (f'{name}[T.{k}]' in known)}{k}]" for k in state.categories]


def baselines(info: patsy.DesignInfo) -> dict[str, dict[str, str]]:
    """For each column, the factors whose contrasts its coefficient depends on, and their base."""
    parts = [part for parts in info.term_codings.values() for part in parts]

    def contrasted(part: patsy.SubtermInfo) -> dict[patsy.EvalFactor, np.ndarray]:
        tables = {factor: coding.matrix for factor, coding in part.contrast_matrices.items()}
        return {factor: table for factor, table in tables.items() if len(table) > table.shape[1]}

    def base(factor: patsy.EvalFactor, table: np.ndarray) -> str:
        levels = np.array(info.factor_infos[factor].categories, dtype=object)
        return ", ".join(map(str, levels[~table.any(axis=1) | ~np.isin(table, (0, 1)).all()]))

    def numbers(part: patsy.SubtermInfo) -> set[patsy.EvalFactor]:
        return set(part.factors) - part.contrast_matrices.keys()

    bases = []
    for part in parts:
        # Contrasts within a term move those of its margins, the intercept among them.
        own = {
            factor.name(): base(factor, table)
            for other in parts
            if numbers(other) == numbers(part) and contrasted(part).keys() <= set(other.factors)
            for factor, table in contrasted(other).items()
        }
        bases += [own] * part.num_columns
    return dict(zip(info.column_names, bases, strict=True))
