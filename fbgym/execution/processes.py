"""Forking child processes, and ending them together with all that they started."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
import weakref
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

import cloudpickle
import psutil

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
HANGS_AFTER_FORK = ("jax", "polars", "tensorflow")  # their threads hold locks that a fork copies

# Closed in every forked process, even one of an agent's pool, so that a death always ends a pipe.
_private: weakref.WeakSet[Connection] = weakref.WeakSet()


def _close_private() -> None:
    for connection in list(_private):
        connection.close()


if hasattr(os, "fork"):
    os.register_at_fork(after_in_child=_close_private)


def can_fork() -> bool:
    """Whether a copy of this process would work."""
    if not hasattr(os, "fork") or any(name in sys.modules for name in HANGS_AFTER_FORK):
        return False
    if multiprocessing.active_children():  # a pool's, which a copy would wait for in vain
        return False
    if (torch := sys.modules.get("torch")) and torch.cuda.device_count():
        return False
    with suppress(KeyError, ValueError):  # until numba has run something in parallel
        return bool(sys.modules["numba"].threading_layer() != "omp")
    return True


def open_files() -> list[Any]:
    """Each has a `path`, `fd`, `position` and `mode`. Only Linux tells all of those."""
    return psutil.Process().open_files() if sys.platform == "linux" else []


class Child:
    """A copy of this process that runs `work`, and exchanges messages with it.

    A `leader` heads a process group, which ends with it, or as soon as this process is gone.
    """

    def __init__(self, work: Callable[[Connection], None], leader: bool = False) -> None:
        (self.connection, theirs), (watched, self._lifeline) = Pipe(), Pipe(duplex=False)
        _private.update((self.connection, self._lifeline))
        _flush()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of threads
            self.pid = os.fork()
        if self.pid == 0:
            _private.update((theirs, watched))
            _live(work, theirs, watched if leader else None)
        theirs.close()
        watched.close()

    def wait(self) -> int:
        """The exit status, which is negative for a signal."""
        self.connection.close()
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self._lifeline.close()
        return status

    def kill(self) -> int:
        kill_tree(self.pid)
        return self.wait()


def send(connection: Connection, message: Any) -> None:
    connection.send_bytes(cloudpickle.dumps(message))


def kill_tree(pid: int) -> None:
    """Kill a process, its descendants, and the orphans of its group if it heads one."""
    with suppress(psutil.Error):
        _kill(psutil.Process(pid).children(recursive=True))
    with suppress(OSError, AttributeError):  # Windows has no groups
        os.killpg(pid, signal.SIGKILL)
    with suppress(psutil.Error):
        psutil.Process(pid).kill()


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _live(
    work: Callable[[Connection], None], own: Connection, lifeline: Connection | None
) -> NoReturn:
    status = 1
    try:
        gc.freeze()  # a collection would touch, and so copy, every page of the parent's objects
        if lifeline is not None:
            os.setpgid(0, 0)  # Ctrl-C reaches only the parent, which decides
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            threading.Thread(target=_die_with_parent, args=[lifeline], daemon=True).start()
        work(own)
        with suppress(ChildProcessError):  # as is usual, it has started none
            os.waitpid(-1, os.WNOHANG)
            _kill(psutil.Process().children(recursive=True))
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(status)


def _die_with_parent(lifeline: Connection) -> None:
    lifeline.poll(None)
    kill_tree(os.getpid())


def _flush() -> None:
    for stream in sys.stdout, sys.stderr:
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()
