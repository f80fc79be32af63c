from typing import ClassVar

import pytest

import fbgym
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Task
from fbgym.experiments import tuned
from fbgym.experiments.tune import TRIALS, TUNING_SEED, search_space, tune_all
from fbgym.experiments.tuned import SHIPPED, read_tunings, tuned_params
from fbgym.registry import agent_class, built_in_agents
from tests.execution.toys import WORLD, Fixed

pytest.importorskip("optuna")
TASK = Task("SyntheticFactor-v0", WORLD)


class Careless(Fixed):
    """Picks by the features, whose sum is a good guide, except for a share of the rounds."""

    search_space: ClassVar = {"share": fbgym.Range(0.0, 1.0), "mode": ("sound", "broken")}

    def __init__(self, problem, rng, share=0.9, mode="sound"):
        self.rng, self.share, self.mode = rng, share, mode

    def act(self, obs):
        sign = -1 if self.rng.random() < self.share else 1
        return (sign * obs["features"].sum(axis=1)).argmax() if self.mode == "sound" else None


def tried(config, trials, **options):
    outcomes = []
    with Executor(**options) as executor:
        [tuning] = tune_all(TASK, [config], executor, trials, on_done=outcomes.append)
    return tuning, outcomes


def test_tuning_starts_from_the_defaults_finds_the_best_and_spends_its_budget_exactly():
    tuning, outcomes = tried(AgentConfig(Careless), 20)
    assert outcomes[0].params == {"share": 0.9, "mode": "sound"}
    assert tuning.params["share"] < 0.15
    assert tuning.failed == sum(not hasattr(outcome, "score") for outcome in outcomes) > 0
    assert len(outcomes) == tuning.trials == 20
    assert {outcome.seed for outcome in outcomes} == {1000}


def test_a_search_resumes_from_its_stored_runs(tmp_path):
    config = AgentConfig(Careless, {"mode": "sound"})
    _, begun = tried(config, 9, store=tmp_path)
    resumed, outcomes = tried(config, 12, store=tmp_path)
    assert [run.seconds for run in outcomes[:9]] == [run.seconds for run in begun]
    assert resumed == tried(config, 12)[0]


def test_scoring_seeds_and_agents_without_a_space_are_refused():
    with pytest.raises(fbgym.SettingError, match="at least 1,000"):
        tune_all(TASK, [AgentConfig(Careless)], Executor(), seed=3)
    with pytest.raises(fbgym.SettingError, match="nothing to tune"):
        tune_all(TASK, [AgentConfig(Fixed)], Executor())


def test_every_built_in_agent_had_the_same_budget_on_every_task():
    tasks = read_tunings(SHIPPED)
    tunable = {name for name in built_in_agents() if search_space(AgentConfig(name))}
    assert len(tasks) == 7
    for records in tasks.values():
        assert records.keys() == tunable
        for name, record in records.items():
            assert (record["trials"], record["seed"]) == (TRIALS, TUNING_SEED)
            assert record["params"].keys() == search_space(AgentConfig(name)).keys()


def test_tuned_settings_reach_the_agent_and_its_cold_start():
    expected = read_tunings(SHIPPED)["SyntheticDiverse-v0"]["linucb"]["params"]
    table = fbgym.evaluate("linucb", "SyntheticDiverseCold-v0", 1, "tuned", WORLD)
    assert table["params"][0] == expected
    assert tuned_params("random", "SyntheticDiverse-v0") == {}
    with pytest.raises(fbgym.SettingError, match="fbgym tune"):
        tuned_params(Fixed, "SyntheticDiverse-v0")


@pytest.mark.parametrize("name", built_in_agents())
def test_a_built_in_agents_record_is_found_by_its_name_and_by_its_class(name, monkeypatch):
    records = {each: {"params": {"of": each}} for each in built_in_agents()}
    monkeypatch.setattr(tuned, "_tasks", lambda: {TASK.env_id: records})
    for agent in (name, agent_class(name)):
        assert tuned_params(agent, TASK.env_id) == {"of": name}
