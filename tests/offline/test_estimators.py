"""The estimators on arrays: against obp, a hand calculation, and the known truth of many logs."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbgym
from fbgym.errors import SettingError
from fbgym.offline.arrays import estimate_arrays


def random_inputs(n_rows=5000, n_actions=7, seed=0):
    rng = np.random.default_rng(seed)
    logging, probabilities = rng.dirichlet(np.ones(n_actions), (2, n_rows))
    actions = (rng.random((n_rows, 1)) > logging.cumsum(axis=1)).sum(axis=1)
    return {
        "actions": actions,
        "rewards": rng.normal(actions / 3),
        "propensities": logging[np.arange(n_rows), actions],
        "probabilities": probabilities,
        "predictions": rng.random((n_rows, n_actions)),
    }


def obp_answers(folder, *cases):
    python = os.environ.get("FBGYM_OBP_PYTHON")
    if not python:
        pytest.skip("needs $FBGYM_OBP_PYTHON, the Python of an environment that has obp")
    paths = [folder / f"{number}.npz" for number in range(len(cases))]
    for path, case in zip(paths, cases, strict=True):
        np.savez(
            path,
            action=case["actions"],
            reward=case["rewards"],
            pscore=case["propensities"],
            action_dist=case["probabilities"][..., None],
            estimated_rewards_by_reg_model=case["predictions"][..., None],
        )
    command = [python, Path(__file__).with_name("obp_answers.py"), *paths]
    return map(pd.Series, json.loads(subprocess.check_output(command)))


def test_the_estimates_are_obps_on_simulated_logs_and_on_open_bandit(public_data, tmp_path):
    path = public_data("open_bandit_dataset") / "random" / "men" / "men.csv"
    rows, rng = pd.read_csv(path, nrows=10_000), np.random.default_rng(0)
    by_position = rng.dirichlet(np.ones(34), 3)
    sample = {
        "actions": rows["item_id"].to_numpy(),
        "rewards": rows["click"].to_numpy(),
        "propensities": rows["propensity_score"].to_numpy(),
        "probabilities": by_position[rows["position"] - 1],
        "predictions": 0.01 * rng.random((len(rows), 34)),
    }
    cases = random_inputs(), random_inputs(900, 3, seed=1), sample
    for case, answer in zip(cases, obp_answers(tmp_path, *cases), strict=True):
        ours = estimate_arrays(**case)["value"]
        np.testing.assert_allclose(ours[answer.index], answer, rtol=1e-9)

    class ByPosition:
        def probabilities(self, obs):
            return by_position[obs["position"] - 1, obs["item_ids"]]

    through_the_reader = fbgym.estimate(ByPosition(), rows)["value"][["ips", "snips"]]
    np.testing.assert_allclose(through_the_reader, answer[["ips", "snips"]], rtol=1e-9)


def test_the_estimates_are_those_of_their_formulas():
    table = estimate_arrays(
        actions=[0, 1, 1, 0],
        rewards=[1, 0, 1, 0],
        propensities=[0.5, 0.1, 0.5, 0.8],
        probabilities=[0.6, 0.4],  # the weights are 1.2, 4, 0.8 and 0.75, and √n is 2
        predictions=[0.5, 0.25],
    )
    dr = 0.4 + (1.2 * 0.5 - 4 * 0.25 + 0.8 * 0.75 - 0.75 * 0.5) / 4
    expected = [2 / 4, 2 / 6.75, 0.4, dr, dr + (4 - 2) * 0.25 / 4, 0.5]
    assert table["value"].tolist() == pytest.approx(expected)


def simulated(rng, n_rows, rates, epsilon=1.0, n_users=None, repeats=0.0):
    """An ε-greedy logger that favours action 0. Each user has a click rate of their own."""
    logging = epsilon / len(rates) + (1 - epsilon) * (np.arange(len(rates)) == 0)
    actions = rng.choice(len(rates), n_rows, p=logging)
    actions = actions[np.maximum.accumulate(np.arange(n_rows) * (rng.random(n_rows) >= repeats))]
    users = rng.integers(n_users, size=n_rows) if n_users else None
    eagerness = rng.uniform(0.2, 1.8, n_users)[users] if n_users else 1
    clicks = rng.random(n_rows) < eagerness * rates[actions]
    return {"actions": actions, "rewards": clicks, "propensities": logging[actions], "users": users}


@pytest.mark.parametrize(
    "world",
    [
        {"n_rows": 1000, "rates": np.linspace(0.1, 0.5, 4), "epsilon": 0.4},
        {"n_rows": 3000, "rates": np.linspace(0.01, 0.03, 5)},
        {"n_rows": 2000, "rates": np.linspace(0.3, 0.5, 3), "n_users": 40},
        {"n_rows": 3000, "rates": np.linspace(0.3, 0.6, 4), "repeats": 0.6},
    ],
    ids=["uneven propensities", "rare clicks", "users differ", "repeated pages"],
)
def test_the_intervals_cover_the_truth_95_times_in_100(world):
    rng, rates, n_logs = np.random.default_rng(0), world["rates"], 300
    given = {"probabilities": np.eye(len(rates))[-1], "predictions": np.full(len(rates), rates[0])}
    tables = [estimate_arrays(**simulated(rng, **world), **given) for _ in range(n_logs)]
    rows, epsilon = pd.concat(tables).loc[["ips", "snips", "dr"]], world.get("epsilon", 1)
    gain = rates[-1] - epsilon * rates.mean() - (1 - epsilon) * rates[0]
    for prefix, truth in ("", rates[-1]), ("difference_", gain):
        covered = (rows[f"{prefix}low"] <= truth) & (truth <= rows[f"{prefix}high"])
        assert covered.groupby("estimator").mean().between(0.92, 0.985).all()


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("actions", lambda values: values + 1, "from 0 to 6"),
        ("actions", lambda values: values[1:], "shape"),
        ("propensities", lambda values: values - values.min(), "above 0"),
        ("probabilities", lambda values: values * 1.001, r"probabilities\[0\]"),
        ("predictions", lambda values: values.T, "shape"),
        ("predictions", lambda values: values * np.inf, "finite"),
        ("rewards", lambda values: values * np.nan, "finite"),
    ],
)
def test_faulty_arrays_are_named(name, spoil, message):
    inputs = random_inputs(50)
    with pytest.raises(SettingError, match=message):
        estimate_arrays(**inputs | {name: spoil(inputs[name])})
