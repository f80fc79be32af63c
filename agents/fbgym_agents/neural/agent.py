"""What the neural agents share: their settings, their history, and the training loop."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import torch

from fbgym import Observation, Problem, Range, SearchSpace, SettingError, checks
from fbgym.arrays import Floats, Ints
from fbgym_agents.contexts import ContextualAgent
from fbgym_agents.moments import RewardMoments
from fbgym_agents.neural.network import Activations, Network
from fbgym_agents.neural.optimiser import Optimiser
from fbgym_agents.neural.scaling import Scaler
from fbgym_agents.rows import Rows

WARM_UP = 32  # the first updates, whose observations set the scale of the inputs


@dataclass(eq=False)
class NeuralAgent(ContextualAgent):
    """Regresses the standardised reward by a step of training after every `train_every` updates.

    A step's minibatch holds those newest rounds and a sample of the last `window`, so its cost
    is fixed.
    """

    search_space: ClassVar[SearchSpace] = {
        "learning_rate": Range(0.02, 0.5, log=True),
        "lambda_dense": Range(0.5, 300.0, log=True),
        "lambda_user": Range(1.0, 300.0, log=True),
        "lambda_item": Range(0.3, 100.0, log=True),
        "window": (2000, 100_000),
    }

    problem: Problem = field(repr=False)
    rng: np.random.Generator = field(repr=False)
    width: int = 32
    learning_rate: float = 0.1
    lambda_dense: float = 5.0
    lambda_user: float = 15.0
    lambda_item: float = 12.0
    train_every: int = 32
    minibatch: int = 256
    window: int = 100_000
    graph_dim: int = 16
    device: str = "cpu"

    def __post_init__(self) -> None:
        super().__init__(self.problem, self.rng, self.graph_dim)
        self._check_settings()
        self.network = Network(self.problem, self.rng, self.context_size, self.width)
        self.rewards = RewardMoments()
        self._context_scaler = Scaler(self.context_size - 1, length=3.0)
        self._feature_scaler = Scaler(self.problem.n_features, length=2.7)
        self._ids = Rows(2, np.int64)  # the history: each round's user and item,
        self._values = Rows(self.context_size + self.problem.n_features)  # inputs and reward
        self.ridges = self.network.for_each_row(
            self.lambda_dense, self.lambda_user, self.lambda_item
        )
        self._optimiser = Optimiser(self.network, self.learning_rate, self.ridges)

    def activations(self, obs: Observation, slots: slice = slice(None)) -> Activations:
        [c] = self._context_scaler(self.context_of(obs)[None, 1:])
        x = self._feature_scaler(self.features_of(obs)[slots])
        return self.network.activations(obs["user"], c, self.items_of(obs)[slots], x)

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if (item := self.shown_item(obs, action, reward)) < 0:
            return
        context, features = self.context_of(obs)[1:], self.features_of(obs)
        self._ids.add()[:] = obs["user"], item
        np.concatenate([context, features[action], [reward]], out=self._values.add())
        self.rewards.add(reward)
        if self.rewards.count <= WARM_UP:
            self._context_scaler.add(context[None])
            self._feature_scaler.add(features[obs["items"] >= 0])
        shown = self.activations(obs, slice(action, action + 1))
        self._observe(shown, target := self.rewards.standardised(reward))
        self._optimiser.add_round(self.network.weights, shown, target)
        if self.rewards.count % self.train_every == 0 and self.rewards.count >= WARM_UP:
            with _one_thread():
                self._train()

    def examples(self, rounds: Ints) -> tuple[Ints, torch.Tensor, torch.Tensor, torch.Tensor]:
        """For past rounds: the network's rows, their weights, the inputs and the targets."""
        rows = self.network.rows_of(*self._ids.array[rounds].T)
        values, split = self._values.array.take(rounds, axis=0), self.context_size - 1
        c, x = self._context_scaler(values[:, :split]), self._feature_scaler(values[:, split:-1])
        targets = (values[:, -1] - self.rewards.mean) / self.rewards.deviation
        weights = self.network.weights.take(rows, axis=0)
        return rows, self._tensor(weights), self._tensor(np.hstack([c, x])), self._tensor(targets)

    @abstractmethod
    def _observe(self, shown: Activations, target: float) -> None:
        """Update the agent's uncertainty, for the item that was shown."""

    def _train(self) -> None:
        n_rounds = self.rewards.count
        ages = self.rng.integers(min(n_rounds, self.window), size=min(self.minibatch, 2 * n_rounds))
        ages[: self.train_every] = range(self.train_every)
        rows, weights, inputs, targets = self.examples(n_rounds - 1 - ages)
        with torch.enable_grad():
            f, _ = self.network.forward(weights.requires_grad_(), inputs)
        [gradient] = torch.autograd.grad(f, weights, f.detach() - targets)  # of ½ Σ (f − target)²
        self._optimiser.step(self.network.weights, rows, gradient.cpu().numpy())

    def _tensor(self, array: Floats) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def _check_settings(self) -> None:
        if checks.count("width", self.width, least=2) % 2:
            raise SettingError(f"width must be even, since units start in pairs, not {self.width}")
        checks.count("minibatch", self.minibatch, checks.count("train_every", self.train_every))
        checks.count("window", self.window, least=self.minibatch)
        for name in (
            "learning_rate",
            "lambda_dense",
            "lambda_user",
            "lambda_item",
        ):
            checks.positive(name, getattr(self, name))
        try:
            torch.zeros(1, device=self.device).cpu()
        except Exception as error:  # each backend raises its own kind
            raise SettingError(f"PyTorch cannot use device={self.device!r}: {error}") from None


@contextmanager
def _one_thread() -> Iterator[None]:
    """Threads slow products of this size, and a process that has used them cannot be forked."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
