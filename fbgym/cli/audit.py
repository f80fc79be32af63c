"""`fbgym audit`"""

from typing import Annotated

import typer

from fbgym.cli import options


def audit(
    env_id: options.EnvId,
    seeds: options.Seeds = 5,
    env_params: options.EnvParams = None,
    abilities: Annotated[
        list[str] | None,
        typer.Option("--ability", help="Give only this verdict, such as exploration. Repeatable."),
    ] = None,
    workers: options.Workers = None,
) -> None:
    """Say what an environment can and cannot measure."""
    from fbgym.cli.settings import parse_settings
    from fbgym.cli.terminal import show
    from fbgym.experiments import audit
    from fbgym.experiments.progress import progress
    from fbgym.experiments.verdicts import ABILITIES
    from fbgym.report.audit import audit_table

    asked, env_kwargs = abilities or ABILITIES, parse_settings(env_params)
    with progress(seeds + len(asked), "step") as advance:
        table = audit.audit(env_id, seeds, env_kwargs, advance, abilities=asked, workers=workers)
    show(audit_table(env_id, table).text(), "", *audit.findings(table), *table.attrs["notes"])
