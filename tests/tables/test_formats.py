"""Containers, encodings and DataFrames' types: all give the table that a clean CSV gives."""

import gzip
import json
import lzma
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fbgym.errors import DataError
from fbgym.tables.own_interactions import load_interactions
from tests.tables.reading import BY_POSITION, clicks_of, saved

FRAME = pd.DataFrame(
    {"user": ["007", "7", "Zoë", "7"], "item": [10, 9, 10, 11], "rating": [4.5, 4, 5, 0.5]}
)
LIKES = {("007", 10), ("7", 9), ("Zoë", 10)}
CSV = FRAME.to_csv(index=False)


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def in_parts(path, write):
    path.mkdir()
    for start in 0, 2:
        write(FRAME[start : start + 2], path / f"part-{start}")
    (path / "_SUCCESS").touch()


WRITERS = {
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.ndjson.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "bom.jsonl": lambda path: path.write_text(
        FRAME.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n"), "utf-8-sig"
    ),
    "a.xlsx": lambda path: FRAME.to_excel(path),
    "B.XLSX": lambda path: FRAME.to_excel(path, startrow=3, startcol=2, engine="openpyxl"),
    "a.csv.zip": lambda path: FRAME.to_csv(path),
    "a.csv.bz2": lambda path: FRAME.to_csv(path),
    "a.csv.xz": lambda path: path.write_bytes(lzma.compress(CSV.encode())),
    "mac.zip": lambda path: zipped(path, {"d/a.csv": CSV, "__MACOSX/d/._a.csv": "", "README": ""}),
    "gzip.zip": lambda path: zipped(path, {"a.csv.gz": gzip.compress(CSV.encode())}),
    "parquet.zip": lambda path: zipped(path, {"a.parquet": FRAME.to_parquet()}),
    "spark": lambda path: in_parts(path, pd.DataFrame.to_parquet),
    "hive": lambda path: FRAME.to_parquet(path, partition_cols=["item"]),
    "by_user": lambda path: FRAME.to_parquet(path, partition_cols=["user"]),
    "indexed.parquet": lambda path: FRAME.set_index(["user", "item"]).to_parquet(path),
    "unicode.txt": lambda path: FRAME.to_csv(path, sep="\t", encoding="utf-16"),
    "big_endian.txt": lambda path: path.write_text("\ufeff" + CSV, "utf-16-be"),
    "windows.csv": lambda path: FRAME.to_csv(path, sep=";", decimal=",", encoding="cp1252"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_clicks(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert clicks_of(tmp_path / name, threshold=4) == LIKES


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["é", "thé", "Søren", "€5 “deal”", "Ærø", "mañana", "ß", "Œuf™"])
def test_short_western_text_is_decoded_rightly(tmp_path, encoding, name):
    path = saved(tmp_path, f"user,item\n1,{name}\n2,b\n".encode(encoding))
    assert clicks_of(path) == {(1, name), (2, "b")}


def test_text_that_cannot_be_western_is_noted(tmp_path):
    path = saved(tmp_path, "user,item\n1,хлеб\n".encode("cp1251"))
    assert "save it as UTF-8" in load_interactions(path).notes[0]
    assert load_interactions(saved(tmp_path, "user,item\n1,été\n".encode("cp1252"))).notes == ()


def test_the_first_accent_may_be_far_down(tmp_path):
    content = "user,item,note\n" + f"1,a,{'x' * 500}\n" * 10_000 + "2,thé,\n"
    assert clicks_of(saved(tmp_path, content.encode("cp1252"))) == {(1, "a"), (2, "thé")}
    assert clicks_of(saved(tmp_path, content.encode("utf-16"))) == {(1, "a"), (2, "thé")}
    undefined = content.encode("cp1252") + b"1,a,\x9d\n"  # as Latin-1 files have
    assert clicks_of(saved(tmp_path, undefined)) == {(1, "a"), (2, "thé")}


def test_a_workbook_of_several_sheets_needs_the_sheet_in_the_path(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        FRAME.head(1).to_excel(writer, sheet_name="May")
        FRAME.to_excel(writer, sheet_name="June")
    with pytest.raises(DataError, match=r"May, June.*book.xlsx/May"):
        clicks_of(path)
    assert clicks_of(path / "June", threshold=4) == LIKES


def test_json_keeps_long_ids_and_mixed_types(tmp_path):
    rows = [{"user": 2**64 + 1, "item": 1}, {"user": 2**64 + 2, "item": "2"}, {"item": 3}]
    path = saved(tmp_path, "\n".join(map(json.dumps, rows)))
    assert clicks_of(path) == {(str(2**64 + 1), 1), (str(2**64 + 2), 2)}
    rows = [{"user": {"id": 2**63 + n, "age": 9}, "item": "2024-01-01"} for n in (1, 2)]
    path = saved(tmp_path, "\n".join(map(json.dumps, rows)))
    assert clicks_of(path) == {(str(2**63 + n), "2024-01-01") for n in (1, 2)}


def test_parts_of_a_folder_may_differ_in_type(tmp_path):
    pd.DataFrame({"user": [1], "item": [2], "rating": [4]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"user": [3], "item": [4], "rating": [4.5]}).to_parquet(tmp_path / "b.parquet")
    (tmp_path / "dataset_info.json").write_text("{}")
    assert clicks_of(tmp_path, threshold=4) == {(1, 2), (3, 4)}
    pd.DataFrame({"item": [2], "size": [4]}).to_parquet(tmp_path / "items.parquet")
    with pytest.raises(DataError, match="Put one in the path"):
        clicks_of(tmp_path, threshold=4)


def test_a_workbooks_cells_may_hold_separators_and_line_breaks(tmp_path):
    rows = [["a;b", "c;d", "x\ny,z,w"], ["e;f", "g;h", "x;y"]]
    pd.DataFrame(rows).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    assert clicks_of(tmp_path / "a.xlsx", **BY_POSITION) == {("a;b", "c;d"), ("e;f", "g;h")}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", b"user,item", "format"),
        ("a.zip", b"user,item", "Cannot read"),
        ("a.csv", gzip.compress(CSV.encode()), r"\.gz"),
        ("a.jsonl", b'{"user": 1, "item": 2}\n{"user": 3, "it', "Cannot read"),
        ("a.jsonl", b'{"user": 1, "item": 2}\n[3, 4]\n', "Cannot read"),
        ("a.json", b'{"ana": ["tea"], "bo": ["jam"]}', "no user column"),
        ("a.json", FRAME.to_json().encode(), 'orient="records"'),
        ("a.parquet", b"PAR1 and no more", "Cannot read"),
        ("a.csv", b'user,item\n1,"2\n' + b"3,4\n" * 10**6, "quotation mark"),
        ("a.csv.xz", b"user,item", "Cannot read"),
    ],
    ids=lambda value: str(value[:20]),
)
def test_a_broken_file_is_named(tmp_path, name, content, cause):
    with pytest.raises(DataError, match=f"(?s)(?=.*{name}).*{cause}"):
        clicks_of(saved(tmp_path, content, name))


def test_a_folder_of_several_tables_asks_for_one(tmp_path):
    saved(tmp_path, CSV, "ratings.csv")
    assert clicks_of(tmp_path, threshold=4) == LIKES
    saved(tmp_path, CSV, "tags.csv")
    with pytest.raises(DataError, match=r"ratings.csv, tags.csv. Put one in the path"):
        clicks_of(tmp_path)


@pytest.mark.parametrize(
    "values",
    [
        pd.cut([1, 9, 1], [0, 5, 10]),
        pd.cut([1, 9, 1], [0, 5, 10], labels=["low", "high"]),
        pd.arrays.IntervalArray.from_tuples([(-1, 1), (1, 2), (-1, 1)]),
        pd.arrays.SparseArray([0, 3, 0]),
        pd.arrays.SparseArray([False, True, False]),
        [uuid.UUID(int=n) for n in (1, 2, 1)],
        pd.PeriodIndex(["2024-01", "2024-02", "2024-01"], freq="M"),
        pd.PeriodIndex(["2024-01", "2024-02", "2024-01"], freq="M").astype("category"),
        pd.to_timedelta([1, 2, 1], "h"),
        [Decimal("1.50"), Decimal(2), Decimal("1.50")],
        [b"\xff\x00", b"\xfe", b"\xff\x00"],
        [(1, "a"), (2, "b"), (1, "a")],
        [{"a"}, {"b"}, {"a"}],
        np.array([1, 2, 1], np.float16),
        pd.array([1, 2, 1], "UInt8"),
        pd.array(["a", "b", "a"], "string[pyarrow]"),
    ],
    ids=lambda values: str(values[0]),
)
def test_a_dataframes_column_of_any_type_serves_as_ids_and_as_a_feature(values):
    features = pd.DataFrame({"item": [1, 2, 3], "kind": values})
    data = load_interactions(features.rename(columns={"kind": "user"}), item_features=features)
    assert np.bincount(data.click_users).tolist() in ([2, 1], [1, 2])
    first, second, third = data.item_features.tolist()
    assert first == third != second


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="this PyArrow cannot write UUIDs")
def test_uuids_match_their_text_in_another_table(tmp_path):
    ids = [uuid.UUID(int=n) for n in (1, 2)]
    pd.DataFrame({"user": ids, "item": [1, 2]}).to_parquet(tmp_path / "a.parquet")
    graph = saved(tmp_path, f"user,friend\n{ids[0]},{ids[1]}\n")
    assert load_interactions(tmp_path / "a.parquet", graph=graph).graph.nnz == 2


def test_a_dataframe_without_names_is_read_by_position():
    for columns in [0, 1], [1, 2], ["a", "b"]:
        table = pd.DataFrame([[5, 6]], columns=columns)
        assert clicks_of(table, user_column=columns[0], item_column=columns[1]) == {(5, 6)}
    assert clicks_of(table, **BY_POSITION) == {(5, 6)}


@pytest.mark.parametrize("flags", ["t f", "T F", "TRUE FALSE", "Y N", "yes no", "1.0 0.0"])
def test_flags_are_clicks(tmp_path, flags):
    content = "user,item,liked\n1,a,{}\n1,b,{}\n".format(*flags.split())
    assert clicks_of(saved(tmp_path, content)) == {(1, "a")}
