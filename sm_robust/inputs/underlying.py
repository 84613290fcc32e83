"""The numeric variables that underlie a formula's columns."""

import numpy as np
import pandas as pd
import patsy

from sm_robust.inputs.design import FormulaDesign
from sm_robust.kernels.arrays import Array

# A variable lies in the span of some columns if they leave this share of its spread.
SPANNED = 1e-6


def variable_map(design: FormulaDesign | None, names: list[str]) -> Array | None:
    """The matrix that turns the named columns into one for each variable, up to a constant.

    A variable counts as its simplest term has it, so log(x) stays, and x^2 beside x goes. Of a
    spline, or a slope for each level, it is the combination of the columns that gives it back.
    """
    if design is None or (info := design.terms_for(names)) is None:
        return None
    numbers = {term: _numbers(design, info, term) for term in info.terms}
    seen: set[str] = set()
    lines: list[Array] = []
    for term in sorted(info.terms, key=lambda t: (len(t.factors), len(numbers[t]), len(t.name()))):
        own = set(info.column_names[info.term_slices[term]])
        columns = np.eye(len(names))[[name in own for name in names]]
        if (fresh := sorted(numbers[term] - seen)) and len(columns):
            recovered = _recovered(design, info, term, fresh) if len(columns) > 1 else None
            lines += [*(columns if recovered is None else recovered @ columns)]
            seen |= numbers[term]
    return np.array(sorted(lines, key=lambda line: line.nonzero()[0][0])).reshape(-1, len(names)).T


def _numbers(design: FormulaDesign, info: patsy.DesignInfo, term: patsy.Term) -> set[str]:
    numeric = [own for own in term.factors if info.factor_infos[own].type == "numerical"]
    return {
        name
        for expression in numeric
        for name in expression.usage.names
        if name in design.frame or _is_column(design.namespace.get(name), len(design.frame))
    }


def _is_column(value: object, n: int) -> bool:
    return isinstance(value, np.ndarray | pd.Series | pd.DataFrame | list) and len(value) >= n > 1


def _recovered(
    design: FormulaDesign, info: patsy.DesignInfo, term: patsy.Term, variables: list[str]
) -> Array | None:
    """The variables' coefficients on the term's columns, if those span them."""
    frame = design.frame
    if not all(name in frame and frame[name].dtype.kind in "fiu" for name in variables):
        return None
    columns = design.evaluated(frame, info, strict=False).whole(info)[:, info.term_slices[term]]
    values = frame[variables].astype(float).to_numpy()
    usable = np.isfinite(columns).all(axis=1) & np.isfinite(values).all(axis=1)
    columns, values = (table[usable] - table[usable].mean(axis=0) for table in (columns, values))
    coefs = np.linalg.lstsq(columns, values)[0]
    left = np.abs(values - columns @ coefs).max(axis=0)
    return coefs.T if (left < SPANNED * np.abs(values).max(axis=0)).all() else None
