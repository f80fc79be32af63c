"""Printing results and failures."""

import sys
from collections.abc import Sequence

import typer

from fbgym.execution.jobs import Failure


def show(*lines: str) -> None:
    print(*lines, sep="\n")


def exit_if_failed(failures: Sequence[Failure]) -> None:
    """Report every failure, with one traceback for each agent, and exit with status 1."""
    for trace in {failure.agent: failure.traceback for failure in reversed(failures)}.values():
        print(trace, end="", file=sys.stderr)
    for failure in failures:
        print(failure, file=sys.stderr)
    if failures:
        raise typer.Exit(1)
