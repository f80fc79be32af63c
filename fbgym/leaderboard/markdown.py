"""The leaderboards as Markdown. The same submissions always give the same bytes."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fbgym.files import PathLike
from fbgym.leaderboard.documents import write_text
from fbgym.leaderboard.folder import SCHEMA
from fbgym.leaderboard.pages import Page, read_places, short_overall_table
from fbgym.leaderboard.submission import schema
from fbgym.report.table import escaped, markdown_table
from fbgym.report.text import check_made_by

_GENERATED = "<!-- Made by `fbgym leaderboard`. Do not edit. -->"


def overall_head(folder: PathLike = "leaderboards", n_rows: int = 5) -> str:
    """The first ranked entries of the overall table, in four columns; nothing if none is ranked."""
    table = short_overall_table(read_places(Path(folder)))
    return markdown_table(replace(table, rows=table.rows[:n_rows])) + "\n" if table.rows else ""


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
    return [path for path, text in texts if not path.exists() or path.read_bytes() != text.encode()]


def _texts(pages: Sequence[Page], folder: Path) -> dict[Path, str]:
    return {folder / f"{page.name or 'README'}.md": _page(page) for page in pages}


def _page(page: Page) -> str:
    parts = [_GENERATED, f"# {page.title}", *map(escaped, page.paragraphs)]
    for table in page.tables:
        parts += [f"## {table.title}", markdown_table(table), escaped(table.note)]
    parts += ["[All boards](README.md)"] if page.name else []
    return "\n\n".join(filter(None, parts)) + "\n"
