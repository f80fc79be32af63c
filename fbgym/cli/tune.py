"""`fbgym tune`"""

from pathlib import Path
from typing import Annotated

import typer

from fbgym.cli import options


def tune(
    env_id: options.EnvId,
    agents: options.Agents = None,
    trials: Annotated[
        int, typer.Option(help="Settings to try for each agent. The finalists take 12 more runs.")
    ] = 18,
    seed: Annotated[int, typer.Option(help="The first tuning seed: 1000 or more.")] = 1000,
    params: options.Params = None,
    env_params: options.EnvParams = None,
    out: options.Out = Path("results"),
    into: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The JSON file to add to. By default, DIR/tuned.json."),
    ] = None,
    workers: options.Workers = None,
    time_limit: options.TimeLimit = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Search each agent's declared space on tuning seeds and halves. Run it again to resume."""
    import json

    from fbgym.cli.settings import parse_agents, parse_task
    from fbgym.cli.terminal import show
    from fbgym.execution.executor import Executor
    from fbgym.experiments.progress import progress
    from fbgym.experiments.tune import budget, search_space, tune_all
    from fbgym.experiments.tuned import add_tuning, read_tunings

    task, path = parse_task(env_id, env_params), into or out / "tuned.json"
    read_tunings(path)  # a file that cannot be added to is refused before the work
    configs = [each for each in parse_agents(agents, params) if agents or search_space(each)]
    with (
        Executor(workers, out / "runs", time_limit, scheduler) as executor,
        progress(budget(trials) * len(configs)) as advance,
    ):
        tunings = tune_all(task, configs, executor, trials, seed, advance)
    for config, tuning in zip(configs, tunings, strict=True):
        add_tuning(path, task.env_id, config.label, vars(tuning))
    for config, tuning in zip(configs, tunings, strict=True):
        settings = " ".join(f"{name}={json.dumps(value)}" for name, value in tuning.params.items())
        defaults = "fail" if tuning.default_score is None else f"score {tuning.default_score:.4g}"
        half = " of the tuning half" * (tuning.env_kwargs.get("split") == "tune")
        failed = f", of which {tuning.failed} failed" * (tuning.failed > 0)
        show(
            f"{config.agent} {settings}",
            f"  It scores {tuning.score:.4g} on the tuning seeds{half}, where the defaults "
            f"{defaults}. That took {tuning.runs} runs{failed}.",
            *(
                f"  {name} is at the edge of its range: a wider one may hold better values."
                for name in tuning.at_edge
            ),
        )
    show(f"Wrote {path}")
