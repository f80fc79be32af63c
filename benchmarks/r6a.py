"""Writes simulated files in the format of Yahoo's R6A log, quirks and all. No value is Yahoo's.

Features come in the order 2, 3, 4, 5, 6, 1; pools of 19 to 25 change through the day; articles
share feature vectors; article 109528 has one feature, outside 1 to 6; times move by 300 s.
"""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fbgym.arrays import Floats, Ints
from fbgym.datasets.yahoo.files import file_name
from fbgym.datasets.yahoo.simulated import CLICK_RATE, changing_pools, memberships
from fbgym.seeding import stable_stream

ODD_ARTICLE = 109528

_FIRST_ARTICLE = 109500
_DAILY_ARTICLES, _NEW_DAILY = 45, 25
_START_OF_MAY = 1241160900
_ORDER = (2, 3, 4, 5, 6, 1)
_VISIT = b"0000000000 000000 0 |user " + b"".join(b"%d:0.000000 " % index for index in _ORDER)
_LINES_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class SimulatedDay:
    """What a day's file says, for checking a reader against."""

    day: int
    times: Ints
    shown: Ints  # article ids
    clicks: Ints
    user_features: Floats  # (n, 6), by index
    pool_of_event: Ints
    pools: list[list[int]]

    def write(self, folder: Path, packed: bool = True, level: int = 6) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / file_name(self.day).removesuffix("" if packed else ".gz")
        with gzip.open(path, "wb", level) if packed else path.open("wb") as file:
            file.writelines(self.texts())
        return path

    def texts(self) -> Iterator[bytes]:
        """The file, some lines at a time. Fields have fixed widths, so lines are array rows."""
        edges = self.pool_of_event.searchsorted(np.arange(len(self.pools) + 1))
        for pool, (first, last) in zip(self.pools, pairwise(edges), strict=True):
            line = np.frombuffer(_VISIT + b" ".join(map(_article_text, pool)) + b"\n", np.uint8)
            for start in range(first, last, _LINES_AT_ONCE):
                rows = slice(start, min(start + _LINES_AT_ONCE, last))
                lines = np.tile(line, (rows.stop - start, 1))
                lines[:, :10] = _digits(self.times[rows], 10)
                lines[:, 11:17] = _digits(self.shown[rows], 6)
                lines[:, 18:19] = _digits(self.clicks[rows], 1)
                for index in _ORDER:
                    at = _VISIT.index(b"%d:" % index) + 2
                    millionths = np.rint(1e6 * self.user_features[rows, index - 1].astype(float))
                    lines[:, [at, *range(at + 2, at + 8)]] = _digits(millionths.astype(int), 7)
                yield lines.tobytes()


def simulate_day(day: int, n_events: int, seed: int = 0) -> SimulatedDay:
    """Day 1 to 10 of May 2009. Article 109528 is live on days 1 and 2."""
    rng = stable_stream(seed, f"r6a day {day}")
    table = changing_pools(rng, _DAILY_ARTICLES)
    first_article = _FIRST_ARTICLE + _NEW_DAILY * (day - 1)
    pool_of_event = np.arange(n_events) * len(table) // n_events
    slots = rng.randint(np.count_nonzero(table >= 0, axis=1)[pool_of_event], dtype=np.int64)
    shown = first_article + table[pool_of_event, slots]
    visitors = memberships(rng, n_events, concentration=0.3)
    liking = visitors[np.arange(n_events), 1 + shown % 5]
    return SimulatedDay(
        day=day,
        times=_START_OF_MAY + 86_400 * (day - 1) + 300 * (np.arange(n_events) * 288 // n_events),
        shown=shown,
        clicks=(rng.random_sample(n_events) < CLICK_RATE * (0.5 + 2.5 * liking)).astype(np.int64),
        user_features=visitors,
        pool_of_event=pool_of_event,
        pools=[(first_article + rng.permutation(row[row >= 0])).tolist() for row in table],
    )


def article_features(article: int) -> Floats:
    """Features 1 to 6. Neighbouring ids share theirs."""
    features: Floats = memberships(stable_stream(article // 2, "article"), 1, concentration=0.6)[0]
    return features * (article != ODD_ARTICLE)


def _article_text(article: int) -> bytes:
    if article == ODD_ARTICLE:
        return b"|%d 7:1.000000" % article
    features = article_features(article)
    return b"|%d" % article + b"".join(b" %d:%f" % (index, features[index - 1]) for index in _ORDER)


def _digits(numbers: Ints, width: int) -> NDArray[Any]:
    return numbers[:, None] // 10 ** np.arange(width)[::-1] % 10 + ord("0")
