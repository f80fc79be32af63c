"""Many copies of an environment, stepped together by array code."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fbgym import checks
from fbgym.arrays import Bools, Floats
from fbgym.envs import render, spaces
from fbgym.envs.base import EpisodeOverError, SourceView, episode_seed
from fbgym.envs.catalog import Builder
from fbgym.envs.outcomes import Outcomes
from fbgym.envs.rounds import Rounds, combine, padded, resized
from fbgym.envs.source import BLOCK
from fbgym.errors import SettingError

Observations: TypeAlias = dict[str, Any]

_ROUNDS_AHEAD = 256


class RecommendationVectorEnv(SourceView, VectorEnv[Any, Any, Any]):
    """Copy i plays the rounds of a single environment that is reset with `seed + i`.

    All copies share one world and one horizon, so they end and restart together.
    """

    metadata = {  # noqa: RUF012
        "render_modes": list(render.MODES),
        "render_fps": 1,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        source: Builder,
        num_envs: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **arguments: Any,
    ) -> None:
        self.num_envs = checks.count("num_envs", num_envs, most=65_536)
        self.render_mode = checks.one_of("render_mode", render_mode, (None, *render.MODES))
        super().__init__(source, arguments)
        if max_episode_steps not in (None, -1):  # -1 is Gymnasium's way to ask for no limit
            self.n_steps = min(self.n_steps, checks.count("max_episode_steps", max_episode_steps))
        # Each copy holds a block of rounds, and the spaces hold bounds for every observed number.
        copy_bytes = 32 * BLOCK * self.problem.n_candidates + 16 * self.source.step_size
        if (n_bytes := num_envs * copy_bytes) > 1e8:
            checks.fits_in_memory(f"Playing {num_envs:,} copies", n_bytes, "Lower num_envs.")
        self.single_action_space = spaces.action_space(self.problem)
        self.single_observation_space = spaces.observation_space(self.source)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._shape = num_envs, *spaces.action_shape(self.problem)
        self._generators = [seeding.np_random()[0] for _ in range(num_envs)]
        self._seeds: list[int] = []
        self._played = 0  # steps
        self._upcoming: Iterator[Rounds] = iter(())
        self._rounds: Rounds | None = None  # the current round or batch of each copy in turn

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observations, dict[str, Any]]:
        if options and not np.all(options.get("reset_mask", True)):
            raise SettingError('To reset only some copies, use vectorization_mode="sync"')
        seeds = self._seed_of_each_copy(seed)
        for copy, given in enumerate(seeds):
            if given is not None:
                self._generators[copy] = seeding.np_random(given)[0]
        self._seeds, self._played = list(map(episode_seed, seeds, self._generators)), 0
        return self._observe(self._resume()), {}

    def step(self, actions: Any) -> tuple[Observations, Floats, Bools, Bools, dict[str, Any]]:
        if self._rounds is None:
            raise EpisodeOverError("Call reset() before step()")
        terminated, truncated = np.zeros((2, self.num_envs), dtype=bool)
        if self._played == self.n_steps:
            return self.reset()[0], np.zeros(self.num_envs), terminated, truncated, {}
        slots = spaces.checked_slots(actions, self._shape, self.problem.n_candidates)
        if self.batch_size is None:
            info = Outcomes(self._rounds).of(slots)
            rewards = info.pop("rewards")
        else:
            info = self._by_copy(Outcomes(self._rounds).of(slots.reshape(-1, *self._shape[2:])))
            rewards = info["rewards"].sum(axis=1)
        present = np.ones((len(info), self.num_envs), dtype=bool)
        info |= {f"_{key}": present[row] for row, key in enumerate(info)}
        self._played += 1
        self._rounds = next(self._upcoming, self._rounds)
        truncated.fill(self._played == self.n_steps)
        return self._observe(self._rounds), rewards, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None or self._rounds is None:
            return None
        size, rounds = self.batch_size or 1, self._rounds
        number = size * min(self._played, (self.problem.horizon - 1) // size)
        return tuple(render.frame(self, number, rounds[at:]) for at in range(0, len(rounds), size))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_upcoming": iter(())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._seeds and self._played < self.n_steps:
            self._resume()

    def _seed_of_each_copy(self, seed: Any) -> list[int | None]:
        if np.ndim(seed) == 0:
            seed = [None if seed is None else seed + copy for copy in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise SettingError(f"Give one seed or {self.num_envs}, not {len(seed)}")
        return [None if given is None else checks.count("seed", given, 0) for given in seed]

    def _resume(self) -> Rounds:
        self._upcoming = self._side_by_side(skip=self._played)
        self._rounds = next(self._upcoming)
        return self._rounds

    def _side_by_side(self, skip: int) -> Iterator[Rounds]:
        """For each step, a block that holds each copy's round or batch in turn."""
        size = self.batch_size or 1
        n_ahead = max(1, _ROUNDS_AHEAD // size)
        episodes = [
            padded(size, resized(size * n_ahead, self.source.episode(seed))) for seed in self._seeds
        ]
        ahead: Rounds | None = None  # (steps, copies × size, ...), refilled in place
        for start in range(0, -(-self.problem.horizon // size), n_ahead):
            for copy, episode in enumerate(episodes):
                block = next(episode)
                n_steps, own = len(block) // size, slice(copy * size, (copy + 1) * size)
                ahead = ahead or combine([block], self._room_for_copies)
                for name, field in vars(block).items():
                    if field is not None:
                        room = getattr(ahead, name)[:n_steps, own]
                        room[...] = field.reshape(room.shape)
            assert ahead is not None
            for step in range(max(skip - start, 0), n_steps):
                yield ahead[step]

    def _room_for_copies(self, fields: list[Any]) -> Any:
        (n_rounds, *rest), size = fields[0].shape, self.batch_size or 1
        return np.empty((n_rounds // size, self.num_envs * size, *rest), fields[0].dtype)

    def _observe(self, rounds: Rounds) -> Observations:
        observations = spaces.observe(self.source, rounds)
        return observations if self.batch_size is None else self._by_copy(observations)

    def _by_copy(self, arrays: dict[str, Any]) -> dict[str, Any]:
        return {
            key: each.reshape(self.num_envs, self.batch_size, *each.shape[1:])
            for key, each in arrays.items()
        }
