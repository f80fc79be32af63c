"""Getting a slate from any agent: whole from `act`, ranked by `scores`, or one `act` at a time."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from fbgym.agent import Agent, optional_method
from fbgym.arrays import Ints
from fbgym.envs.spaces import InvalidActionError, checked_slot, checked_slots
from fbgym.problem import Problem


class SlateChooser:
    """`choose(obs)` gives distinct slots. The first answer of `act` decides in which way."""

    def __init__(self, agent: Agent, problem: Problem) -> None:
        from fbgym.envs.cascade import top_slots  # it loads numba

        self._act: Callable[[Any], Any] = agent.act
        self._scores: Any = optional_method(agent, "scores")
        self._size, self._n_slots = problem.slate_size or 1, problem.n_candidates
        self._top_slots = top_slots
        self.choose: Callable[[Any], Ints] = self._first

    def _first(self, obs: Any) -> Ints:
        untouched = deepcopy(obs)
        answer = self._act(obs)
        if np.ndim(answer):
            self.choose = lambda obs: self._whole(self._act(obs))
            return self._whole(answer)
        # An agent may have a helper of its own that is called `scores`, and takes something else.
        with suppress(Exception):
            if np.shape(scores := self._scores(_copied(untouched))) == (self._n_slots,):
                obs.update(untouched)
                self.choose = lambda obs: self._ranked(self._scores(obs), obs["mask"])
                return self._ranked(scores, obs["mask"])
        self.choose = lambda obs: self._one_by_one(_copied(obs), self._act(obs))
        return self._one_by_one(untouched, answer)

    def _whole(self, answer: Any) -> Ints:
        slate = checked_slots(answer, (self._size,), self._n_slots)
        if len(set(slots := slate.tolist())) < self._size:
            raise InvalidActionError(f"The slate {slots} repeats a slot")
        return slate

    def _ranked(self, scores: Any, mask: Any) -> Ints:
        return self._top_slots(np.asarray(scores, np.float64), mask, self._size)

    def _one_by_one(self, rest: Any, answer: Any) -> Ints:
        """Ask again and again, with the slots already chosen turned into padding in `rest`."""
        items, features, mask = rest["items"], rest["features"], rest["mask"]
        slot, offered = checked_slot(answer, self._n_slots), mask.tolist()
        slate, n_left = [slot], sum(offered)
        for _ in range(self._size - 1):
            if not (n_left := n_left - offered[slot]):  # fewer candidates than positions
                slate += [each for each in range(self._n_slots) if each not in slate]
                break
            items[slot], mask[slot] = -1, 0
            features[slot].fill(0)
            slot = checked_slot(self._act(_copied(rest)), self._n_slots)
            slate.append(slot := self._among_the_rest(rest) if slot in slate else slot)
        return np.array(slate[: self._size], dtype=np.int64)

    def _among_the_rest(self, rest: Any) -> int:
        """For an agent that ignores the mask: every slot shows one of the candidates left."""
        shown = np.resize(rest["mask"].nonzero()[0], self._n_slots)
        filled = _copied(rest) | {key: rest[key][shown] for key in ("items", "features", "mask")}
        return int(shown[checked_slot(self._act(filled), self._n_slots)])


def _copied(obs: Any) -> Any:
    """An agent may keep or change what it is shown, so each call gets arrays of its own."""
    copied = obs.copy()
    copied["items"], copied["mask"] = obs["items"].copy(), obs["mask"].copy()
    copied["features"] = obs["features"].copy()
    if "user_features" in obs:
        copied["user_features"] = obs["user_features"].copy()
    return copied
