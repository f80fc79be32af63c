"""Reading the cells of a text table whose layout is known."""

import io
import re
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fbgym.errors import DataError
from fbgym.tables.layout import COMMENT, SPLITTERS, Layout

_SAMPLE_LINES = 300
_UNIT_SEPARATOR = "\x1f"


def first_lines(text: IO[str]) -> list[str]:
    return list(islice(iter(lambda: text.readline(2**20), ""), _SAMPLE_LINES))


def is_json(lines: list[str]) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*"', "".join(lines[:5])))


def read_cells(name: str, stream: Any, layout: Layout, places: list[int]) -> list[Any]:
    """The columns at `places` as Arrow text, from a stream of UTF-8."""
    separator, skip = layout.separator, layout.first_data_line
    if split := SPLITTERS.get(separator):  # Arrow splits only at a single character
        rewritten, separator, skip = io.BytesIO(), _UNIT_SEPARATOR, 0
        lines = islice(io.TextIOWrapper(stream, "utf-8-sig"), layout.first_data_line, None)
        while block := list(islice(lines, 100_000)):
            rows = (separator.join(split(line.strip())) for line in block)
            rewritten.write("\n".join(rows).encode() + b"\n")
        stream = pa.BufferReader(rewritten.getbuffer())

    def on_uneven_row(row: Any) -> str:
        text = row.text.replace(_UNIT_SEPARATOR, " ")
        return "skip" if COMMENT.match(text) or not text.strip(",;|\t \x1a") else "error"

    width = len(layout.header)
    kinds = {str(place): pa.string() if place in places else pa.binary() for place in range(width)}
    reader = pa.csv.open_csv(
        stream,
        # One thread holds one block of the file at a time, however wide the table.
        pa.csv.ReadOptions(skip_rows=skip, column_names=list(kinds), use_threads=False),
        pa.csv.ParseOptions(
            delimiter=separator,
            quote_char=False if split else '"',
            newlines_in_values=True,
            invalid_row_handler=on_uneven_row,
        ),
        pa.csv.ConvertOptions(column_types=kinds),
    )
    blocks = [_checked_quotes(name, block, separator).select(places) for block in reader]
    return [
        pa.chunked_array([b.column(at) for b in blocks], pa.string()) for at in range(len(places))
    ]


def _checked_quotes(name: str, block: Any, separator: str) -> Any:
    """Refuse a cell that holds whole rows, as an unclosed quotation mark makes.

    Prose of several lines is told from rows by the space after each of its commas.
    """
    mark, n_marks = f"\\x{ord(separator):02x}", min(block.num_columns - 1, 8)
    row = f"[^\\r\\n]*({mark}([^ \\r\\n{mark}][^\\r\\n{mark}]*)?){{{n_marks},}}"
    for cells in block.columns:
        text = bytes(cells.buffers()[-1] or b"")
        if b"\n" in text or b"\r" in text:  # few columns have any, so few are searched
            rows_within = pc.match_substring_regex(cells, f"[\\r\\n]{row}[\\r\\n]+({row}|$)")
            if culprits := cells.filter(rows_within).cast(pa.binary())[:1].to_pylist():
                raise DataError(
                    f"{name}: the quotation mark before {culprits[0].splitlines()[0][:40]!r} is "
                    "not closed on its line, so the rows below it would be lost. Remove it, or "
                    "save the table with a program that quotes its cells."
                )
    return block
