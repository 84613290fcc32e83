"""How a formula uses each column, and the type that the column should then have."""

import ast
import functools
from collections import defaultdict
from collections.abc import Collection
from enum import Enum, auto

import numpy as np
import pandas as pd
import patsy
from pandas.api.types import infer_dtype

from sm_robust.inputs.tables import column_floats, holds_numbers, refuse_dates

CONTRASTS = ("Treatment", "Sum", "Helmert", "Poly", "Diff")
STATEFUL = {"center", "standardize", "scale", "bs", "cr", "cc", "te"}

# Text is taken for numbers if most of its first values read as numbers, and they are too many
# for levels: nearly one a row, or fractions that outnumber the doses of a planned design.
MOST_VALUES, MOSTLY, FEW_LEVELS, FEW_DOSES = 5000, 0.8, 5, 12


class Role(Enum):
    RESPONSE = auto()  # y, alone on the left
    TERM = auto()  # x, alone on the right
    FACTOR = auto()  # C(x)
    LABEL = auto()  # x.astype(str), table[x], C(x // 10): integers must stay integers
    STATEFUL = auto()  # center(x): a missing value would spoil every row
    OPERAND = auto()  # log(x)
    COMPARED = auto()  # x > 0: a missing value would count as False
    FUNCTION = auto()  # x(...)


@functools.lru_cache
def described(formula: str) -> patsy.ModelDesc:
    return patsy.ModelDesc.from_formula(formula)


@functools.lru_cache
def roles_in(formula: str) -> dict[str, set[Role]]:
    """Every name in the formula, with the ways in which it is used."""
    roles: dict[str, set[Role]] = defaultdict(set)

    def visit(node: ast.AST, role: Role) -> None:
        called = getattr(getattr(node, "func", None), "id", None)
        inner = role if role in (Role.LABEL, Role.STATEFUL) else Role.OPERAND
        if isinstance(node, ast.Name):
            roles[node.id].add(role)
        elif isinstance(node, ast.Call) and called:
            roles[called].add(Role.FUNCTION)
            first = node.args[0] if node.args else None
            if called == "Q" and isinstance(first, ast.Constant):
                roles[first.value].add(role)  # type: ignore[index]
                return
            inner = Role.STATEFUL if called in STATEFUL else Role.LABEL if called == "C" else inner
            levels = len(node.args) > 2 or any(word.arg == "levels" for word in node.keywords)
            plain = (
                isinstance(first, ast.Name) or getattr(getattr(first, "func", None), "id", 0) == "Q"
            )
            for child in (*node.args, *node.keywords):
                is_factor = called == "C" and child is first and plain and not levels
                visit(child, Role.FACTOR if is_factor else inner)
        else:
            for name in _compared_names(node):
                roles[name].add(Role.COMPARED)
            labelled = isinstance(node, ast.Attribute | ast.Subscript) and role is not Role.STATEFUL
            for part in ast.iter_child_nodes(node):
                visit(part, Role.LABEL if labelled else inner)

    sides = described(formula).lhs_termlist, described(formula).rhs_termlist
    for terms, role in zip(sides, (Role.RESPONSE, Role.TERM), strict=True):
        for factor in {factor: None for term in terms for factor in term.factors}:
            visit(_parsed(factor), role)
    return dict(roles)


def _parsed(factor: patsy.EvalFactor) -> ast.expr:
    try:
        return ast.parse(factor.name().strip(), mode="eval").body
    except SyntaxError:
        raise ValueError(
            f"{factor.name()!r} in the formula is not a Python expression. Quote a name with "
            'spaces or signs, as in Q("my name"), and list the terms in place of a dot.'
        ) from None


def _compared_names(node: ast.AST) -> set[str]:
    """The names in a comparison, unless a method such as `fillna` has had them first."""
    if not isinstance(node, ast.Compare):
        return set()
    parts = list(ast.walk(node))
    owners = {id(part.value) for part in parts if isinstance(part, ast.Attribute)}
    return {part.id for part in parts if isinstance(part, ast.Name) and id(part) not in owners}


