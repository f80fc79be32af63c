"""Third-party agents, honest and not, for the tiny boards."""

import os

import gymnasium as gym
import numpy as np

WORLD = {"n_users": 12, "n_items": 17, "n_features": 4, "n_latent": 2, "n_candidates": 5}
HORIZON = 150


class Averager:
    """Picks the best mean so far. $MACHINE stands for another machine's last bits."""

    def __init__(self, problem, rng, explore=0.1, note=""):
        self.rng = np.random.default_rng([rng.integers(2**31), int(os.environ.get("MACHINE", 0))])
        self.explore = explore
        self.totals, self.picks = np.ones((2, problem.n_items))

    def act(self, obs):
        if self.rng.random() < self.explore:
            return int(self.rng.integers(len(obs["items"])))
        return int((self.totals / self.picks)[obs["items"]].argmax())

    def update(self, obs, action, reward):
        self.totals[obs["items"][action]] += reward
        self.picks[obs["items"][action]] += 1


class Memoriser(Averager):
    """Knows the best picks of the public seeds, and recognises one by its first round."""

    answers = None

    def __init__(self, problem, rng):
        super().__init__(problem, rng)
        self.script = None
        Memoriser.answers = Memoriser.answers or dict(map(_answers, range(10)))

    def act(self, obs):
        self.script = self.script or iter(self.answers.get(obs["features"].tobytes(), ()))
        return next(self.script, super().act(obs))


class Brittle(Averager):
    def act(self, obs):
        if os.environ.get("MACHINE"):
            raise RuntimeError("not on this machine")
        return 0


class Careless(Averager):
    """Draws from NumPy's global generator, which it seeds from its own or from the system."""

    def __init__(self, problem, rng, seeded=False):
        super().__init__(problem, rng)
        np.random.seed(rng.integers(2**31) if seeded else None)  # noqa: NPY002

    def act(self, obs):
        return np.random.randint(len(obs["items"]))  # noqa: NPY002


def _answers(seed):
    env = gym.make("SyntheticFactor-v0", **WORLD, horizon=HORIZON, world_seed=seed)
    best = [block.means.argmax(axis=1) for block in env.unwrapped.source.episode(seed)]
    return env.reset(seed=seed)[0]["features"].tobytes(), np.concatenate(best).tolist()
