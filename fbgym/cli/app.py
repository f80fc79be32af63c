"""The commands, and how their errors are shown. Each command imports its work when it is run."""

import io
import logging
import os
import signal
import sys

import typer

from fbgym.cli import (
    audit,
    compare,
    data,
    estimate,
    inspect,
    leaderboard,
    listing,
    reproduce,
    submit,
    tune,
    verify,
)
from fbgym.errors import FbgymError

app = typer.Typer(
    help="The benchmark suite for interactive recommendation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help loads in half the time
)
app.command("list")(listing.list_everything)
app.command()(compare.compare)
app.command()(audit.audit)
app.command()(data.data)
app.command()(inspect.inspect)
app.command()(estimate.estimate)
app.command()(tune.tune)
app.command()(submit.submit)
app.command()(verify.verify)
app.command()(leaderboard.leaderboard)
app.command()(reproduce.reproduce)


def main() -> None:
    """Exits with 1 if a run or a check fails, and with 2 for wrong settings or data."""
    sys.path.append(os.getcwd())  # noqa: PTH109 - so that package.module:Class may be local
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a redirected one may lack signs such as ≈
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C, it ends the runs too
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fbgym.notes").disabled = True  # they are printed beside the scores
    try:
        app()
    except (FbgymError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
