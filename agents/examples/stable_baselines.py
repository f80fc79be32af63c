"""PPO from Stable-Baselines3, learning from the candidates' features.

pip install stable-baselines3
python agents/examples/stable_baselines.py
"""

from typing import Any

import gymnasium as gym
from gymnasium.wrappers import FilterObservation, FlattenObservation
from stable_baselines3 import PPO

import fbgym


def make_env() -> gym.Env[Any, Any]:
    # A plain network must learn each slot's weights apart, so keep the world small.
    env = gym.make("SyntheticFactor-v0", n_features=5, n_latent=0, n_candidates=5, horizon=2000)
    return FlattenObservation(FilterObservation(env, ["features"]))


def regret(model: PPO) -> float:
    env = fbgym.RecordScore(make_env())
    obs, _ = env.reset(seed=0)
    truncated = False
    while not truncated:
        action, _ = model.predict(obs, deterministic=True)
        obs, _, _, truncated, _ = env.step(action)
    return env.score


def main() -> None:
    # A pick does not change later rounds, so there is no future to discount: gamma is 0.
    model = PPO("MlpPolicy", make_env(), gamma=0, n_steps=512, learning_rate=2e-3, seed=1000)
    print(f"Regret over 2,000 rounds before training: {regret(model):.0f}")
    model.learn(10_000)
    print(f"Regret over 2,000 rounds after training: {regret(model):.0f}")


if __name__ == "__main__":
    main()
