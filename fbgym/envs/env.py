"""The one Gymnasium environment: it walks through the rounds of a source."""

import operator
from collections.abc import Callable, Generator, Iterator
from typing import Any, NoReturn, TypeAlias

import gymnasium as gym
import numpy as np

from fbgym import checks
from fbgym.envs.base import SourceView, episode_seed, observation_space
from fbgym.envs.render import describe_round
from fbgym.envs.rounds import Rounds
from fbgym.envs.source import Source

Step: TypeAlias = tuple[Any, float, bool, bool, dict[str, Any]]

_PAGE_BYTES = 1 << 17  # features are gathered this much at a time, so that they stay in cache


class InvalidActionError(gym.error.InvalidAction, ValueError):
    """An action that is not a slot."""


class EpisodeOverError(gym.error.ResetNeeded, RuntimeError):
    """A step before the first reset, or after the horizon."""


class RecommendationEnv(SourceView, gym.Env[Any, Any]):
    """Shows a user and some candidates, and pays the reward of the slot that is picked."""

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        source: str | Callable[..., Source],
        start: str | None = None,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        self.render_mode = checks.one_of("render_mode", render_mode, (None, "ansi"))
        super().__init__(source, start, arguments)
        self._n_slots = self.problem.n_candidates
        self.action_space = gym.spaces.Discrete(self._n_slots)
        self.observation_space = observation_space(self.source)
        self._seed: int | None = None
        self._played = 0
        self._showing: tuple[Rounds, int] | None = None  # a block, and its first round's number
        self._advance: Callable[[int], Step] = _refuse_step

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        seed = None if seed is None else checks.count("seed", seed, least=0)
        super().reset(seed=seed)
        self._seed, self._played = episode_seed(seed, self.np_random), 0
        return self._resume(self._seed), {}

    def step(self, action: Any) -> Step:
        if type(action) is not int or not 0 <= action < self._n_slots:
            action = self._slot(action)
        step = self._advance(action)
        self._played += 1
        return step

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self._showing is None:
            raise EpisodeOverError("Call reset() before render()")
        block, start = self._showing
        number = min(self._played, self.problem.horizon - 1)
        return describe_round(self, number, block[number - start :])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_advance": _refuse_step}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._seed is not None and self._played < self.problem.horizon:
            self._resume(self._seed)

    def _slot(self, action: Any) -> int:
        try:
            if not isinstance(action, bool) and 0 <= operator.index(action) < self._n_slots:
                return int(action)
        except TypeError:
            pass
        raise InvalidActionError(
            f"The action must be a slot, a whole number from 0 to {self._n_slots - 1}, "
            f"not {action!r}. Return the position in obs['items'], not the item."
        )

    def _resume(self, seed: int) -> Any:
        """Draw the episode again up to the round being played, and give its observation."""
        walk = self._walk(self._pages(seed, skip=self._played))
        self._advance = walk.send
        return next(walk)[0]

    def _pages(self, seed: int, skip: int) -> Iterator[tuple[Rounds, int, int]]:
        """Each block, with the stretches of it to show."""
        size = max(16, _PAGE_BYTES // (4 * self._n_slots * max(1, self.problem.n_features)))
        start = 0
        for block in self.source.episode(seed):
            self._showing = block, start
            for row in range(max(0, skip - start), len(block), size):
                yield block, row, min(row + size, len(block))
            start += len(block)

    def _walk(self, pages: Iterator[tuple[Rounds, int, int]]) -> Generator[Step, int, None]:
        """Takes slots and gives steps. As a generator it keeps its place in fast locals."""
        n_slots, reward, current = self._n_slots, 0.0, None
        info: dict[str, Any] = {}
        for block, start, stop in pages:
            if block is not current:
                current, truth = block, block.regrets()
                rewards, accepted = _cells(block.rewards), _cells(block.accepted)
                weights, baselines = _cells(block.weights), _cells(block.baselines)
                scored, regrets = _cells(block.scored), None if truth is None else _cells(truth)
            for row, obs in enumerate(self._observations(block, start, stop), start):
                cell = row * n_slots + (yield obs, reward, False, False, info)
                reward = rewards[cell]
                info = {
                    "accepted": accepted[cell],
                    "scored": scored[row],
                    "weight": weights[cell],
                    "baseline": baselines[row],
                }
                if regrets is not None:
                    info["regret"] = regrets[cell]
        self._advance = _refuse_step
        yield self._observations(block, stop - 1, stop)[0], reward, False, True, info

    def _observations(self, block: Rounds, start: int, stop: int) -> list[dict[str, Any]]:
        """Rows of arrays that nothing else refers to, so each observation is the agent's own."""
        offered = block.items[start:stop].astype(np.int64, order="C")
        users, mask = block.users[start:stop].tolist(), (offered >= 0).view(np.int8)
        rows = users, offered, self.source.features_of(offered), mask
        if block.user_features is None:
            return [
                {"user": user, "items": items, "features": features, "mask": mask}
                for user, items, features, mask in zip(*rows, strict=False)
            ]
        described = block.user_features[start:stop].astype(np.float32, order="C")
        return [
            {"user": user, "items": items, "features": features, "mask": mask, "user_features": own}
            for user, items, features, mask, own in zip(*rows, described, strict=False)
        ]


def _cells(table: Any) -> Any:
    """A flat view that gives Python's own floats and bools, faster than an array does."""
    return table.ravel().data


def _refuse_step(_: int) -> NoReturn:
    raise EpisodeOverError("No round is being played: call reset() to start an episode")
