"""The HetRec 2011 Last.fm data set."""

import codecs
import csv
import hashlib
import io
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from fbgym.datasets.cache import Arrays, content_key, packed_names, prepared, unpacked_names
from fbgym.datasets.locate import Dataset, locate, read_bytes
from fbgym.errors import DataError
from fbgym.files import Folder, PathLike
from fbgym.tables.features import principal_components, tfidf, unit_rows
from fbgym.tables.interactions import Interactions

N_FEATURES = 25

# The start of each file's sha256 once its line ends are made alike, since copies differ in those.
_CHECKSUMS = {
    "artists.dat": "08284fa8ec3914ed97500ca389316fb9",
    "tags.dat": "cdd379a5536c68b550747b00fe6286aa",
    "user_artists.dat": "edbb24b56424eadec8fbe60f05037749",
    "user_friends.dat": "5c6e9f9e1fb544a1dd2144fa861d5c5f",
    "user_taggedartists.dat": "2472e517cd7f3e6f3be4ea8909cdc1db",
}

LASTFM = Dataset(
    title="HetRec 2011 Last.fm",
    credit="Fernández-Tobías, Cantador and Bellogín, from Last.fm; for non-commercial use",
    folder="hetrec2011-lastfm-2k",
    files=tuple(_CHECKSUMS),
    url="https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip",
    sha256="6738f48195667ff03caaab4d32ca9a3133d8cc026b7c3cdaf6ce1010e913c59c",
)


def load_lastfm(data_dir: PathLike | None = None) -> Interactions:
    folder = locate(LASTFM, data_dir)
    files = {name: read_bytes(folder, name) for name in LASTFM.files}
    arrays = prepared("lastfm-1", content_key(files.values()), lambda: _prepare(folder, files))
    n_users = len(arrays["user_ids"])
    users, friends = arrays["friendships"]
    return Interactions(
        user_ids=arrays["user_ids"],
        item_ids=arrays["item_ids"],
        click_users=arrays["listens"][0],
        click_items=arrays["listens"][1],
        item_features=arrays["item_features"],
        graph=sparse.csc_array((np.ones(len(users)), (users, friends)), shape=(n_users, n_users)),
        item_names=unpacked_names(arrays["item_names"]),
    )


def _prepare(folder: Folder, files: Mapping[str, bytes]) -> Arrays:
    import pandas as pd

    artists, tags, listens, friendships, taggings = (
        pd.read_csv(
            io.BytesIO(_verified(folder, name, content)),
            sep="\t",
            quoting=csv.QUOTE_NONE,  # some names start with a quote
            keep_default_na=False,
            encoding="latin-1" if name == "tags.dat" else "utf-8",
        )
        for name, content in files.items()
    )
    artists = artists.sort_values("id")
    user_ids, item_ids = np.unique(listens["userID"]), artists["id"].to_numpy()
    tag_text = taggings.merge(tags, on="tagID").groupby("artistID")["tagValue"].agg(" ".join)
    weights = tfidf(tag_text.reindex(item_ids, fill_value="").tolist())
    return {
        "user_ids": user_ids,
        "item_ids": item_ids,
        "listens": np.array(
            [user_ids.searchsorted(listens["userID"]), item_ids.searchsorted(listens["artistID"])]
        ),
        "friendships": user_ids.searchsorted(friendships.to_numpy().T),
        "item_features": unit_rows(principal_components(weights, N_FEATURES)).astype(np.float32),
        "item_names": packed_names(artists["name"]),
    }


def _verified(folder: Folder, name: str, content: bytes) -> bytes:
    rows = content.removeprefix(codecs.BOM_UTF8).splitlines()
    lines = b"\n".join(row for row in rows if row.strip())
    if not hashlib.sha256(lines).hexdigest().startswith(_CHECKSUMS[name]):
        raise DataError(
            f"{folder / name} is damaged, cut off or edited: its checksum is not that of the "
            f"published file. Replace it with the one in {LASTFM.url}"
        )
    return lines
