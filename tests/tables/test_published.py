"""Look-alikes of public data sets: made-up rows, laid out as their makers publish them."""

import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from fbgym.errors import DataError
from fbgym.tables.own_interactions import load_interactions
from tests.tables.reading import BY_POSITION, clicks_in, clicks_of, edges_in, saved

RATINGS = [(1, 10, 5), (1, 11, 2), (22, 11, 4), (22, 120, 1), (303, 120, 5), (303, 10, 3)]
LIKES = {(1, 10), (22, 11), (303, 120)}
RATED = BY_POSITION | {"rating_column": 2, "threshold": 4}
FRAME = pd.DataFrame(RATINGS, columns=["user", "item", "rating"])


def lines(row, head=""):
    return head + "".join(row.format(u=u, i=i, r=r, t=881250949 + u * i) for u, i, r in RATINGS)


@pytest.mark.parametrize(
    ("name", "content"),
    {
        "u.data": lines("{u}\t{i}\t{r}\t{t}\n"),
        "ratings.dat": lines("{u}::{i}::{r}::{t}\n"),
        "filmtrust.txt": lines("{u} {i} {r}.5\r\n"),
        "epinions.txt": lines(" {u} {i} {r}\n", "% Epinions ratings\n% user item rating\n\n"),
        "jester_ratings.dat": lines("{u}\t\t{i}\t\t{r}.219\n"),
        "ratings_Books.csv": lines("{u},{i},{r}.0,{t}\n"),
        "out.konect": lines("{u} {i}  {r} {t} \n", "% bip weighted\n% 6 3 3\n"),
        "ratings.mtx": lines("{u} {i} {r}\n", "%%MatrixMarket matrix coordinate real general\n"),
    }.items(),
    ids=lambda value: value[:12],
)
def test_ratings_with_no_header_are_read_by_position(tmp_path, name, content):
    path = saved(tmp_path, content, name)
    if name.endswith(".mtx"):  # its first row holds the matrix's size
        with pytest.raises(DataError, match="Matrix Market"):
            clicks_of(path, **RATED)
    else:
        assert clicks_of(path, **RATED) == LIKES


@pytest.mark.parametrize(
    "content",
    [
        lines("{u},{i},{r}.0,{t}\r\n", "userId,movieId,rating,timestamp\r\n"),
        lines("{u},{i},{r},2005-04-02 23:53:47\n", '"userId","movieId","rating","timestamp"\n'),
        lines("{u}\t{i}\t{r}\t{t}\n", "user_id:token\titem_id:token\trating:float\ttime:float\n"),
        lines('"{u}";"{i}";"{r}"\r\n', '"User-ID";"ISBN";"Book-Rating"\r\n'),
        lines("{u},{i},1,{r},0\n", "user_id,book_id,is_read,rating,is_reviewed\n"),
        lines("{u},{i},{r}\n", "user_id,anime_id,rating\n"),
        lines("{u},{i},{r}.5\n", "userId,jokeId,rating\n"),
        lines('{{"review_id":"r{t}","user_id":{u},"business_id":{i},"stars":{r}.0}}\n'),
    ],
    ids=["20M", "20M on Kaggle", "RecBole", "BX", "Goodreads", "Anime", "Jester", "Yelp"],
)
def test_ratings_with_a_header_need_only_a_threshold(tmp_path, content):
    assert clicks_of(saved(tmp_path, content), threshold=4) == LIKES


def test_the_message_for_a_file_with_no_header_shows_its_rows_and_the_arguments(tmp_path):
    with pytest.raises(DataError, match=r"(?s)1::10::5.*user_column=0, item_column=1, rating_c"):
        clicks_of(saved(tmp_path, lines("{u}::{i}::{r}::{t}\n")))


def test_movielens_1m_is_read_from_its_archive_with_its_films(tmp_path):
    films = '10::Misérables, Les (1995)::Drama\n11::Tron: 2 (1982)::War\n120::"X (1999)::Drama\n'
    with zipfile.ZipFile(path := tmp_path / "ml-1m.zip", "w") as archive:
        archive.writestr("ml-1m/ratings.dat", lines("{u}::{i}::{r}::{t}\n"))
        archive.writestr("ml-1m/movies.dat", films.encode("latin-1"))
        archive.writestr("ml-1m/README", "Made up.")
    with pytest.raises(DataError, match=r"ml-1m/movies.dat.*ml-1m.zip/ml-1m/"):
        load_interactions(path, **RATED)
    data = load_interactions(
        path / "ml-1m/ratings.dat", **RATED, item_features=path / "movies.dat", feature_columns=2
    )
    assert clicks_in(data) == LIKES
    np.testing.assert_array_equal(data.item_features, [[1, 0], [0, 1], [1, 0]])


def test_movielens_100k_films_have_flags_between_bars(tmp_path):
    films = "10|Léon, The (1995)|01-Jan-1995||x?a,b|0|1\n11|B|||y|1|0\n120|C (1)|1-Feb-97||z|0|1\n"
    path = saved(tmp_path, films.encode("latin-1"), "u.item")
    data = load_interactions(FRAME, threshold=4, item_features=path, feature_columns=[5, 6])
    np.testing.assert_array_equal(np.sign(data.item_features), [[-1, 1], [1, -1], [-1, 1]])


