"""One column of a user's table, and its meaning as ids or as numbers."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fbgym.arrays import Bools, Floats, Ints, Labels
from fbgym.errors import DataError

_NULLS = (
    r"|#?[Nn]/[Aa]|<NA>|N\.A\.|\\\\?N|[-?.#%]|[(<\[](null|NULL|blank)[)>\]]"
    r"|#(DIV/0|VALUE|REF|NUM|NULL)!|#NAME\?"
)
MISSING = rf"(?i)^({_NULLS}|#?na|nan|nat|null|none)$"
# Among names, only what programs write: "Nan" and "Nat" are people.
_MISSING_NAME = rf"^({_NULLS}|NA|nan|NaN|NAN|NaT|null|Null|NULL|none|None|NONE|nil|NIL|undefined)$"
_FLAGS = r"t|y|on|wahr|vrai", r"f|n|off|falsch|faux"
_ROUNDED = (
    "is an id that a spreadsheet or a column of floats has rounded, so different ids may have "
    "merged. Export the table again with that column as text."
)
_SCIENTIFIC = r"^-?\d(([.,]\d+)?[eE]\+|[.,]\d+[eE])\d+$"
_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}([,.'\p{Zs}]\d{3})+([,.]\d+)?$"  # 1,234 or 1.234,5 or 1 234
_THOUSANDS = r"^[1-9]\d{0,2}([,.'\p{Zs}]\d{3})+$"
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"


@dataclass(frozen=True, eq=False)
class Column:
    """Every cell is held as text, so that a DataFrame and its file mean the same."""

    table: str
    name: str
    texts: Any  # an Arrow array of the distinct cells, trimmed and in Unicode's form NFC
    codes: Ints  # each row's index into `texts`
    was_text: bool = False  # whether a DataFrame held it as text
    categorical: bool = False  # whether it holds labels, even where they look like numbers
    decimal_commas: bool = False  # whether "1,5" is known to be 1.5
    single_precision: bool = False  # whether it was float32, which rounds integers past 2**24
    lists: bool = False  # whether its cells were lists, whose members are now joined by "|"

    def __getitem__(self, rows: Bools | Ints) -> "Column":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        places = np.cumsum(used, dtype=np.int32) - 1
        return replace(self, texts=self.texts.filter(used), codes=places[codes])

    def equals(self, text: str) -> Bools:
        code = pc.index(self.texts, text).as_py()
        rows: Bools = self.codes == code if code >= 0 else np.zeros(len(self.codes), dtype=bool)
        return rows

    def matches(self, pattern: str) -> Bools:
        """For each distinct cell, whether `pattern` is found in it."""
        return _matches(self.texts, pattern)

    def missing(self) -> Bools:
        """For each distinct cell, whether it is empty or reads like NA."""
        return self.matches(MISSING)

    def refuse(self, wrong: Bools, cause: str) -> NoReturn:
        """Name the first of the `wrong` rows."""
        row = int(wrong.argmax())
        cell = self.texts[self.codes[row]].as_py()
        raise DataError(
            f"{self.table}, column {self.name!r}, data row {row + 1:,}: {cell[:40]!r} {cause}"
        )


def column_of(table: str, name: str, cells: Any, decimal_commas: bool = False) -> Column:
    """From a pandas Series or an Arrow array."""
    in_frame, cells = isinstance(cells, pd.Series), as_arrow(cells)
    categorical = hasattr(cells.type, "value_type") and not getattr(cells.type, "ordered", False)
    if pa.types.is_dictionary(cells.type):
        whole = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        cells = as_arrow(whole.dictionary).take(whole.indices)
    was_text = in_frame and cells.type in (pa.string(), pa.large_string())
    lists = hasattr(cells.type, "value_type")  # such as tags or candidates
    try:
        if lists:
            cells = pc.binary_join(cells.cast(pa.list_(pa.string())), "|")
        distinct, codes = _distinct(cells)
        texts = _as_text(distinct)
    except pa.ArrowException:  # lists of lists, records or bytes
        objects = [None if cell is None else str(cell) for cell in cells.to_pylist()]
        texts, codes = _distinct(pa.array(objects, pa.string()))
    clean = pc.utf8_trim_whitespace(texts.fill_null(""))
    if not pc.all(pc.string_is_ascii(clean)).as_py():
        trimmed = pc.utf8_trim(clean, "\ufeff\u200b").to_pylist()  # older Arrow cannot compose
        clean = pa.array([unicodedata.normalize("NFC", text) for text in trimmed], clean.type)
    if not clean.equals(texts):
        clean, merged = _distinct(clean)
        codes = merged[codes]
    single = cells.type == pa.float32()
    return Column(table, name, clean, codes, was_text, categorical, decimal_commas, single, lists)


def as_arrow(cells: Any) -> Any:
    """Pandas prints the types that Arrow cannot, such as intervals, periods and UUIDs."""
    if isinstance(cells, pd.Series):
        if isinstance(cells.dtype, pd.SparseDtype):
            cells = cells.astype(cells.dtype.subtype)
        try:
            cells = pa.array(cells)
        except (pa.ArrowException, OverflowError, TypeError):  # numbers and text in one column
            cells = pa.array(cells.astype(object).map(str, na_action="ignore"))
    if isinstance(cells.type, pa.BaseExtensionType):
        series = cells.to_pandas()
        if isinstance(series.dtype, pd.PeriodDtype):
            return pa.array(series.dt.start_time.astype(str).mask(series.isna()))
        if series.dtype == object:
            series = pd.Series(cells.to_pylist(), dtype=object)
        return pa.array(
            series.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True
        )
    return cells


def _distinct(cells: Any) -> tuple[Any, Ints]:
    if pa.types.is_null(cells.type):
        cells = cells.cast(pa.string())
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary, _array(encoded.indices)


def _as_text(cells: Any) -> Any:
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        if pc.all(whole).as_py():  # integers that a missing value turned into floats
            cells = cells.cast(pa.int64())
    return cells.cast(pa.string())


def labels(column: Column) -> tuple[Labels, Ints]:
    """The distinct ids in order, and each row's index among them: -1 where it has none."""
    texts = _id_texts(column)
    missing = _matches(texts, MISSING)
    if not _matches(texts.filter(~missing), r"^-?\d+$").all():
        missing = _matches(texts, _MISSING_NAME)
        if _matches(texts.filter(~missing), r"^\pL\pL$").all():  # among country codes, Namibia
            missing &= ~_matches(texts, "^NA$")
    for last in column.codes[-1:]:  # a spreadsheet's row of totals names nobody
        if _TOTAL.fullmatch(texts[last].as_py()) and (column.codes == last).sum() == 1:
            missing[last] = True
    distinct = texts.filter(~missing).unique()
    if integers := _matches(distinct, _INTEGER).all():
        distinct = distinct.cast(pa.int64())
    distinct = distinct.sort()
    ids = distinct.cast(pa.string()) if integers and column.was_text else distinct
    return _array(ids), _indexes(texts, distinct)[column.codes]


