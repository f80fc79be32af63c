"""An agent that needs only Gymnasium's interface: ε-greedy on each item's mean reward.

python agents/examples/plain_gym.py
"""

import gymnasium as gym
import numpy as np


def main(epsilon: float = 0.05) -> None:
    env = gym.make("fbgym:SyntheticFactor-v0")
    rng = np.random.default_rng(0)
    totals: dict[int, float] = {}
    picks: dict[int, int] = {}
    regrets = []

    obs, _ = env.reset(seed=0)
    truncated = False
    while not truncated:
        slots = np.flatnonzero(obs["mask"])
        means = [totals.get(item, 0) / picks.get(item, 1) for item in obs["items"][slots]]
        action = rng.choice(slots) if rng.random() < epsilon else slots[np.argmax(means)]
        item = obs["items"][action]
        obs, reward, _, truncated, info = env.step(action)
        if info["accepted"]:
            totals[item] = totals.get(item, 0) + float(reward)
            picks[item] = picks.get(item, 0) + 1
        regrets.append(info["regret"])

    print(f"Regret a round in the first 1,000 rounds: {np.mean(regrets[:1000]):.3f}")
    print(f"Regret a round in the last 1,000 rounds: {np.mean(regrets[-1000:]):.3f}")


if __name__ == "__main__":
    main()
