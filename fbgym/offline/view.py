"""A log's events as observations, in the numbering of users and items that an agent knows."""

from typing import Any

import numpy as np
import pandas as pd

from fbgym.arrays import Bools, Floats, Ints, Labels
from fbgym.errors import SettingError
from fbgym.origins import Origin
from fbgym.tables.log import ClickLog, Events

SAME_LOG = (
    "Put the rows for training and for testing in one log, train on Replay-v0 with horizon=N, "
    "and estimate with skip=N."
)


class View:
    """Users and items are matched by their ids. An item that the agent lacks is not offered."""

    def __init__(self, name: str, log: ClickLog, own: Origin, origin: Origin, is_new: bool) -> None:
        """`own` is the numbering of Replay-v0 on this log, and `origin` is the agent's."""
        is_same_log = (origin.digest, origin.n_user_features) == (own.digest, own.n_user_features)
        if not (is_same_log or log.has_user_ids or len(origin.user_ids) == len(log.user_ids) == 1):
            raise SettingError(
                f"{name} was built on other data, and without a user column the log's visitors "
                f"cannot be matched to its users. {SAME_LOG}"
            )
        self._log, self._width = log, origin.n_candidates
        self._users = _places(log.user_ids, origin.user_ids)
        self._items = np.append(_places(log.item_ids, origin.item_ids), -1)  # -1 finds the last
        self._features = np.pad(origin.item_features, [(0, 1), (0, 0)])
        self.n_unknown_items = int(np.count_nonzero(self._items[:-1] < 0))
        # Each log scales and encodes them in its own way, so another's mean nothing to the agent.
        self._has_user_features = own.n_user_features > 0 and (is_same_log or is_new)
        self.withholds_user_features = not (is_same_log or is_new)

    @property
    def item_features(self) -> Floats:
        """In the log's numbering."""
        features: Floats = self._features[self._items[:-1]]
        return features

    def can_play(self, events: Events) -> Bools:
        """Whether the agent knows each event's user, and any of its candidates."""
        playable: Bools = self._users[events.users] >= 0
        if self.n_unknown_items:
            playable &= self._items[self._log.pools].max(axis=1)[events.pools] >= 0
        return playable

    def batch(self, events: Events, candidates: Ints, with_ids: bool = False) -> dict[str, Any]:
        """Fresh observations whose slots are those of `candidates`, and then any more padding."""
        if (missing := self._width - candidates.shape[1]) > 0:
            candidates = np.pad(candidates, [(0, 0), (0, missing)], constant_values=-1)
        items = self._items.take(candidates)
        batch: dict[str, Any] = {
            "user": self._users[events.users],
            "items": items,
            "features": self._features.take(items, axis=0),
            "mask": (items >= 0).view(np.int8),
        }
        if self._has_user_features:
            batch["user_features"] = np.array(events.user_features, dtype=np.float32)
        if with_ids:
            batch["user_id"] = self._log.user_ids[events.users]
            batch["item_ids"] = self._log.item_ids[candidates]
            if events.positions is not None:
                batch["position"] = events.positions.copy()
        return batch


def _places(ids: Labels, among: Labels) -> Ints:
    """Where each id is in `among`, or -1. They are compared as text, since files hold text."""
    return pd.Index(among).astype(str).get_indexer(pd.Index(ids).astype(str)).astype(np.int64)
