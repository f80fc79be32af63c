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


class Counting:
    """A sound agent with every optional method but `probabilities`."""

    def __init__(self, problem, rng):
        self.totals = rng.random(problem.n_items) / 10

    def scores(self, obs):
        return np.where(obs["mask"], self.totals[obs["items"]], -np.inf)

    def act(self, obs):
        return Counting.scores(self, obs).argmax()

    def act_batch(self, obs):
        return Counting.scores(self, obs).argmax(axis=1)

    def update(self, obs, action, reward):
        self.totals[obs["items"][action]] += reward

    def update_batch(self, obs, actions, rewards):
        np.add.at(self.totals, obs["items"][np.arange(len(actions)), actions], rewards)


class OverrideHasNoEffect(Counting):
    def scores(self, obs):
        return -super().scores(obs)


class LosesRepeatedItems(Counting):
    def update_batch(self, obs, actions, rewards):
        self.totals[obs["items"][np.arange(len(actions)), actions]] += rewards


class BatchPicksTheWorst(Counting):
    def act_batch(self, obs):
        return np.where(obs["mask"], self.totals[obs["items"]], np.inf).argmin(axis=1)


class BatchIgnoresMask(Counting):
    def act_batch(self, obs):
        return self.totals[obs["items"]].argmax(axis=1)


class Uniform(Sound):
    def probabilities(self, obs):
        return obs["mask"] / obs["mask"].sum()


class WrongChances(Sound):
    def probabilities(self, obs):
        weights = obs["mask"] * 2.0 ** np.arange(7)
        return weights / weights.sum()


class ChancesOfPaddedSlots(Sound):
    def probabilities(self, obs):
        return np.full(7, 1 / 7)


class OwnAct(Counting):
    """It inherits `scores` and `act_batch`, which no longer describe it and are not used."""

    def act(self, obs):
        return obs["mask"].argmax()


@pytest.mark.parametrize("agent", [Sound, Counting, Uniform, OwnAct])
def test_sound_agents_pass(agent):
    fbgym.check_agent(agent)


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (IgnoresMask, "slot 0, which is padded"),
        (ReturnsItem, "from 0 to 6"),
        (ReturnsFloat, "a whole number"),
        (Unseeded, "not repeatable"),
        (OwnActionsOnly, r"round \d+: KeyError"),
        (ShortScores, "one number for each slot"),
        (OverrideHasNoEffect, "scores must be what act maximises"),
        (LosesRepeatedItems, "update_batch must leave"),
        (BatchPicksTheWorst, "act_batch picks the slot that act does in only"),
        (BatchIgnoresMask, "act_batch picked slot .*padded"),
        (WrongChances, "chances that probabilities gives"),
        (ChancesOfPaddedSlots, "0 if it is padded"),
    ],
)
def test_each_breach_of_the_contract_is_named(agent, cause):
    with pytest.raises(fbgym.ContractError, match=f"{agent.__name__}.*{cause}"):
        fbgym.check_agent(agent)
