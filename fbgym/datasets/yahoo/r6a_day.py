"""Reading one day's file of Yahoo's R6A log into compact rows."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from fbgym.arrays import Ints
from fbgym.datasets.yahoo import r6a_scan as scanner
from fbgym.datasets.yahoo.files import EVENT, NOT_R6B
from fbgym.datasets.yahoo.mapped import Append
from fbgym.errors import DataError
from fbgym.files import reading

_CAUSES = {
    scanner.BAD_START: "no time, article and click (0 or 1) at the start",
    scanner.BAD_USER: "the user's features are not 1 to 6, each from 0 to 1",
    scanner.BAD_POOL: "the pool is missing, unreadable or repeats an article",
    scanner.NOT_IN_POOL: "the shown article is not in the pool",
}
_ARTICLE = re.compile(rb"\s*(\d{1,9})((?:\s+\d{1,9}:-?\d{1,9}\.?\d*(?:[eE](?:-\d+|\+?0+))?)*)\s*")
_ID_SPAN = 10**9
_ONE_FEATURE_ARTICLE = b"109528"
_CHUNK_BYTES = 1 << 20
_MAX_LINE_BYTES = 100_000
_MAX_POOL_ENTRIES = 2_000_000  # over a day's distinct pools
_TRIAL_LINES = 100_000  # a file may be refused as mostly unusable from here on


def read_day(path: Path, append: Append) -> dict[str, Any]:
    """Append the file's events, and give its pools, its articles and what was dropped."""
    day = _Day(path)
    with reading(path):
        for text in day.texts():
            append(day.events(text))
            if day.n_lines >= _TRIAL_LINES:
                day.refuse_if_mostly_unusable()
    day.refuse_if_mostly_unusable()
    if day.n_events == 0:
        raise DataError(f"{path}, line 1: the file is empty. Replace it with a fresh copy.")
    return {
        "pools": list(day.pools),
        "articles": list(day.articles),
        "dropped": [[_CAUSES[cause], *found] for cause, found in sorted(day.dropped.items())],
    }


