"""Playing runs on a Dask cluster. Its workers need fbgym, and any data under the same paths."""

import logging
import time
from concurrent import futures
from contextlib import suppress
from typing import Any

from fbgym.errors import SettingError
from fbgym.execution import spawned
from fbgym.execution.bundle import Bundle
from fbgym.execution.remote import SpawnedWorkers
from fbgym.execution.runner import Plan, Request

_SECONDS_BETWEEN_NOTICES = 60


def connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise SettingError("A scheduler needs Dask: install fbgym's `cluster` extra") from None
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingError(f"No Dask scheduler answers at {address}: {error}") from error


class ClusterWorkers(SpawnedWorkers):
    """Dask repeats what a lost worker held."""

    def __init__(self, plan: Plan, client: Any) -> None:
        super().__init__(plan, 1)
        self._client, self._executor = client, client.get_executor(pure=False)
        self._sent: dict[str, Any] = {}  # each bundle goes to the scheduler once
        self._submitted: list[futures.Future[bytes | str]] = []
        self._next_notice = 0.0

    def close(self) -> None:
        """Dask cannot interrupt a task that has begun, so the workers must end their runs."""
        for future in self._submitted:
            future.cancel()
        with suppress(OSError):
            self._client.run(spawned.stop, self._session, on_error="ignore")

    def _submit(self, request: Request) -> futures.Future[bytes | str]:
        token = self._bundle.token
        if token not in self._sent:
            self._sent[token] = self._client.submit(_Held(self._bundle), key=f"bundle-{token}")
        future = self._executor.submit(spawned.reply_to, self._session, self._sent[token], request)
        self._submitted.append(future)
        return self._submitted[-1]

    def _while_waiting(self) -> None:
        if time.monotonic() > self._next_notice and not self._client.nthreads():
            self._next_notice = time.monotonic() + _SECONDS_BETWEEN_NOTICES
            address = self._client.scheduler.address
            logging.getLogger(__name__).warning(
                f"The scheduler at {address} has no workers, so the runs are waiting. "
                f"Start one with `dask worker {address}`, or press Ctrl-C."
            )


class _Held:
    """Keeps Dask from searching through a bundle's fields for tasks."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def __call__(self) -> Bundle:
        return self._bundle
