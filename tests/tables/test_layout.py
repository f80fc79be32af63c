"""Which line is the header, and which column has which role."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fbgym.errors import DataError
from fbgym.tables.own_interactions import load_interactions
from tests.tables.reading import BY_POSITION, clicks_of, edges_in, saved

PAIRS = {(1, 10), (2, 11), (3, 12)}


@pytest.mark.parametrize(
    "content",
    [
        "user_id,content_id,account,type\n1,10,guest,video\n2,11,member,article\n3,12,user,item\n",
        "Report,May 2024\nuser,item\n1,10\n2,11\n3,12\n",
        "Exported,2024-05-01,,\n,,,\nuser,item,note,more\n1,10,,\n2,11,a,\n3,12,,b\n",
        "user,item\n1,10,\n2,11,\n3,12,\n",
        "user,item,\n1,10\n2,11\n3,12\n",
        ",,\n,user,item\n,1,10\n,2,11\n,3,12\n",
        "# made by a script\n# user item\n1 10\n2 11\n# a remark\n3 12\n",
        "#user,item\n1,10\n2,11\n3,12\n",
        "user item\n   1   10\n   2   11\n   3   12\n",
        "user  item  title\n1     10    A Film\n2     11    B\n3     12    The C Film\n",
        "   user  item\n0     1    10\n1     2    11\n2     3    12\n",
        '"user" "item"\n"1" 1 10\n"2" 2 11\n"3" 3 12\n',
        '"","user","item"\n"1",1,10\n"2",2,11\n"3",3,12\n',
        " user | item \n------+------\n    1 |   10\n    2 |   11\n    3 |   12\n(3 rows)\n",
        "| user | item |\n|---|---|\n| 1 | 10 |\n| 2 | 11 |\n| 3 | 12 |\n",
        "user  item\n----  ----\n1     10\n2     11\n3     12\n",
        "user,item\n----,----\n1,10\n2,11\n3,12\n\n(3 rows affected)\n",
        "user,item\n1,10\nUser ID,Item\n2,11\n3,12\n",
        "user,item,2023,2024\n1,10,5,6\n2,11,7,8\n3,12,9,9\n",
        "user,item,tags\n1,10,a;b;c\n2,11,d;e;f\n3,12,g;h;i\n",
        "user item price\n1 10 1,5\n2 11 2,5\n3 12 3,5\n",
        'user, item, note\n1, 10, "a b"\n2, 11, "c"\n3, 12, d\n',
        "user,item\n1,10\n2,11\n\ufeffuser,item\n3,12\n",
    ],
)
def test_the_header_is_found_and_no_row_is_lost(tmp_path, content):
    assert clicks_of(saved(tmp_path, content)) == PAIRS


@pytest.mark.parametrize(
    "content",
    [
        "1,10\n2,11\n3,12\n",
        "Ratings\n\n1,10\n2,11\n3,12\n",
        "user,item\n1,10\n2,11\n3,12\n",
        "who,what\n1,10\n2,11\n3,12\n",
        "1,10,user,item\n2,11,member,book\n3,12,guest,video\n",
        "1;10;4,5\n2;11;3,5\n3;12;1,0\n",
        "1 10 4,5\n2 11 3,5\n3 12 1,0\n",
        "1\t10\t1\xa0200\n2\t11\t3\xa0400\n3\t12\t5\xa0600\n",
        "1,10,NA\n2,11,3\n3,12,4\n",
        "1,10,,,,,\n2,11,3,4,5,6,7\n3,12,3,4,5,6,7\n",
        "1,10,n/k,n/k\n2,11,3,4\n3,12,4,5\n",
        ",0,1\n0,1,10\n1,2,11\n2,3,12\n",
    ],
)
def test_columns_by_position_keep_a_first_row_of_data_and_skip_a_header(tmp_path, content):
    assert clicks_of(saved(tmp_path, content), **BY_POSITION) == PAIRS


@pytest.mark.parametrize(
    "content",
    [
        "ana,tea\nbo,jam\nmember,book\ncy,rye\n",
        "ana,5\nuser,item\ncy,7\nbo,8\n",
        "member,book\nmember,video\nguest,book\n",
        "1,2,guest,video\n2,3,member,article\n3,4,guest,book\n",
        "who,what,role,kind\n1,2,guest,video\n2,3,user,item\n3,4,guest,book\n",
        "who,what,role,kind\na,b,guest,video\nc,d,customer,product\ne,f,guest,book\n",
    ],
)
def test_a_row_of_data_that_reads_like_a_header_is_not_one(tmp_path, content):
    with pytest.raises(DataError, match="user_column="):
        clicks_of(saved(tmp_path, content))


WORDS = st.sampled_from(["member", "book", "video", "customer", "action", "ana", "x1", "rating"])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 99), WORDS, WORDS), min_size=1, max_size=6),
    st.sampled_from([",", ";", "\t", "|", "::", " ", "   "]),
)
def test_no_row_of_a_file_with_no_header_is_lost(tmp_path_factory, rows, separator):
    content = "".join(separator.join(map(str, row)) + "\n" for row in rows)
    path = saved(tmp_path_factory.getbasetemp(), content)
    assert clicks_of(path, **BY_POSITION) == {row[:2] for row in rows}


@pytest.mark.parametrize("content", ["ana,B00X\nbo,17\ncy,18\n", "anon,B00X,5\n1,17,4\n2,18,3\n"])
def test_a_first_row_that_may_be_either_is_settled_by_an_argument(tmp_path, content):
    path = saved(tmp_path, content)
    with pytest.raises(DataError, match="header=True or header=False"):
        clicks_of(path, **BY_POSITION)
    assert len(clicks_of(path, **BY_POSITION, header=False)) == 3
    assert len(clicks_of(path, **BY_POSITION, header=True)) == 2


def test_a_first_row_of_text_among_text_is_data_and_the_note_says_so(tmp_path):
    data = load_interactions(saved(tmp_path, "ana,tea\nuser,movie\nbo,jam\n"), **BY_POSITION)
    assert data.user_ids.tolist() == ["ana", "bo", "user"]
    assert "header=True" in data.notes[0]


@pytest.mark.parametrize("head", ["", "a,b\n", "from,to\n"])
def test_the_users_ids_tell_an_edge_from_a_header(tmp_path, head):
    likes = pd.DataFrame({"user": ["u", "v", "w"], "item": [1, 2, 3]})
    graph = saved(tmp_path, head + "u,v\nv,w\n")
    data = load_interactions(likes, graph=graph, source_column=0, target_column=1, directed=True)
    assert edges_in(data) == {("u", "v"), ("v", "w")}
    assert data.notes == ()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("user,item\n1,10\n2,11,5\n3,12\n", "2,11,5"),
        ("1,10,5\n2,11\n3,12\n4,13\n", "1,10,5"),
        ("u1,a\nu2,b,5\nu3,c,4\nu4,d,3\n", "u1,a"),
        ("user item\n1 10 5\n2 11 4\n", "1 10 5"),
        ("user  item  n\n1     10    5\n2           4\n3     12    4\n", "2 4"),
        ("user,item\n1,10\nitem,user\n11,2\n", "second header"),
        ("1::10::5\n2::11\n3::12::4\n", "2::11"),
    ],
)
def test_a_row_that_does_not_fit_the_others_is_shown(tmp_path, content, cause):
    with pytest.raises(DataError, match=cause):
        clicks_of(saved(tmp_path, content), **BY_POSITION)


@pytest.mark.parametrize(
    "others",
    [
        {"ad_id": [1, 2, 3, 4], "action": ["view", "hover"] * 2},
        {"banner": list("abcd"), "action": ["view", "hover"] * 2},
        {"page": list("abcd"), "action": ["expand", "mute"] * 2},
        {"creative_id": list("abcd"), "action": [0, 1] * 2},
        {"offer_id": list("abcd"), "arm": ["control", "treatment"] * 2},
        {"url": list("abcd"), "action_id": [0, 1] * 2},
        {"doc": list("abcd"), "action": [0, 1] * 2},
        {"doc": list("abcd"), "action": ["seen", "ignored"] * 2, "clicked": 1},
        {"thing": list("abcd"), "arm": ["control", "treatment"] * 2},
        {"action": ["Page View", "add_to_cart"] * 2},
        {"listing_id": list("abcd"), "video": ["yes", "no"] * 2},
    ],
)
def test_a_column_that_may_not_be_the_item_needs_a_choice(others):
    table = pd.DataFrame({"user": [1, 1, 2, 2]} | others)
    with pytest.raises(DataError, match="item_column="):
        clicks_of(table)
    assert clicks_of(table, item_column=1) == set(zip(*table.T.to_numpy()[:2], strict=True))


def test_a_bandits_action_is_the_item_where_nothing_else_can_be():
    table = pd.DataFrame({"user": [1, 2], "action": [7, 8], "reward": 1, "session_id": [5, 6]})
    assert clicks_of(table.assign(x=0.5)) == {(1, 7), (2, 8)}
    assert clicks_of(table.assign(action="red", country="fr")) == {(1, "red"), (2, "red")}


def test_a_flag_called_member_is_not_the_user():
    with pytest.raises(DataError, match="user_column="):
        clicks_of(pd.DataFrame({"person": [1, 2], "member": [True, False], "item": [3, 4]}))
