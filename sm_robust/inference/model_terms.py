"""A model's terms, and their columns."""

from collections.abc import Sequence
from typing import Any

from sm_robust.inputs.tables import listed


def term_columns(model: Any) -> dict[Any, list[int]]:
    """The columns of each term but the constant. Without a formula, a column is a term."""
    names, info = model.exog_names, getattr(model.data, "design_info", None)
    groups = {name: [name] for name in names}
    if info is not None:
        groups = {term: info.column_names[part] for term, part in info.term_name_slices.items()}
    places = {name: j for j, name in enumerate(names) if j != model.data.const_idx}
    columns = {
        term: [places[name] for name in group if name in places] for term, group in groups.items()
    }
    return {term: group for term, group in columns.items() if group}


def columns_of(model: Any, terms: Sequence[Any]) -> list[int]:
    known = {name: [j] for j, name in enumerate(model.exog_names)} | term_columns(model)
    spelled = {"".join(str(name).split()): columns for name, columns in known.items()}
    keys = ["".join(str(term).split()) for term in terms]
    if unknown := [key for key in keys if key not in spelled]:
        raise ValueError(
            f"The model has no term {listed(unknown)}. Its terms are "
            f"{listed(list(term_columns(model)))}."
        )
    return sorted({j for key in keys for j in spelled[key]})
