"""DQN from TorchRL, with one network that scores every slot.

pip install torchrl
python agents/examples/torchrl_dqn.py
"""

from typing import Any

import gymnasium as gym
import torch
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.envs import GymWrapper
from torchrl.modules import EGreedyModule, QValueActor
from torchrl.objectives import DQNLoss

from fbgym.wrappers import ForDeepRL, RecordScore


def make_env() -> gym.Env[Any, Any]:
    return ForDeepRL(gym.make("SyntheticFactor-v0", n_users=10, n_latent=0, horizon=500))


class SlotValues(torch.nn.Module):
    """A candidate's value is its features times the user's embedding."""

    def __init__(self, n_users: int, n_features: int) -> None:
        super().__init__()
        self.users = torch.nn.Embedding.from_pretrained(torch.zeros(n_users, n_features), False)

    def forward(self, user: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        return torch.einsum("...cd,...d->...c", features, self.users(user))


def regret(network: SlotValues) -> float:
    env = RecordScore(make_env())
    obs, _ = env.reset(seed=0)
    truncated = False
    while not truncated:
        values = network(torch.as_tensor(obs["user"]), torch.as_tensor(obs["features"]))
        obs, _, _, truncated, _ = env.step(int(values.argmax()))
    return env.score


def main() -> None:
    torch.manual_seed(0)
    inner = make_env()
    problem = inner.get_wrapper_attr("problem")
    env = GymWrapper(inner, categorical_action_encoding=True)
    env.set_seed(1000)
    network = SlotValues(problem.n_users, problem.n_features)
    values = TensorDictModule(network, ["user", "features"], ["action_value"])
    actor = QValueActor(values, spec=env.action_spec)
    explorer = TensorDictSequential(actor, EGreedyModule(env.action_spec, 0.5, 0.5))
    loss = DQNLoss(actor, action_space=env.action_spec, delay_value=False)
    # A pick does not change later rounds, so there is no future to discount: gamma is 0.
    loss.make_value_estimator(gamma=0.0)
    optimiser = torch.optim.Adam(loss.parameters(), lr=0.02)

    print(f"Regret over 500 rounds before training: {regret(network):.0f}")
    for _ in range(3):
        with torch.no_grad():
            rounds = env.rollout(problem.horizon, explorer)
        for _ in range(25):
            optimiser.zero_grad()
            loss(rounds.clone())["loss"].backward()
            optimiser.step()
    print(f"Regret over 500 rounds after training: {regret(network):.0f}")


if __name__ == "__main__":
    main()
