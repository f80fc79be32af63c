from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fbgym.experiments import aggregate
from fbgym.experiments.ranking import Sample
from fbgym.experiments.statistics import holm
from fbgym.experiments.summary import cautions, summarise
from tests.experiments.made_up import on_a_table, ranked, regrets, replayed

WORLDS = 10 + 3 * np.arange(10.0)  # seeds differ far more than agents do
WOBBLE = np.array([1, -1] * 5)


def sample(runs):
    return Sample(list(map(summarise, runs)))


def on_tasks(agent, tasks):
    return [sample(regrets(agent, values, f"Toy{at}-v0")) for at, values in enumerate(tasks)]


def test_intervals_and_paired_differences_are_scipys():
    best, other = [10, 52, 31, 24], [12, 55, 32, 27]
    first, second = ranked(regrets("other", other)[::-1] + regrets("best", best))
    assert (first.agent, first.gap, first.is_best, second.is_best) == ("best", None, True, False)
    interval = stats.ttest_1samp(other, 0).confidence_interval()
    assert (second.score.low, second.score.high) == pytest.approx(interval)
    paired = stats.ttest_rel(other, best)
    assert (second.gap.low, second.gap.high) == pytest.approx(paired.confidence_interval())
    assert second.p_value == pytest.approx(paired.pvalue)


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_a_lead_that_is_significant_alone_is_a_tie_among_many_rivals():
    pair = regrets("a", WORLDS) + regrets("b", WORLDS + 0.85 + WOBBLE)
    assert 0.02 < stats.ttest_rel(WORLDS, WORLDS + 0.85 + WOBBLE).pvalue < 0.05
    assert [each.rank for each in ranked(pair)] == [1, 2]
    crowd = regrets("c", WORLDS + 0.9 + 9 * WOBBLE) + regrets("d", WORLDS + 1 - 9 * WOBBLE)
    found = ranked(pair + crowd + regrets("e", WORLDS + 5 + WOBBLE / 9))
    assert [(each.rank, each.is_best) for each in found] == [(1, True)] * 4 + [(5, False)]


def test_an_agent_cannot_win_by_failing_on_its_worst_seeds():
    whole, partial = ranked(regrets("partial", [11, 12]) + regrets("whole", [10, 90, 95]))
    assert (whole.agent, partial.rank, partial.is_complete) == ("whole", None, False)


def test_one_seed_gives_no_interval_and_no_winner():
    found = ranked(regrets("a", [1]) + regrets("b", [50]))
    assert [(each.rank, each.is_best) for each in found] == [(None, False)] * 2
    assert np.isnan(found[0].score.low)


@pytest.mark.parametrize(("spread_of_users", "spread_of_seeds"), [(1, 0), (0.3, 0.02), (0, 0)])
def test_intervals_cover_the_mean_of_the_population_of_users(spread_of_users, spread_of_seeds):
    """Each table is 400 users, with unequal activity, from a population that clicks 30% of the
    time. The rival's lead varies by user too, and is 0 in the population."""
    rng, covered, false_alarms, by_seeds_alone = np.random.default_rng(0), [], [], []
    for _ in range(300):
        visits = rng.integers(1, 20, (20, 20))
        rates = 0.3 + spread_of_users * rng.uniform(-0.12, 0.12, (20, 20))
        runs = []
        for agent in "ab":
            own = rates + spread_of_users * rng.uniform(-0.12, 0.12, (20, 20))
            for seed in range(5):
                clicks = rng.binomial(visits, own + spread_of_seeds * rng.uniform(-1, 1))
                runs.append(on_a_table(agent, seed, visits.sum(axis=1), clicks.sum(axis=1)))
        found = ranked(runs)
        [first] = [each for each in found if each.agent == "a"]
        covered.append(first.score.low < 3 < first.score.high)
        false_alarms.append(found[1].gap.excludes_zero)
        by_seeds_alone.append(stats.ttest_1samp(first.sample.scores, 3).pvalue > 0.05)
    assert 0.92 < np.mean(covered) < 0.995
    assert 0.005 < np.mean(false_alarms) < 0.08
    assert (np.mean(by_seeds_alone) < 0.85) == (spread_of_users == 1)


def test_agents_are_paired_by_user_so_a_steady_lead_shows_through_unlike_users():
    rounds, clicks = np.full(20, 1000), np.arange(100, 900, 40)
    first, second = ranked(
        on_a_table(agent, seed, rounds, clicks + lead + seed * (np.arange(20) % 3))
        for agent, lead in [("a", 10), ("b", 0)]
        for seed in range(3)
    )
    assert first.score.low < second.score.mean
    assert (second.rank, second.gap.mean) == (2, pytest.approx(-0.1))


