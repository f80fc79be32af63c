import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fbgym.errors import DataError, DataNotFoundError, SettingError
from fbgym.tables.column import labels, numbers
from fbgym.tables.roles import ITEM, RATING, USER
from fbgym.tables.table import open_table
from tests.tables.reading import column, saved

CLEAN = "user,item,rating\n007,10,4.5\n7,9,2\nZoë,10,0.5\n"
ROWS = [("007", 10, 4.5), ("7", 9, 2.0), ("Zoë", 10, 0.5)]


def rows_of(table, roles=(USER, ITEM, RATING)):
    columns, _ = open_table("interactions", table, roles).read()
    (user_ids, users), (item_ids, items) = labels(columns["user"]), labels(columns["item"])
    return list(zip(user_ids[users], item_ids[items], numbers(columns["rating"]), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("4.5", '"4,5"').replace("0.5", '"0,5"'),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
        "Ratings of May, by user\n\n" + CLEAN,
        "user item rating\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("user,item,rating", "User ID,movieId,RATING"),
        CLEAN.replace("\n7,", "\nuser,item,rating\n7,"),
        CLEAN.rstrip(),
        CLEAN.encode("cp1252"),
        CLEAN.encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    assert rows_of(saved(tmp_path, content)) == ROWS


def test_gzip_parquet_and_dataframes_read_like_the_csv(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["user", "item", "rating"])
    frame.to_parquet(tmp_path / "table.parquet")
    packed = saved(tmp_path, gzip.compress(CLEAN.encode()), "table.csv.gz")
    indexed, categorical = frame.set_index(["user", "item"]), frame.astype("category")
    for table in frame, indexed, categorical, packed, str(tmp_path / "table.parquet"):
        assert rows_of(table) == ROWS


def test_a_column_can_be_named_by_a_number_as_the_command_parses_it(tmp_path):
    path = saved(tmp_path, CLEAN.replace("user,item,rating", "who,What,2024"))
    assert rows_of(path, [USER.called("who"), ITEM.called("what"), RATING.called(2024)]) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.partition("\n")[2], "user_column=0"),
        ("", "is empty"),
        ("user,item,rating\n", "no rows"),
        (CLEAN + "8,9\n", "Expected 3 columns, got 2"),
        (CLEAN + "8,9,good\n", "data row 4: 'good' is not a number"),
        (CLEAN + '8,9,"1,500"\n', "thousands mark"),
        ("user,User,item,rating\n1,2,3,4\n", "2 columns"),
        ('rating,user,item\n1,2,"3\n4,5,6\n', "quotation mark"),
    ],
)
def test_a_file_that_cannot_be_understood_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(DataError, match=cause):
        rows_of(saved(tmp_path, content))


def test_a_cut_off_archive_a_missing_file_and_a_wrong_type_are_refused(tmp_path):
    with pytest.raises(DataError, match="Cannot read"):
        rows_of(saved(tmp_path, gzip.compress(CLEAN.encode())[:-12], "table.csv.gz"))
    with pytest.raises(DataNotFoundError, match="does not exist"):
        rows_of(tmp_path / "absent.csv")
    with pytest.raises(SettingError, match="DataFrame or the path"):
        rows_of([[1, 2]])


@given(st.lists(st.floats(), min_size=1))
def test_finite_numbers_are_read_exactly_and_the_rest_are_missing(values):
    expected = np.where(np.isfinite(values), values, np.nan)
    np.testing.assert_array_equal(numbers(column(*values)), expected)
    np.testing.assert_array_equal(numbers(column(*map(repr, values))), expected)


@pytest.mark.parametrize("later", ["Low", '12"', '12" single'])
@pytest.mark.parametrize(("separator", "between"), [(",", 0), (";", 2)])
def test_a_stray_quote_in_an_unused_column_never_loses_rows(tmp_path, separator, later, between):
    titles = ["Abc", '"Heroes', *["Def"] * between, later, "Jkl"]
    lines = ["user,item,rating,title", *(f"{n},{n},1,{title}" for n, title in enumerate(titles))]
    with pytest.raises(DataError, match=r"quotation mark before .*Heroes"):
        rows_of(saved(tmp_path, "\n".join(lines).replace(",", separator)))


def test_prose_over_several_lines_is_one_cell(tmp_path):
    review = '"Good, long, odd, fun.\nWell, yes, no, maybe.\nOne, two, three, four.\n"'
    content = f"user,item,rating,review\n1,2,3,{review}\n4,5,6,fine\n"
    assert rows_of(saved(tmp_path, content)) == [(1, 2, 3), (4, 5, 6)]


def test_two_kinds_of_item_need_a_choice():
    table = pd.DataFrame({"user": [1], "track_id": [2], "artist_id": [3], "rating": [4]})
    with pytest.raises(DataError, match="'artist_id' or 'track_id'"):
        rows_of(table)
    assert rows_of(table, (USER, ITEM.called("track_id"), RATING)) == [(1, 2, 4)]
