"""Printing results, progress and failures."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

import typer
from rich.console import Console, RenderableType
from tqdm import tqdm

from fbgym.execution.jobs import Failure


def show(*parts: RenderableType) -> None:
    """Print to standard output. Text is never read as markup, and never cut short in a pipe."""
    width = None if sys.stdout.isatty() else 160
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, str))


@contextmanager
def progress(total: int | None, unit: str = "run") -> Iterator[Callable[..., None]]:
    """A function that counts one more done, on a bar on standard error. What agents print goes
    there too."""
    interval = 0.2 if sys.stderr.isatty() else 5
    with tqdm(total=total, unit=unit, mininterval=interval) as bar, redirect_stdout(sys.stderr):

        def advance(*_: object) -> None:
            bar.update()

        yield advance


def exit_if_failed(failures: Sequence[Failure]) -> None:
    """Report every failure, with one traceback for each agent, and exit with status 1."""
    for trace in {failure.agent: failure.traceback for failure in reversed(failures)}.values():
        print(trace, end="", file=sys.stderr)
    for failure in failures:
        print(failure, file=sys.stderr)
    if failures:
        raise typer.Exit(1)
