"""The formats that a table comes in, each opened as its column names and a reader of its cells."""

import ast
import codecs
import io
import json
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.fs
import pyarrow.json
from python_calamine import CalamineError

from fbgym.errors import DataError, DataNotFoundError
from fbgym.files import Folder, reading
from fbgym.tables.column import as_arrow
from fbgym.tables.delimited import read_cells
from fbgym.tables.layout import SEPARATORS, Expected, find_layout

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": None}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_NOT_TEXT = (
    "is not text in UTF-8, UTF-16 or Windows-1252. If it is compressed or a workbook, its name "
    f"must end in {', '.join([*_COMPRESSIONS, '.zip', *_WORKBOOKS])}. Unpack any other archive."
)
_NO_TABLE = re.compile(r"(?i)(^|/)([._]|readme|licen)|/$")  # such as _SUCCESS and __MACOSX/
_SIDECAR = re.compile(r"\.(json|md|ya?ml|crc)$")  # beside Parquet files, these describe them
_BLOCK = 1 << 22
_PACKED_BLOCKS = 8
_SAMPLE_LINES = 300
_load_json = json.JSONDecoder(parse_int=str, parse_float=str).decode  # every digit is kept


@dataclass(frozen=True)
class Sheet:
    """A table whose columns have no meaning yet."""

    format: str  # in words, for `fbgym inspect`
    header: Sequence[str]  # "0", "1", ... if the table has none
    cells: Callable[[list[int]], list[Any]]  # columns' positions to their Series or Arrow arrays
    first_lines: str = ""  # of a text, for messages
    decimal_commas: bool = False  # whether the format implies them, as semicolons do
    notes: tuple[str, ...] = ()


def frame_sheet(frame: pd.DataFrame) -> Sheet:
    levels: list[Any] = [name for name in frame.index.names if name not in (None, *frame.columns)]
    columns = [cells for _, cells in frame.items()]
    columns += [frame.index.get_level_values(level).to_series() for level in levels]
    header = [str(cells.name) for cells in columns]
    return Sheet("DataFrame", header, lambda places: [columns[place] for place in places])


def file_sheet(path: Folder, expected: Expected) -> Sheet:
    """`path` may lead into an archive or a workbook: data.zip/ratings.csv, book.xlsx/Sheet2."""
    file, inner = path, ""
    if isinstance(path, Path) and not path.exists():
        file = next((parent for parent in path.parents if parent.is_file()), path)
        inner = path.relative_to(file).as_posix()
    suffix = Path(file.name).suffix.lower()
    if not file.exists() or (inner and suffix not in (".zip", *_WORKBOOKS)):
        raise DataNotFoundError(f"{path} does not exist")
    with _errors_named(path):
        if suffix in _WORKBOOKS:
            return _workbook_sheet(file, inner, expected)
        if not (file.is_dir() or suffix == ".zip"):
            return (
                _parquet_sheet(file, {"": file})
                if _is_parquet(file)
                else _text_sheet(file, expected)
            )
        members = _members(file)
        parts = {name: part for name, part in members.items() if not _SIDECAR.search(name)}
        if parts and not inner and all(map(_is_parquet, parts.values())):
            return _parquet_sheet(file, parts)
        return file_sheet(members[_chosen(file, list(members), inner)], expected)


@contextmanager
def _errors_named(path: Folder) -> Iterator[None]:
    try:
        with reading(path):
            yield
    # zipfile raises RuntimeError for a password.
    except (pa.ArrowException, CalamineError, lzma.LZMAError, UnicodeError, RuntimeError) as error:
        raise DataError(f"Cannot read {path}: {str(error)[:200]}") from error


def _members(file: Folder) -> dict[str, Folder]:
    """The files of a folder or a zip that may be tables, by their paths within it."""
    if isinstance(file, Path) and file.is_dir():
        root: Folder = file
        names = [each.relative_to(file).as_posix() for each in file.rglob("*") if each.is_file()]
    else:
        archive = zipfile.ZipFile(file if isinstance(file, Path) else file.open("rb"))
        root, names = zipfile.Path(archive), archive.namelist()
    return {name: root / name for name in sorted(names) if not _NO_TABLE.search(name)}


def _chosen(file: Folder, names: list[str], wanted: str) -> str:
    """The member of an archive, or the sheet of a workbook, that the path ends in."""
    if not names:
        raise DataError(f"{file} holds no table")
    found = [name for name in names if wanted in ("", name, name.partition("/")[2])]
    if len(found) != 1:
        listed = ", ".join(names[:12])
        raise DataError(f"{file} holds {listed}. Put one in the path, like {file}/{names[0]}")
    return found[0]


def _is_parquet(file: Folder) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def _parquet_sheet(whole: Folder, files: Mapping[str, Folder]) -> Sheet:
    """The parts of one table. Folders named like day=3 add a column."""
    keys = dict.fromkeys(re.findall(r"([^/=]+)=[^/]*/", "/".join(files)), pa.string())
    hive, parquet = pa.dataset.HivePartitioning(pa.schema(keys)), pa.dataset.ParquetFileFormat()
    parts = [
        parquet.make_fragment(
            str(file) if isinstance(file, Path) else pa.py_buffer(file.read_bytes()),
            pa.fs.LocalFileSystem() if isinstance(file, Path) else None,
            hive.parse(name),
        )
        for name, file in files.items()
    ]
    if len({frozenset(part.physical_schema.names) - {"__index_level_0__"} for part in parts}) > 1:
        _chosen(whole, list(files), "")  # they are different tables
    schema = pa.unify_schemas([p.physical_schema for p in parts], promote_options="permissive")
    schema = pa.schema([*schema, *(key for key in hive.schema if key.name not in schema.names)])
    data = pa.dataset.FileSystemDataset(parts, schema, parquet)

    def cells(places: list[int]) -> list[Any]:
        with _errors_named(whole):
            return list(data.to_table([schema.names[place] for place in places]).columns)

    return Sheet("Parquet", schema.names, cells)


