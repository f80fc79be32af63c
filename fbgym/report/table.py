"""A table of plain text, which stays text in a terminal, in Markdown and in HTML."""

import html
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

import pandas as pd

# Markup, mathematics, a formula's first sign, and what GitHub would make a link or an emoji of.
_ACTIVE = re.compile(r"[\\`*_\[\]|~$@]|^[=+#-]|:(?=\S)|(?<=www)\.", re.IGNORECASE)


@dataclass(frozen=True)
class Cell:
    text: str
    page: str | None = None  # the name of a page that it links to
    file: str | None = None  # or a file's path from the page
    url: str | None = None
    bold: bool = False  # a star, where there is no bold type

    def target(self, page_suffix: str) -> str:
        address = self.page + page_suffix if self.page else self.file or self.url or ""
        return quote(address, safe="/:?=&#%@+")


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    numeric: Sequence[str] = ()  # the columns that are set to the right
    higher_is_better: Mapping[str, bool] = field(default_factory=dict)  # for those of scores

    @property
    def headings(self) -> list[str]:
        arrows = {True: " ↑", False: " ↓", None: ""}
        return [column + arrows[self.higher_is_better.get(column)] for column in self.columns]

    def frame(self) -> pd.DataFrame:
        """The cells' text, indexed by the first column."""
        texts = [[cell.text + " *" * cell.bold for cell in row[1:]] for row in self.rows]
        index = pd.Index([row[0].text for row in self.rows], name=self.columns[0])
        return pd.DataFrame(texts, index, list(self.columns[1:]))

    def text(self, width: int = 100) -> str:
        """For a terminal. Columns that do not fit continue below."""
        frame = self.frame().rename_axis(None)
        for column in frame.columns[frame.map(lambda text: text.endswith(" *")).any()]:
            frame[column] = [text + "  " * (not text.endswith(" *")) for text in frame[column]]
        if self.higher_is_better:
            words = {True: "higher is better", False: "lower is better", None: ""}
            directions = [words[self.higher_is_better.get(column)] for column in frame.columns]
            frame.columns = pd.MultiIndex.from_arrays([frame.columns, directions])
        with pd.option_context("display.max_colwidth", None):
            body = frame.rename(index="{}  ".format).to_string(line_width=width, justify="right")
        body = re.sub(r"[ \\]+$", "", body, flags=re.MULTILINE)
        notes = "\n".join(textwrap.fill(note, width, break_on_hyphens=False) for note in self.notes)
        return "\n\n".join(filter(None, [self.title, body, notes]))

    def markdown(self) -> str:
        """The table and its notes, without the title."""
        rule = ["--:" if column in self.numeric else "---" for column in self.columns]
        rows = [map(escaped, self.headings), rule, *(map(_markdown, row) for row in self.rows)]
        body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return "\n\n".join([body, *map(escaped, self.notes)])

    def html(self) -> str:
        """The table and its notes, without the title."""
        head = "".join(
            f'<th scope="col"{_attributes(name in self.numeric)}>{html.escape(heading)}</th>'
            for name, heading in zip(self.columns, self.headings, strict=True)
        )
        body = "".join(f"<tr>{self._html_row(row)}</tr>\n" for row in self.rows)
        notes = "".join(f'<p class="note">{html.escape(note)}</p>\n' for note in self.notes)
        return (
            '<div class="scrolls tex2jax_ignore mathjax_ignore" tabindex="0">\n'
            f"<table><thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody></table>\n</div>\n{notes}"
        )

    def _html_row(self, row: Sequence[Cell]) -> str:
        parts = [f'<th scope="row"{_attributes(False, row[0].text)}>{_html(row[0])}</th>']
        for name, heading, cell in zip(self.columns[1:], self.headings[1:], row[1:], strict=True):
            attributes = _attributes(name in self.numeric, cell.text)
            parts.append(f'<td data-label="{html.escape(heading)}"{attributes}>{_html(cell)}</td>')
        return "".join(parts)


def cells(*values: object) -> list[Cell]:
    return [Cell(str(value)) for value in values]


def escaped(text: str) -> str:
    """For Markdown."""
    return html.escape(_ACTIVE.sub(r"\\\g<0>", text), quote=False)


def _attributes(is_number: bool, text: str = "") -> str:
    if is_number:  # a notebook has no style sheet of ours
        return ' class="number" style="text-align: right"'
    return ' class="long"' * (len(text) > 26)


def _markdown(cell: Cell) -> str:
    text = f"**{escaped(cell.text)}**" if cell.bold else escaped(cell.text)
    return f"[{text}]({target})" if (target := cell.target(".md")) else text


def _html(cell: Cell) -> str:
    text = f"<b>{html.escape(cell.text)}</b>" if cell.bold else html.escape(cell.text)
    target = html.escape(cell.target(".html"))
    return f'<a href="{target}" rel="nofollow noreferrer">{text}</a>' if target else text
