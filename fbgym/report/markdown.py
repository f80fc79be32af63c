"""The leaderboards as Markdown. The same submissions always give the same bytes."""

import html
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from fbgym.errors import SettingError
from fbgym.files import PathLike
from fbgym.leaderboard.documents import write_text
from fbgym.leaderboard.folder import SCHEMA
from fbgym.leaderboard.submission import schema
from fbgym.report.board_pages import Cell, Page, Table, read_pages

_GENERATED = "<!-- Made by `fbgym leaderboard`. Do not edit. -->"
# Markup, mathematics, a formula's first sign, and what GitHub would make a link or an emoji of.
_ACTIVE = re.compile(r"[\\`*_\[\]|~$@]|^[=+-]|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def overall_head(folder: PathLike = "leaderboards", n_rows: int = 5) -> str:
    """The first rows of the overall table; nothing while no board has two entries."""
    tables = [table for table in read_pages(Path(folder))[0].tables if table.title == "Overall"]
    return "".join(
        markdown_table(replace(table, rows=table.rows[:n_rows])) + "\n" for table in tables
    )


def write_tables(pages: Sequence[Page], folder: Path) -> None:
    texts = _texts(pages, folder)
    for path in texts:
        if path.exists() and not path.read_bytes().startswith(_GENERATED.encode()):
            raise SettingError(
                f"{path} was not made by `fbgym leaderboard`, which would overwrite it. "
                "Move it, or name the folder of leaderboards."
            )
    for path, text in texts.items():
        write_text(path, text)
    # A published schema is never rewritten: how pydantic words one varies with its version.
    if not (folder / SCHEMA).exists():
        write_text(folder / SCHEMA, json.dumps(schema(), indent=1) + "\n")


def stale_tables(pages: Sequence[Page], folder: Path) -> list[Path]:
    texts = _texts(pages, folder).items()
    return [path for path, text in texts if not path.exists() or path.read_bytes() != text.encode()]


def _texts(pages: Sequence[Page], folder: Path) -> dict[Path, str]:
    return {folder / f"{page.name or 'README'}.md": _page(page) for page in pages}


def _page(page: Page) -> str:
    parts = [_GENERATED, f"# {page.title}", *map(escaped, page.paragraphs)]
    for table in page.tables:
        parts += [f"## {table.title}", markdown_table(table), escaped(table.note)]
    parts += ["[All boards](README.md)"] if page.name else []
    return "\n\n".join(filter(None, parts)) + "\n"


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
