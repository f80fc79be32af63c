"""Runs with chosen totals, which no agent played."""

import numpy as np

from fbgym.envs.metrics import CLICK_RATE_RATIO, REGRET, REWARD_RATIO
from fbgym.execution.jobs import Run
from fbgym.experiments.ranking import samples_of, standings
from fbgym.experiments.summary import summarise


def run(agent, seed, checkpoints, metric=REGRET, env_id="Toy-v0", **fields):
    checkpoints = np.array(checkpoints, dtype=float)
    return Run(
        env_id=env_id,
        agent=agent,
        seed=seed,
        params={},
        metric=metric,
        seconds=1.0,
        actions=np.zeros(1, int),
        checkpoints=checkpoints,
        windows=checkpoints[:0],
        notes=(),
        **{"real_log": False} | fields,
    )


def regrets(agent, values, env_id="Toy-v0"):
    """A random policy's regret is 100, so a regret of r is normalised to 1 − r / 100."""
    return [
        run(agent, seed, [[50, 50, 100 - value, 100 - value, 50, 0, value]], env_id=env_id)
        for seed, value in enumerate(values)
    ]


def on_a_table(agent, seed, rounds, clicks):
    """From each group's rounds and clicks. A random policy clicks in a tenth of the rounds."""
    groups = np.column_stack([rounds, rounds, clicks, clicks, rounds, rounds / 10, rounds - clicks])
    return run(agent, seed, [groups.sum(axis=0)], REWARD_RATIO, groups=groups)


def replayed(agent, clicks, accepted=400, weights=10, seed=0):
    """A real log, by its 128 periods, on which a random policy's click rate is 0.1."""
    ones = np.ones(128)
    periods = [4000 * ones, accepted * ones, clicks, weights * clicks, weights * accepted * ones]
    checkpoints = np.column_stack([*periods, 400 * ones, np.nan * ones]).cumsum(axis=0)
    return run(agent, seed, checkpoints, CLICK_RATE_RATIO, real_log=True)


def ranked(runs):
    return standings(samples_of(map(summarise, runs)))
