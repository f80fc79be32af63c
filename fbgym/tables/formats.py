"""The formats that a table comes in, each opened as its column names and a reader of its cells."""

import io
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.json
import pyarrow.parquet

from fbgym.errors import DataError, DataNotFoundError
from fbgym.files import Folder, reading
from fbgym.tables import delimited
from fbgym.tables.layout import Expected, find_layout

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
_BLOCK = 1 << 22


@dataclass(frozen=True)
class Sheet:
    """A table whose columns have no meaning yet."""

    format: str  # in words, for `fbgym inspect`
    header: Sequence[str]  # "0", "1", ... if the table has none
    cells: Callable[[list[int]], list[Any]]  # columns' positions to their Series or Arrow arrays
    first_lines: str = ""  # of a text, for messages
    decimal_commas: bool = False  # whether the format implies them, as semicolons do
    notes: tuple[str, ...] = ()


def frame_sheet(frame: pd.DataFrame, format: str = "DataFrame") -> Sheet:
    levels: list[Any] = [
        level for level in frame.index.names if level not in (None, *frame.columns)
    ]
    columns = [cells for _, cells in frame.items()]
    columns += [frame.index.get_level_values(level).to_series() for level in levels]
    header = [str(cells.name) for cells in columns]
    return Sheet(format, header, lambda places: [columns[place] for place in places])


def file_sheet(path: Folder, expected: Expected) -> Sheet:
    """`path` may lead into an archive or a workbook: data.zip/ratings.csv, book.xlsx/Sheet2."""
    file, inner = path, None
    if isinstance(path, Path) and not path.exists():
        file = next((parent for parent in path.parents if parent.is_file()), path)
        inner = path.relative_to(file).as_posix()
    suffix = Path(file.name).suffix.lower()
    if not file.exists() or (inner and suffix not in (".zip", *_WORKBOOKS)):
        raise DataNotFoundError(f"{path} does not exist")
    with _errors_named(path):
        if file.is_dir():
            return _parquet_sheet(file)
        if suffix in _WORKBOOKS:
            return _workbook_sheet(file, inner, expected)
        if suffix == ".zip":
            archive = zipfile.ZipFile(str(file))
            members = [name for name in archive.namelist() if _may_be_table(name)]
            return file_sheet(zipfile.Path(archive, _chosen(file, members, inner)), expected)
        with file.open("rb") as stream:
            if stream.read(4) == b"PAR1":
                return _parquet_sheet(file)
        return _text_sheet(path, partial(_stream, file, _COMPRESSIONS.get(suffix)), expected)


@contextmanager
def _errors_named(path: Folder) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except (pa.ArrowException, UnicodeError, json.JSONDecodeError) as error:
        raise DataError(
            f"Cannot read {path}: {str(error)[:200]}. A table is Parquet, Excel, JSON lines, or "
            "text with as many cells in each row as in the first."
        ) from error


def _may_be_table(member: str) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in member.split("/"))
    prose = Path(member).name.lower().startswith(("readme", "licen"))
    return not (hidden or prose or member.endswith("/"))


def _chosen(file: Folder, names: list[str], wanted: str | None) -> str:
    """The member of an archive, or the sheet of a workbook, to read."""
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    if not names:
        raise DataError(f"{file} holds no table")
    raise DataError(
        f"{file} holds {', '.join(names[:12])}. Put the one to read in the path: {file}/{names[0]}"
    )


def _stream(file: Folder, compression: str | None) -> Any:
    source = str(file) if isinstance(file, Path) else file.open("rb")
    return pa.input_stream(source, compression)


def _parquet_sheet(path: Folder) -> Sheet:
    if isinstance(path, zipfile.Path):
        data = pa.dataset.dataset(pa.parquet.read_table(pa.BufferReader(path.read_bytes())))
    else:
        data = pa.dataset.dataset(path, format="parquet", partitioning="hive")
        for part in data.files:  # Arrow's own reads are invisible to audit hooks
            Path(part).open("rb").close()
    if not (header := data.schema.names):
        raise DataError(f"{path} is a folder with no Parquet file in it")

    def cells(places: list[int]) -> list[Any]:
        with _errors_named(path):
            return list(data.to_table([header[place] for place in places]).columns)

    return Sheet("Parquet", header, cells)


