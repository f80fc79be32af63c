"""Running a plan, and reading samples from its runs.

A sample is one value for each seed. Seeds do not vary a real log, so there it is one value for
each of a few equal periods of time. Samples of two agents are paired, place by place.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from fbgym.arrays import Floats
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import Failure, Run
from fbgym.experiments.history import History, histories_of_runs
from fbgym.experiments.measures import improved_users, popularity_measures
from fbgym.experiments.ranking import Standing, samples_of, standings
from fbgym.experiments.running import check, play
from fbgym.experiments.summary import summarise
from fbgym.reproduction.plan import PTS, Plan

N_BINS = 5
N_PERIODS = 10


@dataclass(frozen=True)
class Evidence:
    plan: Plan
    runs: Mapping[str, Sequence[Run]]  # by experiment; every agent in it has every seed
    left_out: Mapping[str, str] = field(default_factory=dict)
    failures: Mapping[str, Sequence[Failure]] = field(default_factory=dict)
    _tables: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict, repr=False)

    def why_missing(self, experiments: Sequence[str]) -> str | None:
        return next((self.left_out[name] for name in experiments if name in self.left_out), None)

    def by_agent(self, experiment: str) -> Mapping[str, list[Run]]:
        groups = defaultdict(list)
        for run in self.runs[experiment]:
            groups[run.agent].append(run)
        return groups

    def standings(self, experiment: str) -> list[Standing]:
        return standings(samples_of(map(summarise, self.runs[experiment])))

    def scores(self, experiment: str, agent: str, start: float = 0, end: float = 1) -> Floats:
        """A sample of the score over a part of the scored rounds, given as shares of them."""
        runs = self.by_agent(experiment)[agent]
        edges = np.linspace(start, end, N_PERIODS + 1 if runs[0].real_log else 2)
        return np.concatenate([_scores_between(run, edges) for run in runs])

    def popularity(self, experiment: str) -> pd.DataFrame:
        """`popularity_measures` for each agent, with a row for each bin and place in the sample."""
        return self._measured(experiment, _popularity)

    def improvement(self, experiment: str) -> pd.DataFrame:
        """`improved_users` over PTS, with a row for each agent, share and seed."""
        return self._measured(experiment, _improvement)

    def _measured(
        self, experiment: str, measure: Callable[[Mapping[str, History]], Iterator[pd.DataFrame]]
    ) -> pd.DataFrame:
        if (key := (experiment, measure.__name__)) not in self._tables:
            planned, parts = self.plan.experiments[experiment], list[pd.DataFrame]()
            for seed in range(planned.n_seeds):
                runs = [run for run in self.runs[experiment] if run.seed == seed]
                histories = histories_of_runs(planned.task, runs)
                parts += measure(dict(zip((run.agent for run in runs), histories, strict=True)))
            self._tables[key] = pd.concat(parts, ignore_index=True)
        return self._tables[key]


def carry_out(
    plan: Plan, executor: Executor, on_done: Callable[[Run | Failure], None] = lambda _: None
) -> Evidence:
    """An extra agent that fails leaves that experiment. If one of the paper's fails, the whole
    experiment is left out."""
    check([each for own in plan.experiments.values() for each in own.conditions], executor)
    runs, failures, left_out = {}, {}, dict(plan.left_out)
    # One after another, so that the runs which they share come from the store.
    for name, experiment in plan.experiments.items():
        played = play(experiment.conditions, executor, on_done)
        failures[name] = [failure for each in played for failure in each.failures]
        if needed := [each for each in failures[name] if each.agent not in plan.extra_agents]:
            left_out[name] = f"{needed[0]}."
        else:
            runs[name] = [run for each in played if not each.failures for run in each.runs]
    return Evidence(plan, runs, left_out, failures)


def _scores_between(run: Run, edges: Floats) -> Floats:
    checkpoints = np.vstack([np.zeros(run.checkpoints.shape[1]), run.checkpoints])
    rounds = checkpoints[:, 0]
    totals = np.array([np.interp(edges * rounds[-1], rounds, column) for column in checkpoints.T]).T
    scores: Floats = run.metric.score(np.diff(totals, axis=0))
    return scores


def _popularity(histories: Mapping[str, History]) -> Iterator[pd.DataFrame]:
    for agent, history in histories.items():
        for part in _periods(history) if history.source.real_log else [history]:
            yield popularity_measures(part, N_BINS).assign(agent=agent)


def _improvement(histories: Mapping[str, History]) -> Iterator[pd.DataFrame]:
    for agent, history in histories.items():
        yield improved_users(history, histories[PTS]).assign(agent=agent)


def _periods(history: History) -> Iterator[History]:
    """The picks of each period of time. Popularity stays that of the whole log."""
    edges = history.rounds.searchsorted(np.linspace(0, history.n_rounds, N_PERIODS + 1))
    for start, end in pairwise(edges):
        names = "rounds", "users", "items", "rewards", "weights"
        yield replace(history, **{name: getattr(history, name)[start:end] for name in names})
