"""The leaderboards as a static site. It loads nothing from elsewhere, and its one script only adds
sorting, filtering and buttons that copy."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

from fbgym.experiments.ranking import Standing
from fbgym.files import atomically
from fbgym.leaderboard.boards import BOARDS
from fbgym.leaderboard.content import Page
from fbgym.leaderboard.pages import agent_pages
from fbgym.leaderboard.ranking import Rankings
from fbgym.report import figures
from fbgym.report.latex import latex
from fbgym.report.style import styles
from fbgym.report.text import csv_text, write_text

_LEADERS = 5
_FIGURE_WIDTH = 3.9  # inches: narrow enough that its type can be read on a phone


def write_site(
    rankings: Rankings, pages: Sequence[Page], site: Path, manual: str | None = None
) -> None:
    """The folder stands alone: it holds a copy of each submission that it links to."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fbgym.leaderboard"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = templates.get_template("site.js").render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    shared = {"boards": BOARDS.values(), "manual": manual, "script": script, "digest": digest}
    files = {".gitignore": "*\n"}
    for page in [*pages, *agent_pages(rankings)]:
        name = page.name or "index"
        files[f"{name}.html"] = templates.get_template("page.html").render(
            page=page, name=name, **shared
        )
        for section in page.sections:
            if table := section.table:
                numbers = (
                    table.frame().reset_index() if section.numbers is None else section.numbers
                )
                files[f"tables/{name}-{section.slug}.csv"] = csv_text(numbers)
                files[f"tables/{name}-{section.slug}.tex"] = latex(table)
            if section.drawn:
                _save_figures(section.drawn, site, name)
    for file in (file for own in rankings.files.values() for file in own.values()):
        with atomically(site.joinpath(*file.path.parts[-3:])) as draft:
            draft.write_bytes(file.path.read_bytes())
    for name, text in files.items():
        write_text(site / name, text)


def _save_figures(ranked: Sequence[Standing], site: Path, name: str) -> None:
    looks = styles(each.agent for each in ranked)
    for ending, figure in {
        "leaders": figures.leaders_figure(ranked[:_LEADERS], looks, _FIGURE_WIDTH),
        "curves": figures.curves_figure({"": ranked}, looks, _FIGURE_WIDTH),
        "speed": figures.speed_figure({"": ranked}, looks, _FIGURE_WIDTH),
    }.items():
        figures.save_figure(figure, site / f"{name}-{ending}.svg")
