"""What a formula's text says, before any data are read."""

import ast
import functools
import itertools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import patsy

CONTRASTS = ("Treatment", "Sum", "Helmert", "Poly", "Diff")
STATEFUL = {"center", "standardize", "scale", "bs", "cr", "cc", "te"}

QUOTED = r"'[^']*'|\"[^\"]*\""

# R's functions, and what a formula has for them here.
R_SPELLINGS = {
    **{name: f"np.{name}(x)" for name in ("log", "log2", "log10", "log1p", "exp", "sqrt")},
    "poly": "x + I(x**2), or bs(x, df=3)", "ns": "cr(x, df=3)", "factor": "C(x)",
    "relevel": "C(x, Treatment('base'))", "ifelse": "np.where(test, yes, no)",
    "offset": "the response less the offset, as in I(y - z) ~ x", "cut": "pd.cut(x, 3)",
}  # fmt: skip


class Usage(NamedTuple):
    """The names in one expression, by what it does with them.

    Operands are used as they are: neither through a method or an index, nor inside `C`.
    """

    names: set[str]
    called: set[str]
    operands: set[str]
    compared: set[str]
    multiplied: set[str]
    indexed: set[str]
    # The name that is the whole expression, or the whole first argument of its `C`.
    bare: str | None
    coded: str | None


@functools.lru_cache
def described(formula: str) -> patsy.ModelDesc:
    unquoted = re.sub(QUOTED, "", formula)
    if re.search(r"\^\s*[-(]?\d", unquoted):
        raise ValueError(
            "^ is not a power in a formula. Write I(x**2) for a square, and (a + b)**2 for all "
            "interactions of two terms."
        )
    if re.search(r"\bas\.factor\(", unquoted):
        raise ValueError("as.factor is R's spelling. Write C(x).")
    main, effects = split_effects(formula)
    return patsy.ModelDesc.from_formula(" + ".join([main, *effects.values()]))


@functools.lru_cache
def split_effects(formula: str) -> tuple[str, dict[str, str]]:
    """What stands before a `|`, and patsy's term for each of the effects after it."""
    main, *rest = _outermost(formula, "|")
    if len(rest) > 1 or (rest and "~" not in main):
        raise ValueError(
            "A formula may have one |, with the fixed effects after it: 'y ~ x | firm + year'."
        )
    effects = {}
    for term in _outermost(rest[0], "+") if rest else ():
        parts = [part.strip() for part in _outermost(term, "^")]
        if not all(parts) or any(len(_outermost(term, sign)) > 1 for sign in ":*-~"):
            raise ValueError(
                f"After | come factors, joined by + or crossed by ^; got {term.strip()!r}."
            )
        effects["^".join(parts)] = ":".join(p if p.startswith("C(") else f"C({p})" for p in parts)
    return main, effects


def _outermost(text: str, sign: str) -> list[str]:
    """Split at a sign, where it is in neither quotes nor brackets."""
    masked = re.sub(QUOTED, lambda quote: " " * len(quote[0]), text)
    depths = itertools.accumulate((letter in "([{") - (letter in ")]}") for letter in masked)
    cuts = [k for k, depth in enumerate(depths) if masked[k] == sign and depth == 0]
    return [text[low + 1 : high] for low, high in itertools.pairwise([-1, *cuts, len(text)])]


def expressions_in(formula: str) -> list[str]:
    terms = (*described(formula).lhs_termlist, *described(formula).rhs_termlist)
    return list({factor.name(): None for term in terms for factor in term.factors})


def names_in(formula: str) -> set[str]:
    """Those that may be columns."""
    return {name for code in expressions_in(formula) for name in usage(code).names}


def parsed(code: str) -> ast.expr:
    try:
        return ast.parse(code.strip(), mode="eval").body
    except SyntaxError:
        raise ValueError(
            f"{code!r} in the formula is not a Python expression. Quote a name with "
            'spaces or signs, as in Q("my name"), and list the terms in place of a dot.'
        ) from None


@functools.lru_cache(1024)
def usage(code: str) -> Usage:
    tree = parsed(code)
    nodes = list(ast.walk(tree))
    functions = [node.func for node in nodes if _callee(node)]  # type: ignore[attr-defined]
    products = [node for node in _operands(tree) if _is_product(node)]
    comparisons = [node for node in nodes if isinstance(node, ast.Compare)]

    def named(parts: Iterator[ast.AST]) -> set[str]:
        return {name for node in parts if node not in functions and (name := _name(node))}

    first = tree.args[0] if _callee(tree) == "C" and tree.args else tree  # type: ignore[attr-defined]
    return Usage(
        named(iter(nodes)), {function.id for function in functions}, named(_operands(tree)),
        named(part for node in comparisons for part in _operands(node)),
        named(part for node in products for part in _operands(node)),
        named(node.value for node in nodes if isinstance(node, ast.Subscript)),
        _name(tree), None if first is tree else _name(first),
    )  # fmt: skip


def _callee(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def _name(node: ast.AST) -> str | None:
    if _callee(node) == "Q":
        return next((getattr(arg, "value", None) for arg in node.args), None)  # type: ignore[attr-defined]
    return node.id if isinstance(node, ast.Name) else None


def _operands(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not (isinstance(node, ast.Attribute | ast.Subscript) or _callee(node) == "C"):
        for part in ast.iter_child_nodes(node):
            yield from _operands(part)


def _is_product(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "attr", None) in ("square", "power", "multiply")
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Pow)


def with_calls_renamed(code: str, names: Collection[str]) -> str:
    """The expression with an underscore after those of the functions that it calls."""
    tree = parsed(code)
    for node in ast.walk(tree):
        if _callee(node) in names:
            node.func.id += "_"  # type: ignore[attr-defined]
    return ast.unparse(tree)


def is_row_wise(formula: str, also: Collection[str] = ()) -> bool:
    """Whether each row of the design is sure to depend on its own row of the data alone.

    The functions that `also` names are let pass.
    """
    trees = map(parsed, expressions_in(formula))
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
