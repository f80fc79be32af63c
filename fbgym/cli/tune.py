"""`fbgym tune`"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fbgym.cli import options
from fbgym.cli.compare import Tasks

if TYPE_CHECKING:
    from fbgym.experiments.tune import Tuning


def tune(
    tasks: Tasks,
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
    from fbgym.cli.settings import parse_agents, parse_task
    from fbgym.cli.terminal import show
    from fbgym.execution.executor import Executor
    from fbgym.experiments.design import env_ids
    from fbgym.experiments.progress import progress
    from fbgym.experiments.tune import budget, search_space, tune_all
    from fbgym.experiments.tuned import add_tuning, read_tunings

    path = into or out / "tuned.json"
    read_tunings(path)  # a file that cannot be added to is refused before the work
    configs = [each for each in parse_agents(agents, params) if agents or search_space(each)]
    with Executor(workers, out / "runs", time_limit, scheduler) as executor:
        for task in [parse_task(env_id, env_params) for env_id in env_ids(tasks)]:
            with progress(budget(trials) * len(configs), title=task.env_id) as advance:
                tunings = tune_all(task, configs, executor, trials, seed, advance)
            for config, tuning in zip(configs, tunings, strict=True):
                add_tuning(path, task.env_id, config.label, vars(tuning))
            if len(tasks) > 1 or task.env_id not in tasks[0]:
                show(f"{task.env_id}:")
            for config, tuning in zip(configs, tunings, strict=True):
                show(*_described(str(config.agent), tuning))
    show(f"Wrote {path}")


def _described(agent: str, tuning: "Tuning") -> Iterator[str]:
    """The first line is in the form that `--agent` takes."""
    settings = " ".join(f"{name}={json.dumps(value)}" for name, value in tuning.params.items())
    yield f"{agent} {settings}"
    defaults = "fail" if tuning.default_score is None else f"score {tuning.default_score:.4g}"
    half = " of the tuning half" * (tuning.env_kwargs.get("split") == "tune")
    failed = f", of which {tuning.failed} failed" * (tuning.failed > 0)
    yield (
        f"  It scores {tuning.score:.4g} on the tuning seeds{half}, where the defaults {defaults}. "
        f"That took {tuning.runs} runs{failed}."
    )
    for name in tuning.at_edge:
        yield f"  {name} is at the edge of its range: a wider one may hold better values."
