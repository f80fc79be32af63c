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
    manual: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Where the site links to the manual. By default, a clone's README.",
        ),
    ] = None,
) -> None:
    """Build the tables, and a site that works offline, from the submissions."""
    from fbgym.leaderboard.folder import SITE
    from fbgym.leaderboard.markdown import stale_tables, write_tables
    from fbgym.leaderboard.pages import main_pages, read_rankings

    rankings = read_rankings(folder)
    pages = main_pages(rankings)
    if check:
        if stale := stale_tables(pages, folder):
            names = ", ".join(map(str, stale))
            print(f"Out of date: {names}. Run `fbgym leaderboard`.", file=sys.stderr)
            raise typer.Exit(1)
        print("The tables are up to date.")
        return
    from fbgym.leaderboard.site import write_site

    write_tables(pages, folder)
    in_clone = (folder.absolute().parent / "docs" / "leaderboards.md").exists()
    write_site(rankings, pages, folder / SITE, manual or "../../README.md#manual" * in_clone)
    print(f"Wrote {folder / 'README.md'}, a table for each board, and {folder / SITE}/index.html")
