"""Finding the days of Yahoo's R6A log, and their prepared copies."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fbgym import checks
from fbgym.datasets.cache import content_key
from fbgym.datasets.yahoo.mapped import mapped_path
from fbgym.errors import DataError, DataNotFoundError, SettingError
from fbgym.files import PathLike, reading

Days: TypeAlias = int | str | Iterable[int | str] | None

TITLE = "Yahoo! Front Page Today Module User Click Log (R6A)"
CREDIT = "Yahoo! Webscope; licensed person by person, and never to be redistributed"
FOLDER = "yahoo-r6a"
N_DAYS = 10
NOT_R6B = (
    "this is R6B (ydata-fp-td-clicks-v2_0, October 2011), which has no article features. "
    "YahooReplay-v0 needs R6A (ydata-fp-td-clicks-v1_0, May 2009)."
)
# A prepared event. `slot` is the shown article's place in its pool, in the order of their ids.
EVENT = np.dtype([("features", "<f4", (6,)), ("pool", "<i4"), ("slot", "<u2"), ("click", "u1")])

_DAY_ZERO = 20090500
_NAME = re.compile(r"ydata-fp-td-clicks-v1_0\.200905(\d\d)(\.txt)?(\.gz)?", re.IGNORECASE)
_SAMPLE_BYTES = 1 << 16


@dataclass(frozen=True)
class DayFile:
    day: int  # of May 2009
    path: Path

    def prepared_path(self) -> Path:
        """Keyed by the file's size, time of change and two ends: hashing it all takes minutes."""
        with reading(self.path), self.path.open("rb") as file:
            status, start = self.path.stat(), file.read(_SAMPLE_BYTES)
            file.seek(max(0, status.st_size - _SAMPLE_BYTES))
            key = content_key(
                [f"{status.st_size} {status.st_mtime_ns}".encode(), start, file.read()]
            )
        return mapped_path(f"r6a-day{self.day:02}-1", key)


def find_days(data_dir: PathLike | None = None) -> list[DayFile]:
    """The days at hand, in date order: in `data_dir` if it is given, else under $FBGYM_DATA."""
    for folder in _folders(data_dir):
        # Of two copies the gzipped one wins, since only it can prove that it is whole.
        paths = sorted(folder.glob("*"), key=lambda path: (path.suffix.lower() == ".gz", path))
        found = {int(match[1]): path for path in paths if (match := _NAME.fullmatch(path.name))}
        if found:
            return [DayFile(day, found[day]) for day in sorted(found)]
    return []


def locate_days(data_dir: PathLike | None = None) -> list[DayFile]:
    if found := find_days(data_dir):
        return found
    folders = _folders(data_dir)
    for folder in folders:
        if other := min(folder.glob("ydata-fp-td-clicks-v2_0.*"), default=None):
            raise DataError(f"{other}, line 1: {NOT_R6B}")
    where = f"is not in {folders[0]}" if folders else "was not found"
    raise DataNotFoundError(
        f"The {TITLE} {where}. It is licensed person by person, so fbgym cannot download it. Put "
        f"your files, {file_name(1)} to {file_name(N_DAYS)}, gzipped or unpacked, in "
        f"$FBGYM_DATA/{FOLDER}, or pass their folder as data_dir. "
        "YahooReplaySim-v0, a simulated log of the same shape, needs no data."
    )


def chosen_days(files: list[DayFile], days: Days) -> list[DayFile]:
    if days is None:
        return files
    if isinstance(days, str) or not isinstance(days, Iterable):
        if 1 < (day := _day(days)) <= N_DAYS and str(days) == str(day):
            raise SettingError(
                f"days={day} could mean one day or {day} days. "
                f"Write days=[{day}] or days={list(range(1, day + 1))}."
            )
        days = [days]
    wanted = {_day(day) for day in days}
    if not wanted:
        raise SettingError("days is empty. Name some, such as days=[1, 2], or leave it out.")
    if lacking := sorted(wanted - {file.day for file in files}):
        raise DataNotFoundError(
            f"{files[0].path.parent} lacks {', '.join(map(file_name, lacking))}. "
            f"Add what is missing, or choose among days={[file.day for file in files]}."
        )
    return [file for file in files if file.day in wanted]


def file_name(day: int) -> str:
    return f"ydata-fp-td-clicks-v1_0.{_DAY_ZERO + day}.gz"


def _day(given: object) -> int:
    """The day of the month, from 3, 20090503 or "2009-05-03"."""
    if match := re.fullmatch(r"(?:2009-?05-?)?(\d\d?)", str(given)):
        given = int(match[1])
    return checks.count("each of days, a day of May 2009,", given, most=31)


def _folders(data_dir: PathLike | None) -> list[Path]:
    if data_dir is not None:
        place = checks.path("data_dir", data_dir)
        return [place, place / FOLDER]
    if root := os.environ.get("FBGYM_DATA"):
        place = Path(root).expanduser()
        return [place / FOLDER, place]
    return []
