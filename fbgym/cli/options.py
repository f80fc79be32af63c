"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

EnvId = Annotated[str, typer.Argument(metavar="ENV", help="An id from `fbgym list`.")]
Agents = Annotated[
    list[str] | None,
    typer.Option(
        "--agent",
        metavar="AGENT",
        help="A name from `fbgym list`, package.module:Class or file.py:Class, with any settings "
        'of its own after it: "factorucb latent_dim=3". Repeat for more. "baselines", the '
        "default, is every built-in agent.",
    ),
]
Params = Annotated[
    list[str] | None,
    typer.Option(
        "--param",
        metavar="[AGENT.]NAME=VALUE",
        help="A setting for one agent, or for all that take it. VALUE is JSON, or else text.",
    ),
]
EnvParams = Annotated[
    list[str] | None,
    typer.Option("--env-param", metavar="NAME=VALUE", help="An argument of the environment."),
]
Tuned = Annotated[
    bool,
    typer.Option(
        "--tuned",
        help="Built-in agents start from the settings shipped for ENV. Any other agent with a "
        "search_space is first tuned on the same budget.",
    ),
]
Seeds = Annotated[int, typer.Option(metavar="N", help="Run the seeds 0 to N - 1.")]
Out = Annotated[
    Path, typer.Option(metavar="DIR", help="For the results. Runs stored there are not repeated.")
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Processes to run on. By default, one a core.")
]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Stop a run that takes longer.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask cluster.")]
