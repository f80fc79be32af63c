"""Boards' entries, taken in place of the runs that would repeat them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from fbgym.errors import DataError, SettingError
from fbgym.execution.settings import plain
from fbgym.experiments.running import Condition
from fbgym.experiments.summary import Summary
from fbgym.leaderboard.boards import BOARDS, MAINTAINERS, SEEDS
from fbgym.leaderboard.entries import sample_of
from fbgym.leaderboard.folder import SubmissionFile, read_boards
from fbgym.leaderboard.provenance import code_of
from fbgym.leaderboard.references import environment_here
from fbgym.leaderboard.submission import Environment, Submission
from fbgym.registry import agent_parameters, is_built_in
from fbgym.report.scores import TAKEN


class BoardEntries:
    def __init__(self, folder: Path) -> None:
        if not (folder / "submissions").is_dir():
            raise SettingError(f"{folder} is no folder of leaderboards: it has no `submissions`")
        self._folder, self._files = folder, read_boards(folder)
        self._environment_here = cache(_environment_here)

    def take(
        self, conditions: Sequence[Condition]
    ) -> tuple[list[Condition], list[Summary], list[str]]:
        """The conditions that must still be run, the runs of the others, and notes on those."""
        to_run, runs = [], list[Summary]()
        authors, older = defaultdict(set), set()
        code_here = cache(lambda agent: code_of(agent).files)
        for condition in conditions:
            if (file := self._entry_for(condition)) is None:
                to_run.append(condition)
                continue
            label, entry = condition.config.label, file.submission.entry
            origin = file.path.relative_to(self._folder).as_posix()
            sample = sample_of(file.submission, agent=label, taken_from=origin, **condition.place)
            runs += [run for run in sample.runs if run.seed in condition.seeds]
            authors[entry.author].add(label)
            if entry.code.files != code_here(entry.code.agent):
                older.add(label)
        if not runs:
            return to_run, [], ["No board's entry has the same task, seeds and settings to take."]
        notes = [
            f"{TAKEN} Taken from a board's entry by {' or '.join(authors)}, with the same task, "
            "seeds and settings, and not run here. Its speed is on that author's hardware."
        ]
        if older:
            notes.append(
                f"The entries of {', '.join(sorted(older))} were made with another version of "
                "the agent's code, which may score differently."
            )
        return to_run, runs, notes

    def _entry_for(self, condition: Condition) -> SubmissionFile | None:
        task, config = condition.task, condition.config
        if not (task.env_id in self._files and is_built_in(config.agent)):
            return None
        if plain(task.env_kwargs) != BOARDS[task.env_id].env_kwargs:
            return None
        if not set(condition.seeds) <= set(SEEDS):
            return None
        files = [file for file in self._files[task.env_id] if _plays(file.submission, condition)]
        if not files:
            return None
        file = min(files, key=lambda file: file.submission.entry.author != MAINTAINERS)
        here = self._environment_here(task.env_id)
        return file if here and here.plays_as(file.submission.environment) else None


def _environment_here(env_id: str) -> Environment | None:
    try:
        return environment_here(BOARDS[env_id])
    except DataError:  # the runs will then say what is wrong with the data
        return None


def _plays(submission: Submission, condition: Condition) -> bool:
    """Whether it is this agent, with these settings."""
    config = condition.config
    if submission.entry.code.agent != config.agent:
        return False
    defaults = plain({each.name: each.default for each in agent_parameters(config.agent)})
    # A default may have changed since. Where it is None, the agent recorded its own choice.
    then = {
        name: value
        for name, value in (submission.settings or {}).items()
        if defaults.get(name) is not None
    }
    return bool(defaults | then | submission.entry.params == defaults | plain(config.params))
