"""A policy's probabilities for a log's events: from a fixed policy, or an agent as it learns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, NoReturn

import numpy as np

from fbgym.agent import Batch, optional_method, rounds_of
from fbgym.arrays import Bools, Floats, Ints
from fbgym.errors import SettingError
from fbgym.offline.view import SAME_LOG, View
from fbgym.tables.log import Events

_ENOUGH_SHUFFLES = 40
_TOLERANCE = 1e-5  # of a sum of probabilities, which may be float32


class Policy:
    """An agent that is asked about each event before it may learn from it."""

    def __init__(self, name: str, agent: Any, view: View, retrain_every: int | None) -> None:
        """A trained agent has no `retrain_every`, and never learns."""
        self.name, self.view, self._agent, self._retrain_every = name, view, agent, retrain_every
        self._with_ids = not hasattr(agent, "update")
        self.ignores_items: bool | None = None  # whether it always favours the same slots

    def play(self, start: int, events: Events, candidates: Ints) -> Floats:
        """(rows, slots): its probabilities for the log's events from number `start` on."""
        probabilities, row = np.empty(candidates.shape), 0
        while row < len(events):
            size = len(events)
            if self._retrain_every is not None:  # more often at first, when it learns the most
                size = max(1, min((start + row) // 10, self._retrain_every))
            rows = slice(row, row + size)
            batch = self.view.batch(events[rows], candidates[rows], self._with_ids)
            with self._explaining():
                found = probabilities_of(self.name, self._agent, batch)
            probabilities[rows] = found[:, : candidates.shape[1]]
            self.learn(events[rows], candidates[rows])
            row += size
        if self.ignores_items is not False and len(events) >= _ENOUGH_SHUFFLES:
            first = probabilities[0]
            is_uneven = np.ptp(first[candidates[0] >= 0]) > _TOLERANCE
            self.ignores_items = bool(is_uneven and (probabilities == first).all())
        return probabilities

    def learn(self, events: Events, candidates: Ints) -> None:
        if self._retrain_every is not None:
            slots = (candidates == events.shown[:, None]).argmax(axis=1)
            with self._explaining():
                update_on(self._agent, self.view.batch(events, candidates), slots, events.clicks)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except KeyError as error:
            if error.args == ("user_features",) and self.view.withholds_user_features:
                raise SettingError(
                    f"{self.name} reads user features, and was built on data that encodes them "
                    f"differently from this log. {SAME_LOG}"
                ) from None
            raise
        except IndexError as error:
            error.add_note(
                f"If {self.name} was trained on other data, pass that environment as env=."
            )
            raise


def probabilities_of(name: str, agent: Any, batch: Batch) -> Floats:
    """(rounds, slots): from `probabilities`, or else 1 for the slot that `act` picks.

    A random agent's pick is an unbiased estimate of its probabilities.
    """
    offered = batch["mask"] != 0  # before the agent can change it
    if method := optional_method(agent, "probabilities"):
        # An agent may fill and return the same array every time.
        return checked_probabilities(name, [copy(method(o)) for o in rounds_of(batch)], offered)
    act_batch = optional_method(agent, "act_batch")
    picks = act_batch(batch) if act_batch else [agent.act(obs) for obs in rounds_of(batch)]
    slots = np.asarray(picks)
    if slots.shape != offered.shape[:1] or slots.dtype.kind not in "iu":
        refuse_slot(name, next((each for each in picks if not isinstance(each, int)), picks))
    chosen = (slots[:, None] == np.arange(offered.shape[1])) & offered
    if np.count_nonzero(chosen) < len(slots):
        refuse_slot(name, int(slots[chosen.any(axis=1).argmin()]))
    table: Floats = chosen.astype(np.float64)
    return table


def checked_probabilities(name: str, rows: Sequence[Any], offered: Bools) -> Floats:
    if any(hasattr(kind, "keys") for kind in set(map(type, rows))):
        raise SettingError(
            f"{name}'s probabilities must be an array in the order of the slots, which is random, "
            "and not labelled by item. From a Series, return series[obs['item_ids']].to_numpy()."
        )
    for shape in {np.shape(row) for row in rows} - {offered.shape[1:]}:
        raise SettingError(
            f"{name}'s probabilities must give a number for each of the {offered.shape[1]} slots "
            f"of obs['items'], not an array of shape {shape}"
        )
    table = np.array(rows, dtype=np.float64)
    if (row := first_improper_row(np.where(offered | (table == 0), table, np.nan))) is not None:
        raise SettingError(
            f"{name}'s probabilities must be 0 or more, be 0 where obs['mask'] is 0, and sum to "
            f"1. It gave {table[row]} for the mask {offered[row].astype(int)}."
        )
    return table


def refuse_slot(name: str, pick: object) -> NoReturn:
    raise SettingError(
        f"{name} picked {pick!r}, which is not a slot on offer. Return a position in obs['items'] "
        "where obs['mask'] is 1, not the item."
    )


def update_on(agent: Any, batch: Batch, slots: Ints, rewards: Ints | Floats) -> None:
    if len(slots) > 1 and (update_batch := optional_method(agent, "update_batch")):
        update_batch(batch, slots, rewards.astype(np.float64))
    else:
        for obs, slot, reward in zip(rounds_of(batch), slots.tolist(), rewards, strict=True):
            agent.update(obs, slot, float(reward))


def first_improper_row(probabilities: Floats) -> int | None:
    """The first row that is not a probability distribution."""
    sums_to_one = np.abs(np.einsum("ij->i", probabilities) - 1) <= _TOLERANCE
    if sums_to_one.all() and probabilities.min() >= 0:
        return None
    return int(np.argmin(sums_to_one & (probabilities >= 0).all(axis=1)))