def _workbook_sheet(file: Folder, wanted: str, expected: Expected) -> Sheet:
    """A sheet is read as the text that it would be saved as, with every digit of its numbers."""
    content = io.BytesIO(file.read_bytes())
    book = pd.read_excel(
        content, None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    name = _chosen(file, [name for name, sheet in book.items() if sheet.shape[1] > 1], wanted)
    text = book[name].map(_as_shown).to_csv(header=False, index=False).encode()
    sheet = _delimited_sheet(file, partial(pa.BufferReader, text), expected, separators=(",",))
    return replace(sheet, format=sheet.format.replace("separated by ','", f"Sheet {name!r}"))


def _as_shown(cell: object) -> object:
    """A spreadsheet keeps 15 digits, so a longer id must show that it was rounded."""
    if isinstance(cell, str):
        return " ".join(cell.splitlines())
    return f"{cell:.14E}" if isinstance(cell, int) and cell >= 1e15 else cell


def _text_sheet(file: Folder, expected: Expected) -> Sheet:
    suffix = Path(file.name).suffix.lower()

    def unpacked() -> Any:
        source = str(file) if isinstance(file, Path) else file.open("rb")
        source = lzma.open(source) if suffix == ".xz" else source  # noqa: SIM115
        return pa.input_stream(source, _COMPRESSIONS.get(suffix))

    packed = suffix in _COMPRESSIONS or isinstance(file, zipfile.Path)  # slow to read twice
    blocks = iter(partial(unpacked().read, _BLOCK), b"")
    searched = islice(blocks, _PACKED_BLOCKS if packed else None)
    sample = next((block for block in searched if not block.isascii()), b"")  # it may be far down
    encoding = _encoding(sample)

    def utf8() -> Any:
        decode = codecs.getincrementaldecoder(encoding)("backslashreplace").decode
        if encoding == "utf-8":
            return unpacked()
        return pa.TransformInputStream(unpacked(), lambda block: decode(bytes(block)).encode())

    start = utf8().read(1000)
    if b"\0" in start.partition(b"\n")[0]:
        raise DataError(f"{file} {_NOT_TEXT}")
    if re.match(rb'\W*\{\s*"[^"]*"\s*:\s*\{\s*"0"\s*:', start):
        raise DataError(f'{file} holds an object for each column. Save it with orient="records".')
    if re.match(rb"""\W*\{\s*["']""", start):
        return _json_sheet(file, utf8)
    sheet = _delimited_sheet(file, utf8, expected)
    foreign = encoding == "windows-1252" and re.search(rb"[\x80-\xff]{3}", sample)
    notes = (f"{file} is read as Windows-1252. If its text is garbled, save it as UTF-8.",)
    format = f"Text in {encoding}, {sheet.format}"
    return replace(sheet, format=format, notes=sheet.notes + notes * bool(foreign))


def _encoding(block: bytes) -> str:
    if len(block) == _BLOCK:  # its last character may be cut; UTF-16 shows in its first two bytes
        block = block[:4] if b"\0" in block[:16] else block.rpartition(b"\n")[0]
    found = charset_normalizer.from_bytes(block, threshold=100, cp_isolation=["utf_8", "utf_16"])
    return found[0].encoding.replace("_", "-") if found else "windows-1252"


def _delimited_sheet(
    file: Folder,
    utf8: Callable[[], Any],
    expected: Expected,
    separators: Sequence[str] = SEPARATORS,
) -> Sheet:
    with io.TextIOWrapper(utf8(), "utf-8-sig") as text:
        lines = list(islice(iter(partial(text.readline, 2**20), ""), _SAMPLE_LINES))
    layout = find_layout(str(file), lines, expected, separators)

    def cells(places: list[int]) -> list[Any]:
        with _errors_named(file):
            return read_cells(str(file), utf8, layout, places)

    preview = "".join(f"\n    {line.rstrip()[:100]}" for line in lines[layout.first_line :][:3])
    return Sheet(str(layout), layout.header, cells, preview, layout.separator == ";", layout.notes)


def _json_sheet(file: Folder, utf8: Callable[[], Any]) -> Sheet:
    with suppress(pa.ArrowInvalid):  # the quick case: lines whose fields each have one type
        table = pa.json.read_json(utf8(), pa.json.ReadOptions(block_size=_BLOCK)).flatten()
        floats = [pc.max(pc.abs(c)).as_py() for c in table.columns if c.type == pa.float64()]
        if max(floats, default=0) < 2**53:  # or else Arrow has rounded long ids
            return Sheet("JSON", table.column_names, lambda places: table.select(places).columns)
    text = utf8().read().decode("utf-8-sig").strip()
    # The older Amazon and Steam files hold Python's dictionaries.
    parse: Any = ast.literal_eval if text.startswith("{'") else _load_json
    try:
        rows = parse(text) if text[0] == "[" else map(parse, filter(str.strip, text.split("\n")))
        frame = pd.json_normalize(list(map(dict, rows)), max_level=1)
    except (ValueError, SyntaxError, TypeError) as error:
        raise DataError(f"Cannot read {file} as one JSON object for each row: {error}") from error
    header = list(map(str, frame.columns))
    return Sheet("JSON", header, lambda places: [as_arrow(frame.iloc[:, p]) for p in places])
