"""`fbgym verify`"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fbgym.cli import options
from fbgym.cli.leaderboard import FOLDER
from fbgym.errors import FbgymError, SettingError

if TYPE_CHECKING:
    from fbgym.execution.executor import Executor
    from fbgym.leaderboard.folder import SubmissionFile


def verify(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...",
            exists=True,
            help="Submissions, or folders of them. By default, leaderboards.",
        ),
    ] = None,
    rerun: Annotated[
        bool,
        typer.Option("--rerun", help="RUN THE SUBMITTER'S CODE, on its seeds and on fresh ones."),
    ] = False,
    sample: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Rerun only N from each board, drawn at random."),
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="AGENT", help="Where the code to rerun lies here."),
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For maintainers: add the reruns to it.")
    ] = None,
    workers: options.Workers = None,
    time_limit: options.TimeLimit = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Check submissions. Without --rerun, none of their code is run and no data is needed."""
    from fbgym.leaderboard.folder import check_files, files_at
    from fbgym.leaderboard.record import read_record

    if not rerun and (sample or agent or record):
        raise SettingError("--sample, --agent and --record go with --rerun")
    if not (paths or FOLDER.is_dir()):
        raise SettingError(f"There is no folder {FOLDER} here. Name the submission to verify.")
    paths = paths or [FOLDER]
    files = {file: folder for path in paths for file, folder in files_at(path).items()}
    if not files:
        places = ", ".join(map(str, paths))
        raise SettingError(f"There is no submission in {places}. `fbgym submit` writes one.")
    passed, faults = check_files(files)
    if agent and len(files) != 1:
        raise SettingError(f"--agent goes with one submission, not {len(files)}")
    print(f"{len(passed)} of {len(files)} submissions pass the checks that run no code.")
    for file in (file for file in passed if file.path in paths):  # those named one by one
        print(f"{file.path}: {_score(file)}")
    _exit_if_any(faults)
    if rerun:
        from fbgym.execution.executor import Executor

        if record:
            read_record(record)  # one that cannot be added to is refused before the work
        # No store: a rerun trusts nothing that was run before.
        with Executor(workers, None, time_limit, scheduler) as executor:
            for file in _drawn(passed, sample):
                faults += [f"{file.path}: {why}" for why in _rerun(file, executor, agent, record)]
        _exit_if_any(faults)


def _score(file: "SubmissionFile") -> str:
    """With the interval that its sums give."""
    from fbgym.experiments.ranking import standings
    from fbgym.leaderboard.entries import sample_of
    from fbgym.report.scores import digits_of, task_notes
    from fbgym.report.text import with_interval

    ranked = standings({"": sample_of(file.submission)})
    return f"{with_interval(ranked[0].score, digits_of(ranked))}. {task_notes({'': ranked})[0]}"


def _drawn(passed: Sequence["SubmissionFile"], sample: int | None) -> list["SubmissionFile"]:
    import random

    boards: dict[str, list[SubmissionFile]] = {}
    for file in passed:
        boards.setdefault(file.submission.environment.id, []).append(file)
    return [
        file
        for entries in boards.values()
        for file in (random.sample(entries, min(sample, len(entries))) if sample else entries)
    ]


def _rerun(
    file: "SubmissionFile", executor: "Executor", agent: str | None, record: Path | None
) -> list[str]:
    from fbgym.cli.terminal import show
    from fbgym.experiments.progress import progress
    from fbgym.leaderboard.boards import SEEDS
    from fbgym.leaderboard.record import add_rerun
    from fbgym.leaderboard.rerun import rerun

    entry = file.submission.entry
    show(f"{file.path}: about to run {agent or entry.code.agent}, the code of {entry.author}.")
    try:
        with progress(2 * len(SEEDS)) as advance:
            found = rerun(file.submission, executor, agent, advance)
    except FbgymError as error:  # this machine's lack, so it is not recorded against the entry
        return [f"It could not be rerun. {error}"]
    if record:
        add_rerun(record, file.path, file.sha256, found)
    if not found.same_code:
        show("  The agent's files here differ from those submitted.")
    if found.score is not None:
        show(
            f"  {'FAILS' if found.faults else 'Passes'}: it claims "
            f"{file.submission.scores.mean():.6g}, and scores {found.score:.6g} here and "
            f"{found.fresh_score:.6g} on fresh seeds. {found.repeated} of {len(SEEDS)} seeds "
            "repeat every action."
        )
    return found.faults


def _exit_if_any(faults: Sequence[str]) -> None:
    if faults:
        print(*faults, sep="\n", file=sys.stderr)
        raise typer.Exit(1)
