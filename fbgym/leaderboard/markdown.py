"""The leaderboards as Markdown. The same submissions always give the same bytes."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fbgym.files import PathLike
from fbgym.leaderboard.boards import core_ids
from fbgym.leaderboard.content import AGENT_PAGE, Page
from fbgym.leaderboard.folder import SCHEMA
from fbgym.leaderboard.pages import caveats, overall_table, read_rankings
from fbgym.leaderboard.submission import schema
from fbgym.report.table import Cell, Table, escaped
from fbgym.report.text import check_made_by, write_text

_GENERATED = "<!-- Made by `fbgym leaderboard`. Do not edit. -->"


def overall_head(folder: PathLike = "leaderboards", n_rows: int = 5) -> str:
    """The first entries of the overall table, in its first five columns; nothing if it is empty."""
    rankings = read_rankings(Path(folder))
    table = overall_table(rankings)
    rows = [row[:5] for row in table.rows[:n_rows]]
    head = replace(table, columns=table.columns[:5], rows=rows, notes=caveats(rankings, core_ids()))
    return _table(head) + "\n" if rows else ""


def write_tables(pages: Sequence[Page], folder: Path) -> None:
    texts = _texts(pages, folder)
    for path in texts:
        check_made_by("fbgym leaderboard", path)
    for path, text in texts.items():
        write_text(path, text)
    # A published schema is never rewritten: how pydantic words one varies with its version.
    if not (folder / SCHEMA).exists():
        write_text(folder / SCHEMA, json.dumps(schema(), indent=1) + "\n")


def stale_tables(pages: Sequence[Page], folder: Path) -> list[Path]:
    texts = _texts(pages, folder).items()
    return [path for path, text in texts if not path.exists() or path.read_text("utf-8") != text]


def _texts(pages: Sequence[Page], folder: Path) -> dict[Path, str]:
    return {folder / f"{page.name or 'README'}.md": _page(page) for page in pages}


def _page(page: Page) -> str:
    parts = [_GENERATED, f"# {page.title}", *map(escaped, page.paragraphs)]
    parts.append("\n>\n".join(f"> {escaped(finding)}" for finding in page.findings))
    for section in (section for section in page.sections if not section.drawn):
        parts += [f"## {section.title}", *map(escaped, section.paragraphs)]
        parts.append(_table(section.table) if section.table else "")
        parts.append("\n".join(f"    {command}" for command in section.commands))
    parts.append("[All boards](README.md)" if page.name else "")
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(table: Table) -> str:
    """Entries have pages only on the site."""
    rows = [
        [Cell(cell.text) if str(cell.page).startswith(AGENT_PAGE) else cell for cell in row]
        for row in table.rows
    ]
    return replace(table, rows=rows).markdown()
