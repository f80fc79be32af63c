"""`fbgym compare`"""

from pathlib import Path

from fbgym.cli import options


def compare(
    env_id: options.EnvId,
    agents: options.Agents = None,
    seeds: options.Seeds = 5,
    params: options.Params = None,
    env_params: options.EnvParams = None,
    tuned: options.Tuned = False,
    out: options.Out = Path("results"),
    workers: options.Workers = None,
    time_limit: options.TimeLimit = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run agents on the same rounds, and rank them."""
    from fbgym.cli.settings import parse_agents, parse_task, untuned_notes
    from fbgym.cli.terminal import exit_if_failed, progress, show
    from fbgym.execution.executor import Executor, split
    from fbgym.execution.jobs import checked_seeds
    from fbgym.experiments.compare import comparison_jobs

    task = parse_task(env_id, env_params)
    configs = parse_agents(agents, params, task.env_id if tuned else None)
    jobs = comparison_jobs(task, configs, checked_seeds(seeds))
    out.mkdir(parents=True, exist_ok=True)
    with (
        Executor(workers, out / "runs", time_limit, scheduler) as executor,
        progress(len(jobs)) as advance,
    ):
        runs, failures = split(executor.run(jobs, advance))
    if runs:
        from fbgym.experiments.statistics import cautions
        from fbgym.report.comparison import standings_table, write_comparison

        show(standings_table(runs), *cautions(runs))
        show(f"Wrote {', '.join(map(str, write_comparison(runs, out)))}")
    if tuned:
        show(*untuned_notes(configs))
    exit_if_failed(failures)
