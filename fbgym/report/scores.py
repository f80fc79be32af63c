"""Runs and standings as tables."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd

from fbgym.experiments.aggregate import Overall
from fbgym.experiments.ranking import Standing
from fbgym.experiments.statistics import Estimate
from fbgym.experiments.summary import N_PERIODS, TOO_LITTLE_EVIDENCE, Summary, cautions
from fbgym.report.table import Cell, Table, cells
from fbgym.report.text import digits_for, interval, number, plus_minus, with_interval

ByTask: TypeAlias = Mapping[str, Sequence[Standing]]

TAKEN = "†"
_BESIDE_SEEDS = {
    "seeds": "",
    "users": " and the users",
    "time": f" and {N_PERIODS} periods of time",
}
_RUN_COLUMNS = [
    *("env", "agent", "seed", "score", "metric", "steps", "accepted", "reward", "regret"),
    *(
        "seconds",
        "params",
        "task",
        "row",
        "normalised",
        "taken_from",
        "agent_settings",
        "env_settings",
    ),
]


def runs_frame(runs: Sequence[Summary]) -> pd.DataFrame:
    """The columns of `fbgym.evaluate`, then one for each swept or otherwise varying setting."""
    rows = [
        (
            *(run.env_id, run.name, run.seed, run.score, run.metric, run.steps),
            *(int(run.totals.accepted), run.totals.reward, run.totals.regret, run.seconds),
            *(run.params, run.task, run.agent, run.normalised.mean(), run.taken_from),
            *(run.agent_settings, run.env_settings),
        )
        for run in runs
    ]
    settings = _varying_settings(runs)
    names = {name: f"agent.{name}" for name in settings if name in _RUN_COLUMNS}
    return pd.DataFrame(rows, columns=_RUN_COLUMNS).join(settings.rename(columns=names))


def scores_frame(by_task: ByTask, agents: Sequence[str], seeds: Sequence[int]) -> pd.DataFrame:
    rows = []
    for task, ranked in by_task.items():
        for each in ranked:
            score = each.score if each.is_complete else Estimate(math.nan)
            gap, run = each.gap or Estimate(math.nan), each.sample.runs[0]
            rows.append(
                {"task": task, "agent": each.agent, **vars(score)}
                | {"rank": each.rank, "best": each.is_best, "seeds": len(each.sample.runs)}
                | {"gap": gap.mean, "gap_low": gap.low, "gap_high": gap.high, "p": each.p_value}
                | {"metric": run.metric, "taken": bool(run.taken_from)}
            )
        absent = {*agents} - {each.agent for each in ranked} if seeds else ()
        nothing = {"best": False, "seeds": 0, "taken": False}
        rows += [{"task": task, "agent": agent} | nothing for agent in agents if agent in absent]
    columns = "task agent mean low high rank best gap gap_low gap_high p seeds metric taken"
    return pd.DataFrame(rows, columns=columns.split()).astype({"rank": "Int64"})


def scores_table(
    title: str,
    by_task: ByTask,
    agents: Sequence[str],
    seeds: Sequence[int] = (),
    overall: Sequence[Overall] = (),
    notes: Sequence[str] = (),
) -> Table:
    """Agents by tasks. Without `seeds`, an agent that is absent from a task was never asked for."""
    columns: dict[str, dict[str, Cell]] = {}
    directions = {
        task: own[0].sample.runs[0].higher_is_better for task, own in by_task.items() if own
    }
    for task, ranked in by_task.items():
        digits, n_seeds = digits_of(ranked), _n_seeds(ranked, seeds)
        columns[task] = defaultdict(lambda: Cell("failed" if seeds else "–"))
        for each in ranked:
            columns[task][each.agent] = _score(each, plus_minus(each.score, digits), n_seeds)
    if overall:
        directions["IQM"], columns["IQM"] = True, defaultdict(lambda: Cell("–"))
        for entry in overall:
            columns["IQM"][entry.agent] = Cell(with_interval(entry.score, 3), bold=entry.is_best)
    rows = [[Cell(agent), *(column[agent] for column in columns.values())] for agent in agents]
    return Table(title, ["agent", *columns], rows, notes, list(columns), directions)


def standings_table(
    task: str,
    ranked: Sequence[Standing],
    agents: Sequence[str],
    seeds: Sequence[int],
    notes: Sequence[str],
) -> Table:
    """One task in full, from best to worst."""
    digits, n_seeds, run = digits_of(ranked), _n_seeds(ranked, seeds), ranked[0].sample.runs[0]
    rows = []
    for each in ranked:
        accepted = pd.Series([run.totals.accepted for run in each.sample.runs]).median()
        rest = cells(
            interval(each.score, digits) if each.is_complete else "",
            gap_text(each, digits),
            number(accepted if run.is_replay else each.sample.speed, 0),
        )
        rows.append(
            [Cell(each.agent), _score(each, number(each.score.mean, digits), n_seeds), *rest]
        )
    present = {each.agent for each in ranked}
    rows += [cells(agent, "failed", "", "", "") for agent in agents if agent not in present]
    columns = ["score", "interval", "minus the best", "accepted" if run.is_replay else "rounds/s"]
    title = f"{task}: {run.metric}, {'higher' if run.higher_is_better else 'lower'} is better"
    return Table(title, ["agent", *columns], rows, notes, columns)


def task_notes(by_task: ByTask, seeds: Sequence[int] = ()) -> list[str]:
    """What the scores are, what their intervals cover, and what limits them."""
    metrics, covered, said = defaultdict(list), defaultdict(list), defaultdict(list)
    played = {task: ranked for task, ranked in by_task.items() if ranked}
    for task, ranked in played.items():
        runs = [run for each in ranked for run in each.sample.runs]
        kinds = Counter(run.resampled for run in runs)
        kind = next(kind for kind in ("time", "users", "seeds") if kind in kinds)
        metrics[runs[0].metric].append(task)
        n_seeds = _n_seeds(ranked, seeds)
        covered[f"{n_seeds:,} seed{'s' * (n_seeds > 1)}{_BESIDE_SEEDS[kind]}"].append(task)
        remarks = cautions(runs)
        if len(kinds) > 1:
            lacking = ", ".join(s.agent for s in ranked if s.sample.runs[0].resampled != kind)
            remarks.append(f"The intervals and tests of {lacking} cover the seeds alone.")
        if not all(each.sample.enough_evidence for each in ranked if each.is_complete):
            remarks.append(f"Too little evidence. {TOO_LITTLE_EVIDENCE}")
        for remark in remarks:
            said[remark].append(task)
    if not played:
        return []
    notes = [f"Scores are {_where(metrics)}. Intervals are 95%, over {_where(covered)}."]
    if any(each.is_best for ranked in played.values() for each in ranked):
        notes[0] += (
            " The best is marked, with all that are not significantly worse in paired tests at 5% "
            "with Holm's correction."
        )
    if not all(each.is_complete for ranked in played.values() for each in ranked):
        notes.append("An agent that lacks some seeds has no mean and no rank.")
    for remark, tasks in said.items():
        notes.append(remark if len(tasks) == len(played) else f"{', '.join(tasks)}: {remark}")
    return notes


def digits_of(ranked: Sequence[Standing]) -> int:
    """Enough for the leader's score, and for one digit of a typical interval."""
    means = [abs(each.score.mean) for each in ranked if math.isfinite(each.score.mean)]
    digits = digits_for(next(filter(None, means), 0))
    width = pd.Series([each.score.high - each.score.mean for each in ranked], dtype=float).median()
    return min(max(digits, -math.floor(math.log10(width))), digits + 2) if width > 0 else digits