def test_movietweetings_keeps_the_zeros_of_its_ids(tmp_path):
    ratings = saved(tmp_path, lines("{u}::{i:07}::{r}::{t}\n"))
    films = saved(tmp_path, "0000010::A (1894)::Short\n0000011::B (1895)::\n", "movies.dat")
    data = load_interactions(ratings, **RATED, item_features=films, feature_columns=2)
    assert clicks_in(data) == {(user, f"{item:07}") for user, item in LIKES}
    assert data.item_features.ravel().tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("content", "arguments"),
    [
        ("1 22 1\r\n303 1 1\r\n", {"source_column": 0, "target_column": 1, "weight_column": 2}),
        (" 1 22 1\n 303 1 1\n", {"source_column": 0, "target_column": 1}),
        ("1 22\n303 1\n", {"source_column": 0, "target_column": 1}),
        ("1 22 {}\n303 1 {}\n", {"source_column": 0, "target_column": 1}),
        (
            "# Directed graph \n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t22\n303\t1\n",
            {},
        ),
        (
            "# Directed graph\n# FromNodeId\tToNodeId\n1\t22\n303\t1\n",
            {"source_column": 0, "target_column": 1},
        ),
        ("node_1,node_2\n1,22\n303,1\n", {}),
        ("source_id:token\ttarget_id:token\n1\t22\n303\t1\n", {}),
    ],
    ids=["FilmTrust", "Epinions", "plain", "NetworkX", "SNAP", "SNAP 2", "MUSAE", "RecBole"],
)
def test_edge_lists_lose_no_edge(tmp_path, content, arguments):
    graph = saved(tmp_path, gzip.compress(content.encode()), "edges.txt.gz")
    data = load_interactions(FRAME, threshold=4, graph=graph, directed=True, **arguments)
    assert edges_in(data) == {(1, 22), (303, 1)}


def test_book_crossing_escapes_its_quotation_marks_with_backslashes(tmp_path):
    ratings = '"User-ID";"ISBN";"Book-Rating"\r\n"1";"034545104X";"9"\r\n"2";"0155\\"";"8"\r\n'
    ratings += '"2";"Nº 7";"0"\r\n"3";"0446520802";"7"\r\n'
    books = '"ISBN";"Book-Title";"Publisher"\r\n"034545104X";"A \\"B\\"; C &amp; D";"Ace"\r\n'
    books += '"0446520802";"Été \\"12\\"";"Tor"\r\n'
    data = load_interactions(
        saved(tmp_path, ratings.encode("latin-1")),
        threshold=7,
        item_features=saved(tmp_path, books.encode("latin-1"), "BX-Books.csv"),
        feature_columns="Publisher",
    )
    assert clicks_in(data) == {(1, "034545104X"), (2, '0155"'), (3, "0446520802")}
    assert data.item_features.tolist() == [[0, 0], [1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize("dumps", [json.dumps, repr], ids=["JSON", "Python literals"])
def test_amazon_reviews_have_fields_that_come_and_go(tmp_path, dumps):
    more = [{"helpful": [0, 1]}, {"style": {"Size:": "L"}, "vote": "1,002"}, {"vote": 3}, {}]
    reviews = [
        {"reviewerID": f"A{u}", "asin": f"{i:010}", "overall": r + 0.0, "reviewText": 'a, "b"\n'}
        | more[n % 4]
        for n, (u, i, r) in enumerate(RATINGS)
    ]
    content = gzip.compress("\n".join(map(dumps, reviews)).encode())
    expected = {(f"A{user}", f"{item:010}") for user, item in LIKES}
    assert clicks_of(saved(tmp_path, content, "reviews.json.gz"), threshold=4) == expected


def test_retailrocket_events_are_all_clicks_and_the_note_says_so(tmp_path):
    content = lines("{t}000,{u},view,{i},\n", "timestamp,visitorid,event,itemid,transactionid\n")
    data = load_interactions(saved(tmp_path, content))
    assert clicks_in(data) == {row[:2] for row in RATINGS}
    assert "Every row counts as a click, whatever is in 'event'" in data.notes[0]


def test_steam_has_titles_for_ids_and_no_header(tmp_path):
    content = '7,"Game",purchase,1.0,0\n7,"Game",play,273.0,0\n8,"Guns, Too",play,0.5,0\n'
    assert clicks_of(saved(tmp_path, content), **BY_POSITION) == {(7, "Game"), (8, "Guns, Too")}


def test_lastfm_360k_has_stray_quotation_marks_between_tabs(tmp_path):
    content = 'a1\tx-1\t"weird al" y\t21\na1\tx-2\t"heroes\t9\nb2\t\t12" band\t3\nb2\tx-1\tz\t1\n'
    clicks = clicks_of(saved(tmp_path, content, "plays.tsv"), user_column=0, item_column=2)
    assert clicks == {("a1", '"weird al" y'), ("a1", '"heroes'), ("b2", '12" band'), ("b2", "z")}


def test_jesters_matrix_is_refused_with_the_way_to_make_rows_of_it(tmp_path):
    matrix = pd.DataFrame(np.random.default_rng(0).uniform(-10, 10, (5, 101)).round(2))
    matrix.to_excel(path := tmp_path / "jester-data-1.xlsx", header=False, index=False)
    with pytest.raises(DataError, match="melt"):
        load_interactions(path)
