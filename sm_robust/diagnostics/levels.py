"""Factor levels that the data cannot determine."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import patsy

from sm_robust.inputs.formula import Design
from sm_robust.inputs.sample import Sample
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.search.rivals import FAR


def undetermined_levels(sample: Sample, design: Design | None, u: Array) -> list[str]:
    """The levels in which at least half of the rows are far from the fit."""
    far = np.abs(u) > FAR
    if not far.any():
        return []
    counts = sample.weights.get("freq_weights", np.ones(len(u)))
    if design is None:
        groupings = _dummy_columns(sample, np.where(far, counts, -counts))
    else:
        groupings = _factor_terms(sample, design)
    found = []
    for codes, describe in groupings:
        sizes = np.bincount(codes, counts)
        lost = np.bincount(codes, far * counts)
        for code in np.flatnonzero((2 * lost >= sizes) & (sizes > 0)):
            name = describe(int(np.argmax(codes == code)))
            found.append(f"{name} ({lost[code]:.0f} of {sizes[code]:.0f} rows far from the fit)")
    return found


def _is_binary(values: np.ndarray) -> Mask:
    return ((values == 0) | (values == 1)).all(axis=0)


def _dummy_columns(sample: Sample, votes: Array) -> Iterator[tuple[Indices, Any]]:
    """The 0/1 columns with a side on which the rows' `votes` add up to 0 or more."""
    with np.errstate(all="ignore"):
        ones = votes @ sample.exog
    for j in np.flatnonzero(_is_binary(sample.exog[:200]) & ((ones >= 0) | (ones <= votes.sum()))):
        column = sample.exog[:, j]
        if sample.names[j] != "const" and _is_binary(column) and column.min() < column.max():
            yield (
                column.astype(np.intp),
                lambda row, j=j: f"{sample.names[j]} = {sample.exog[row, j]:g}",
            )


def _factor_terms(sample: Sample, design: Design) -> Iterator[tuple[Indices, Any]]:
    """The cells of each term that is made of factors alone, and 0/1 columns."""
    info: patsy.DesignInfo = design.infos[1]
    for term, columns in info.term_slices.items():
        factors = [info.factor_infos[factor] for factor in term.factors]
        names = [name for name in info.column_names[columns] if name in sample.names]
        if not factors or not names:
            continue
        block = sample.exog[:, [sample.names.index(name) for name in names]]
        if all(factor.type == "categorical" for factor in factors) or (
            len(names) == 1 and _is_binary(block[:200])[0] and _is_binary(block)[0]
        ):
            codes = pd.factorize((block @ np.cos(np.arange(1.0, len(names) + 1))).round(9))[0]
            yield codes, _describer(term.name(), names, block, factors)


def _describer(term: str, names: list[str], block: np.ndarray, factors: list[Any]) -> Any:
    def describe(row: int) -> str:
        ones = [name for name, value in zip(names, block[row], strict=True) if value]
        if len(ones) == 1 and factors[0].type == "categorical":
            return ones[0]
        if factors[0].type != "categorical":
            return f"{term} = {block[row, 0]:g}"
        return f"the reference level of {term}" if not ones else f"a level of {term}"

    return describe
