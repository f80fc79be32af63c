import json
import shutil

import numpy as np
import pytest

import fbgym
from fbgym.datasets.kuairec import load_kuairec


def test_likes_and_categories_are_those_of_the_published_files(public_data):
    folder = public_data("kuairec")
    likes = json.loads((folder / "review_dict_test.json").read_text())
    videos = json.loads((folder / "item_dict-merge.json").read_text())
    load_kuairec()
    data = load_kuairec()  # from the cache
    assert (len(data.user_ids), len(data.item_ids), len(data.click_users)) == (1411, 3272, 216_147)
    pairs = zip(data.user_ids[data.click_users], data.item_ids[data.click_items], strict=True)
    assert set(pairs) == {(int(user), item) for user in likes for item in likes[user]}
    for item, row in zip(data.item_ids, data.item_features, strict=True):
        assert set(np.flatnonzero(row)) == set(videos[str(item)]["feature_index"])
    np.testing.assert_allclose(np.linalg.norm(data.item_features, axis=1), 1, rtol=1e-6)


def test_a_copy_saved_by_an_editor_loads_and_an_edited_one_is_named(public_data, tmp_path):
    copy = shutil.copytree(public_data("kuairec"), tmp_path / "a", copy_function=shutil.copyfile)
    path = copy / "review_dict_test.json"
    path.write_text(path.read_text() + "\r\n", encoding="utf-8-sig")
    assert len(load_kuairec(copy).click_users) == 216_147
    path.write_bytes(path.read_bytes().replace(b"8525", b"8526", 1))
    with pytest.raises(fbgym.DataError, match=r"review_dict_test\.json is damaged"):
        load_kuairec(copy)
