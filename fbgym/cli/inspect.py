"""`fbgym inspect`"""

from pathlib import Path
from typing import Annotated

import typer

from fbgym.cli import options


def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Your interactions or your log.")],
    kind: Annotated[
        str | None,
        typer.Option(
            "--as", metavar="interactions|log", help="By default, as its columns suggest."
        ),
    ] = None,
    env_params: options.EnvParams = None,
) -> None:
    """Show how a table is read: each column's role and type, the counts, and what is dropped."""
    from fbgym import checks
    from fbgym.cli.settings import parse_settings
    from fbgym.report.inspection import inspection

    log = None if kind is None else checks.one_of("--as", kind, ("interactions", "log")) == "log"
    for part in inspection(file, log, **parse_settings(env_params)):
        print(part, flush=True)
