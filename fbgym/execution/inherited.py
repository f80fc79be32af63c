"""The caller's open files and thread pools, which a plain fork would share or wait for in vain."""

import ctypes
import gc
import io
import os
import queue
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, thread
from contextlib import contextmanager, suppress
from typing import Any

from fbgym.execution.processes import open_files

_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
_OMP_PAUSE_SOFT = 1


class Inherited:
    def __init__(self) -> None:
        files = open_files()
        self._read = [file for file in files if file.mode == "r"]
        written = {file.fd for file in files if file.mode != "r"}
        # Looking through every object is slow, so it is done only if there is something to find.
        objects: list[Any] = gc.get_objects() if written or thread._threads_queues else []
        kinds = {*_BUFFERED, ThreadPoolExecutor, *ThreadPoolExecutor.__subclasses__()}
        objects = [each for each in objects if type(each) in kinds]
        self._pools = [each for each in objects if type(each) not in _BUFFERED]
        streams = (each for each in objects if type(each) in _BUFFERED)
        self._written = [stream for stream in streams if _descriptor(stream) in written]
        self._openmp = _openmp_libraries()

    def before_fork(self) -> None:
        """Without its threads, OpenMP starts new ones when it next needs them."""
        self._flush()
        for library in self._openmp:
            with suppress(AttributeError):  # an old one
                library.omp_pause_resource_all(_OMP_PAUSE_SOFT)

    @contextmanager
    def taken_over(self) -> Iterator[None]:
        """In the fork: its own place in each file, new threads, and its writes saved at the end."""
        for file in self._read:
            with suppress(OSError):
                position = os.lseek(file.fd, 0, os.SEEK_CUR)
                own = os.open(f"/proc/self/fd/{file.fd}", os.O_RDONLY)
                os.lseek(own, position, os.SEEK_SET)
                os.dup2(own, file.fd, inheritable=False)
                os.close(own)
        for pool in self._pools:
            pool._threads, pool._work_queue = set(), queue.SimpleQueue()
            pool._idle_semaphore = threading.Semaphore(0)
        yield
        self._flush()

    def _flush(self) -> None:
        for stream in self._written:
            with suppress(OSError, ValueError):
                stream.flush()


def _descriptor(stream: Any) -> int | None:
    with suppress(OSError, ValueError, AttributeError):
        return int(stream.fileno())
    return None


def _openmp_libraries() -> list[ctypes.CDLL]:
    """GNU's hangs in a fork once it has started its threads."""
    if sys.platform != "linux":
        return []
    with open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as maps:  # noqa: PTH123
        paths = {line.split(maxsplit=5)[-1].strip() for line in maps if "libgomp" in line}
    return [ctypes.CDLL(path) for path in paths if os.path.isfile(path)]  # noqa: PTH113