def gap_text(standing: Standing, digits: int) -> str:
    """The paired difference from the leader."""
    if standing.gap is None:
        return "best" * standing.is_best
    return plus_minus(standing.gap, digits, "+")


def rank_texts(ranks: Sequence[int | None]) -> list[str]:
    """A shared rank has an equals sign."""
    counts = Counter(ranks)
    return ["–" if rank is None else f"{rank}{'=' * (counts[rank] > 1)}" for rank in ranks]


def _score(standing: Standing, text: str, n_seeds: int) -> Cell:
    if not standing.is_complete:
        return Cell(f"n/a ({len(standing.sample.runs)} of {n_seeds} seeds)")
    return Cell(
        text + f" {TAKEN}" * bool(standing.sample.runs[0].taken_from), bold=standing.is_best
    )


def _n_seeds(ranked: Sequence[Standing], seeds: Sequence[int]) -> int:
    return len(seeds or {seed for each in ranked for seed in each.sample.seeds})


def _where(tasks_by_text: Mapping[str, Sequence[str]]) -> str:
    """The most common case goes last, and names no tasks."""
    *rarer, (commonest, _) = sorted(tasks_by_text.items(), key=lambda pair: len(pair[1]))
    exceptions = ", ".join(f"{text} on {' and '.join(tasks)}" for text, tasks in rarer)
    return f"{exceptions}, and {commonest} elsewhere" if rarer else commonest


def _varying_settings(runs: Sequence[Summary]) -> pd.DataFrame:
    """A swept setting goes by its key, another of an agent by its name, and one of a task by
    env.NAME. That of a task varies if it differs among the runs of one id and seed."""
    seen, rows = defaultdict(set), list[dict[str, Any]]()
    for run in runs:
        swept = {key.rpartition(".")[2] for key in run.swept if not key.startswith("env.")}
        own = {n: v for n, v in (run.agent_settings or run.params).items() if n not in swept}
        of_task = {f"env.{name}": value for name, value in run.env_settings.items()}
        for name, value in own.items():
            seen[name, "", 0].add(repr(value))
        for name, value in of_task.items():
            seen[name, run.env_id, run.seed].add(repr(value))
        rows.append(own | of_task | run.swept)
    varying = [name for (name, *_), values in seen.items() if len(values) > 1]
    names = list(dict.fromkeys([*(key for run in runs for key in run.swept), *varying]))
    return pd.DataFrame({name: [row.get(name) for row in rows] for name in names})
