"""KuaiRec's likes: nearly every user saw every video, so a missing pair is a true dislike.

These are the two files of the authors' demo, an extract of the original in which a like is a
watch ratio of 2 or more.
"""

import codecs
import hashlib
import json
from collections.abc import Sequence

import numpy as np

from fbgym.datasets.cache import Arrays, content_key, prepared
from fbgym.datasets.locate import Dataset, locate, read_bytes
from fbgym.errors import DataError
from fbgym.files import Folder, PathLike
from fbgym.tables.features import unit_rows
from fbgym.tables.interactions import Interactions

N_CATEGORIES = 31

KUAIREC = Dataset(
    title="KuaiRec (the authors' extract of likes)",
    credit="Gao et al., CIKM 2022, from Kuaishou; CC BY-SA 4.0",
    folder="kuairec",
    files=("review_dict_test.json", "item_dict-merge.json"),
    url="https://raw.githubusercontent.com/xiwenchao/fully_observed_demo/"
    "ddd1ab6b2f0f021fc74fb725ceb7aca341a55544/data/FM-train-data/",
    sha256=(
        "d758d98abae890f68df871ad86dec2d7fe8fa4cc1842a6d16b980f6fa0c7ed31",
        "fd8530cf284a198d4a57b116bfc4245afec2aba533ae6dc5053b0a371f30d0ca",
    ),
)


def load_kuairec(data_dir: PathLike | None = None) -> Interactions:
    """A video's features mark its categories, and are scaled to length 1."""
    folder = locate(KUAIREC, data_dir)
    files = [read_bytes(folder, name) for name in KUAIREC.files]
    arrays = prepared("kuairec-1", content_key(files), lambda: _prepare(folder, files))
    return Interactions(
        user_ids=arrays["user_ids"],
        item_ids=arrays["item_ids"],
        click_users=arrays["click_users"],
        click_items=arrays["click_items"],
        item_features=arrays["item_features"],
    )


def _prepare(folder: Folder, files: Sequence[bytes]) -> Arrays:
    contents = [content.removeprefix(codecs.BOM_UTF8).strip() for content in files]
    for name, content, sha256 in zip(KUAIREC.files, contents, KUAIREC.sha256, strict=True):
        if hashlib.sha256(content).hexdigest() != sha256:
            raise DataError(
                f"{folder / name} is damaged, cut off or edited: its checksum is not that of the "
                f"published file. Replace it with {KUAIREC.url}{name}"
            )
    likes, videos = map(json.loads, contents)
    pairs = np.array(sorted({(int(user), item) for user, items in likes.items() for item in items}))
    user_ids, users = np.unique(pairs[:, 0], return_inverse=True)
    item_ids, items = np.unique(pairs[:, 1], return_inverse=True)
    categories = np.zeros((len(item_ids), N_CATEGORIES))
    for row, item in zip(categories, item_ids, strict=True):
        row[videos[str(item)]["feature_index"]] = 1
    return {
        "user_ids": user_ids,
        "item_ids": item_ids,
        "click_users": users,
        "click_items": items,
        "item_features": unit_rows(categories).astype(np.float32),
    }
