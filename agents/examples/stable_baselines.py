"""PPO from Stable-Baselines3, with its stock policy for dict observations.

pip install stable-baselines3
python agents/examples/stable_baselines.py
"""

from typing import Any

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from fbgym.wrappers import ForDeepRL, RecordScore

# A plain network learns separate weights for each slot and reads item indexes as magnitudes, so
# keep the world small. The other examples score all slots with one network, which scales better.
WORLD: dict[str, Any] = {"n_users": 5, "n_items": 8, "n_candidates": 4, "horizon": 1000}
WORLD |= {"n_features": 4, "n_latent": 0}


def regret(model: PPO) -> float:
    env = RecordScore(ForDeepRL(gym.make("SyntheticFactor-v0", **WORLD)))
    obs, _ = env.reset(seed=0)
    truncated = False
    while not truncated:
        action, _ = model.predict(obs, deterministic=True)
        obs, _, _, truncated, _ = env.step(action)
    return env.score


def main() -> None:
    envs = make_vec_env("SyntheticFactor-v0", 8, wrapper_class=ForDeepRL, env_kwargs=WORLD)
    # A pick does not change later rounds, so there is no future to discount: gamma is 0.
    settings: dict[str, Any] = {"n_steps": 64, "n_epochs": 4, "batch_size": 128, "seed": 1000}
    model = PPO("MultiInputPolicy", envs, gamma=0, learning_rate=3e-3, **settings)
    print(f"Regret over 1,000 rounds before training: {regret(model):.0f}")
    model.learn(8000)
    print(f"Regret over 1,000 rounds after training: {regret(model):.0f}")


if __name__ == "__main__":
    main()