def is_row_wise(formula: str, also: Collection[str] = ()) -> bool:
    """Whether each row of the design is sure to depend on its own row of the data alone.

    The functions that `also` names are let pass.
    """
    terms = (*described(formula).lhs_termlist, *described(formula).rhs_termlist)
    trees = (_parsed(factor) for term in terms for factor in term.factors)
    return all(_keeps_rows_apart(node, also) for tree in trees for node in ast.walk(tree))


def _keeps_rows_apart(node: ast.AST, also: Collection[str]) -> bool:
    if isinstance(node, ast.Attribute):
        module, _, name = ast.unparse(node).rpartition(".")
        value = getattr(np, name, None) if module in ("np", "numpy") else None
        return isinstance(value, float) or (isinstance(value, np.ufunc) and not value.signature)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return node.func.id in ("C", "I", "Q", "abs", *CONTRASTS, *also)
    return not isinstance(
        node, ast.Subscript | ast.MatMult | ast.In | ast.NotIn | ast.comprehension
    )


def needs_value(roles: set[Role]) -> bool:
    """Whether a missing value is sure to cost its row. An expression may fill it instead."""
    return bool(roles - {Role.OPERAND, Role.LABEL})


def plain_column(column: pd.Series, roles: set[Role]) -> pd.Series:
    """The column in a NumPy type that patsy reads rightly and arithmetic cannot overflow."""
    if column.dtype == float:
        return column
    if holds_numbers(column):
        whole = infer_dtype(column, skipna=True) == "integer" and not column.hasnans
        if whole and roles & {Role.FACTOR, Role.LABEL}:
            return column.astype(np.uint64 if column.dtype == np.uint64 else np.int64)
        return pd.Series(column_floats(column, column.name), column.index, copy=False)
    if column.dtype == bool or column.dtype.kind in "mM" or column.dtype == "category":
        return column
    return column.astype(object).where(column.notna(), None)


def fitting_column(column: pd.Series, roles: set[Role]) -> pd.Series:
    """The column to fit with. Factors become categoricals, which patsy reads far faster."""
    if Role.TERM in roles:
        refuse_dates(column, column.name)
    if Role.RESPONSE in roles:
        return pd.Series(column_floats(column, column.name), column.index, copy=False)
    numbers = holds_numbers(column)
    is_text = not numbers and column.dtype != "category"
    if is_text and roles & {Role.TERM, Role.OPERAND, Role.STATEFUL}:
        _refuse_numbers_as_text(column)
    if roles <= {Role.FACTOR, Role.FUNCTION} or (not numbers and roles <= {Role.FACTOR, Role.TERM}):
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column
        codes, levels = pd.factorize(column, sort=True)
        levels = pd.Index(levels.tolist(), dtype=object)
        return pd.Series(pd.Categorical.from_codes(codes, levels), column.index)
    return plain_column(column, roles)


def _refuse_numbers_as_text(column: pd.Series) -> None:
    if column.dtype.kind in "bmM":
        return
    values = pd.Series(column.dropna().unique()[:MOST_VALUES]).astype(str)
    numbers = pd.to_numeric(
        values.str.replace(r"[\s$€£%]", "", regex=True).str.replace(",", "."), errors="coerce"
    )
    level_per_row = 2 * len(values) > min(column.count(), MOST_VALUES) and len(values) > FEW_LEVELS
    measured = (numbers % 1 > 0).any() and len(values) > FEW_DOSES
    if numbers.notna().mean() > MOSTLY and (level_per_row or measured):
        words = values[pd.to_numeric(values, errors="coerce").isna()]
        example = next(iter(words if len(words) else values))
        raise ValueError(
            f"{column.name!r} holds numbers as text, such as {example!r}, and would become a "
            f"factor with {column.nunique()} levels. Convert it with pd.to_numeric, or write "
            f"C({column.name}) if it is a factor."
        )
