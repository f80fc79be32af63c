"""A child process that runs jobs, so that a crash or a hang costs only the run at hand.

Process pools cannot kill one hung task and keep the rest, nor start inside a Dask worker.
"""

import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import suppress

import cloudpickle

from fbgym.errors import FbgymError
from fbgym.execution.jobs import Failure, Job, Run
from fbgym.execution.runner import Runner, StaleImportError

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)


class Worker:
    """Starts its process when it is first needed, and again after a death."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def run(self, job: Job, time_limit: float | None) -> Run | Failure:
        message = cloudpickle.dumps(job)
        if self._process is None or self._process.poll() is not None:
            self._process = _start()
        process = self._process
        if self._closed:  # by another thread, while this one was starting
            process.kill()
        assert process.stdin
        assert process.stdout
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            process.kill()

        clock = threading.Timer(time_limit or threading.TIMEOUT_MAX, expire)
        clock.start()
        try:
            pickle.dump(message, process.stdin)
            process.stdin.flush()
            outcome: Run | Failure | FbgymError | StaleImportError = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            _end(process)
            cause = f"its process died with exit status {process.returncode}"
            if expired.is_set():
                cause = f"it passed the time limit of {time_limit:g} s"
            return Failure(job.config.label, job.seed, cause)
        finally:
            clock.cancel()
            clock.join()
            if expired.is_set():  # perhaps just as the run ended; the next needs a new process
                _end(process)
        if isinstance(outcome, StaleImportError):
            _end(process)
            return self.run(job, time_limit)
        if isinstance(outcome, FbgymError):
            raise outcome
        return outcome

    def close(self) -> None:
        self._closed = True
        if self._process is not None:
            _end(self._process)


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:  # closes the pipes and waits
        process.kill()


def _start() -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert process.stdout
    process.stdout.read(1)  # it is ready, so starting does not count against a time limit
    return process


def serve() -> None:
    """The child's side: jobs in, outcomes out. What an agent prints goes to standard error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    logging.getLogger("fbgym.notes").disabled = True  # they travel with the runs
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    messages: queue.Queue[bytes] = queue.Queue()

    def listen() -> None:
        try:
            while True:
                messages.put(pickle.load(incoming))
        finally:
            os._exit(0)  # the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    runner = Runner()
    outgoing.write(b".")
    while True:
        outgoing.flush()
        outgoing.write(cloudpickle.dumps(_outcome(runner, pickle.loads(messages.get()))))


def _outcome(runner: Runner, job: Job) -> Run | Failure | Exception:
    try:
        return runner.run(job)
    except (FbgymError, StaleImportError) as error:
        return error
    except Exception as error:
        return Failure(job.config.label, job.seed, repr(error), None, traceback.format_exc())
