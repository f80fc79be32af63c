"""What the single and the vector environment share: the source, its sizes and the spec."""

import dataclasses
import logging
import os
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from fbgym.arrays import Ints, Labels
from fbgym.envs.building import build_source
from fbgym.envs.catalog import Builder
from fbgym.origins import set_origin
from fbgym.problem import Problem


class EpisodeOverError(gym.error.ResetNeeded, RuntimeError):
    """A step before the first reset, or after the horizon."""


class SourceView:
    """Builds a source from an id's arguments, and shows the parts of it that users may need."""

    render_mode: str | None
    _spec: EnvSpec | None = None

    def __init__(self, source: Builder, arguments: Mapping[str, Any]) -> None:
        self.source, self.arguments = build_source(source, arguments)
        self.batch_size, self.slate_size = self.problem.batch_size, self.problem.slate_size
        self.n_steps = -(-self.problem.horizon // (self.batch_size or 1))  # in an episode
        set_origin(self.problem, self.source.origin)
        for note in self.source.notes:
            logging.getLogger("fbgym.notes").warning(note)

    @property
    def problem(self) -> Problem:
        return self.source.problem

    @property
    def user_ids(self) -> Labels:
        """The data's own id for each user index."""
        return self.source.origin.user_ids

    @property
    def item_ids(self) -> Labels:
        """The data's own id for each item index."""
        return self.source.origin.item_ids

    @property
    def learning_users(self) -> Ints | None:
        return self.source.learning_users

    @property
    def testing_users(self) -> Ints | None:
        return self.source.testing_users

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None:  # `to_json` fails on a Path
            kwargs = {
                name: os.fspath(value) if isinstance(value, os.PathLike) else value
                for name, value in spec.kwargs.items()
            }
            n_steps = spec.max_episode_steps or self.n_steps  # `TimeAwareObservation` reads it
            spec = dataclasses.replace(spec, kwargs=kwargs, max_episode_steps=n_steps)
        self._spec = spec


def episode_seed(seed: int | None, generator: np.random.Generator) -> int:
    """The given seed; without one, the next from the environment's own generator."""
    return int(generator.bit_generator.random_raw()) if seed is None else seed
