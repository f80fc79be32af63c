"""Gymnasium wrappers for fbgym's environments."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from fbgym.arrays import Bools
from fbgym.envs.fingerprint import source_of
from fbgym.errors import SettingError
from fbgym.execution.score import RecordScore

__all__ = ["ForDeepRL", "RecordScore"]


class ForDeepRL(gym.ObservationWrapper[Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Fits an environment to Stable-Baselines3, Tianshou and TorchRL.

    The key `items`, which collides with `.items()` in their containers, becomes `candidates`.
    `features` is left out where it has no column. An action with both a batch and a slate axis
    is flattened, since their policies take only one axis.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._slate_size = source_of(env).problem.slate_size or 1
        parts = env.observation_space
        if not (isinstance(parts, spaces.Dict) and "mask" in parts.spaces):
            raise SettingError("ForDeepRL needs the observation's dict, so flatten after it")
        self._names = {
            key: "candidates" if key == "items" else key
            for key, part in parts.items()
            if 0 not in (part.shape or ())
        }
        self.observation_space = spaces.Dict({new: parts[old] for old, new in self._names.items()})
        self._action_shape = env.action_space.shape or ()
        if isinstance(actions := env.action_space, spaces.MultiDiscrete):
            self.action_space = spaces.MultiDiscrete(actions.nvec.ravel())
        self._mask: Any = None

    def observation(self, observation: Any) -> Any:
        self._mask = observation["mask"] != 0
        return {new: observation[old] for old, new in self._names.items()}

    def step(self, action: Any) -> Any:
        if len(self._action_shape) > 1:
            action = np.reshape(action, self._action_shape)
        return super().step(action)

    def action_masks(self) -> Bools:
        """For each entry of the action in turn, which slots it may take; `MaskablePPO` asks."""
        if self._mask is None:
            raise gym.error.ResetNeeded("Call reset() before action_masks()")
        rounds = np.atleast_2d(self._mask)
        allowed = rounds | ~rounds.any(axis=1, keepdims=True)  # a batch's padding takes any pick
        masks: Bools = np.repeat(allowed, self._slate_size, axis=0).ravel()
        return masks
