"""A fresh interpreter that unpacks a bundle and plays its runs.

A cluster's workers use it, and so does a caller that cannot be forked. Pools of processes cannot
kill one hung task and keep the rest, nor start inside a Dask worker.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from typing import IO, Any

import cloudpickle

from fbgym.errors import FbgymError, SettingError
from fbgym.execution.bundle import Bundle
from fbgym.execution.forked import ForkedWorkers
from fbgym.execution.processes import ONE_THREAD, can_fork, kill_tree
from fbgym.execution.runner import Reply, Request, Runner

_LEAST_TIME_TO_LOAD = 120  # seconds: importing a large library must not trip a short time limit

# Each thread keeps an interpreter. They are listed by session, so that another thread can end them.
_interpreters: dict[str, dict[int, "_Interpreter"]] = {}
_stopped: set[str] = set()
_lock = threading.Lock()


def reply_to(session: str, bundle: Bundle, request: Request) -> bytes | str:
    """The pickled `Reply`, or why there is none. Only the caller can load the user's objects."""
    with _lock:
        if session in _stopped:
            return "it was stopped"
        own = _interpreters.setdefault(session, {})
        interpreter = own.get(threading.get_ident())
        if interpreter is None or not interpreter.serves(bundle):
            if interpreter:
                interpreter.end()
            interpreter = own[threading.get_ident()] = _Interpreter(bundle)
    return interpreter.reply_to(request)


def stop(session: str) -> None:
    with _lock:
        _stopped.add(session)
        for interpreter in _interpreters.pop(session, {}).values():
            interpreter.end()


class _Interpreter:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._forks: bool | None = None  # known once it has unpacked the bundle
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": _library_path()},
            process_group=0,
        )

    def serves(self, bundle: Bundle) -> bool:
        return bundle.token == self._bundle.token and self._process.poll() is None

    def reply_to(self, request: Request) -> bytes | str:
        limit = self._bundle.time_limit
        try:
            if self._forks is None:
                loaded = self._ask(self._bundle, limit and max(limit, _LEAST_TIME_TO_LOAD))
                if isinstance(loaded, bytes):
                    self.end()
                    return loaded
                self._forks = loaded
            if self._forks:  # it keeps the time itself
                return bytes(self._ask(request, None))
            reply: bytes = self._ask(request, limit) or self._ask(None, limit)
        except TimeoutError:
            reply_or_cause: bytes | str = f"it passed the time limit of {limit:g} s"
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            reply_or_cause = f"it died with exit status {self.end()}"
        else:
            reply_or_cause = reply
        self.end()
        return reply_or_cause

    def end(self) -> int:
        with suppress(OSError, ValueError), self._process:  # closes the pipes and waits
            if self._process.returncode is None:
                kill_tree(self._process.pid)
        return self._process.wait()

    def _ask(self, message: Any, seconds: float | None) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            kill_tree(self._process.pid)

        clock = threading.Timer(seconds or threading.TIMEOUT_MAX, expire)
        clock.start()
        try:
            _write(self._process.stdin, message)
            return pickle.load(self._process.stdout)
        finally:
            clock.cancel()
            if expired.is_set():
                raise TimeoutError


def _library_path() -> str:
    """Where this process found fbgym and the libraries, should that be by a change to sys.path."""
    return os.pathsep.join(filter(None, sys.path))


def _write(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def serve() -> None:
    """The child's side. What an agent prints goes to standard error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout, sys.dont_write_bytecode = sys.stderr, True
    if hasattr(os, "fork"):  # an agent's pool must not keep the pipe open after our death
        os.register_at_fork(after_in_child=lambda: os.dup2(2, outgoing.fileno()))
    messages: queue.Queue[Any] = queue.Queue()

    def listen() -> None:
        with suppress(EOFError):
            while True:
                messages.put(pickle.load(incoming))
        kill_tree(os.getpid())  # the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    try:
        plan = messages.get().unpack()
    except BaseException as error:
        cause = (
            error
            if isinstance(error, FbgymError)
            else "".join(traceback.format_exception(error, limit=-2))
        )
        refusal = SettingError(f"A worker cannot load the runs: {cause}")
        _write(outgoing, pickle.dumps(Reply(refusal)))
        return
    _write(outgoing, forks := can_fork())
    workers = ForkedWorkers(plan, 1)
    while forks:
        [(_, reply)] = workers.replies([messages.get()])
        _write(outgoing, cloudpickle.dumps(reply))
    # Without forks, an interpreter plays one run. An empty message says that its clock may start.
    runner, request = Runner(plan), messages.get()
    if (reply := runner.make(request)).facts:
        _write(outgoing, b"")
        reply = runner.reply(request)
    _write(outgoing, cloudpickle.dumps(reply))
    threading.Event().wait()  # to be killed together with whatever the agent started
