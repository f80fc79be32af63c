"""The MovieLens latest-small data set."""

from dataclasses import replace

import numpy as np

from fbgym.datasets.cache import Arrays, content_key, packed_names, prepared, unpacked_names
from fbgym.datasets.locate import Dataset, locate, read_bytes
from fbgym.files import Folder, PathLike
from fbgym.tables.interactions import Interactions
from fbgym.tables.roles import ITEM, RATING, USER

THRESHOLD = 4

MOVIELENS = Dataset(
    title="MovieLens latest-small",
    credit="Harper and Konstan, GroupLens; for non-commercial use",
    folder="ml-latest-small",
    files=("ratings.csv", "movies.csv", "tags.csv"),
    url="https://files.grouplens.org/datasets/movielens/ml-latest-small.zip",
    sha256="696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
)

_CLICKS_CHECKSUM = "a5aa6b78874fd93fe0ae6e841d9543c9"


def load_movielens(data_dir: PathLike | None = None) -> Interactions:
    folder = locate(MOVIELENS, data_dir)
    key = content_key(read_bytes(folder, name) for name in MOVIELENS.files)
    arrays = prepared("movielens-1", key, lambda: _prepare(folder))
    data = Interactions(
        user_ids=arrays["user_ids"],
        item_ids=arrays["item_ids"],
        click_users=arrays["click_users"],
        click_items=arrays["click_items"],
        item_features=arrays["item_features"],
        item_names=unpacked_names(arrays["item_names"]),
    )
    clicks = (part.astype("<i4").tobytes() for part in (data.click_users, data.click_items))
    if content_key(clicks).startswith(_CLICKS_CHECKSUM):
        return data
    note = f"{folder} is not {MOVIELENS.title} of September 2018, so published scores do not apply"
    return replace(data, notes=(note,))


def _prepare(folder: Folder) -> Arrays:
    from fbgym.tables.column import places_among
    from fbgym.tables.own_interactions import read_interactions
    from fbgym.tables.table import open_table
    from fbgym.tables.vectors import encode

    ratings = open_table("ratings.csv", folder / "ratings.csv", [USER, ITEM, RATING])
    data = read_interactions(ratings, THRESHOLD)
    described = {}
    for name, wanted in ("movies.csv", ["title", "genres"]), ("tags.csv", ["tag"]):
        table = open_table(name, folder / name, [ITEM])
        roles, columns = table.read(table.named(wanted))
        items = places_among(data.item_ids, roles["item"])
        for field, column in zip(wanted, columns, strict=True):
            described[field] = column[items >= 0], items[items >= 0]
    titles, items = described.pop("title")
    names = np.full(len(data.item_ids), "", dtype=object)
    names[items] = titles.texts.take(titles.codes).to_pylist()
    features = encode(list(described.values()), len(data.item_ids))
    return {
        "user_ids": data.user_ids,
        "item_ids": data.item_ids,
        "click_users": data.click_users,
        "click_items": data.click_items,
        "item_features": features.astype(np.float32),
        "item_names": packed_names(names),
    }
