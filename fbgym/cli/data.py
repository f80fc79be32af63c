"""`fbgym data`"""

from pathlib import Path
from typing import Annotated

import typer


def data(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="What to prepare: kuairec, lastfm, movielens, open-bandit or yahoo."),
    ] = None,
    data_dir: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Your own copy: a folder or a zip.")
    ] = None,
) -> None:
    """Show which data sets are here. Name some to fetch and prepare them."""
    from fbgym import checks
    from fbgym.datasets.registry import DATASETS
    from fbgym.files import cache_folder

    chosen = [checks.known("data set", name.lower(), DATASETS) for name in names or ()]
    for name in chosen or DATASETS:
        entry = DATASETS[name]
        if chosen:
            entry.prepare(data_dir)
        print(f"{name}: {entry.title}\n  {entry.credit}\n  {entry.status(data_dir)}")
    print(f"Downloads and prepared arrays are kept in {cache_folder()}")