def _workbook_sheet(file: Folder, wanted: str | None, expected: Expected) -> Sheet:
    """A sheet is read as the text that it would be saved as, with every digit of its numbers."""
    from python_calamine import CalamineError

    try:
        content = io.BytesIO(file.read_bytes())
        sheets = pd.read_excel(
            content, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise DataError(f"Cannot read {file} as a workbook: {error}") from error
    name = _chosen(file, [name for name, sheet in sheets.items() if sheet.shape[1] > 1], wanted)
    # A spreadsheet keeps 15 digits, so a longer id must show that it was rounded.
    sheet = sheets[name].map(lambda c: f"{c:.14E}" if isinstance(c, int) and c >= 1e15 else c)
    text = sheet.to_csv(header=False, index=False).encode()
    return _text_sheet(file, partial(pa.BufferReader, text), expected, f"Sheet {name!r}")


def _text_sheet(
    path: Folder, opened: Callable[[], Any], expected: Expected, format: str | None = None
) -> Sheet:
    encoding = _encoding(path, opened)

    def utf8() -> Any:
        source = "utf-8" if encoding == "utf_8" else encoding
        return pa.transcoding_input_stream(opened(), source, "utf-8")

    with io.TextIOWrapper(utf8(), "utf-8-sig") as text:
        lines = delimited.first_lines(text)
    if delimited.is_json(lines):
        return _json_sheet(utf8)
    layout = find_layout(str(path), lines, expected)

    def cells(places: list[int]) -> list[Any]:
        with _errors_named(path), utf8() as stream:
            return delimited.read_cells(str(path), stream, layout, places)

    format = format or f"Text in {encoding.replace('_', '-')}, separated by {layout.separator!r}"
    preview = "".join(f"\n    {line.rstrip()[:100]}" for line in lines[layout.first_line :][:3])
    semicolons = layout.separator == ";"
    return Sheet(f"{format}, {layout}", layout.header, cells, preview, semicolons, layout.notes)


def _encoding(path: Folder, opened: Callable[[], Any]) -> str:
    """Judged where the text first leaves ASCII, which may be far down."""
    with opened() as stream:
        blocks = iter(partial(stream.read, _BLOCK), b"")
        if (block := next((block for block in blocks if not block.isascii()), None)) is None:
            return "utf_8"
    lines = block.split(b"\n")[: None if len(block) < _BLOCK else -1]  # the last may be cut
    sample = block[:4096] if b"\0" in block else b"\n".join(lines)
    # The library's own ranking takes some short, valid UTF-8 for Windows-1252.
    found = charset_normalizer.from_bytes(sample, threshold=100, cp_isolation=_ENCODINGS)
    if not found:
        raise DataError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. If it is compressed or a "
            f"workbook, its name must end in {', '.join([*_COMPRESSIONS, '.zip', *_WORKBOOKS])}."
        )
    return min((match.encoding for match in found), key=[*_ENCODINGS, "ascii"].index)


def _json_sheet(utf8: Callable[[], Any]) -> Sheet:
    try:
        with utf8() as stream:
            table = pa.json.read_json(stream, pa.json.ReadOptions(block_size=_BLOCK)).flatten()
    except pa.ArrowInvalid:  # one array of records, or a field of both numbers and text
        with utf8() as stream:
            text = stream.read().decode("utf-8-sig").strip()
        if not text.startswith("["):
            text = f"[{','.join(filter(str.strip, text.split(chr(10))))}]"
        records = json.loads(text, parse_int=str, parse_float=str)
        return frame_sheet(pd.json_normalize(records, max_level=1), "JSON")
    return Sheet("JSON lines", table.column_names, lambda places: table.select(places).columns)
