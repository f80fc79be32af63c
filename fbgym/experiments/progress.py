"""A progress bar with the time left."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout

from tqdm import tqdm


@contextmanager
def progress(
    total: int | None, unit: str = "run", title: str | None = None, shown: bool = True
) -> Iterator[Callable[..., None]]:
    """A function that counts one more done, on a bar on standard error. What agents print goes
    there too."""
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    with (
        tqdm(
            desc=title,
            total=total,
            unit=unit,
            mininterval=0.2 if is_watched else 5,
            miniters=1,  # stored runs come in a burst, which must not set the pace
            disable=not shown or total == 0,
        ) as bar,
        redirect_stdout(sys.stderr),
    ):

        def advance(*_: object) -> None:
            bar.update()

        yield advance
