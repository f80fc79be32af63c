"""Reading the cells of a text table whose layout is known."""

import io
import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fbgym.errors import DataError
from fbgym.tables.layout import COMMENT, RULE, Layout, split_line

_UNIT_SEPARATOR = "\x1f"
_NO_ROW = re.compile(rf"{COMMENT.pattern}|{RULE.pattern}|\(\d+ rows?( affected)?\)$|[,;|\s\x1a]*$")


def read_cells(name: str, utf8: Callable[[], Any], layout: Layout, places: list[int]) -> list[Any]:
    """The columns at `places` as Arrow text, in the first dialect that fits every row."""
    faults = []
    for source, separator, quoted in _dialects(utf8, layout.separator):
        try:
            return _parse(source, separator, quoted, layout, places)
        except (pa.ArrowInvalid, DataError) as error:
            faults.append(str(error).removeprefix("CSV parse error: "))
    fault = faults[-1 if layout.separator == "white space" else 0]
    fault = fault.replace(_UNIT_SEPARATOR, "::" if layout.separator == "::" else " ")
    if "straddl" in fault:
        fault = "A quotation mark is never closed, or a row is longer than the limit of 1 MB."
    raise DataError(f"Cannot read {name} as a table separated by {layout.separator!r}. {fault}")


def _dialects(utf8: Callable[[], Any], separator: str) -> Iterator[tuple[Any, str, bool]]:
    """A stream, the single character that Arrow is to split it at, and whether cells are quoted."""
    if separator == "::":
        yield pa.BufferReader(utf8().read().replace(b"::", b"\x1f")), _UNIT_SEPARATOR, False
    elif len(separator) > 1:
        if separator == "white space":
            yield utf8(), " ", True
        rewritten = io.BytesIO()
        for line in io.TextIOWrapper(utf8(), "utf-8-sig"):
            cells = [line.strip()] if COMMENT.match(line) else split_line(line, separator)
            rewritten.write(f"{_UNIT_SEPARATOR.join(cells)}\n".encode())
        yield pa.BufferReader(rewritten.getbuffer()), _UNIT_SEPARATOR, False
    else:
        yield utf8(), separator, True
        if separator in "\t|":  # often written with no quoting, whatever the cells hold
            yield utf8(), separator, False
        # MySQL escapes a quotation mark with a backslash. Arrow's option would make N of \N.
        yield pa.BufferReader(utf8().read().replace(b'\\"', b'""')), separator, True


def _parse(
    source: Any, separator: str, quoted: bool, layout: Layout, places: list[int]
) -> list[Any]:
    width, skipped = len(layout.header), layout.first_data_line
    types = {str(place): pa.string() if place in places else pa.binary() for place in range(width)}
    with source:
        reader = pa.csv.open_csv(
            source,
            # One thread holds one block of the file at a time, however wide the table.
            pa.csv.ReadOptions(use_threads=False, skip_rows=skipped, column_names=list(types)),
            pa.csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                invalid_row_handler=lambda row: "skip" if _NO_ROW.match(row.text) else "error",
            ),
            pa.csv.ConvertOptions(column_types=types),
        )
        blocks = [_checked_quotes(block, separator).select(places) for block in reader]
    return [
        pa.chunked_array([b.column(at) for b in blocks], pa.string()) for at in range(len(places))
    ]


def _checked_quotes(block: Any, separator: str) -> Any:
    """Refuse a cell that holds whole rows, as an unclosed quotation mark makes.

    Prose of several lines is told from rows by the space after each of its commas.
    """
    for cells in block.columns:
        text = bytes(cells.buffers()[-1] or b"")
        if b"\n" in text or b"\r" in text:  # few columns have any, so few are searched
            breaks = pc.count_substring_regex(cells, r"[\r\n]+[^\r\n]").to_numpy()
            marks, spaced = (pc.count_substring(cells, separator + s).to_numpy() for s in ("", " "))
            expected = breaks * (block.num_columns - 1)
            rows_within = (expected > 1) & (marks - spaced >= expected)
            if culprits := cells.filter(rows_within).cast(pa.binary())[:1].to_pylist():
                start = culprits[0].splitlines()[0][:40].decode(errors="replace")
                raise DataError(
                    f"The quotation mark before {start!r} is not closed "
                    "on its line, so the rows below it would be lost. Remove it, or save the table "
                    "with a program that quotes its cells."
                )
    return block
