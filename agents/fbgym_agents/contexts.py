"""The base of the agents that describe a user by a vector, the context."""

import numpy as np

from fbgym import Observation, Problem, checks
from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.base import ScoringAgent
from fbgym_agents.fusion.graph import embedding


class ContextualAgent(ScoringAgent):
    """A context is a constant 1, the user's coordinates in the graph, and the user's features.

    The coordinates, at most `graph_dim` of a spectral embedding, let a method that has no notion
    of a graph make use of one.
    """

    def __init__(self, problem: Problem, rng: np.random.Generator, graph_dim: int) -> None:
        super().__init__(problem, rng)
        coordinates = embedding(problem.adjacency, checks.count("graph_dim", graph_dim, least=0))
        self._contexts = np.hstack([np.ones((problem.n_users, 1)), coordinates], dtype=np.float32)
        self.context_size = self._contexts.shape[1] + problem.n_user_features

    def context_of(self, obs: Observation) -> Floats:
        context: Floats = self._contexts[self.user_of(obs)]
        if self.problem.n_user_features:
            context = np.concatenate([context, obs["user_features"]], dtype=np.float32)
            if len(context) != self.context_size:
                raise ValueError("The observation does not have the Problem's n_user_features")
        return context

    def features_of(self, obs: Observation) -> Floats:
        if obs["features"].shape != (len(obs["items"]), self.problem.n_features):
            raise ValueError(
                "The observation's features do not have the shape that the Problem gives"
            )
        return np.ascontiguousarray(obs["features"], np.float32)


@kernel
def without_padding(scores: Floats, items: Ints) -> Floats:
    """The scores, with −∞ in the padded slots."""
    masked = np.empty(len(items))
    for slot, item in enumerate(items):
        masked[slot] = scores[slot] if item >= 0 else -np.inf
    return masked
