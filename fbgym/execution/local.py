"""Running jobs on this machine's cores."""

import queue
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from fbgym.execution.jobs import Failure, Job, Run
from fbgym.execution.worker import Worker


class LocalWorkers:
    def __init__(self, n_workers: int, time_limit: float | None) -> None:
        self._time_limit = time_limit
        self._workers = [Worker() for _ in range(n_workers)]
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(n_workers)

    def outcomes(self, jobs: Sequence[Job]) -> Generator[tuple[int, Run | Failure]]:
        """Each job's index and outcome, as it ends."""
        indexes = {self._threads.submit(self._run, job): index for index, job in enumerate(jobs)}
        try:
            for future in as_completed(indexes):
                yield indexes[future], future.result()
        finally:
            for future in indexes:
                future.cancel()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def _run(self, job: Job) -> Run | Failure:
        worker = self._idle.get()
        try:
            return worker.run(job, self._time_limit)
        finally:
            self._idle.put(worker)
