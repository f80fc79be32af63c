"""Entering agents on boards."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from fbgym import checks
from fbgym.errors import DataError, SettingError
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Failure, Task
from fbgym.experiments.budgets import DEFAULTS_EFFORT, Chosen, budget_notes, choose, with_choice
from fbgym.experiments.contract import check_repeats
from fbgym.experiments.design import Agents, agent_configs
from fbgym.experiments.evaluate import RunError, run_table
from fbgym.experiments.progress import progress as progress_bar
from fbgym.experiments.running import Condition, count_runs, play
from fbgym.experiments.tune import search_space
from fbgym.files import PathLike
from fbgym.leaderboard.boards import SEEDS, Board, boards_named
from fbgym.leaderboard.entries import entry_of, submission_of
from fbgym.leaderboard.provenance import this_hardware
from fbgym.leaderboard.references import environment_here
from fbgym.leaderboard.submission import Entry, Environment, Submission, place_of
from fbgym.leaderboard.verify import environment_faults, faults_of
from fbgym.registry import is_built_in

_TRIAL_ROUNDS = 300
_TRIAL_SECONDS = 30


def submit(
    agents: Agents,
    tasks: str | Iterable[str],
    author: str,
    *,
    tuned: bool = False,
    tuning_runs: int | None = None,
    defaults_effort: str | None = None,
    name: str | None = None,
    url: str | None = None,
    into: PathLike = "leaderboards",
    replace: bool = False,
    store: PathLike | None = None,
    workers: int | None = None,
    time_limit: float | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    on_note: Callable[[str], None] = lambda _: None,
) -> list[Path]:
    """Play each board's seeds, write a submission for each agent, and give the files.

    `agents`, `tuned`, `store` and those after it are as for `fbgym.compare`. An agent that fails
    gets no file, and `fbgym.RunError` is raised once the others have theirs.

    Args:
        tasks: The id of a board, `"core"`, or a list of them.
        author: Who submits, as boards show it.
        tuning_runs: The runs that you spent on choosing the settings for a board.
        defaults_effort: What went into the agent's defaults, such as `"about 200 runs"`.
        name: The entry's name; by default, the agent's.
        url: Where others can get the agent's code.
        into: The folder of boards.
        replace: Whether to overwrite your earlier submission of this name.
        on_note: Is given a line for each thing that was done.
    """
    boards, configs, into = boards_named(tasks), agent_configs(agents), checks.path("into", into)

    def entry(config: AgentConfig, choice: Chosen) -> Entry:
        tuning = _tuning(config, choice, tuned, tuning_runs, defaults_effort)
        return entry_of(with_choice(config, choice), author, tuning, name, url)

    if len({entry(config, Chosen()).key for config in configs}) < len(configs):
        raise SettingError("Two of these agents have one name. Submit each with its own --name.")
    environments = [_checked_environment(board) for board in boards]
    for config in configs:
        _check_repeatable(boards[0], config, time_limit, scheduler)
    paths, failures, finished = [], list[Failure](), []
    runs_folder = None if store is None else checks.path("store", store) / "runs"
    with Executor(workers, runs_folder, time_limit, scheduler) as executor:
        for board, environment in zip(boards, environments, strict=True):
            task, chosen = board.task(), {config.label: Chosen() for config in configs}
            if tuned:
                chosen = choose(task, configs, executor, progress)
                for note in budget_notes(configs, {board.env_id: chosen}, []):
                    on_note(note)
            to_do = {}
            for config in configs:
                if (choice := chosen[config.label]).failure:
                    failures.append(Failure(config.label, SEEDS[0], choice.failure))
                    continue
                own = entry(config, choice)
                path = place_of(board.env_id, own, into)
                if replace or not _is_submitted(own, path):
                    to_do[Condition(task, with_choice(config, choice), SEEDS)] = own, path
                else:
                    on_note(f"Kept {path}, which holds the same code and settings.")
                    paths.append(path)
            with progress_bar(count_runs(to_do), title=board.env_id, shown=progress) as advance:
                outcomes = play(list(to_do), executor, advance)
            hardware = "a Dask cluster" if scheduler else this_hardware()
            for played, (own, path) in zip(outcomes, to_do.values(), strict=True):
                failures += played.failures
                finished += played.runs
                if not played.failures:
                    agent = played.condition.config.agent
                    _write(
                        submission_of(own, agent, environment, played.runs, hardware), path, on_note
                    )
                    paths.append(path)
    if failures:
        raise RunError(failures, run_table(finished))
    return paths


def _write(submission: Submission, path: Path, on_note: Callable[[str], None]) -> None:
    submission.write(path)
    on_note(f"Wrote {path}: {submission.metric} {submission.scores.mean():.6g}")
    if not (submission.entry.code.clean or submission.entry.code.package):
        on_note("  Its code is in no commit or package. Commit it, and add --replace to say so.")


def _tuning(
    config: AgentConfig, choice: Chosen, tuned: bool, declared: int | None, defaults: str | None
) -> dict[str, Any]:
    """The fields of a submission's `Tuning`. fbgym knows the budget only of settings it chose."""
    built_in = is_built_in(config.agent)
    is_known = not config.params and (built_in or (tuned and bool(search_space(config))))
    if not is_known and declared is None:
        raise SettingError(
            f"Say how many runs went into choosing the settings of {config.label}, by search or "
            "by hand: --tuning-runs N, or tuning_runs=N, where N may be 0."
        )
    by_hand = 0 if is_known and built_in else checks.count("tuning_runs", declared or 0, least=0)
    source = "searched" if choice.runs and not choice.shipped else "shipped"
    return {
        "runs": choice.runs + by_hand,
        "source": source if is_known and not by_hand else "declared",
        "seed": choice.seed,
        "env_kwargs": dict(choice.env_kwargs),
        "defaults": DEFAULTS_EFFORT.get(str(config.agent)) if built_in else defaults,
    }


