"""Running jobs on a Dask cluster. Its workers need fbgym, and any data under the same paths."""

import tempfile
import threading
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle

from fbgym.errors import FbgymError, SettingError
from fbgym.execution.code import agent_code
from fbgym.execution.jobs import Failure, Job, Run
from fbgym.execution.worker import Worker
from fbgym.registry import AgentSpec

_per_thread = threading.local()


class ClusterWorkers:
    def __init__(self, address: str, time_limit: float | None) -> None:
        try:
            import distributed
        except ImportError:
            raise SettingError("A scheduler needs Dask: install fbgym's `cluster` extra") from None
        self._dask: Any = distributed
        self._time_limit = time_limit
        try:
            self._client = self._dask.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SettingError(f"No Dask scheduler answers at {address}: {error}") from error

    def outcomes(self, jobs: Sequence[Job]) -> Generator[tuple[int, Run | Failure]]:
        """Each job's index and outcome, as it ends. Dask repeats what a lost worker held."""
        indexes = {
            self._client.submit(
                _run_there,
                cloudpickle.dumps(job),
                _files_to_send(job.config.agent),
                self._time_limit,
                pure=False,
            ): index
            for index, job in enumerate(jobs)
        }
        for future in self._dask.as_completed(indexes, loop=self._client.loop):
            index = indexes[future]
            try:
                outcome = future.result()
            except FbgymError:
                raise
            except Exception as error:
                outcome = Failure(jobs[index].config.label, jobs[index].seed, repr(error))
            yield index, outcome

    def close(self) -> None:
        self._client.close()


def _files_to_send(agent: AgentSpec) -> dict[str, bytes]:
    """For an agent in a local file: that file, and those beside it that it imports."""
    place = agent.rpartition(":")[0] if isinstance(agent, str) else ""
    if not place.endswith(".py"):
        return {}
    folder = Path(place).expanduser().resolve().parent
    return {
        path.relative_to(folder).as_posix(): text
        for path, text in agent_code(agent).files.items()
        if path.is_relative_to(folder)
    }


def _run_there(sent: bytes, files: Mapping[str, bytes], time_limit: float | None) -> Run | Failure:
    job: Job = cloudpickle.loads(sent)
    if not files:
        if not hasattr(_per_thread, "worker"):
            _per_thread.worker = Worker()
        kept: Worker = _per_thread.worker
        return kept.run(job, time_limit)
    worker = Worker()  # a fresh one, which has imported no earlier version of these files
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(text)
        class_name = str(job.config.agent).rpartition(":")[2]
        agent = f"{Path(folder, next(iter(files)))}:{class_name}"
        try:
            return worker.run(replace(job, config=replace(job.config, agent=agent)), time_limit)
        finally:
            worker.close()
