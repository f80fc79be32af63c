"""`fbgym submit`"""

from pathlib import Path
from typing import Annotated

import typer

from fbgym.cli import options
from fbgym.cli.leaderboard import FOLDER


def submit(
    boards: Annotated[
        list[str],
        typer.Argument(
            metavar="ENV...",
            help='Ids of leaderboards, or "core" for the core suite. Not every environment has a '
            "board; any other id gets the list of those that do.",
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
    defaults_effort: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help='What went into its defaults: "about 200 runs".'),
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
    from fbgym.cli.settings import parse_agents
    from fbgym.cli.terminal import exit_if_failed, show
    from fbgym.experiments.evaluate import RunError
    from fbgym.leaderboard.submit import submit

    try:
        submit(
            parse_agents(agents, params),
            boards,
            author,
            tuned=tuned,
            tuning_runs=tuning_runs,
            defaults_effort=defaults_effort,
            name=name,
            url=url,
            into=into,
            replace=replace,
            store=out,
            workers=workers,
            time_limit=time_limit,
            scheduler=scheduler,
            on_note=show,
        )
    except RunError as error:
        exit_if_failed(error.failures)
