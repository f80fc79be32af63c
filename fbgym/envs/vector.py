"""Many copies of an environment, stepped together by array code."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fbgym import checks
from fbgym.arrays import Bools, Floats
from fbgym.envs.base import SourceView, episode_seed, observation_space
from fbgym.envs.env import EpisodeOverError, InvalidActionError
from fbgym.envs.render import describe_round
from fbgym.envs.rounds import Rounds, combine, resized
from fbgym.envs.source import Source
from fbgym.errors import SettingError

Observations: TypeAlias = dict[str, Any]

_STEPS_AHEAD = 256


class RecommendationVectorEnv(SourceView, VectorEnv[Any, Any, Any]):
    """Copy i plays the rounds of a single environment that is reset with `seed + i`.

    All copies share one world and one horizon, so they end and restart together.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["ansi"],
        "render_fps": 1,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        source: str | Callable[..., Source],
        start: str | None = None,
        num_envs: int = 1,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        self.num_envs = checks.count("num_envs", num_envs, most=65_536)
        self.render_mode = checks.one_of("render_mode", render_mode, (None, "ansi"))
        super().__init__(source, start, arguments)
        self.single_action_space = spaces.Discrete(self.problem.n_candidates)
        self.single_observation_space = observation_space(self.source)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._generators = [seeding.np_random()[0] for _ in range(num_envs)]
        self._seeds: list[int] = []
        self._played = 0
        self._upcoming: Iterator[Rounds] = iter(())
        self._rounds: Rounds | None = None  # the current round of each copy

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
        if self._played == self.problem.horizon:
            return self.reset()[0], np.zeros(self.num_envs), terminated, truncated, {}
        rounds, cells = self._rounds, self._cells(actions)
        rewards = rounds.rewards.take(cells)
        info: dict[str, Any] = {
            "accepted": rounds.accepted.take(cells),
            "scored": rounds.scored.copy(),
            "weight": rounds.weights.take(cells),
            "baseline": rounds.baselines.copy(),
        }
        if (regrets := rounds.regrets()) is not None:
            info["regret"] = regrets.take(cells)
        present = np.ones((len(info), self.num_envs), dtype=bool)
        info |= {f"_{key}": present[row] for row, key in enumerate(info)}
        self._played += 1
        self._rounds = next(self._upcoming, rounds)
        truncated.fill(self._played == self.problem.horizon)
        return self._observe(self._rounds), rewards, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None or self._rounds is None:
            return None
        number, rounds = min(self._played, self.problem.horizon - 1), self._rounds
        return tuple(describe_round(self, number, rounds[copy:]) for copy in range(self.num_envs))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_upcoming": iter(())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._seeds and self._played < self.problem.horizon:
            self._resume()

    def _seed_of_each_copy(self, seed: Any) -> list[int | None]:
        if np.ndim(seed) == 0:
            seed = [None if seed is None else seed + copy for copy in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise SettingError(f"Give one seed or {self.num_envs}, not {len(seed)}")
        return [None if given is None else checks.count("seed", given, 0) for given in seed]

    def _cells(self, actions: Any) -> Any:
        slots, n_slots = np.asarray(actions), self.problem.n_candidates
        well_formed = slots.shape == (self.num_envs,) and slots.dtype.kind in "iu"
        if not (well_formed and slots.min() >= 0 and slots.max() < n_slots):
            raise InvalidActionError(
                f"The actions must be {self.num_envs} slots from 0 to {n_slots - 1}, not {actions}"
            )
        return np.arange(self.num_envs) * n_slots + slots.astype(np.int64)

    def _resume(self) -> Rounds:
        self._upcoming = self._side_by_side(skip=self._played)
        self._rounds = next(self._upcoming)
        return self._rounds

    def _side_by_side(self, skip: int) -> Iterator[Rounds]:
        """For each step, a block whose row i is copy i's round."""
        episodes = [resized(_STEPS_AHEAD, self.source.episode(seed)) for seed in self._seeds]
        ahead: Rounds | None = None  # (steps, copies, ...), refilled in place
        for start in range(0, self.problem.horizon, _STEPS_AHEAD):
            for copy, episode in enumerate(episodes):
                block = next(episode)
                ahead = ahead or combine([block], self._room_for_copies)
                for name, field in vars(block).items():
                    if field is not None:
                        getattr(ahead, name)[: len(block), copy] = field
            assert ahead is not None
            for step in range(max(skip - start, 0), len(block)):
                yield ahead[step]

    def _room_for_copies(self, fields: list[Any]) -> Any:
        n_steps, *rest = fields[0].shape
        return np.empty((n_steps, self.num_envs, *rest), fields[0].dtype)

    def _observe(self, rounds: Rounds) -> Observations:
        observations = {
            "user": rounds.users.astype(np.int64),
            "items": rounds.items.astype(np.int64),
            "features": self.source.features_of(rounds.items),
            "mask": (rounds.items >= 0).view(np.int8),
        }
        if rounds.user_features is not None:
            observations["user_features"] = rounds.user_features.astype(np.float32)
        return observations
