"""Fixed effects in a formula: which terms are absorbed, and each row's level of them."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import patsy

from sm_robust.inputs.design import FormulaDesign, Values
from sm_robust.inputs.syntax import split_effects
from sm_robust.inputs.values import Coded
from sm_robust.kernels.arrays import Indices

# A factor with more levels is absorbed. Up to here the search over dummies is quick and sure.
MOST_DUMMIES = 40

# Which terms a method may absorb: none, those after a `|`, or any with many levels.
Absorbing = Literal["none", "declared", "any"]


class Effect(NamedTuple):
    """A factor of fixed effects: its name, its term in the design, its levels and the rows'."""

    name: str
    term: str
    levels: pd.Index
    codes: Indices

    def take(self, rows: Any) -> "Effect":
        return self._replace(codes=self.codes[rows])


def _cells(term: patsy.Term, values: Values) -> tuple[pd.Index, Indices]:
    """The combinations of levels that have rows."""
    parts: list[Any] = [values[expression] for expression in term.factors]
    names = [own.usage.coded or own.usage.bare or own.code for own in term.factors]
    indexes = [pd.Index(part.levels, tupleize_cols=False) for part in parts]
    if len(parts) == 1:
        return indexes[0].rename(names[0]), parts[0].codes
    sizes = [len(index) for index in indexes]
    codes, cells = pd.factorize(
        np.ravel_multi_index([part.codes for part in parts], sizes), sort=True
    )
    return pd.MultiIndex(indexes, np.unravel_index(cells, sizes), names=names), codes


def find_effects(
    design: FormulaDesign, values: Values, absorbing: Absorbing
) -> tuple[tuple[Effect, ...], bool]:
    """The fixed effects, and whether they are absorbed or are dummies."""
    declared = {
        frozenset(
            factor.code for factor in patsy.ModelDesc.from_formula(term).rhs_termlist[-1].factors
        ): name
        for name, term in split_effects(design.formula)[1].items()
    }
    terms = {
        frozenset(own.code for own in term.factors): term
        for term in design.sides[1]
        if term.factors
    }
    effects = [
        Effect(name, terms[key].name(), *_cells(terms[key], values))
        for key, name in declared.items()
    ]
    others = [term for key, term in terms.items() if key not in declared]
    is_wide = any(len(effect.levels) > MOST_DUMMIES for effect in effects)
    if is_wide and absorbing == "none":
        raise ValueError(
            f"Effects with over {MOST_DUMMIES} levels are absorbed, which needs the method 'mm', "
            "'s' or 'm' with one of the usual norms. For dummies, write C(x) before the |."
        )
    wide = []
    for term in others if absorbing == "any" or is_wide else ():
        parts: list[Any] = [values[own] for own in term.factors]
        if (
            all(isinstance(part, Coded) for part in parts)
            and np.prod([float(len(p.levels)) for p in parts]) > MOST_DUMMIES
        ):
            levels, codes = _cells(term, values)
            # A level for each row is an identifier, and is refused as such.
            if MOST_DUMMIES < len(levels) < len(codes):
                wide.append(Effect("^".join(levels.names), term.name(), levels, codes))
    if len(wide) == len(others) and not is_wide:
        # With no slope to estimate, the effects themselves are what is asked for.
        return tuple(effects), False
    if len(wide) == len(others):
        raise ValueError("The formula needs a regressor beside its absorbed effects.")
    return (*effects, *wide), is_wide or bool(wide)


def levels_of(design: FormulaDesign, effect: Effect, frame: pd.DataFrame) -> Indices:
    """Each new row's level, or -1 for one that is missing or new."""
    (term,) = (term for term in design.sides[1] if term.name() == effect.term)
    columns = design.like_fitted(frame, list(term.factors), strict=False)
    parts = [own.value(columns, frame.index).labels() for own in term.factors]
    wanted = (
        pd.MultiIndex.from_arrays(parts)
        if len(parts) > 1
        else pd.Index(parts[0].tolist(), tupleize_cols=False)
    )
    return effect.levels.get_indexer(wanted)
