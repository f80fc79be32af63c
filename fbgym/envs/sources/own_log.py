"""`Replay-v0`: a user's own log of what was shown and clicked."""

from typing import Any

from fbgym.envs.source import MAX_CANDIDATES, Source
from fbgym.envs.sources.own_interactions import with_arguments_of
from fbgym.envs.sources.replay import replay_source
from fbgym.errors import DataError
from fbgym.tables.own_log import load_log


@with_arguments_of(load_log)
def from_tables(horizon: int | None = None, **tables: Any) -> Source:
    data = load_log(**tables)
    if data.pools.shape[1] > MAX_CANDIDATES:
        raise DataError(
            f"The log offers {data.pools.shape[1]:,} items at once, and the limit is "
            f"{MAX_CANDIDATES:,}. List each event's own in a candidates column."
        )
    return replay_source(data, horizon)
