"""Reopening results. Nothing is run, and no agent or environment is imported."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fbgym import checks
from fbgym.errors import DataError, DataNotFoundError
from fbgym.execution.store import read_run
from fbgym.experiments.design import settings_text
from fbgym.experiments.summary import Summary, summarise
from fbgym.experiments.tune import TUNING_SEED
from fbgym.files import PathLike
from fbgym.results.record import RECORD, RUNS, read_record
from fbgym.results.results import Results


def load_results(folder: PathLike) -> Results:
    """The latest comparison that was made or saved in a folder.

    A folder without one, such as its `runs` or the store of `fbgym.evaluate`, gives every run
    that it holds, with different settings in different rows and columns.
    """
    folder = checks.path("folder", folder)
    if (folder / RECORD).is_file():
        return Results(**read_record(folder))
    paths = [*folder.glob("*.npz"), *(folder / RUNS).glob("*.npz")]
    if not paths:
        raise DataNotFoundError(f"There are no results or stored runs in {folder}")
    return _of_stored_runs(sorted(paths, key=lambda path: (path.stat().st_mtime_ns, path)))


def _of_stored_runs(paths: Sequence[Path]) -> Results:
    runs, remarks = [], []
    for path in paths:
        try:
            runs.append(summarise(read_run(path, actions=False)))
        except (DataError, OSError) as error:
            remarks.append(f"Left out: {error}")
    if not runs:
        raise DataError(remarks[0])
    if not all(run.env_settings for run in runs):
        remarks.append(
            "Runs of format 1 record neither the environment's arguments nor groups of users. "
            "Those in one column may have had different arguments."
        )
    tasks = _task_labels(runs)
    agents = _agent_labels(runs, tasks)
    if versioned := _number_versions(runs, tasks, agents):
        remarks.append(
            f"A seed of {', '.join(versioned)} was played again with other code or data. "
            "Later runs stand in rows of their own, by the times of their files."
        )
    placed = [
        replace(run, task=task, agent=agent, name=agent)
        for run, task, agent in zip(runs, tasks, agents, strict=True)
    ]
    placed.sort(key=lambda run: (run.task, run.agent, run.seed))
    return Results(placed, sorted(set(tasks)), sorted(set(agents)), remarks=remarks)


def _task_labels(runs: Sequence[Summary]) -> list[str]:
    """The id, with what sets these runs apart from others of that id."""
    arguments, lengths, scored = defaultdict(set), defaultdict(set), set()
    texts = [settings_text(dict(sorted(run.env_kwargs.items()))) for run in runs]
    for run, text in zip(runs, texts, strict=True):
        arguments[run.env_id].add(text)
        lengths[run.env_id, text, run.seed].add(run.steps)
        scored |= {run.env_id} if run.seed < TUNING_SEED else set()
    # In format 1, only their lengths show that two runs of a seed had different arguments.
    mixed = {(env_id, text) for (env_id, text, _), steps in lengths.items() if len(steps) > 1}
    # Seeds that merely count on past the first tuning seed are no tuning seeds.
    scored -= {run.env_id for run in runs if run.seed == TUNING_SEED - 1}
    return [
        run.env_id
        + f" {text}" * (len(arguments[run.env_id]) > 1 and bool(text))
        + f" ({run.steps:,} rounds)" * ((run.env_id, text) in mixed)
        + " (tuning seeds)" * (run.seed >= TUNING_SEED and run.env_id in scored)
        for run, text in zip(runs, texts, strict=True)
    ]


def _agent_labels(runs: Sequence[Summary], tasks: Sequence[str]) -> list[str]:
    """The stored label, with the settings in which its runs of one seed differ."""
    rivals, differing = defaultdict(list), defaultdict[tuple[str, str], set[str]](set)
    for run, task in zip(runs, tasks, strict=True):
        rivals[task, run.agent, run.seed].append(run.params)
    for (task, agent, _), (first, *others) in rivals.items():
        for other in others:
            differing[task, agent] |= {n for n in first | other if first.get(n) != other.get(n)}
    labels = []
    for run, task in zip(runs, tasks, strict=True):
        own = {
            name: run.params[name] for name in sorted(differing[task, run.agent] & {*run.params})
        }
        labels.append(f"{run.agent} {settings_text(own)}".rstrip())
    return labels


def _number_versions(runs: Sequence[Summary], tasks: Sequence[str], agents: list[str]) -> list[str]:
    """Start a new row in `agents` whenever a seed comes again. Gives the labels that got one."""
    versions, seen = Counter[tuple[str, str]](), defaultdict[tuple[str, str], set[int]](set)
    for position, (run, cell) in enumerate(zip(runs, zip(tasks, agents, strict=True), strict=True)):
        if run.seed in seen[cell]:
            versions[cell] += 1
            seen[cell].clear()
        seen[cell].add(run.seed)
        if versions[cell]:
            agents[position] += f" (version {versions[cell] + 1})"
    return sorted({agent for _, agent in versions})
