from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fbgym.envs.metrics import CLICK_RATE_RATIO, REGRET, REWARD_RATIO
from fbgym.execution.jobs import Run
from fbgym.reproduction import plan, tables
from fbgym.reproduction.claims import CLAIMS
from fbgym.reproduction.evidence import Evidence
from fbgym.reproduction.plan import AGENTS, ALS, COLIN, FACTORUCB, GOBLIN, NO_GRAPH, PTS, Plan
from fbgym.reproduction.report import what_changes
from fbgym.reproduction.verdicts import Verdict, judge

TIME = np.linspace(0, 1, 101)[1:]
N_SEEDS = 5


def made_up(metric, agent, seed, total, real_log=False):
    """1,000 rounds with this running total of regret, or of reward in units of random's."""
    rounds = 1000 * TIME
    checkpoints = np.column_stack(
        [rounds, rounds, 100 * total, 100 * total, rounds, rounds / 10, total]
    )
    return Run(
        env_id=metric.name,
        agent=agent,
        seed=seed,
        params={},
        metric=metric,
        seconds=1,
        actions=np.zeros(1000, int),
        checkpoints=checkpoints,
        windows=checkpoints[:0],
        real_log=real_log,
        notes=(),
    )


def runs_of(metric, totals):
    rng = np.random.default_rng(0)
    return [
        made_up(metric, agent, seed, total * (1 + seed / 10) * rng.normal(1, 0.002))
        for seed in range(N_SEEDS)
        for agent, total in totals.items()
    ]


def results_of(runs, **fields):
    return Evidence(Plan(experiments={}, left_out={}, **{"yahoo_days": [2]} | fields), runs)


class Measured(Evidence):
    """Evidence whose per-item and per-user tables follow from the scores."""

    def popularity(self, experiment):
        rows = [
            {"agent": run.agent, "bin": place, "precision": value, "recall": value}
            for run in self.runs[experiment]
            for place, value in [(1, run.score), (3, -run.score), (5, run.score)]
        ]
        return pd.DataFrame(rows)

    def improvement(self, experiment):
        rows = [
            {"agent": run.agent, "share": share, "better": run.curve()[1][2]}
            for run in self.runs[experiment]
            for share in (0.01, 0.02, 0.03)
        ]
        return pd.DataFrame(rows)


def world(agrees):
    """Runs in which all that the paper says is so, or in which none of it is."""
    up, good, bad = (1, TIME**0.5, TIME) if agrees else (-1, TIME, TIME**0.5)

    def regrets(levels):
        shapes = {agent: bad if agent in (GOBLIN, COLIN) else good for agent in levels}
        return runs_of(REGRET, {a: (10 + up * level) * shapes[a] for a, level in levels.items()})

    def rewards(metric, levels, head_start=0):
        totals = {agent: (10 + up * levels.get(agent, 0)) * TIME for agent in AGENTS}
        totals[FACTORUCB] = totals[FACTORUCB] + up * head_start * TIME.clip(max=0.1)
        return runs_of(metric, totals)

    dimensions = [plan.with_dimension(dimension).label for dimension in plan.DIMENSIONS]
    theory = {plan.with_widths(agent, plan.THEORY).label: 0 for agent in (FACTORUCB, NO_GRAPH)}
    runs = {
        "simulator": regrets(dict.fromkeys(AGENTS, 0) | {FACTORUCB: -2, PTS: 2}),
        "top": regrets(dict.fromkeys(dimensions, 0) | {GOBLIN: 3}),
        "bottom": regrets(dict.fromkeys(dimensions, -2) | {GOBLIN: 3}),
        "widths": regrets(theory | dict.fromkeys([FACTORUCB, NO_GRAPH], 1 if agrees else 5)),
        "yahoo": rewards(CLICK_RATE_RATIO, {FACTORUCB: 2, ALS: -2}, head_start=3),
        "yahoo-cold": rewards(CLICK_RATE_RATIO, {FACTORUCB: 2}),
        "yahoo-warm": rewards(CLICK_RATE_RATIO, {FACTORUCB: 4, PTS: 1, ALS: 1}),
        "lastfm": rewards(REWARD_RATIO, {FACTORUCB: 2, PTS: -2}),
        "lastfm-cold": rewards(REWARD_RATIO, {FACTORUCB: 1}),
        "lastfm-warm": rewards(REWARD_RATIO, {FACTORUCB: 2, NO_GRAPH: 3, GOBLIN: 1, COLIN: 1}, 3),
    }
    return Measured(results_of(runs).plan, runs)


