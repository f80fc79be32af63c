"""The one Gymnasium environment: it walks through the rounds of a source."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np

from fbgym import checks
from fbgym.envs import render, spaces
from fbgym.envs.base import EpisodeOverError as EpisodeOverError
from fbgym.envs.base import SourceView, episode_seed
from fbgym.envs.catalog import Builder
from fbgym.envs.outcomes import Outcomes
from fbgym.envs.rounds import Rounds, aligned, padded
from fbgym.envs.spaces import InvalidActionError as InvalidActionError
from fbgym.envs.stepping import Step, step_batches, step_picks, step_slates
from fbgym.envs.tally import Tally


class RecommendationEnv(SourceView, gym.Env[Any, Any]):
    """Shows a user and some candidates, and pays the reward of the slot that is picked.

    With `batch_size` a step is that many rounds, and with `slate_size` a pick is that many slots.
    """

    metadata = {"render_modes": list(render.MODES), "render_fps": 1}  # noqa: RUF012

    def __init__(self, source: Builder, render_mode: str | None = None, **arguments: Any) -> None:
        self.render_mode = checks.one_of("render_mode", render_mode, (None, *render.MODES))
        super().__init__(source, arguments)
        self.action_space = spaces.action_space(self.problem)
        self.observation_space = spaces.observation_space(self.source)
        self._shape, self._n_slots = spaces.action_shape(self.problem), self.problem.n_candidates
        self._n_plain_actions = 0 if self._shape else self._n_slots
        self._advance: Callable[[Any], Step] = _refuse_step
        self._seed, self._over = 0, True
        self._blocks: Iterator[Rounds] = iter(())  # those after the current one
        self._outcomes: Outcomes | None = None  # of the current block
        self._start = 0  # the number of its first round
        self._actions: list[Any] = []  # taken in it, one for each step
        self._n_tallied = 0  # of those actions
        self._tally: Tally | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        seed = None if seed is None else checks.count("seed", seed, least=0)
        super().reset(seed=seed)
        self._update_tally()
        self._tally = None if self._tally is None else Tally(self.source)
        self._seed, self._start, self._over = episode_seed(seed, self.np_random), 0, False
        self._blocks = self._episode()
        return self._enter(next(self._blocks)), {}

    def step(self, action: Any) -> Step:
        if type(action) is not int or not 0 <= action < self._n_plain_actions:
            action = self._checked(action)
        return self._advance(action)

    def tally(self) -> Tally:
        """The totals of this episode so far, which no wrapper can change.

        Only an environment that has been asked once keeps them, so call this before playing.
        """
        if self._tally is None:
            self._tally, self._n_tallied = Tally(self.source), len(self._actions)
        self._update_tally()
        return self._tally

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self._outcomes is None:
            raise EpisodeOverError("Call reset() before render()")
        number = min(self._n_played, self.problem.horizon - 1)
        return render.frame(self, number, self._outcomes.rounds[number - self._start :])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_advance": _refuse_step, "_blocks": iter(())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not self._over:  # generators cannot be pickled, so draw the episode again up to here
            self._blocks, drawn = self._episode(), 0
            while drawn <= self._start:
                drawn += len(next(self._blocks))
            self._start_stepping()

    @property
    def _n_played(self) -> int:
        return self._start + len(self._actions) * (self.batch_size or 1)

    def _checked(self, action: Any) -> Any:
        if not self._shape:
            return spaces.checked_slot(action, self._n_slots)
        if (size := self.batch_size) and 0 < (left := self.problem.horizon - self._n_played) < size:
            # A short last batch takes an action with or without picks for its padding.
            with suppress(InvalidActionError):
                picks = spaces.checked_slots(action, (left, *self._shape[1:]), self._n_slots)
                return np.resize(picks, self._shape)
        return spaces.checked_slots(action, self._shape, self._n_slots)

    def _episode(self) -> Iterator[Rounds]:
        blocks, size = self.source.episode(self._seed), self.batch_size
        return blocks if size is None else padded(size, aligned(size, blocks))

    def _enter(self, block: Rounds) -> Any:
        self._outcomes, self._actions, self._n_tallied = Outcomes(block), [], 0
        return self._start_stepping()

    def _start_stepping(self) -> Any:
        """Start to play the current block, and give the observation that is due."""
        assert self._outcomes is not None
        step = step_batches if self.batch_size else step_slates if self.slate_size else step_picks
        steps = step(self.source, self._outcomes, self._actions, self._finish_block)
        self._advance = steps.send
        return next(steps)[0]

    def _finish_block(self, reward: float, info: dict[str, Any]) -> Step:
        assert self._outcomes is not None
        self._update_tally()
        if (following := next(self._blocks, None)) is not None:
            self._start = self._n_played
            return self._enter(following), reward, False, False, info
        self._advance, self._over, block = _refuse_step, True, self._outcomes.rounds
        last = slice(-(self.batch_size or 1), None)
        if self.batch_size:
            return spaces.observe(self.source, block, last), reward, False, True, info
        return next(spaces.observe_each(self.source, block, last)), reward, False, True, info

    def _update_tally(self) -> None:
        if self._tally is None or self._outcomes is None or self._n_tallied == len(self._actions):
            return
        taken, start = self._actions[self._n_tallied :], self._n_tallied * (self.batch_size or 1)
        actions = np.concatenate(taken) if self.batch_size else np.array(taken, dtype=np.int64)
        users = self._outcomes.rounds.users[start : start + len(actions)]
        self._tally.add(users, self._outcomes.of(actions, start))
        self._n_tallied = len(self._actions)


def _refuse_step(_: Any) -> NoReturn:
    raise EpisodeOverError("No round is being played: call reset() to start an episode")