def test_a_real_logs_interval_comes_from_time_and_covers_the_truth():
    rng = np.random.default_rng(0)
    logs = [replayed("a", rng.binomial(400, 0.15, 128)) for _ in range(200)]
    estimates = [sample([log]).estimate for log in logs]
    assert 0.91 < np.mean([each.low < 1.5 < each.high for each in estimates]) < 0.99
    twice = sample([logs[0], replace(logs[0], seed=1)]).estimate  # the same replay adds nothing
    assert vars(twice) == pytest.approx(vars(estimates[0]))
    assert ranked([replayed("b", rng.binomial(400, 0.17, 128)), logs[0]])[1].gap.excludes_zero


ONE = np.eye(128)[5]


@pytest.mark.parametrize(
    "thin",
    [
        replayed("thin", ONE, accepted=ONE),
        replayed("thin", 0 * ONE, accepted=0),
        replayed("thin", ONE, accepted=np.arange(128) % 3 == 2),
        replayed("thin", 40 + 300 * ONE, weights=10 + 1e6 * ONE),
    ],
    ids=["one event", "no event", "one click", "one tiny propensity"],
)
def test_too_little_evidence_gives_no_interval_and_no_rank(thin):
    rng = np.random.default_rng(0)
    rivals = [replayed(agent, rng.binomial(400, 0.1, 128)) for agent in "ab"]
    *others, last = ranked([thin, *rivals])
    assert (last.agent, last.rank, last.is_best, last.gap) == ("thin", None, False, None)
    assert np.isnan(last.score.low)
    # While its unproven score is the highest, nobody else is called the best either.
    assert others[0].is_best == (not last.score.mean > others[0].score.mean)


def test_too_few_accepted_clicks_are_pointed_out():
    assert "Too few accepted clicks" in cautions([summarise(replayed("a", np.ones(128), 3))])[0]
    assert cautions([summarise(replayed("a", np.full(128, 40)))]) == []


SCORES = st.lists(st.lists(st.integers(0, 150), min_size=4, max_size=4), min_size=1, max_size=5)


@given(SCORES)
def test_the_aggregate_is_the_trimmed_mean_whoever_else_is_there(tasks):
    ours = on_tasks("a", tasks)
    [alone] = aggregate.overall({"a": ours})
    assert alone.score.mean == pytest.approx(stats.trim_mean(1 - np.ravel(tasks) / 100, 0.25))
    assert alone.score.low - 1e-9 <= alone.score.mean <= alone.score.high + 1e-9
    oracle = on_tasks("b", [[-1] * 4] * len(tasks))
    assert aggregate.overall({"a": ours, "b": oracle})[1].score == alone.score


def test_the_bootstrap_keeps_tasks_apart_and_matches_scipys():
    rng = np.random.default_rng(0)
    tasks = [rng.normal(centre, 5, 12) for centre in (10, 40, 50, 80)]
    [found] = aggregate.overall({"a": on_tasks("a", tasks)})
    expected = stats.bootstrap(
        tasks,
        lambda *own, axis: stats.trim_mean(1 - np.concatenate(own, axis) / 100, 0.25, axis),
        method="percentile",
        rng=rng,
    )
    widening = stats.t.ppf(0.975, 44) / 1.96 * (12 / 11) ** 0.5
    ends = found.score.mean + widening * (np.array(expected.confidence_interval) - found.score.mean)
    assert [found.score.low, found.score.high] == pytest.approx(ends, abs=0.003)


def test_the_aggregates_interval_covers_the_truth_with_three_seeds():
    rng, centres = np.random.default_rng(0), np.array([[30], [45], [55], [70]])
    covered = []
    for tasks in rng.normal(centres, 8, (200, 4, 3)):
        [found] = aggregate.overall({"a": on_tasks("a", tasks)})
        covered.append(found.score.low < 0.5 < found.score.high)
    assert 0.9 < np.mean(covered) < 0.99


def test_the_same_runs_at_six_points_of_a_sweep_are_no_more_evidence():
    once = on_tasks("a", [[10, 50, 20, 70, 35, 90, 40, 15]])
    [one], [six] = (aggregate.overall({"a": samples}) for samples in (once, once * 6))
    assert vars(six.score) == pytest.approx(vars(one.score))


def test_the_probability_of_improvement_by_hand():
    ours = [sample(regrets("a", [1, 5, 3, 9])), sample(regrets("a", [2, 2]))]
    theirs = [sample(regrets("b", [2, 5, 4, 1])), sample(regrets("b", [3, 4]))]
    assert aggregate.probability_of_improvement(ours, theirs).mean == (2.5 / 4 + 1) / 2
    assert aggregate.probability_of_improvement(theirs, ours).mean == 1.5 / 4 / 2
