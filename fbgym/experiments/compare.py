"""Several agents on the same rounds."""

from collections.abc import Sequence

from fbgym.envs.fingerprint import source_of
from fbgym.errors import SettingError
from fbgym.execution.jobs import AgentConfig, Job, Task
from fbgym.registry import check_params, is_built_in, make_agent


def comparison_jobs(task: Task, configs: Sequence[AgentConfig], seeds: Sequence[int]) -> list[Job]:
    """A job for each config and seed. Wrong settings are refused here, before any work."""
    labels = [config.label for config in configs]
    if repeated := {label for label in labels if labels.count(label) > 1}:
        raise SettingError(f"{', '.join(sorted(repeated))} is named twice")
    problem = source_of(task.make(seeds[0])).problem
    for config in configs:
        # Building another's agent might hang or crash, which must cost only its own runs.
        if is_built_in(config.agent):
            try:
                make_agent(config.agent, problem, **config.params)
            except SettingError as error:
                raise SettingError(f"{config.label}: {error}") from error
        else:
            check_params(config.agent, config.params)
    return [Job(task, config, seed) for seed in seeds for config in configs]
