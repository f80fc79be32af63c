"""Which off-policy estimator to trust, on KuaiRec, where the true value of any policy is known.

`item-ucb` learns while it records each log. The policies to be judged are built-in agents that
were trained on another episode, and then frozen. It prints the tables of docs/off-policy.md.
"""

import argparse
import logging
from array import array
from itertools import combinations, product
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from tqdm import tqdm

import fbgym
from fbgym.agent import Batch, rounds_of
from fbgym.arrays import Floats, Ints
from fbgym.envs.fingerprint import source_of
from fbgym.envs.source import Source
from fbgym.execution.loop import play
from fbgym.offline.estimators import ESTIMATORS
from fbgym.report.table import Table, cells

ENV_ID = "KuaiRec-v0"
EPSILONS = (0.05, 0.2, 1.0)
SIZES = (2000, 10_000, 35_250)
POLICIES = (("linucb", 35_250), ("item-ucb", 5000), ("item-ucb", 35_250), ("fusion", 35_250))
TRAINING_SEED, TRUTH_SEEDS = 10_000, range(20_000, 20_030)


class Frozen:
    """A trained agent's score for every user and item, looked up by their ids."""

    def __init__(self, name: str, n_rounds: int) -> None:
        env = gym.make(ENV_ID, horizon=n_rounds)
        source = source_of(env)
        agent: Any = fbgym.make_agent(name, source.problem, TRAINING_SEED)
        play(env, agent, TRAINING_SEED, array("l"))
        n_users, n_items, n_slots = len(source.arrivals), len(source.item_features), 25
        hands = np.resize(np.arange(n_items), (-(-n_items // n_slots), n_slots))
        shown = {
            "items": hands,
            "features": source.features_of(hands),
            "mask": np.ones_like(hands, np.int8),
        }
        scores = np.empty((n_users, n_items))
        for user in range(n_users):
            for obs in rounds_of(shown | {"user": np.full(len(hands), user)}):
                scores[user, obs["items"]] = agent.scores(obs)
        self.scores_by_index: Floats = scores + 1e-9 * np.random.default_rng(0).random(n_items)
        self._users, self._items = map(_indexes, (source.origin.user_ids, source.origin.item_ids))

    def act(self, obs: Batch) -> Ints:
        """For one round or a batch."""
        users, items = self._users[obs["user_id"]], self._items[obs["item_ids"]]
        slots: Ints = self.scores_by_index[users[..., None], items].argmax(axis=-1)
        return slots

    act_batch = act

    def __deepcopy__(self, memo: object) -> "Frozen":
        return self


def _indexes(ids: Ints) -> Ints:
    indexes = np.zeros(ids.max() + 1, dtype=np.int64)
    indexes[ids] = np.arange(len(ids))
    return indexes


def true_values(policies: dict[str, Frozen], source: Source) -> "pd.Series[float]":
    """Each policy's click rate over a million rounds, from the known likes."""
    totals = pd.Series(0.0, list(policies))
    for seed in TRUTH_SEEDS:
        for rounds in source.episode(seed):
            for name, policy in policies.items():
                slots = policy.scores_by_index[rounds.users[:, None], rounds.items].argmax(axis=1)
                totals[name] += rounds.rewards[np.arange(len(rounds)), slots].sum()
    return totals / (len(TRUTH_SEEDS) * source.problem.horizon)


def measure(n_logs: int) -> tuple["pd.Series[float]", pd.DataFrame]:
    """The true values, and a row for each log, size, policy and estimator."""
    env = gym.make(ENV_ID)
    policies = {f"{name} after {rounds:,}": Frozen(name, rounds) for name, rounds in POLICIES}
    truth, tables = true_values(policies, source_of(env)), {}
    for epsilon, seed in tqdm(list(product(EPSILONS, range(n_logs)))):
        log = fbgym.record_log("item-ucb", ENV_ID, seed, epsilon)
        for size in SIZES:
            tables[epsilon, size, seed] = fbgym.estimate(policies, log[:size], env=env)
    rows = pd.concat(tables, names=["epsilon", "size", "seed"]).reset_index()
    return truth, rows.assign(truth=rows["policy"].map(truth))


def summary(truth: "pd.Series[float]", rows: pd.DataFrame) -> list[Table]:
    errors, biases, coverage, choices = [], [], [], []
    for (epsilon, size), cell in rows.groupby(["epsilon", "size"]):
        parts = [cell[cell["estimator"] == name] for name in ESTIMATORS]
        given = [part.dropna(subset="low") for part in parts]
        labels = f"{epsilon:g}", f"{size:,}"
        relative = [part["value"] / part["truth"] - 1 for part in parts]
        answered = _percent(parts[0]["value"].notna().mean())
        errors.append(cells(*labels, answered, *(_percent((e**2).mean() ** 0.5) for e in relative)))
        biases.append(cells(*labels, *(_percent(error.mean()) for error in relative)))
        covered = (each["truth"].between(each["low"], each["high"]).mean() for each in given)
        share = _percent(len(given[0]) / len(parts[0]))
        coverage.append(cells(*labels, share, *map(_percent, covered)))
        choices.append(cells(*labels, *(_percent(_right_choices(truth, each)) for each in parts)))
    return [
        Table(title, ["ε", "Rows", *columns], lines, numeric=["Rows", *columns])
        for title, columns, lines in (
            ("Root mean squared error, over the true value", ["Answered", *ESTIMATORS], errors),
            ("Mean error, over the true value", ESTIMATORS, biases),
            ("Coverage of the 95% intervals", ["Given", *ESTIMATORS], coverage),
            ("How often the better of two policies has the higher value", ESTIMATORS, choices),
        )
    ]


def _right_choices(truth: "pd.Series[float]", rows: pd.DataFrame) -> float:
    """Over all pairs of policies. A tie or a missing value counts as the toss of a coin."""
    values = rows.pivot_table("value", "seed", "policy", dropna=False)
    signs = [
        np.sign((values[one] - values[other]) * (truth[one] - truth[other]))
        for one, other in combinations(truth.index, 2)
    ]
    return float(np.nan_to_num(np.array(signs)).mean() + 1) / 2


def _percent(share: float) -> str:
    return "" if np.isnan(share) else f"{share:z.0%}".replace("-", "−")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=100, help="for each ε")
    parser.add_argument("--out", help="a CSV file for every estimate")
    arguments = parser.parse_args()
    logging.getLogger("fbgym.notes").disabled = True
    truth, rows = measure(arguments.logs)
    if arguments.out:
        rows.to_csv(arguments.out, index=False)
    print("True click rates:", ", ".join(f"{name}: {value:.4f}" for name, value in truth.items()))
    for table in summary(truth, rows):
        print(f"\n{table.title}\n\n{table.markdown()}")
