"""statsmodels' summaries, with users' text kept as text in HTML and LaTeX."""

import copy
import html
from collections.abc import Callable
from typing import Any

from statsmodels.iolib import summary, summary2
from statsmodels.iolib.table import SimpleTable

# statsmodels escapes these in the cells of a table, and nothing anywhere else.
_LATEX_STOCK = {c: "\\" + c for c in "#$%&_"} | {">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX_REST = {
    "\\": r"\textbackslash{}", "{": r"\{", "}": r"\}",
    "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "<": r"\textless{}",
}  # fmt: skip

# A format for plain text alone. A bare `colsep` would replace LaTeX's too.
SPACED = {"colsep": "   "}

Escape = Callable[[str], str]


def _latex_cell(text: str) -> str:
    return text.translate(str.maketrans(_LATEX_REST))


def _latex_text(text: str) -> str:
    # A bracket after a line break would be read as that command's option.
    return text.translate(str.maketrans(_LATEX_STOCK | _LATEX_REST | {"[": "{[}"}))


def _html(text: str) -> str:
    return html.escape(text, quote=False)


class Table(SimpleTable):
    """One table of a summary. Notebooks show it alone, as HTML."""

    @classmethod
    def of(cls, table: SimpleTable) -> "Table":
        table.__class__ = cls
        return table

    def escaped(self, in_cells: Escape, in_text: Escape) -> SimpleTable:
        table = copy.deepcopy(self)
        table.__class__ = SimpleTable
        table.title = table.title and in_text(table.title)
        for cell in (cell for row in table for cell in row if isinstance(cell.data, str)):
            cell.data = in_cells(cell.data)
        return table

    def as_html(self, **options: Any) -> str:
        return self.escaped(_html, _html).as_html(**options)

    def as_latex_tabular(self, center: bool = True, **options: Any) -> str:
        return self.escaped(_latex_cell, _latex_text).as_latex_tabular(center, **options)


class Summary(summary.Summary):
    def __init__(self, tables: list[SimpleTable], notes: list[str]) -> None:
        super().__init__()
        self.tables = [Table.of(table) for table in tables]
        self.extra_txt = "\n".join(notes) or None

    def as_html(self) -> str:
        plain = summary.Summary()
        plain.tables, plain.extra_txt = self.tables, self.extra_txt and _html(self.extra_txt)
        return plain.as_html()

    def as_latex(self) -> str:
        # One by one, because statsmodels cannot join a table to a wider one above it.
        tables = "\n".join(table.as_latex_tabular() for table in self.tables)
        notes = _latex_text(self.extra_txt or "").replace("\n", " \\newline\n ")
        return f"{tables}\n\n{notes}".rstrip()


class Summary2(summary2.Summary):
    def _escaped(self, in_cells: Escape, in_text: Escape) -> Any:
        def cell(value: Any) -> Any:
            return in_cells(value) if isinstance(value, str) else value

        plain = summary2.Summary()
        plain.__dict__.update(self.__dict__)
        plain.tables = [table.map(cell).rename(index=cell, columns=cell) for table in self.tables]
        plain.extra_txt = [in_text(text) for text in self.extra_txt]
        plain.title = self.title and in_text(self.title)
        return plain

    def as_html(self) -> str:
        return self._escaped(_html, _html).as_html()

    def as_latex(self, label: str = "") -> str:
        return self._escaped(_latex_cell, _latex_text).as_latex(label)
