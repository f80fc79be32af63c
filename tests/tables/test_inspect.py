import re

import pandas as pd
import pytest
from typer.testing import CliRunner

from fbgym.cli.app import app
from tests.tables.reading import saved

RATINGS = "userId;movieId;rating;note\n1;10;4,5;[b]a\n1.0;11;2;\n2;11;5;\nNULL;12;1;\n"
LOG = "time,user,item,click,user_age\n31/01/24,a,x,1,30\n01/02/24,b,y,0,41\n30/01/24,c,,0,50\n"


def inspect(path, *settings, options=()):
    words = [word for setting in settings for word in ("--env-param", setting)]
    result = CliRunner().invoke(app, ["inspect", str(path), *words, *options])
    return re.sub(" +", " ", result.stdout), result.exception


def test_each_column_is_shown_with_its_role_and_type_and_then_the_counts(tmp_path):
    shown, error = inspect(saved(tmp_path, RATINGS), "threshold=4")
    assert error is None
    for line in (
        "4 rows. Text in utf-8, separated by ';', header on line 1",
        "0 userId user ids 2 1",
        "2 rating rating numbers 4 0 1 to 5",
        "3 note not used text 1 3 '[b]a'",
        "As Interactions-v0: 2 users, 2 items, 2 clicks, 2 rounds",
        "- Rows dropped for a missing user, item or rating: 1",
    ):
        assert line in shown


def test_ratings_can_be_inspected_before_a_threshold_is_chosen(tmp_path):
    shown, error = inspect(saved(tmp_path, RATINGS))
    assert (error, "Runs need threshold=" in shown, "3 clicks" in shown) == (None, True, True)


def test_a_log_is_told_from_interactions_unless_the_user_says(tmp_path):
    shown, _ = inspect(path := saved(tmp_path, LOG))
    assert "0 time time times 3 0 30/01/24 to 01/02/24" in shown
    assert "4 user_age feature numbers 3 0 30 to 50" in shown
    assert "As Replay-v0: 2 events, 2 users, 2 items, 1 click," in shown
    assert "As Interactions-v0" in inspect(path, options=["--as", "interactions"])[0]


def test_a_graph_and_item_features_are_shown_too(tmp_path):
    pd.DataFrame({"id": [10, 11], "brand_id": ["1|2", "3"]}).to_parquet(tmp_path / "items")
    graph = saved(tmp_path, "1 2\n2 9\n", "trust.txt")
    settings = f"graph={graph}", "source_column=1", "target_column=0"
    shown, _ = inspect(saved(tmp_path, RATINGS), *settings, f"item_features={tmp_path / 'items'}")
    assert "no header, data from line 1" in shown
    assert "1 source ids 2 0" in shown
    assert "1 brand_id feature categories or tags 2 0" in shown
    assert "2 directed edges, 3 item features" in shown


def test_a_graph_and_item_features_can_be_inspected_alone(tmp_path):
    shown, error = inspect(saved(tmp_path, "item,category_id\na,1\nb,2\nc,900\n"))
    assert (error, "1 category_id feature categories or tags 3 0" in shown) == (None, True)
    shown, error = inspect(saved(tmp_path, "user,friend\n1,2\n"))
    assert (error, "1 friend source ids 1 0" in shown) == (None, True)
    assert "source_column=0" in str(inspect(saved(tmp_path, "1 2\n"), options=["--as", "graph"])[1])


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("1::10::5\n2::11::3\n", "2 not used numbers 2 0 3 to 5", "user_column=0"),
        ("user,ad_id,action\n1,a,view\n", "2 action not used text 1 0 'view'", "item_column="),
        ("user,item\n1,9.78E+12\n2,7\n", "1 item item", "rounded"),
    ],
)
def test_the_columns_of_a_table_that_is_refused_are_still_shown(tmp_path, content, line, cause):
    shown, error = inspect(saved(tmp_path, content))
    assert line in shown
    assert cause in str(error)