def places_among(ids: Labels, column: Column) -> Ints:
    """Each row's index among `ids`: -1 where it has no id, or another."""
    return _indexes(_id_texts(column), pa.array(ids))[column.codes]


def _indexes(texts: Any, ids: Any) -> Ints:
    return _array(pc.index_in(texts, ids.cast(pa.string())).fill_null(-1))


def _id_texts(column: Column) -> Any:
    """One spelling for each id: 1000.0, 1e+03, 1,000 and a spreadsheet's ="1000" are all 1000."""
    if column.single_precision and (large := np.abs(parsed(column)[0]) >= 2**24).any():
        column.refuse(large[column.codes], _ROUNDED)
    several = column.matches(r"\|" if column.lists else r"^\[[^\]]+,.*\]$")
    if several.any() and (column.lists or column.matches(r"^\[.*\]$").mean() > 0.5):
        column.refuse(several[column.codes], "lists several ids. Give each a row: pandas' explode.")
    if not column.matches(r"[\r\n.,+=']|\d\p{Zs}\d|^\d{15}00+$|^\d{6}0{6,}$").any():
        return column.texts
    if (broken := column.matches(r"[\r\n]")).any():
        column.refuse(broken[column.codes], "runs over several lines. Close its quotation mark.")
    texts = pc.replace_substring_regex(column.texts, r'^="(.*)"$', r"\1")
    plain, thousands = column.matches(r"^\d{1,3}$"), column.matches(_THOUSANDS)
    decimals = thousands.sum() > 1 and column.matches(r"^\d+[.,]000$")[thousands].all()
    if plain.any() and (plain | thousands | column.missing()).all() and not decimals:
        return pc.if_else(thousands, pc.replace_substring_regex(texts, r"\D", ""), texts)
    zeros = "0+" if decimals else "00?|0{4,}"
    texts = pc.replace_substring_regex(texts, rf"^(-?\d+)[.,]({zeros})$", r"\1")
    if (scientific := _matches(texts, _SCIENTIFIC)).any():
        exact = list(map(_exact_integer, texts.filter(scientific).to_pylist()))
        texts = pc.replace_with_mask(texts, scientific, pa.array(exact, pa.string()))
    rounded = _array(texts.is_null()) | column.matches(r"^(9\d{15}|\d{17,})\.0+$")  # past 2**53
    if (rounded := rounded | _padded_with_zeros(texts.fill_null(""))).any():
        column.refuse(rounded[column.codes], _ROUNDED)
    return texts


def _padded_with_zeros(texts: Any) -> Bools:
    """A spreadsheet shows 6 digits of a long id and keeps 15. Saved in full, the rest are zeros."""
    for kept, length, fewest in (6, 12, 1), (15, 17, 2):
        long = _matches(texts, rf"^[1-9]\d{{{length - 1},}}$")
        padded = long & _matches(texts, rf"^\d{{{kept}}}0+$")
        suspect = padded & ~_matches(texts, r"^\d\d0+$")  # 2 × 10**15 may be meant
        if (padded == long).all() and suspect.sum() >= fewest:
            return suspect
    return np.zeros(len(texts), dtype=bool)


def _exact_integer(text: str) -> str | None:
    """The id that 1e+05 or 1.25E+02 stands for. None if digits may be lost, as in 9.78E+12."""
    number = Decimal(text.replace(",", "."))
    n_digits = len(number.as_tuple().digits)
    by_r = "e" in text and n_digits <= 3 and number.adjusted() < 10  # R shortens round numbers
    complete = n_digits > number.adjusted()
    return f"{number.normalize():f}" if by_r or (complete and abs(number) < 2**53) else None


def numbers(column: Column) -> Floats:
    """Each row's number: NaN where it is missing or infinite. Other text is refused."""
    values, unread = parsed(column)
    for value, words in zip((1, 0), _FLAGS, strict=True):
        if unread.any():
            flags = column.matches(f"(?i)^({words})$")
            values[flags], unread = value, unread & ~flags
    if unread.any():
        column.refuse(unread[column.codes], "is not a number. Correct it, or leave the cell empty.")
    return values[column.codes]


def parsed(column: Column) -> tuple[Floats, Bools]:
    """For each distinct cell, its finite number or NaN, and whether it is other text."""
    with suppress(pa.ArrowInvalid):  # the quick case
        values = _array(column.texts.cast(pa.float64()))
        return np.where(np.isfinite(values), values, np.nan), np.zeros(len(values), dtype=bool)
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
