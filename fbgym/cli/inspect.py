"""`fbgym inspect`"""

from pathlib import Path
from typing import Annotated

import typer

from fbgym.cli import options


def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Any table that fbgym reads.")],
    kind: Annotated[
        str | None,
        typer.Option(
            "--as",
            metavar="KIND",
            help="interactions, log, graph or features. By default, as its columns suggest.",
        ),
    ] = None,
    env_params: options.EnvParams = None,
) -> None:
    """Show how a table is read: each column's role and type, the counts, and what is dropped."""
    from fbgym.cli.settings import parse_settings
    from fbgym.report.inspection import inspection

    for part in inspection(file, kind, parse_settings(env_params)):
        print(part, flush=True)
