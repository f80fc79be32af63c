"""The public data sets, as `fbgym data` shows and prepares them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fbgym.datasets.kuairec import KUAIREC, load_kuairec
from fbgym.datasets.lastfm import LASTFM, load_lastfm
from fbgym.datasets.locate import Dataset, find
from fbgym.datasets.movielens import MOVIELENS, load_movielens
from fbgym.datasets.open_bandit import OPEN_BANDIT, load_open_bandit
from fbgym.datasets.yahoo import files as yahoo_files
from fbgym.datasets.yahoo import r6a as yahoo
from fbgym.errors import DataError
from fbgym.files import PathLike


@dataclass(frozen=True)
class Entry:
    title: str
    credit: str
    prepare: Callable[[PathLike | None], object]
    status: Callable[[PathLike | None], str]


def _downloadable(dataset: Dataset, load: Callable[[PathLike | None], object]) -> Entry:
    return Entry(dataset.title, dataset.credit, load, partial(_status, dataset))


def _status(dataset: Dataset, data_dir: PathLike | None) -> str:
    try:
        folder = find(dataset, data_dir)
    except DataError as error:
        return f"Not here: {error}"
    return (
        f"Not here; first use downloads {dataset.url}" if folder is None else f"Found in {folder}"
    )


def _yahoo_status(data_dir: PathLike | None) -> str:
    days = []
    for file in yahoo_files.find_days(data_dir):
        count = yahoo.prepared_events(file)
        state = "not prepared" if count is None else f"{count:,} events"
        days.append(f"Day {file.day} in {file.path}: {state}")
    return "\n  ".join(days) or f"Not here; put your copy in $FBGYM_DATA/{yahoo_files.FOLDER}"


DATASETS = {
    "kuairec": _downloadable(KUAIREC, load_kuairec),
    "lastfm": _downloadable(LASTFM, load_lastfm),
    "movielens": _downloadable(MOVIELENS, load_movielens),
    "open-bandit": _downloadable(OPEN_BANDIT, load_open_bandit),
    "yahoo": Entry(yahoo_files.TITLE, yahoo_files.CREDIT, yahoo.load_yahoo, _yahoo_status),
}