AGREEING, CONTRARY = world(agrees=True), world(agrees=False)


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.text)
def test_every_claim_can_hold_and_can_fail(claim):
    assert judge(claim, AGREEING).verdict == Verdict.HOLDS
    assert judge(claim, CONTRARY).verdict == Verdict.FAILS


def with_leads(leads):
    runs = [
        made_up(REGRET, agent, seed, (100 * (seed + 1) + (lead if agent == NO_GRAPH else 0)) * TIME)
        for seed, lead in enumerate(leads)
        for agent in (FACTORUCB, NO_GRAPH)
    ]
    claim = next(claim for claim in CLAIMS if "faster with W" in claim.text)
    return judge(claim, results_of({"simulator": runs}))


def test_a_small_steady_lead_holds_because_runs_are_paired():
    judgement = with_leads([1, 2, 3, 4, 5])
    margin = judgement.margins[0].estimate
    # t(4) = 2.776, and the standard error is √0.5.
    assert (margin.mean, margin.low) == pytest.approx((3, 3 - 2.776 * 0.5**0.5), abs=1e-3)
    assert judgement.verdict == Verdict.HOLDS


@pytest.mark.parametrize("leads", [[5, -4, 3, -2, 1], [0, 0, 0], [9]])
def test_an_unsteady_lead_a_tie_and_a_single_seed_decide_nothing(leads):
    assert with_leads(leads).verdict == Verdict.UNDECIDED


def test_one_sure_loss_fails_a_claim_and_is_shown_first():
    totals = dict.fromkeys(AGENTS, 9 * TIME) | {FACTORUCB: 5 * TIME, ALS: 4 * TIME}
    judgement = judge(CLAIMS[0], results_of({"simulator": runs_of(REGRET, totals)}))
    assert judgement.verdict == Verdict.FAILS
    assert judgement.margins[0].what == "lead of factorucb over als-egreedy"


def test_an_added_agent_changes_no_verdict():
    runs = [*AGREEING.runs["simulator"], *runs_of(REGRET, {"mine": TIME})]
    assert judge(CLAIMS[0], results_of({"simulator": runs})).verdict == Verdict.HOLDS


def test_the_simulated_log_tests_no_claim_about_yahoo_but_says_what_it_shows():
    results = replace(AGREEING, plan=replace(AGREEING.plan, yahoo_days=[]))
    for claim in CLAIMS:
        judgement = judge(claim, results)
        if claim.figure in ("2a", "2c", "3a"):
            assert judgement.verdict == Verdict.NO_DATA
            assert judgement.remark == "On the simulated log: holds."
        else:
            assert judgement.verdict == Verdict.HOLDS


@pytest.mark.parametrize("results", [AGREEING, CONTRARY])
def test_quick_runs_decide_nothing(results):
    quick = replace(results, plan=replace(results.plan, quick=True))
    assert {judge(claim, quick).verdict for claim in CLAIMS} == {Verdict.UNDECIDED}


def test_a_real_log_is_sampled_by_periods_of_time():
    run = made_up(CLICK_RATE_RATIO, PTS, 0, TIME**2, real_log=True)
    scores = results_of({"yahoo": [run]}).scores("yahoo", PTS)
    np.testing.assert_allclose(scores, np.arange(1, 20, 2) / 10)


def test_warm_minus_cold_is_the_difference_in_reward():
    runs = {
        f"lastfm-{start}": [made_up(REWARD_RATIO, PTS, seed, rate * TIME) for seed in (0, 1)]
        for start, rate in [("cold", 2), ("warm", 5)]
    }
    table = tables.warm_minus_cold("lastfm", tables.reward_so_far, results_of(runs))
    np.testing.assert_allclose(table["mean"], 300 * TIME)


def test_the_ranking_names_only_the_leads_that_are_clearly_reversed():
    runs = {
        "simulator": runs_of(REGRET, {FACTORUCB: TIME, COLIN: 2 * TIME, PTS: 3 * TIME}),
        "diverse": runs_of(REGRET, {FACTORUCB: 2 * TIME, COLIN: TIME, PTS: 3 * TIME}),
    }
    said = what_changes(*map(results_of(runs).standings, runs))
    assert "colin is first, clearly ahead" in said
    assert said.endswith("From the first to the second, factorucb falls behind colin.")
