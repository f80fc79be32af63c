import random

import numpy as np
import pytest

import fbgym


class Sound:
    def __init__(self, problem, rng):
        self.rng = rng

    def act(self, obs):
        return self.rng.choice(np.flatnonzero(obs["mask"]))

    def update(self, obs, action, reward):
        obs["features"][:] = 0  # which is allowed


class IgnoresMask(Sound):
    def act(self, obs):
        return 0


class ReturnsItem(Sound):
    def act(self, obs):
        return obs["items"].max()


class ReturnsFloat(Sound):
    def act(self, obs):
        return float(super().act(obs))


class Unseeded(Sound):
    def act(self, obs):
        return random.choice(np.flatnonzero(obs["mask"]))


class OwnActionsOnly(Sound):
    def act(self, obs):
        self.picked = super().act(obs)
        return self.picked

    def update(self, obs, action, reward):
        if action != self.picked:
            raise KeyError(action)


class ShortScores(Sound):
    def scores(self, obs):
        return [0.0]


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (IgnoresMask, "slot 0, which is padded"),
        (ReturnsItem, "from 0 to 6"),
        (ReturnsFloat, "a whole number"),
        (Unseeded, "not repeatable"),
        (OwnActionsOnly, r"round \d+: KeyError"),
        (ShortScores, "one number for each slot"),
    ],
)
def test_each_breach_of_the_contract_is_named(agent, cause):
    fbgym.check_agent(Sound)
    with pytest.raises(fbgym.ContractError, match=f"{agent.__name__}.*{cause}"):
        fbgym.check_agent(agent)