class _Day:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.n_lines = self.n_events = self.n_pool_entries = 0
        self.pools: dict[tuple[int, ...], int] = {}  # sorted ids, to the pool's number
        self.articles: dict[tuple[int, tuple[float | None, ...]], None] = {}  # in order of arrival
        self.dropped: dict[int, list[int]] = {}  # by cause: how many lines, and the first
        self.last_pool = b""
        self.pool_in = lru_cache(256)(self._pool_in)

    def texts(self) -> Iterator[bytes]:
        """The file in pieces of whole lines."""
        rest, size = b"", self.path.stat().st_size
        with (
            self.path.open("rb") as raw,
            tqdm(total=size, desc=self.path.name, unit="B", unit_scale=True, delay=2) as progress,
        ):
            file = gzip.GzipFile(fileobj=raw) if self.path.suffix.lower() == ".gz" else raw
            while chunk := self._read(file):
                progress.update(raw.tell() - progress.n)
                if end := chunk.rfind(b"\n") + 1:
                    yield rest + memoryview(chunk)[:end]
                    rest = b""
                rest += chunk[end:]
                if len(rest) > _MAX_LINE_BYTES:
                    raise self._error(f"the line is longer than {_MAX_LINE_BYTES:,} bytes")
        if rest.strip():
            if self._is_cut_off(rest):
                raise self._error("the file is cut off")
            yield rest + b"\n"

    def events(self, text: bytes) -> NDArray[Any]:
        if self.n_lines == 0:
            text = text.removeprefix(codecs.BOM_UTF8)
        if self.n_events == 0 and (r6b := re.search(rb"(?m)^\d+ id-\d+ [01] \|user", text)):
            line = self.n_lines + text.count(b"\n", 0, r6b.start()) + 1
            raise DataError(f"{self.path}, line {line}: {NOT_R6B}")
        fields, features = scanner.scan(text)
        verdicts = fields[:, scanner.VERDICT]
        lines = np.flatnonzero(verdicts == scanner.USABLE)
        events = np.zeros(len(lines), EVENT)
        events["features"], events["click"] = features[lines], fields[lines, scanner.CLICK]
        verdicts[lines] = self._place_in_pools(text, fields[lines], events)
        for cause in np.unique(verdicts[verdicts > scanner.BLANK]).tolist():
            found = np.flatnonzero(verdicts == cause)
            self.dropped.setdefault(cause, [0, self.n_lines + int(found[0]) + 1])[0] += len(found)
        usable = verdicts[lines] == scanner.USABLE
        self.n_lines += len(fields)
        self.n_events += int(usable.sum())
        return events if usable.all() else events[usable]

    def refuse_if_mostly_unusable(self) -> None:
        n_dropped = sum(count for count, _ in self.dropped.values())
        if n_dropped > self.n_events:
            cause = max(self.dropped, key=self.dropped.__getitem__)
            raise self._error(
                f"{_CAUSES[cause]}. {n_dropped:,} of the first {self.n_lines:,} lines are unusable",
                line=self.dropped[cause][1],
            )

    def _place_in_pools(self, text: bytes, fields: Ints, events: NDArray[Any]) -> Ints:
        """Fill in each event's pool and the shown article's slot there, and give the verdicts."""
        changes = fields[:, scanner.POOL_END] > 0
        numbers, members = [], []
        for run, (start, end) in enumerate(fields[changes, scanner.POOL_START :].tolist()):
            self.last_pool = text[start:end]
            ids = self.pool_in(tuple(sorted(self.last_pool.split(b"|")[1:])))  # in any order
            numbers.append(self.pools.get(ids, -1))
            members += [run * _ID_SPAN + article for article in ids]
        # One search over (run, article) serves however often the pool changes.
        runs, shown = changes.cumsum() - 1, fields[:, scanner.SHOWN]
        keys, wanted = np.array([*members, 2**62]), runs * _ID_SPAN + shown
        places = keys.searchsorted(wanted)
        events["pool"] = pools = np.array(numbers, dtype=np.int64)[runs]
        events["slot"] = places - keys.searchsorted(runs * _ID_SPAN)
        held = (keys[places] == wanted) & (shown < _ID_SPAN)
        return np.where(pools < 0, scanner.BAD_POOL, ~held * scanner.NOT_IN_POOL)

    def _pool_in(self, parts: tuple[bytes, ...]) -> tuple[int, ...]:
        """Take note of a pool and its articles, and give its ids; none if it is unusable."""
        articles = [article for part in parts if (article := _article(part))]
        ids = tuple(sorted({article for article, _ in articles}))
        if len(ids) < len(parts):
            return ()
        self.articles.update(dict.fromkeys(articles))
        if ids not in self.pools:
            self.pools[ids] = len(self.pools)
            self.n_pool_entries += len(ids)
        if self.n_pool_entries + len(self.articles) > _MAX_POOL_ENTRIES:
            raise self._error(f"by here, the pools differ in over {_MAX_POOL_ENTRIES:,} entries")
        return ids

    def _is_cut_off(self, line: bytes) -> bool:
        """Whether a last line with no newline stops short."""
        pool, before = b"|" + line.split(b"|", 2)[-1].rstrip(), self.last_pool.rstrip()
        if before.startswith(pool):
            return pool != before
        words = line.rpartition(b"|")[2].split()
        n_words = 2 if words[:1] == [_ONE_FEATURE_ARTICLE] else 1 + scanner.N_FEATURES
        return line.count(b"|") < 2 or len(words) < n_words or line.endswith(b":")

    def _read(self, file: io.BufferedIOBase) -> bytes:
        try:
            return file.read1(_CHUNK_BYTES)
        except EOFError as error:
            raise self._error("the file is cut off") from error
        except (zlib.error, gzip.BadGzipFile) as error:
            raise self._error(f"the file is damaged at or before here ({error})") from error

    def _error(self, cause: str, line: int | None = None) -> DataError:
        return DataError(
            f"{self.path}, line {line or self.n_lines + 1}: {cause}. "
            "Replace it with a fresh copy from R6A, or move it out of the folder."
        )


@lru_cache(4096)
def _article(text: bytes) -> tuple[int, tuple[float | None, ...]] | None:
    """The id and features 1 to 6, with None for each that is not given."""
    if not (match := _ARTICLE.fullmatch(text)):
        return None
    pairs = (word.split(b":") for word in match[2].split())
    given = {int(index): float(value) for index, value in pairs}
    return int(match[1]), tuple(given.get(index + 1) for index in range(scanner.N_FEATURES))
