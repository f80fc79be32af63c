"""Yahoo's Today Module log R6A, prepared a day at a time and replayed from memory maps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fbgym import checks
from fbgym.arrays import Floats, Ints
from fbgym.datasets.cache import Arrays, content_key, prepared
from fbgym.datasets.yahoo.files import EVENT, N_DAYS, DayFile, Days, chosen_days, locate_days
from fbgym.datasets.yahoo.mapped import Append, Mapped, intact, mapped, mapped_path
from fbgym.files import PathLike
from fbgym.tables.groups import MAX_GROUPS, N_GROUPS, Groups, group_users
from fbgym.tables.log import ClickLog, Events

_GROUP = np.dtype("<u2")
_BLOCK = 1 << 16


def load_yahoo(
    data_dir: PathLike | None = None, days: Days = None, n_groups: int = N_GROUPS
) -> ClickLog:
    """The chosen days, prepared first where they are not yet. By default, all that are at hand."""
    n_groups = checks.count("n_groups", n_groups, most=MAX_GROUPS)
    at_hand = locate_days(data_dir)
    files = chosen_days(at_hand, days)
    # The first day defines the groups whichever days are played, so a user keeps its meaning.
    read = {file: _prepared_day(file) for file in dict.fromkeys([at_hand[0], *files])}
    groups = _groups(read[at_hand[0]], n_groups)
    tables = [read[file] for file in files]
    users = [_users(table, groups) for table in tables]
    item_ids, item_features, article_notes = _articles(tables)
    pools = _pools(tables, item_ids)

    notes = []
    if days is None and len(files) < N_DAYS:
        notes.append(f"Only days {[file.day for file in files]} of R6A's {N_DAYS} are at hand.")
    if at_hand[0].day != 1:
        notes.append(f"Day 1 is missing, so the user groups come from day {at_hand[0].day}.")
    for file, table in zip(files, tables, strict=True):
        notes += [
            f"{file.path.name}: dropped {count:,} line{'s' * (count > 1)} "
            f"(first at line {line}): {cause}."
            for cause, count, line in table.summary["dropped"]
        ]
    digests = (part.digest.encode() for part in (*tables, *users))
    return ClickLog(
        blocks=_Days(tables, users, pools),
        n_events=sum(table.n_rows for table in tables),
        pools=pools,
        user_ids=np.arange(len(groups)),
        item_ids=item_ids,
        item_features=item_features,
        influence=groups.influence(),
        digest=content_key([*digests, pools.astype("<i4").tobytes()]),
        user_feature_limit=1.0,
        notes=(*notes, *article_notes),
    )


def prepared_events(file: DayFile) -> int | None:
    """How many events the day's prepared copy holds, or None if it has no sound one."""
    table = intact(file.prepared_path(), EVENT)
    return None if table is None else table.n_rows


@dataclass(frozen=True, eq=False)
class _Days:
    """Maps one day at a time."""

    tables: Sequence[Mapped]
    users: Sequence[Mapped]
    pools: Ints  # one day's after another's

    def __iter__(self) -> Iterator[Events]:
        first_pool = 0
        for table, groups in zip(self.tables, self.users, strict=True):
            rows, users = table.rows(), groups.rows()
            for start in range(0, len(rows), _BLOCK):
                block = rows[start : start + _BLOCK]
                pools = block["pool"].astype(np.int64) + first_pool
                yield Events(
                    users=users[start : start + _BLOCK],
                    pools=pools,
                    shown=self.pools.take(pools * self.pools.shape[1] + block["slot"]),
                    clicks=block["click"],
                    user_features=block["features"],
                )
            first_pool += len(table.summary["pools"])


def _prepared_day(file: DayFile) -> Mapped:
    def build(append: Append) -> object:
        from fbgym.datasets.yahoo.r6a_day import read_day  # loads numba

        return read_day(file.path, append)

    return mapped(file.prepared_path(), EVENT, build)


def _groups(table: Mapped, n_groups: int) -> Groups:
    def build() -> Arrays:
        groups = group_users(table.rows()["features"], n_groups)
        return {name: np.asarray(value) for name, value in vars(groups).items()}

    arrays = prepared("r6a-groups-1", content_key([f"{table.digest} {n_groups}".encode()]), build)
    return Groups(arrays["points"], arrays["origin"], float(arrays["step"]))


def _users(table: Mapped, groups: Groups) -> Mapped:
    def build(append: Append) -> None:
        features = table.rows()["features"]
        for start in range(0, len(features), _BLOCK):
            append(groups.of(features[start : start + _BLOCK]).astype(_GROUP))

    key = content_key([table.digest.encode(), groups.centres.tobytes()])
    return mapped(mapped_path("r6a-users-1", key), _GROUP, build)


def _articles(tables: Sequence[Mapped]) -> tuple[Ints, Floats, list[str]]:
    """Each article has the first of its fullest descriptions, with 0 for what that lacks."""
    described: dict[int, dict[tuple[float | None, ...], None]] = defaultdict(dict)
    for table in tables:
        for article, features in table.summary["articles"]:
            described[article][tuple(features)] = None
    ids = np.array(sorted(described))
    fullest = [min(described[article], key=lambda row: row.count(None)) for article in ids]
    features = np.array(fullest, dtype=np.float64)
    oddities = {
        "Articles that lack features stay in their pools, with 0 for those": (
            ids[np.isnan(features).any(axis=1)]
        ),
        "Articles whose features change keep their first full ones": (
            ids[[len(described[article]) > 1 for article in ids]]
        ),
    }
    notes = [
        f"{what}: {', '.join(map(str, odd[:5]))}{f' and {len(odd) - 5:,} more' * (len(odd) > 5)}."
        for what, odd in oddities.items()
        if len(odd)
    ]
    return ids, np.nan_to_num(features), notes


def _pools(tables: Sequence[Mapped], item_ids: Ints) -> Ints:
    listed = [pool for table in tables for pool in table.summary["pools"]]
    pools = np.full((len(listed), max(map(len, listed))), -1, dtype=np.int32)
    for row, pool in zip(pools, listed, strict=True):
        row[: len(pool)] = item_ids.searchsorted(pool)
    return pools
