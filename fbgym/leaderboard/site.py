"""The leaderboards as a static site, which runs no script and loads nothing from elsewhere."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from fbgym.files import atomically
from fbgym.leaderboard.boards import BOARDS
from fbgym.leaderboard.documents import write_text
from fbgym.leaderboard.figures import board_figures
from fbgym.leaderboard.pages import Page


def write_site(pages: Sequence[Page], site: Path) -> None:
    """The folder stands alone: it holds a copy of each submission that it links to."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fbgym.leaderboard"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    files = {".gitignore": "*\n"}
    for page in pages:
        name = page.name or "index"
        files[f"{name}.html"] = templates.get_template("page.html").render(page=page, boards=BOARDS)
        if page.places:
            figures = board_figures(BOARDS[page.name].metric, page.places)
            files |= {f"{name}-{ending}.svg": svg for ending, svg in figures.items()}
        for place in page.places:
            with atomically(site.joinpath(*place.filed.path.parts[-3:])) as draft:
                draft.write_bytes(place.filed.path.read_bytes())
    for name, text in files.items():
        write_text(site / name, text)
