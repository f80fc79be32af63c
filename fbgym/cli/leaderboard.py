"""`fbgym leaderboard`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

FOLDER = Path("leaderboards")


def leaderboard(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", exists=True, file_okay=False, help="The boards.")
    ] = FOLDER,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if a table is out of date.")
    ] = False,
) -> None:
    """Build the tables, and a site that works offline, from the submissions."""
    from fbgym.leaderboard.folder import SITE
    from fbgym.leaderboard.markdown import stale_tables, write_tables
    from fbgym.leaderboard.pages import read_pages

    pages = read_pages(folder)
    if check:
        if stale := stale_tables(pages, folder):
            names = ", ".join(map(str, stale))
            print(f"Out of date: {names}. Run `fbgym leaderboard`.", file=sys.stderr)
            raise typer.Exit(1)
        print("The tables are up to date.")
        return
    from fbgym.leaderboard.site import write_site

    write_tables(pages, folder)
    write_site(pages, folder / SITE)
    print(f"Wrote {folder / 'README.md'}, a table for each board, and {folder / SITE}/index.html")
