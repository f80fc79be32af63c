import json
from typing import ClassVar

import numpy as np
import pytest

import fbgym
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Run, Task
from fbgym.experiments import tuned
from fbgym.experiments.search import Search
from fbgym.experiments.tune import TRIALS, TUNING_SEED, budget, search_space, tune_all
from fbgym.experiments.tuned import SHIPPED, read_tunings, tuned_params
from fbgym.registry import agent_class, built_in_agents
from fbgym.seeding import agent_stream
from tests.execution.toys import WORLD, Fixed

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
    tuning, outcomes = tried(AgentConfig(Careless), TRIALS)
    runs = [outcome for outcome in outcomes if isinstance(outcome, Run)]
    assert tuning.params["share"] < 0.15
    assert tuning.failed == len(outcomes) - len(runs) > 0
    assert len(outcomes) == tuning.runs == budget() == 30
    defaults = [run for run in runs if run.params == {"share": 0.9, "mode": "sound"}]
    assert [run.seed for run in defaults] == [1000, 1001, 1002, 1003]
    assert tuning.default_score == pytest.approx(np.mean([run.score for run in defaults]))
    assert tuning.score < tuning.default_score


def test_a_setting_that_is_lucky_on_one_seed_loses_to_the_defaults():
    lucky = agent_stream(TUNING_SEED).random()

    class Gambler(Careless):
        search_space: ClassVar = {"stake": fbgym.Range(0.5, 1.0)}

        def __init__(self, problem, rng, stake=0.0):
            super().__init__(problem, rng, 0.3 if not stake else float(rng.random() != lucky))

    assert tried(AgentConfig(Gambler), 4)[0].params == {"stake": 0.0}


@pytest.mark.parametrize(
    ("values", "default", "kind"),
    [((0, 1), 0.1, float), ((0, 10), 2.0, float), ((0, 1), None, float), ((1, 10), 3, int)],
)
def test_a_range_between_whole_numbers_takes_fractions_if_its_parameter_does(values, default, kind):
    class Declares(Fixed):
        search_space: ClassVar = {"value": fbgym.Range(*values)}

        def __init__(self, problem, rng, value=default):
            pass

    search = Search(AgentConfig(Declares), TUNING_SEED)
    first, *drawn = [search.ask()["value"] for _ in range(7)]
    assert first == default
    assert {type(value) for value in drawn} == {kind}
    assert len(set(drawn)) > 2
    ends, middle = ([{"value": value} for value in each] for each in (values, [sum(values) / 2]))
    assert list(map(search.at_edge, ends + middle)) == [["value"], ["value"], []]


def test_a_search_resumes_from_its_stored_runs(tmp_path):
    config = AgentConfig(Careless, {"mode": "sound"})
    _, begun = tried(config, 8, store=tmp_path)
    resumed, outcomes = tried(config, 9, store=tmp_path)
    assert [run.seconds for run in outcomes[:8]] == [run.seconds for run in begun[:8]]
    assert resumed == fbgym.tune(Careless, TASK.env_id, 9, config.params, WORLD, workers=1)


def test_settings_of_format_1_open_whole(tmp_path):
    record = {"failed": 0, "params": {"alpha": 0.3}, "score": 2.5, "seed": 1000, "trials": 20}
    path = tmp_path / "tuned.json"
    path.write_text(json.dumps({"format": 1, "tasks": {"LastFM-v0": {"mine": record}}}))
    tuned.add_tuning(path, "LastFM-v0", "other", record | {"runs": 30})
    assert read_tunings(path)["LastFM-v0"] == {
        "mine": record | {"runs": 20},
        "other": record | {"runs": 30},
    }


def test_scoring_seeds_and_agents_without_a_space_are_refused():
    with pytest.raises(fbgym.SettingError, match="at least 1,000"):
        tune_all(TASK, [AgentConfig(Careless)], Executor(), seed=3)
    with pytest.raises(fbgym.SettingError, match="nothing to tune"):
        tune_all(TASK, [AgentConfig(Fixed)], Executor())


def test_the_built_in_agents_had_the_same_budget_on_each_task():
    for records in read_tunings(SHIPPED).values():
        assert len({(record["trials"], record["seed"]) for record in records.values()}) == 1
        for name, record in records.items():
            assert record["runs"] <= budget()
            assert record["params"].keys() <= search_space(AgentConfig(name)).keys()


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
