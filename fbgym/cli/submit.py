"""`fbgym submit`"""

from pathlib import Path
from typing import Annotated

import typer

from fbgym.cli import options
from fbgym.cli.leaderboard import FOLDER


def submit(
    env_id: Annotated[
        str,
        typer.Argument(
            metavar="ENV",
            help="The id of a leaderboard. Not every environment has one; any other id gets the "
            "list of those that do.",
        ),
    ],
    author: Annotated[str, typer.Option(metavar="NAME", help="Who submits, as boards show it.")],
    agents: options.Agents = None,
    params: options.Params = None,
    tuned: options.Tuned = False,
    tuning_runs: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="The runs that you spent on choosing settings."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The entry's name. By default, the agent's.")
    ] = None,
    url: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Where others can get the agent's code.")
    ] = None,
    into: Annotated[Path, typer.Option(metavar="DIR", help="The boards' folder.")] = FOLDER,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite your earlier submission of this name.")
    ] = False,
    out: options.Out = Path("results"),
    workers: options.Workers = None,
    time_limit: options.TimeLimit = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run agents on a leaderboard's seeds, and write a submission for each."""
    from fbgym.cli.settings import parse_agents, untuned_notes
    from fbgym.cli.terminal import exit_if_failed, progress, show
    from fbgym.errors import DataError, SettingError
    from fbgym.execution.executor import Executor, split
    from fbgym.experiments.compare import comparison_jobs
    from fbgym.leaderboard.boards import SEEDS, board_of
    from fbgym.leaderboard.provenance import this_hardware
    from fbgym.leaderboard.references import environment_here
    from fbgym.leaderboard.submission import place_of
    from fbgym.leaderboard.submit import check_repeatable, entry_of, is_submitted, submission_of
    from fbgym.leaderboard.verify import environment_faults

    board = board_of(env_id)
    configs = parse_agents(agents, params, board.env_id if tuned else None)
    entries = [
        entry_of(board, config, author, name=name, url=url, tuned=tuned, tuning_runs=tuning_runs)
        for config in configs
    ]
    if len({entry.key for entry in entries}) < len(entries):
        raise SettingError("Two of these agents have one name. Submit each with its own --name.")
    if tuned:
        show(*untuned_notes(configs))
    to_do = []
    for config, entry in zip(configs, entries, strict=True):
        path = place_of(board.env_id, entry, into)
        if not replace and is_submitted(entry, path):
            show(f"Kept {path}, which holds the same code and settings.")
        else:
            to_do.append((config, entry, path))
    if not to_do:
        return
    environment = environment_here(board)
    if fault := next(environment_faults(board, environment), None):
        raise DataError(f"Runs made here would not stand on the {board.env_id} board. {fault}")
    jobs = comparison_jobs(board.task(), [config for config, *_ in to_do], SEEDS)
    for config, *_ in to_do:
        check_repeatable(board, config, time_limit, scheduler)
    for folder in (out, into):
        folder.mkdir(parents=True, exist_ok=True)
    with (
        Executor(workers, out / "runs", time_limit, scheduler) as executor,
        progress(len(jobs)) as advance,
    ):
        runs, failures = split(executor.run(jobs, advance))
    hardware = "a Dask cluster" if scheduler else this_hardware()
    for config, entry, path in to_do:
        if len(own := [run for run in runs if run.agent == config.label]) < len(SEEDS):
            continue
        submission = submission_of(entry, str(config.agent), environment, own, hardware)
        submission.write(path)
        show(f"Wrote {path}: {board.metric.name} {submission.scores.mean():.6g}")
        if not (entry.code.clean or entry.code.package):
            show("  Its code is in no commit or package. Commit it, and add --replace to say so.")
    exit_if_failed(failures)
