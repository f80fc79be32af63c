"""NeuralUCB as it is usually written, which is the baseline of the built-in networks' speed."""

import numpy as np
import torch
from torch import nn

from fbgym import Observation, Problem
from fbgym.arrays import Floats
from fbgym_agents.contexts import ContextualAgent

_RETRAIN_EVERY, _MINIBATCH, _HIDDEN, _EMBEDDING = 100, 256, 100, 16


class EagerNeuralUCB(ContextualAgent):
    """Eager PyTorch: a backward pass for each candidate, and retraining on the whole history.

    It reads what the built-in networks do: both ids, the user's context and the item's features.
    """

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha: float,
        weight_decay: float,
        learning_rate: float = 0.01,
        epochs: int = 3,
    ) -> None:
        super().__init__(problem, rng, graph_dim=16)
        torch.manual_seed(int(rng.integers(2**31)))
        self._users = nn.Embedding(problem.n_users, _EMBEDDING)
        self._items = nn.Embedding(problem.n_items, _EMBEDDING)
        for table in self._users, self._items:
            nn.init.normal_(table.weight, std=0.01)
        self._layers = nn.Sequential(
            nn.Linear(2 * _EMBEDDING + self.context_size + problem.n_features, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, 1),
        )
        self._weights = [self._users.weight, self._items.weight, *self._layers.parameters()]
        self._optimiser = torch.optim.Adam(self._weights, learning_rate, weight_decay=weight_decay)
        self._precisions = torch.ones(sum(weight.numel() for weight in self._weights))
        self._alpha, self._epochs = alpha, epochs
        self._history: list[tuple[torch.Tensor, ...]] = []

    def scores(self, obs: Observation) -> Floats:
        bounds = np.full(len(obs["mask"]), -np.inf)
        for slot in np.flatnonzero(obs["mask"]).tolist():
            mean, gradient = self._with_gradient(self._inputs(obs, slot))
            bounds[slot] = mean + self._alpha * (gradient**2 / self._precisions).sum().sqrt().item()
        return bounds

    def update(self, obs: Observation, action: int, reward: float) -> None:
        inputs = self._inputs(obs, action)
        self._precisions += self._with_gradient(inputs)[1] ** 2
        self._history.append((*inputs, torch.tensor(float(reward))))
        if len(self._history) % _RETRAIN_EVERY == 0:
            *columns, rewards = map(torch.stack, zip(*self._history, strict=True))
            for _ in range(self._epochs):
                for rows in torch.randperm(len(rewards)).split(_MINIBATCH):
                    self._optimiser.zero_grad()
                    predicted = self._predict(*(column[rows] for column in columns))
                    nn.functional.mse_loss(predicted, rewards[rows]).backward()
                    self._optimiser.step()

    def _predict(self, user: torch.Tensor, item: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return self._layers(torch.cat([self._users(user), self._items(item), x], -1)).squeeze(-1)

    def _with_gradient(self, inputs: tuple[torch.Tensor, ...]) -> tuple[float, torch.Tensor]:
        mean = self._predict(*inputs)
        gradients = torch.autograd.grad(mean, self._weights)
        return mean.item(), torch.cat([gradient.flatten() for gradient in gradients])

    def _inputs(self, obs: Observation, slot: int) -> tuple[torch.Tensor, ...]:
        x = np.concatenate([self.context_of(obs), obs["features"][slot]])
        return tuple(map(torch.tensor, (obs["user"], obs["items"][slot], x)))
