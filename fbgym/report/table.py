"""A table of plain text, and its Markdown, in which that text stays text."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

# Markup, mathematics, a formula's first sign, and what GitHub would make a link or an emoji of.
_ACTIVE = re.compile(r"[\\`*_\[\]|~$@]|^[=+-]|:(?=\S)|(?<=www)\.", re.IGNORECASE)


@dataclass(frozen=True)
class Cell:
    text: str
    page: str | None = None  # the name of a page that it links to
    file: str | None = None  # or a submission's path in the folder
    url: str | None = None


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    numeric: Sequence[str] = ()  # the columns that are set to the right


def cells(*values: object) -> list[Cell]:
    return [Cell(str(value)) for value in values]


def markdown_table(table: Table) -> str:
    rule = ["--:" if column in table.numeric else "---" for column in table.columns]
    rows = [table.columns, rule, *([_cell(cell) for cell in row] for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: Cell) -> str:
    target = f"{cell.page}.md" if cell.page else cell.file or cell.url
    text = escaped(cell.text)
    return f"[{text}]({quote(target, safe='/:?=&#%@+')})" if target else text


def escaped(text: str) -> str:
    return html.escape(_ACTIVE.sub(r"\\\g<0>", text), quote=False)