def _checked_environment(board: Board) -> Environment:
    environment = environment_here(board)
    if fault := next(environment_faults(board, environment), None):
        raise DataError(f"Runs made here would not stand on the {board.env_id} board. {fault}")
    return environment


def _check_repeatable(
    board: Board, config: AgentConfig, time_limit: float | None, scheduler: str | None
) -> None:
    """Refuses an agent that plays a short episode of the board in two ways.

    `check_agent` asks more than a board does. One that fails or is slow here is left to its runs.
    """
    if is_built_in(config.agent):
        return
    task = Task(board.env_id, {**board.env_kwargs, "horizon": _TRIAL_ROUNDS})
    limit = _TRIAL_SECONDS if time_limit is None else min(time_limit, _TRIAL_SECONDS)
    with Executor(1, None, limit, scheduler) as executor:
        [played] = play([Condition(task, config, [SEEDS[0]] * 2)], executor)
    if not played.failures:
        check_repeats(config.label, f"on {board.env_id}", *(run.actions for run in played.runs))


def _is_submitted(entry: Entry, path: Path) -> bool:
    """Whether `path` holds this very entry already. A file that holds anything else is refused."""
    if not path.exists():
        return False
    try:
        earlier = Submission.read(path)
        # A later commit that leaves the agent's files alone changes nothing.
        ours, theirs = (
            each.model_dump(exclude={"code": {"commit"}}) for each in (entry, earlier.entry)
        )
        changed = [part for part in ours if ours[part] != theirs[part]]
        if not changed and not faults_of(earlier):
            return True
        cause = f"differs in {' and '.join(changed)}" if changed else "does not verify"
    except DataError:
        cause = "cannot be read"
    raise SettingError(
        f"{entry.name} by {entry.author} is already in {path}, which {cause}. "
        "Add --replace to overwrite it, or choose another --name."
    )
