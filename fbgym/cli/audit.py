"""`fbgym audit`"""

from fbgym.cli import options


def audit(
    env_id: options.EnvId, seeds: options.Seeds = 5, env_params: options.EnvParams = None
) -> None:
    """Say what an environment can and cannot measure."""
    from fbgym.cli.settings import parse_settings
    from fbgym.cli.terminal import progress, show
    from fbgym.experiments import audit
    from fbgym.report.audit import audit_table

    with progress(seeds, "seed") as advance:
        table = audit.audit(env_id, seeds, parse_settings(env_params), advance)
    show(audit_table(env_id, table), *audit.findings(table), *table.attrs["notes"])
