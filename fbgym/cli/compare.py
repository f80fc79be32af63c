"""`fbgym compare`"""

from pathlib import Path
from typing import Annotated

import typer

from fbgym.cli import options

Tasks = Annotated[
    list[str],
    typer.Argument(metavar="ENV...", help='Ids from `fbgym list`, or "core" for the core suite.'),
]
Sweeps = Annotated[
    list[str] | None,
    typer.Option(
        "--sweep",
        metavar="KEY=A,B,C",
        help="Try each value of env.NAME, AGENT.NAME or NAME. Repeat for a grid.",
    ),
]
Take = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="A folder of leaderboards. Its entries stand in for runs of built-in agents that have "
        "the same task, seeds and settings.",
    ),
]


def compare(
    tasks: Tasks,
    agents: options.Agents = None,
    seeds: options.Seeds = 5,
    params: options.Params = None,
    env_params: options.EnvParams = None,
    sweeps: Sweeps = None,
    tuned: options.Tuned = False,
    take: Take = None,
    out: options.Out = Path("results"),
    workers: options.Workers = None,
    time_limit: options.TimeLimit = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run agents on the same rounds, rank them, and write tables and figures."""
    from fbgym.cli.settings import parse_agents, parse_settings, parse_sweep
    from fbgym.cli.terminal import exit_if_failed, show
    from fbgym.results.compare import compare

    results = compare(
        parse_agents(agents, params),
        tasks,
        seeds,
        tuned=tuned,
        sweep=parse_sweep(sweeps),
        env_kwargs=parse_settings(env_params),
        store=out,
        take=take,
        workers=workers,
        time_limit=time_limit,
        scheduler=scheduler,
    )
    if results.summaries:
        try:
            written = results.save(out)
        finally:  # after the files, so that no fault in printing can cost them
            show(str(results))
        show(f"\nWrote {', '.join(path.name for path in written)} in {out}")
    exit_if_failed(results.failures)
