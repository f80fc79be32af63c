"""One column of a user's table, and its meaning as ids or as numbers."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fbgym.arrays import Bools, Floats, Ints, Labels
from fbgym.errors import DataError

_MISSING = r"(?i)^(|#?n/?a|<na>|nan|nat|null|none|\\N|[-?.])$"
_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}([,.'\p{Zs}]\d{3})+([,.]\d+)?$"  # 1,234 or 1.234,5 or 1 234
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"


@dataclass(frozen=True, eq=False)
class Column:
    """Every cell is held as text, so that a DataFrame and its file mean the same."""

    table: str
    name: str
    texts: Any  # an Arrow array of the distinct cells, trimmed
    codes: Ints  # each row's place in `texts`
    was_text: bool = False  # whether a DataFrame held it as text

    def __getitem__(self, rows: Bools | Ints) -> "Column":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        places = np.cumsum(used, dtype=np.int32) - 1
        return replace(self, texts=self.texts.filter(used), codes=places[codes])

    def equals(self, text: str) -> Bools:
        return _array(pc.equal(self.texts, text))[self.codes]

    def matches(self, pattern: str) -> Bools:
        """For each distinct cell, whether `pattern` is found in it."""
        return _matches(self.texts, pattern)

    def missing(self) -> Bools:
        """For each distinct cell, whether it is empty or reads like NA."""
        return self.matches(_MISSING)

    def refuse(self, wrong: Bools, cause: str) -> NoReturn:
        """Name the first of the `wrong` rows."""
        row = int(wrong.argmax())
        cell = self.texts[self.codes[row]].as_py()
        raise DataError(
            f"{self.table}, column {self.name!r}, data row {row + 1:,}: {cell[:40]!r} {cause}"
        )


def column_of(table: str, name: str, cells: Any) -> Column:
    """From a pandas Series or an Arrow array."""
    in_frame = isinstance(cells, pd.Series)
    if in_frame:
        try:
            cells = pa.array(cells)
        except (pa.ArrowException, OverflowError):  # numbers and text in one column
            cells = pa.array(cells.map(str, na_action="ignore"))
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    was_text = in_frame and cells.type in (pa.string(), pa.large_string())
    try:
        if hasattr(cells.type, "value_type"):  # lists, such as tags or candidates
            cells = pc.binary_join(cells.cast(pa.list_(pa.string())), "|")
        distinct, codes = _distinct(cells)
        texts, merged = _distinct(pc.utf8_trim_whitespace(_as_text(distinct).fill_null("")))
    except pa.ArrowException as error:
        raise DataError(f"{table}, column {name!r}, holds neither numbers nor text") from error
    return Column(table, name, texts, merged[codes], was_text)


def _distinct(cells: Any) -> tuple[Any, Ints]:
    if pa.types.is_null(cells.type):
        cells = cells.cast(pa.string())
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary, _array(encoded.indices)


def _as_text(cells: Any) -> Any:
    if pa.types.is_floating(cells.type):
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        if pc.all(whole).as_py():  # integers that a missing value turned into floats
            cells = cells.cast(pa.int64())
    return cells.cast(pa.string())


def labels(column: Column) -> tuple[Labels, Ints]:
    """The distinct ids in order, and each row's place among them: -1 where it has none."""
    texts = _id_texts(column)
    distinct = texts.unique().drop_null()
    if integers := _matches(distinct, _INTEGER).all():
        distinct = distinct.cast(pa.int64())
    distinct = distinct.sort()
    ids = distinct.cast(pa.string()) if integers and column.was_text else distinct
    return _array(ids), _places(texts, distinct)[column.codes]


def places_among(ids: Labels, column: Column) -> Ints:
    """Each row's place among `ids`: -1 where it has no id, or another."""
    return _places(_id_texts(column), pa.array(ids))[column.codes]


def _places(texts: Any, ids: Any) -> Ints:
    return _array(pc.index_in(texts, ids.cast(pa.string())).fill_null(-1))


def _id_texts(column: Column) -> Any:
    """Among numbers, NA is a gap; among names it may be somebody's."""
    texts, missing = column.texts, column.missing()
    if (broken := _matches(texts, r"[\r\n]")).any():
        column.refuse(broken[column.codes], "runs over several lines. Close its quotation mark.")
    if (missing | _matches(texts, r"^-?\d+\.0$")).all():  # as pandas writes integers with a gap
        texts = pc.replace_substring(texts, ".0", "")
    elif not (missing | _matches(texts, r"^-?\d+$")).all():
        missing = _array(pc.equal(texts, ""))
    return pc.if_else(missing, None, texts)


def numbers(column: Column) -> Floats:
    """Each row's number: NaN where it is missing or infinite. Other text is refused."""
    values, unread = parsed(column)
    if unread.any():
        column.refuse(unread[column.codes], "is not a number. Correct it, or leave the cell empty.")
    return values[column.codes]


def parsed(column: Column) -> tuple[Floats, Bools]:
    """For each distinct cell, its finite number or NaN, and whether it is other text."""
    texts = pc.replace_substring(pc.replace_substring(column.texts, ",", "."), "−", "-")
    for word, digit in ("true|yes", "1"), ("false|no", "0"):
        texts = pc.replace_substring_regex(texts, f"(?i)^({word})$", digit)
    readable = _matches(texts, _NUMBER)
    commas = readable & column.matches(",")
    grouped = column.matches(_GROUPED)
    doubtful = grouped & ~readable
    if grouped[commas].all() or (readable & column.matches(r"\.")).any():
        doubtful |= commas
    if doubtful.any() and (readable | grouped).mean() > 0.5:
        column.refuse(
            doubtful[column.codes],
            "may have a thousands mark or a decimal comma. "
            "Write the column with decimal points and no thousands marks.",
        )
    values = _array(pc.if_else(readable, texts, "nan").cast(pa.float64()))
    return np.where(np.isfinite(values), values, np.nan), ~readable & ~column.missing()


def counted(count: Any, what: str) -> tuple[str, ...]:
    """A note on what was dropped or filled, if anything was."""
    return (f"{what}: {int(count):,}",) if count else ()


def _matches(texts: Any, pattern: str) -> Bools:
    return _array(pc.match_substring_regex(texts, pattern))


def _array(values: Any) -> NDArray[Any]:
    return np.asarray(values.to_numpy(zero_copy_only=False))
