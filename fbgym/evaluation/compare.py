"""Several agents on the same rounds."""

from collections.abc import Sequence

from fbgym.envs.fingerprint import source_of
from fbgym.errors import SettingError
from fbgym.evaluation.jobs import Entrant, Job, Task
from fbgym.registry import check_params, is_built_in, make_agent


def comparison_jobs(task: Task, entrants: Sequence[Entrant], seeds: Sequence[int]) -> list[Job]:
    """A job for each entrant and seed. Wrong settings are refused here, before any work."""
    labels = [entrant.label for entrant in entrants]
    if repeated := {label for label in labels if labels.count(label) > 1}:
        raise SettingError(f"{', '.join(sorted(repeated))} is named twice")
    problem = source_of(task.make(seeds[0])).problem
    for entrant in entrants:
        # Building another's agent might hang or crash, which must cost only its own runs.
        if is_built_in(entrant.agent):
            try:
                make_agent(entrant.agent, problem, **entrant.params)
            except SettingError as error:
                raise SettingError(f"{entrant.label}: {error}") from error
        else:
            check_params(entrant.agent, entrant.params)
    return [Job(task, entrant, seed) for seed in seeds for entrant in entrants]
