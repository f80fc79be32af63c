"""What the single and the vector environment share: the source, the spaces and the spec."""

import dataclasses
import logging
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from fbgym.arrays import Ints, Labels
from fbgym.envs.building import build_source
from fbgym.envs.building import source_arguments as source_arguments
from fbgym.envs.source import Source
from fbgym.problem import Problem


class SourceView:
    """Builds a source from an id's arguments, and shows the parts of it that users may need."""

    _spec: EnvSpec | None = None

    def __init__(
        self, source: str | Callable[..., Source], start: str | None, arguments: Mapping[str, Any]
    ) -> None:
        self.source, self.arguments = build_source(source, arguments)
        self.arguments["start"] = start
        if start is not None:
            from fbgym.envs.sources.starts import with_start

            self.source = with_start(self.source, start)
        for note in self.source.notes:
            logging.getLogger("fbgym.notes").warning(note)

    @property
    def problem(self) -> Problem:
        return self.source.problem

    @property
    def user_ids(self) -> Labels:
        """The data's own id for each user index."""
        ids = self.source.user_ids
        return np.arange(self.problem.n_users) if ids is None else ids

    @property
    def item_ids(self) -> Labels:
        """The data's own id for each item index."""
        ids = self.source.item_ids
        return np.arange(self.problem.n_items) if ids is None else ids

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
            spec = dataclasses.replace(spec, kwargs=kwargs)
        self._spec = spec


def observation_space(source: Source) -> spaces.Dict:
    problem = source.problem
    limit = float(np.abs(source.item_features).max(initial=1))
    parts: dict[str, spaces.Space[Any]] = {
        "user": spaces.Discrete(problem.n_users),
        "items": spaces.Box(-1, problem.n_items - 1, (problem.n_candidates,), np.int64),
        "features": spaces.Box(-limit, limit, (problem.n_candidates, problem.n_features)),
        "mask": spaces.MultiBinary(problem.n_candidates),
    }
    if problem.n_user_features:
        limit = source.user_feature_limit
        parts["user_features"] = spaces.Box(-limit, limit, (problem.n_user_features,))
    return spaces.Dict(parts)


def episode_seed(seed: int | None, generator: np.random.Generator) -> int:
    """The given seed; without one, the next from the environment's own generator."""
    return int(generator.bit_generator.random_raw()) if seed is None else seed
