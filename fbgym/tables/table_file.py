"""A table in a file, as Parquet or as text: finding its header, and reading its cells."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from fbgym.errors import DataError
from fbgym.files import Folder, reading
from fbgym.tables.roles import Role

Reader: TypeAlias = Callable[[list[int]], list[Any]]  # columns' places to their cells

_SEPARATORS = ",;\t| "
_LINES_ABOVE_HEADER = 100


def open_file(path: Folder, roles: Sequence[Role]) -> tuple[list[str], Reader]:
    """The header, which is the line that names the most roles, and a reader of what is below."""
    with _stream(path) as stream:
        if stream.read(4) == b"PAR1":
            header = pa.parquet.read_schema(str(path)).names
            return header, partial(_parquet_cells, path, header)
    with _stream(path) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig")
        lines = [text.readline(2**20) for _ in range(_LINES_ABOVE_HEADER + 1)]
        rows = [
            (number, separator, next(csv.reader([line], delimiter=separator)))
            for number, line in enumerate(lines)
            for separator in _SEPARATORS
            if line.strip(_SEPARATORS + "\n")
            and (separator != " " or not re.search("[,;\t]", line))
        ]
    if not rows:
        raise DataError(f"{path} is empty")

    def likeness(row: tuple[int, str, list[str]]) -> tuple[bool, int, bool]:
        found = sum(bool(role.among(row[2])) for role in roles)
        # A title, such as "user item ratings", is split at spaces; the table below it is not.
        return row[1] == rows[-1][1] or row[1] != " ", found, len(row[2]) > 1

    number, separator, header = max(rows, key=likeness)
    return header, partial(_text_cells, path, number + 1, separator, len(header))


@contextmanager
def _stream(path: Folder) -> Iterator[Any]:
    """The file's bytes, unpacked if its name ends in .gz, .bz2 or .zst."""
    try:
        with (
            reading(path),
            pa.input_stream(str(path)) if isinstance(path, Path) else path.open("rb") as stream,
        ):
            yield stream
    except (pa.ArrowException, UnicodeError, csv.Error) as error:
        raise DataError(
            f"Cannot read {path}: {str(error)[:200]}. It must be Parquet, or CSV or TSV in UTF-8 "
            "with as many cells in each row as in the header; gzip needs a name that ends in .gz"
        ) from error


def _parquet_cells(path: Folder, header: list[str], places: list[int]) -> list[Any]:
    with _stream(path):
        return list(pa.parquet.read_table(str(path), columns=[header[p] for p in places]).columns)


def _text_cells(path: Folder, skip: int, separator: str, width: int, places: list[int]) -> Any:
    kinds = {str(place): pa.string() if place in places else pa.binary() for place in range(width)}
    with _stream(path) as stream:
        reader = pa.csv.open_csv(
            stream,
            # One thread holds one block of the file at a time, however wide the table.
            pa.csv.ReadOptions(skip_rows=skip, column_names=list(kinds), use_threads=False),
            pa.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(_SEPARATORS) else "skip",
            ),
            pa.csv.ConvertOptions(column_types=kinds),
        )
        blocks = [_unswallowed(path, block, separator).select(places) for block in reader]
    return [
        pa.chunked_array([b.column(at) for b in blocks], pa.string()) for at in range(len(places))
    ]


def _unswallowed(path: Folder, block: Any, separator: str) -> Any:
    """A stray quote makes one cell of the rows below it. Prose has a space after its commas."""
    mark, n_marks = f"\\x{ord(separator):02x}", min(block.num_columns - 1, 8)
    row = f"[^\\r\\n]*({mark}([^ \\r\\n{mark}][^\\r\\n{mark}]*)?){{{n_marks},}}"
    for cells in block.columns:
        text = bytes(cells.buffers()[-1] or b"")
        if b"\n" in text or b"\r" in text:  # few columns have any, so few are searched
            rows_within = pc.match_substring_regex(cells, f"[\\r\\n]{row}[\\r\\n]+({row}|$)")
            if culprits := cells.filter(rows_within).cast(pa.binary())[:1].to_pylist():
                raise DataError(
                    f"{path}: the quotation mark before {culprits[0].splitlines()[0][:40]!r} is "
                    "not closed on its line, so the rows below it would be lost. Remove it, or "
                    "save the table with a program that quotes its cells."
                )
    return block
