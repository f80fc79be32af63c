"""`fbgym estimate`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from fbgym.errors import SettingError


def estimate(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A file that Replay-v0 reads.")],
    agents: Annotated[
        list[str],
        typer.Option(
            "--agent",
            metavar="AGENT",
            help="A name from `fbgym list`, package.module:Class or file.py:Class, with any "
            'settings after it: "item-ucb alpha=0.1". Repeat to compare with the first.',
        ),
    ],
    env_params: Annotated[
        list[str] | None,
        typer.Option("--env-param", metavar="NAME=VALUE", help="An argument of Replay-v0."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="AGENT", help='What to compare with, or "logging".')
    ] = None,
    env: Annotated[
        str | None,
        typer.Option(metavar="ID", help="A task whose features and graph the agents get."),
    ] = None,
    skip: Annotated[int, typer.Option(metavar="N", help="Only train on the first N events.")] = 0,
    level: Annotated[float, typer.Option(help="The intervals' confidence level.")] = 0.95,
    seed: Annotated[
        int | None, typer.Option(help="For the agents, the slots' order, and a simulator's world.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the table as CSV.")
    ] = None,
) -> None:
    """Estimate what agents would have earned on the visits of a log."""
    from fbgym.cli.terminal import show
    from fbgym.experiments.design import parse_settings
    from fbgym.offline.estimate import estimate
    from fbgym.report.estimates import estimates_text
    from fbgym.report.text import write_csv

    arguments: dict[str, Any] = {"baseline": baseline, "env": env, "skip": skip}
    arguments |= {"level": level, "seed": seed, **parse_settings(env_params)}
    inputs = [
        Path(each).expanduser()
        for each in (log, *arguments.values())
        if isinstance(each, str | Path)
    ]
    if out is not None and out.resolve() in map(Path.resolve, inputs):
        raise SettingError(f"--out would overwrite {out}, which is an input. Name another file.")
    table = estimate(agents, log, **arguments)
    show(estimates_text(table, arguments["level"]))
    if out is not None:
        write_csv(table.reset_index(), out)
