"""DQN from Tianshou, with one network that scores every slot.

pip install tianshou
python agents/examples/tianshou_dqn.py
"""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams

from fbgym.wrappers import ForDeepRL, RecordScore


def make_env() -> gym.Env[Any, Any]:
    return ForDeepRL(gym.make("SyntheticFactor-v0", n_users=10, n_latent=0, horizon=500))


class SlotValues(torch.nn.Module):
    """A candidate's value is its features times the user's embedding."""

    def __init__(self, n_users: int, n_features: int) -> None:
        super().__init__()
        self.users = torch.nn.Embedding.from_pretrained(torch.zeros(n_users, n_features), False)

    def forward(self, obs: Any, state: Any = None, info: Any = None) -> tuple[torch.Tensor, Any]:
        tastes = self.users(torch.as_tensor(obs["user"]))
        return torch.einsum("bcd,bd->bc", torch.as_tensor(obs["features"]), tastes), state


def regret(policy: DiscreteQLearningPolicy) -> float:
    env = RecordScore(make_env())
    obs, _ = env.reset(seed=0)
    truncated = False
    while not truncated:
        values, _ = policy.model({key: np.array([part]) for key, part in obs.items()})
        obs, _, _, truncated, _ = env.step(int(values.argmax()))
    return env.score


def main() -> None:
    np.random.seed(0)  # noqa: NPY002 - Tianshou explores with the global generator
    env = make_env()
    problem = env.get_wrapper_attr("problem")
    network = SlotValues(problem.n_users, problem.n_features)
    policy = DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.2)
    # A pick does not change later rounds, so there is no future to discount: gamma is 0.
    dqn = DQN(policy=policy, optim=AdamOptimizerFactory(lr=0.02), gamma=0)
    envs = DummyVectorEnv([make_env] * 8)
    envs.seed(1000)
    collector = Collector(dqn, envs, VectorReplayBuffer(4000, len(envs)), exploration_noise=True)

    print(f"Regret over 500 rounds before training: {regret(policy):.0f}")
    dqn.run_training(
        OffPolicyTrainerParams(
            training_collector=collector,
            max_epochs=1,
            epoch_num_steps=1600,
            collection_step_num_env_steps=80,
            update_step_num_gradient_steps_per_sample=0.1,
            show_progress=False,
            verbose=False,
        )
    )
    print(f"Regret over 500 rounds after training: {regret(policy):.0f}")


if __name__ == "__main__":
    main()
