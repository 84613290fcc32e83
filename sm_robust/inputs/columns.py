"""A frame's columns in NumPy's types, with the values that the user gave."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from sm_robust.inputs.syntax import Usage
from sm_robust.inputs.tables import DATE_KINDS, column_floats, holds_numbers
from sm_robust.inputs.values import coded_of

# Text is taken for numbers if most of its first values read as numbers, and they are too many
# for levels: nearly one a row, or fractions that outnumber the doses of a planned design.
MOST_VALUES, MOSTLY, FEW_LEVELS, FEW_DOSES = 5000, 0.8, 5, 12

PLAIN = frozenset(map(np.dtype, (float, np.int64, bool, np.float32)))

# What files have for a missing number. Among numbers, it is no level's name.
PLACEHOLDER = re.compile(r"(?i)\W*(na|n/a|n\.a|nan|null|missing)?\W*")


def plain_column(column: pd.Series) -> pd.Series:
    """Integers are widened against overflow. With gaps, they and booleans are masked arrays."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype) or (isinstance(dtype, np.dtype) and dtype in PLAIN):
        return column
    if dtype == np.dtype(object) and infer_dtype(column, skipna=False) == "string":
        return column
    kind = infer_dtype(column, skipna=True)
    if kind == "boolean":
        return column.astype("boolean" if column.hasnans else bool)
    if kind == "integer" and (column.dropna() <= np.iinfo(np.int64).max).all():
        return column.astype("Int64" if column.hasnans else np.int64)
    if holds_numbers(column):
        if kind == "integer" and not column.hasnans:
            return column
        is_single = getattr(dtype, "numpy_dtype", None) == np.float32
        values = column_floats(column, column.name)
        return pd.Series(values, column.index, np.float32 if is_single else float, column.name)
    if dtype.kind in "mM":
        return (
            pd.Series(pd.Index(column.tolist()), column.index)
            if hasattr(dtype, "pyarrow_dtype")
            else column
        )
    if getattr(dtype, "na_value", None) is pd.NA or (dtype == np.dtype(object) and column.hasnans):
        # A comparison with pd.NA is neither true nor false, which NumPy refuses.
        return column.astype(object).where(column.notna(), None)
    return column


def fitting_column(column: pd.Series, uses: list[Usage]) -> Any:
    """One that is only ever a factor is categorical, as marginaleffects needs."""
    name = str(column.name)
    uses = [use for use in uses if name in use.names]
    is_whole = all(name in (use.coded, use.bare) for use in uses)
    # Coding finds the gaps in text, and looking for them first would take as long again.
    if not (is_whole and infer_dtype(column, skipna=True) == "string"):
        column = plain_column(column)
    if column.dtype.kind == "b" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    is_text = column.dtype.kind in "OU" and infer_dtype(column, skipna=True) not in DATE_KINDS
    is_factor = is_whole if is_text else all(use.coded == name for use in uses)
    is_operand = is_text and any(name in use.operands - use.compared for use in uses)
    if not (is_factor or is_operand):
        return column
    codes, levels, *_ = coded_of(column)
    if is_operand:
        _refuse_numbers_as_text(name, levels, len(codes))
    return (
        pd.Categorical.from_codes(codes, pd.Index(levels, tupleize_cols=False), validate=False)
        if is_factor
        else column
    )


def _number(text: str) -> float:
    try:
        return float(text) if "_" not in text else math.nan
    except ValueError:
        return math.nan


def _refuse_numbers_as_text(name: str, values: list[object], n: int) -> None:
    """`values` are the distinct ones among a column's n."""
    if not any(character.isdigit() for value in values[:FEW_DOSES] for character in str(value)):
        return
    texts = [str(value) for value in values[:MOST_VALUES]]
    numbers = [_number(re.sub(r"[\s$€£%]", "", text).replace(",", ".")) for text in texts]
    strays = [text for text, number in zip(texts, numbers, strict=True) if math.isnan(number)]
    level_per_row = 2 * len(texts) > min(n, MOST_VALUES) and len(texts) > FEW_LEVELS
    measured = any(number % 1 > 0 for number in numbers) and len(texts) > FEW_DOSES
    holed = 0 < len(strays) < len(texts) - 1 and all(map(PLACEHOLDER.fullmatch, strays))
    if holed or (len(texts) - len(strays) > MOSTLY * len(texts) and (level_per_row or measured)):
        words = [text for text in texts if math.isnan(_number(text))]
        example = (strays if holed else words or texts)[0]
        raise ValueError(
            f"{name!r} holds numbers as text, such as {example!r}, and would become a factor "
            f"with {len(values)} levels. Convert it with pd.to_numeric, or write C({name}) if "
            "it is a factor."
        )
