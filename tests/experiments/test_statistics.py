from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from fbgym.envs.source import CLICK_RATE_RATIO, REGRET
from fbgym.execution.jobs import Run
from fbgym.experiments.statistics import cautions, score_estimate, standings


def run(agent, seed, marks, metric=REGRET):
    nothing = np.zeros((0, 7))
    return Run(
        env_id="Toy-v0",
        agent=agent,
        seed=seed,
        params={},
        metric=metric,
        seconds=1.0,
        actions=np.zeros(1, int),
        marks=np.array(marks, dtype=float),
        windows=nothing,
        real_log=metric != REGRET,
        notes=(),
    )


def regrets(agent, values):
    return [run(agent, seed, [[1, 1, 0, 0, 1, 0, value]]) for seed, value in enumerate(values)]


def test_intervals_and_paired_differences_are_scipys():
    best, other = [10, 52, 31, 24], [12, 55, 32, 27]
    first, second = standings(regrets("other", other)[::-1] + regrets("best", best))
    assert (first.agent, first.behind_best) == ("best", None)
    interval = stats.ttest_1samp(other, 0).confidence_interval()
    assert (second.score.low, second.score.high) == pytest.approx(interval)
    paired = stats.ttest_rel(other, best).confidence_interval()
    assert (second.behind_best.low, second.behind_best.high) == pytest.approx(paired)
    assert second.behind_best.excludes_zero


def test_an_agent_cannot_win_by_failing_on_its_worst_seeds():
    ranked = standings(regrets("partial", [11]) + regrets("whole", [10, 90]))
    assert [standing.agent for standing in ranked] == ["whole", "partial"]
    assert ranked[1].behind_best.mean == 1
    assert np.isnan(ranked[1].score.low)


def replayed(rng, rate, accepted=400):
    """A log of 128 stretches on which a random policy's click rate is 0.1."""
    clicks, ones = rng.binomial(accepted, rate, 128), np.ones(128)
    stretches = [
        4000 * ones,
        accepted * ones,
        clicks,
        10 * clicks,
        10 * accepted * ones,
        400 * ones,
    ]
    return run("a", 0, np.column_stack([*stretches, ones]).cumsum(axis=0), CLICK_RATE_RATIO)


def test_a_real_logs_interval_comes_from_time_and_covers_the_truth():
    rng = np.random.default_rng(0)
    logs = [replayed(rng, 0.15) for _ in range(200)]
    estimates = [score_estimate([log]) for log in logs]
    assert 0.89 < np.mean([each.low < 1.5 < each.high for each in estimates]) < 0.99
    assert score_estimate([logs[0], replace(logs[0], seed=1)]) == estimates[0]
    assert score_estimate([replayed(rng, 0.17)], minus=logs[:1]).excludes_zero


def test_too_few_accepted_clicks_are_pointed_out():
    rng = np.random.default_rng(0)
    assert "Too few accepted clicks" in cautions([replayed(rng, 0.1, accepted=3)])[0]
    assert cautions([replayed(rng, 0.1)]) == []
